"""Train a recipe in a run folder."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.loggers import TensorBoardLogger

from zoo.console import say
from zoo.data import PictureData
from zoo.errors import ZooError
from zoo.methods import Method
from zoo.pictures.clips import Frames
from zoo.pictures.sources import Source
from zoo.spec import Spec
from zoo.storage import StrPath
from zoo.training import hardware
from zoo.training.callbacks import Agreement, Budget, Progress, ReferenceBudget, Replaying, Scoring
from zoo.training.checkpoints import AtomicCheckpoints, Saving
from zoo.training.choices import settled
from zoo.training.guard import Guard
from zoo.training.planning import plan
from zoo.training.recipe import Recipe, RunFields, read_recipe, resolve
from zoo.training.release import Origin, Release, lineage
from zoo.training.run_folder import RunFolder
from zoo.training.teachers import Teacher


def train(recipe: StrPath, data: StrPath | None = None, *, out: StrPath, **fields: Any) -> Path:
    """Train a method name, a bundled recipe or a YAML file, and return the run's release folder.

    `fields` override the recipe's: `minutes`, `kimg`, `size`, `devices`, `seed`, `lr` and so on. The same call
    resumes a run that was stopped.
    """
    given = read_recipe(recipe), {"data": data, **fields}
    teacher = Teacher.named_in(given)
    beneath = [teacher.fields] if teacher else []
    asked = resolve(*beneath, *given)
    if asked.run.freeze:
        raise ZooError("A new discriminator has nothing worth freezing. Leave out freeze, or use `zoo finetune`.")
    if asked.run.loosen:
        raise ZooError("New networks have nothing to loosen. Leave it out, or use `zoo finetune`.")
    source = Source.parse(asked.run.data)
    resolved, choices = settled(beneath, lambda: plan(asked, source), given, out)
    batches = data_of(resolved, source)
    if teacher and len(teacher.generator.classes) == 1:
        label_if_needed(batches, resolved)
    method = new_method(resolved, batches.spec)
    if teacher:
        teacher.teach(method)
    return fit(resolved, method, batches, out, choices, teacher.origin if teacher else None)


def data_of(recipe: Recipe, source: Source) -> PictureData:
    run = recipe.run
    if run.frames and not recipe.method.learns_clips:
        raise ZooError(f"{run.method} learns single pictures. Leave out frames, or choose a video method.")
    frames: Frames = run.frames or ("auto" if recipe.method.learns_clips else None)
    return PictureData(source, run.batch, run.size, run.seed, run.transparency, frames)


def label_if_needed(data: PictureData, recipe: Recipe) -> None:
    """For a run that goes on from a conditional model."""
    if recipe.method.takes_labels(recipe.settings) and data.pictures.labels is None:
        say("The new pictures have no labels, so they become the model's one class.")
        data.pictures = replace(data.pictures, labels=np.zeros(len(data.pictures), np.int64), classes=("picture",))


def new_method(recipe: Recipe, spec: Spec) -> Method:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.run.seed)
        return recipe.method(spec, **recipe.settings.model_dump())


def fit(
    recipe: Recipe,
    method: Method,
    data: PictureData,
    out: StrPath,
    choices: dict[str, Any],
    origin: Origin | None = None,
) -> Path:
    run, pictures = recipe.run, data.pictures
    if run.keep_best and not run.checks:
        raise ZooError("keep_best chooses among the checks. Give --checks too, or set keep_best to false.")
    digests = {
        "the data or its size": pictures.digest,
        "the model that it starts from": origin.digest if origin else None,
    }
    folder = RunFolder(out, recipe, digests, {"choices": choices, **lineage(recipe, origin)})
    folder.check()
    if folder.release.exists():
        say(f"This run is already finished. Its model is in {folder.release}")
        return folder.release
    scoring = None
    if run.score:
        scoring = Scoring(pictures.spread(run.score_samples), run.score_samples, "fid", run.score, run.score_kimg)
    callbacks = [
        Agreement([folder.fields, digests]),
        ReferenceBudget(run.reference_minutes) if run.reference_minutes else Budget(run.minutes, run.kimg),
        *([Guard(pictures, run.checks, run.keep_best)] if run.checks else []),
        *([Replaying()] if run.replay else []),
        Progress(),
        Saving(folder, run.checkpoint_seconds, recipe.public_yaml(pictures.public_name)),
        *([scoring] if scoring else []),
        Release(folder, recipe, pictures, origin, scoring),
    ]
    with quiet_lightning(), _denormals_flushed():
        trainer = _trainer(run, folder, callbacks)
        with folder.claimed() if trainer.is_global_zero else nullcontext():
            resuming, unit = folder.checkpoint.exists(), "clips" if pictures.frames else "pictures"
            say(
                f"{'Resuming' if resuming else 'Training'} {method.name} on {len(pictures):,} {unit} of "
                f"{pictures.size}: {trainer.world_size} x {trainer.strategy.root_device.type}, {trainer.precision}"
            )
            try:
                trainer.fit(method, datamodule=data, ckpt_path=folder.checkpoint if resuming else None)
            except torch.OutOfMemoryError as error:
                raise ZooError("Out of memory. Raise --accumulate, or lower --batch or --size.") from error
    say(f"Done after {method.clock.pictures / 1000:,.1f} kimg. The model is in {folder.release}")
    return folder.release


def _trainer(run: RunFields, folder: RunFolder, callbacks: list[Callback]) -> Trainer:
    processes, machines, environment = hardware.job(run.devices)
    device = hardware.main_device(run.devices)
    return Trainer(
        accelerator=device.type,
        devices=processes,
        num_nodes=machines,
        precision="bf16-mixed" if hardware.uses_bf16(run.precision, device) else "32-true",
        max_epochs=-1,
        callbacks=callbacks,
        logger=TensorBoardLogger(folder.logs, name="", version="", default_hp_metric=False),
        plugins=[AtomicCheckpoints(), environment],
        default_root_dir=folder.path,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide advice on Trainer options, which the caller of a run cannot set."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, message=".*LeafSpec")  # Lightning's use of torch
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """A confident discriminator gives denormal gradients, on which many processors crawl."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
