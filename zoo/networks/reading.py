"""Generators that also read pictures: into classes, into codes, or back into z."""

import math
from typing import Annotated, Any

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.networks.conv import LEAK, MAX_WIDTH, ConvEncoder, ConvGenerator
from zoo.networks.generator import Illustration
from zoo.networks.labels import Labels
from zoo.networks.noise import Noise
from zoo.spec import Spec
from zoo.validation import Fields, listed

SWEEP_REACH = 1.5  # past the range of training, where a code's meaning is plainest


class Reader(nn.Module):
    """A trunk that a discriminator may share, and a head, with a hidden layer if `hidden`."""

    def __init__(self, spec: Spec, width: int, outputs: int, hidden: int = 0) -> None:
        super().__init__()
        self.trunk = ConvEncoder(spec, width)
        layers = [nn.Linear(self.trunk.features, hidden), nn.LeakyReLU(LEAK)] if hidden else []
        self.head = nn.Sequential(*layers, nn.Linear(hidden or self.trunk.features, outputs))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.trunk(pictures))


class ReadingGenerator(ConvGenerator):
    reader: Reader

    class Arguments(ConvGenerator.Arguments):
        reader_width: int = Field(32, ge=1, le=MAX_WIDTH)

    def drawing_parameters(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if not name.startswith("reader.")]


class ClassifyingGenerator(ReadingGenerator):
    architecture = "conv-classifier"

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        if not spec.classes:
            raise ZooError("A classifier needs labels that are classes. For label vectors, train cgan.")
        self.reader = Reader(spec, self.arguments.reader_width, len(spec.classes))

    def classify(self, pictures: Tensor) -> Tensor:
        """(N, classes) probabilities."""
        return self.reader(self.checked_pictures(pictures)).softmax(1)


class CodedGenerator(ReadingGenerator):
    """Draws from noise, one categorical code and some continuous codes.

    All come from one standard normal z, as for any generator: the category is the largest of its entries, and each
    continuous code is an entry mapped to a uniform (-1, 1).
    """

    architecture = "conv-coded"

    class Arguments(ReadingGenerator.Arguments):
        categories: int = Field(10, ge=2, le=512)
        continuous: int = Field(2, ge=0, le=64)
        category_scale: float = Field(1.0, gt=0, le=1000)
        continuous_scale: float = Field(1.0, gt=0, le=1000)

    class Options(Fields):
        category: int | None = Field(None, ge=0)
        codes: Annotated[tuple[float, ...] | None, BeforeValidator(listed)] = None

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.categories, self.continuous = self.arguments.categories, self.arguments.continuous
        self.parts = [self.z_dim - self.categories - self.continuous, self.categories, self.continuous]
        if self.parts[0] < 1:
            raise ZooError(f"z_dim must leave room for noise beside the codes. Raise it above {sum(self.parts[1:])}.")
        self.reader = Reader(spec, self.arguments.reader_width, self.categories + self.continuous, hidden=128)

    def split(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Noise, the category's index, and the continuous codes."""
        noise, categorical, continuous = z.split(self.parts, 1)
        return noise, categorical.argmax(1), torch.erf(continuous / math.sqrt(2))

    def from_codes(self, noise: Tensor, category: Tensor, codes: Tensor) -> Tensor:
        one_hot = category[:, None] == torch.arange(self.categories, device=category.device)
        scaled = [self.arguments.category_scale * one_hot.to(noise), self.arguments.continuous_scale * codes]
        return super().forward(torch.cat([noise, *scaled], 1))

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        self.checked_labels(z, labels)
        return self.from_codes(*self.split(z))

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        free, category, codes = self.split(self.latents(noise, 1.0))
        if (chosen := options.get("category")) is not None:
            if chosen >= self.categories:
                raise ZooError(f"There is no category {chosen}. Choose from 0 to {self.categories - 1}.")
            category = torch.full_like(category, chosen)
        if (chosen := options.get("codes")) is not None:
            if len(chosen) != self.continuous:
                raise ZooError(f"This model has {self.continuous} continuous codes. Give one value for each.")
            codes = codes.new_tensor(chosen).expand_as(codes)
        return self.from_codes(truncation * free, category, codes)

    def classify(self, pictures: Tensor) -> Tensor:
        """(N, categories) probabilities of the categorical code."""
        return self.reader(self.checked_pictures(pictures))[:, : self.categories].softmax(1)

    def sweep(self, code: int = 0, steps: int = 9, seed: int = 0) -> Tensor:
        """(categories, steps, C, H, W): one continuous code runs along each row, and all else is fixed."""
        if not 0 <= code < self.continuous or steps < 2:
            raise ZooError(f"A sweep takes one of the {self.continuous} continuous codes, from 0, and 2 steps or more.")
        columns = torch.zeros(steps, self.continuous)
        columns[:, code] = torch.linspace(-SWEEP_REACH, SWEEP_REACH, steps)
        rows = [
            torch.cat([self.sample(1, seed, category=category, codes=codes) for codes in columns.tolist()])
            for category in range(self.categories)
        ]
        return torch.stack(rows)

    def illustration(self) -> Illustration | None:
        sweeps = [self.sweep(code) for code in range(min(self.continuous, 2))]
        caption = f"A row per category. In each nine columns, one code runs from -{SWEEP_REACH} to {SWEEP_REACH}."
        return Illustration(caption, list(torch.cat(sweeps, 1)[:20])) if sweeps else None


class EncodingGenerator(ReadingGenerator):
    architecture = "conv-encoder"

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.reader = Reader(spec, self.arguments.reader_width, self.z_dim, hidden=512)

    def encode(self, pictures: Tensor) -> Tensor:
        """The z of each picture."""
        return self.z_of(self.features(pictures))

    def z_of(self, features: Tensor) -> Tensor:
        return self.reader.head[1:](features)

    def features(self, pictures: Tensor) -> Tensor:
        """The encoder's last hidden layer, before its activation."""
        return self.reader.head[0](self.reader.trunk(self.checked_pictures(pictures)))

    def reconstruct(self, pictures: Tensor) -> Tensor:
        return self(self.encode(pictures))

    def illustration(self) -> Illustration:
        samples = self.sample(16)
        return Illustration(
            "Samples, above what the model draws from their encodings.", [samples, self.reconstruct(samples)]
        )
