"""Saving a run: on a timer, at its end, and when it is told to stop."""

import io
import signal
import threading
from pathlib import Path
from typing import Any, cast

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO

from zoo import storage
from zoo.errors import ZooError
from zoo.methods import Method
from zoo.pictures.saving import save_picture
from zoo.sharing.sheets import sample_sheet
from zoo.training.callbacks import clock_of, largest
from zoo.training.release import write_model
from zoo.training.run_folder import RunFolder

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Stopped(ZooError):
    """The run was told to stop, and saved its state."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The run is saved: the same command resumes it.")
        self.exit_status = 128 + number


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning stages a checkpoint in the system's temporary folder, from where the move may be a copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        packed = io.BytesIO()
        torch.save(checkpoint, packed)
        with storage.atomic(Path(path)) as partial:
            partial.write_bytes(packed.getbuffer())

    def load_checkpoint(self, path: Any, map_location: Any = "cpu", weights_only: bool | None = None) -> dict[str, Any]:
        try:
            return torch.load(path, map_location, weights_only=True)
        except Exception as error:  # damage surfaces as almost any kind
            remedy = "Restore a copy of it, or go on from the run's latest snapshot with `zoo finetune`."
            raise ZooError(f"{path} is damaged, or holds more than plain data. {remedy}") from error


class Saving(Callback):
    """Each save writes the checkpoint, a snapshot to load or fine-tune, and a sample grid."""

    def __init__(self, folder: RunFolder, every_seconds: float, recipe_yaml: str) -> None:
        self.folder, self.every_seconds, self.recipe_yaml = folder, every_seconds, recipe_yaml
        self.signal = 0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.saved_at = clock_of(module).seconds
        # Lightning's own handlers save nothing and can hang the other ranks. It restores the originals at teardown.
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._note_signal)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        clock, stop_signal = clock_of(module), int(largest(trainer, self.signal))
        if stop_signal or clock.progress == 1 or clock.seconds - self.saved_at >= self.every_seconds:
            self._save(trainer, cast(Method, module))
            self.saved_at = clock.seconds
        if stop_signal:
            raise Stopped(stop_signal)

    def _note_signal(self, number: int, frame: object) -> None:
        self.signal = number

    def _save(self, trainer: Trainer, method: Method) -> None:
        method.check_finite()  # first, since it may put other weights back
        trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
        if trainer.is_global_zero:
            sheet = sample_sheet(write_model(method, self.recipe_yaml, self.folder.latest))
            save_picture(sheet, self.folder.samples / f"{method.clock.pictures:010}.png")
            if isinstance(trainer.logger, TensorBoardLogger):
                trainer.logger.experiment.add_image("samples", sheet, method.clock.steps, dataformats="HWC")
                trainer.logger.experiment.flush()
        trainer.strategy.barrier()
        method.clock.lap()
