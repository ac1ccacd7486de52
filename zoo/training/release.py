"""The release folder that a finished run leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from zoo import storage
from zoo.methods import Method
from zoo.models import records
from zoo.models.card import write_card
from zoo.models.loading import read_generator, write_generator
from zoo.models.records import FINETUNE_WEIGHTS, ILLUSTRATION, METRICS, RECIPE, SAMPLES, Metrics, Training
from zoo.models.weights import write_tensors
from zoo.networks.generator import Generator
from zoo.pictures.builtin import DATA_SETS
from zoo.pictures.collection import Pictures
from zoo.pictures.saving import grid, save_picture
from zoo.pictures.tensors import rows_to_pixels, to_pixels
from zoo.training import hardware
from zoo.training.callbacks import Scoring
from zoo.training.recipe import Recipe

SHEET_COLUMNS, SHEET_WIDTH = 20, 1280
GENERATOR_PREFIXES = ("generator.", "average.")


@dataclass(frozen=True)
class Origin:
    """The model that a run fine-tunes."""

    public_name: str | None
    digest: str


def sample_sheet(generator: Generator) -> np.ndarray:
    """The first samples of seed 0, with the classes taking turns."""
    columns = min(SHEET_COLUMNS, max(2, SHEET_WIDTH // generator.spec.width))
    count = columns * max(1, columns // 3)
    labels = np.arange(count) % len(generator.classes) if generator.classes else None
    return grid(to_pixels(generator.sample(count, seed=0, labels=labels)), columns)


def write_pictures(generator: Generator, folder: Path) -> str | None:
    """Write the pictures of a card, and return the caption of the illustration, if there is one."""
    save_picture(sample_sheet(generator), folder / SAMPLES)
    with torch.no_grad():
        illustration = generator.illustration()
    if illustration is None:
        return None
    save_picture(grid(rows_to_pixels(illustration.rows), len(illustration.rows[0])), folder / ILLUSTRATION)
    return illustration.caption


def finetuning_state(method: Method) -> dict[str, Tensor]:
    """Everything that training needs besides the generator."""
    return {name: tensor for name, tensor in method.state_dict().items() if not name.startswith(GENERATOR_PREFIXES)}


def write_model(method: Method, recipe_yaml: str, folder: Path, half: bool = False) -> Generator:
    """Write what loading and fine-tuning need, and return the generator that was written."""
    generator = method.averaged()
    storage.write_text(folder / RECIPE, recipe_yaml)
    write_tensors(finetuning_state(method), folder / FINETUNE_WEIGHTS, half)
    write_generator(generator, folder, half)
    return read_generator(folder).to(method.device) if half else generator


class Release(Callback):
    """Writes the folder whole or not at all, so its presence marks the run as finished."""

    def __init__(
        self, folder: Path, recipe: Recipe, pictures: Pictures, origin: Origin | None, scoring: Scoring | None
    ) -> None:
        self.folder, self.recipe, self.pictures, self.origin, self.scoring = folder, recipe, pictures, origin, scoring

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            with storage.atomic(self.folder) as partial:
                self._write(partial, trainer, cast(Method, module))
        trainer.strategy.barrier()

    def _write(self, folder: Path, trainer: Trainer, method: Method) -> None:
        half = self.recipe.run.half_weights
        generator = write_model(method, self.recipe.public_yaml(self.pictures.public_name), folder, half)
        caption = write_pictures(generator, folder)
        # The run's own score is of the weights before they were rounded.
        scores = [self.scoring.latest] if self.scoring and self.scoring.latest and not half else []
        metrics = Metrics(training=self._training(trainer, method), scores=scores, illustration=caption)
        records.write(metrics, folder / METRICS)
        write_card(folder)

    def _training(self, trainer: Trainer, method: Method) -> Training:
        data_set = DATA_SETS.get((self.pictures.public_name or "").partition(":")[0])
        return Training(
            method=method.name,
            paper=method.paper,
            data=self.pictures.public_name,
            data_count=len(self.pictures),
            data_credit=f"{data_set.title}: {data_set.credit}" if data_set else None,
            data_hub_id=data_set.hub_id if data_set else None,
            finetuned=self.origin is not None,
            source=self.origin.public_name if self.origin else None,
            licence=self.recipe.run.licence,
            pictures_seen=method.clock.pictures,
            seconds=round(method.clock.seconds, 2),
            hardware=hardware.describe(method.device, trainer.world_size),
            precision="bf16" if trainer.precision == "bf16-mixed" else "float32",
        )
