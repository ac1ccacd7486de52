"""The release folder that a finished run leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from zoo import storage
from zoo.console import say
from zoo.evaluation.copying import check_copies
from zoo.evaluation.cost import sampling_cost
from zoo.methods import Method
from zoo.models import catalogue, records
from zoo.models.card import write_card
from zoo.models.loading import read_generator, write_generator
from zoo.models.records import FINETUNE_WEIGHTS, METRICS, RECIPE, WEIGHTS, Metrics, Training, read_metrics
from zoo.models.weights import write_tensors
from zoo.networks.devices import describe
from zoo.networks.generator import Generator
from zoo.pictures.builtin import DATA_SETS
from zoo.pictures.collection import Pictures
from zoo.sharing.sheets import write_pictures
from zoo.storage import RUN_MARKER, StrPath
from zoo.training.callbacks import Scoring
from zoo.training.recipe import Recipe
from zoo.training.run_folder import RunFolder
from zoo.validation import read_json

DERIVED_PREFIXES = ("average.", "transient.")  # what a new run makes for itself


@dataclass(frozen=True)
class Origin:
    """The model that a run fine-tunes, or learns from."""

    public_name: str | None
    digest: str
    imported_weights: bool
    imagenet_features: bool
    memorising: bool

    @classmethod
    def of(cls, model: StrPath, folder: Path) -> Origin:
        """A run's snapshot has no record of its own; its run has."""
        if (folder / METRICS).exists():
            metrics = read_metrics(folder)
            noted = dict(metrics.training) | {"memorising_source": metrics.memorising}
        else:
            noted = read_json(folder.parent / RUN_MARKER) if (folder.parent / RUN_MARKER).exists() else {}
        lineage = (noted.get(key, False) for key in ("imported_weights", "imagenet_features", "memorising_source"))
        return cls(catalogue.public_name(model), storage.sha256(folder / WEIGHTS), *lineage)


def lineage(recipe: Recipe, origin: Origin | None) -> dict[str, bool]:
    """What a model passes on to those that are fine-tuned from it."""
    features = bool(getattr(recipe.settings, "feature_weight", 0))
    return {
        "imported_weights": origin is not None and origin.imported_weights,
        "imagenet_features": features or (origin is not None and origin.imagenet_features),
        "memorising_source": origin is not None and origin.memorising,
    }


def finetuning_state(method: Method) -> dict[str, Tensor]:
    """Everything that training needs besides the generator."""
    return {
        name: tensor
        for name, tensor in method.state_dict().items()
        if not name.startswith(("generator.", *DERIVED_PREFIXES))
    }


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
        self, folder: RunFolder, recipe: Recipe, pictures: Pictures, origin: Origin | None, scoring: Scoring | None
    ) -> None:
        self.folder, self.recipe, self.pictures, self.origin, self.scoring = folder, recipe, pictures, origin, scoring

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            with storage.atomic(self.folder.release) as partial:
                self._write(partial, trainer, cast(Method, module))
        trainer.strategy.barrier()

    def _write(self, folder: Path, trainer: Trainer, method: Method) -> None:
        half = self.recipe.run.half_weights
        generator = write_model(method, self.recipe.public_yaml(self.pictures.public_name), folder, half)
        caption = write_pictures(generator, folder)
        # The run's own score is of the weights before they were rounded.
        scores = [self.scoring.latest] if self.scoring and self.scoring.latest and not half else []
        check = check_copies(generator, self.pictures)
        check.save_pairs(self.folder.copies)  # beside the release, since it shows training pictures
        verdict = " It has learnt them by heart, so `zoo push --public` will refuse it." * check.copies.memorising
        say(f"Copy check: {check.copies}.{verdict} The closest pairs are in {self.folder.copies}")
        training = self._training(trainer, method)
        metrics = Metrics(
            training=training,
            scores=scores,
            illustration=caption,
            copies=check.copies,
            sampling=sampling_cost(generator),
        )
        records.write(metrics, folder / METRICS)
        write_card(folder)

    def _training(self, trainer: Trainer, method: Method) -> Training:
        data_set = DATA_SETS.get((self.pictures.public_name or "").partition(":")[0])
        return Training(
            method=method.name,
            paper=method.paper,
            data=self.pictures.public_name,
            data_count=len(self.pictures),
            data_title=self.recipe.run.data_title,
            data_credit=f"{data_set.title}: {data_set.credit}" if data_set else self.recipe.run.data_credit,
            data_limits=self.recipe.run.data_limits or (data_set.limits if data_set else None),
            data_hub_id=data_set.hub_id if data_set else None,
            finetuned=self.origin is not None and not self.recipe.run.teacher,
            taught=bool(self.recipe.run.teacher),
            source=self.origin.public_name if self.origin else None,
            **lineage(self.recipe, self.origin),
            licence=self.recipe.run.licence,
            pictures_seen=method.clock.pictures,
            seconds=round(method.clock.seconds, 2),
            reference_minutes=self.recipe.run.reference_minutes,
            hardware=describe(method.device, trainer.world_size),
            precision="bf16" if trainer.precision == "bf16-mixed" else "float32",
        )
