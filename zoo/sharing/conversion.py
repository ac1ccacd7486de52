"""Another tool's model file to a model folder."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError
from zoo.models import catalogue, records
from zoo.models.card import write_card
from zoo.models.importing.files import Imported, read_foreign
from zoo.models.loading import write_generator
from zoo.models.records import FINETUNE_WEIGHTS, METRICS, RECIPE, SAMPLES, Metrics, Training
from zoo.models.weights import write_tensors
from zoo.networks.devices import choose_devices
from zoo.pictures.listing import is_vacant
from zoo.sharing.sheets import write_pictures
from zoo.storage import StrPath
from zoo.validation import to_yaml

# The papers' settings for networks of this size; the methods' defaults are for small ones.
PUBLISHED_SETTINGS: dict[str, dict[str, Any]] = {
    "stylegan2": {"lr": 0.0025},
    "stylegan3": {"lr": 0.0025},
    "r3gan": {"lr": 2e-4, "augment": "ada"},
}
LARGEST_BATCH, PIXELS_PER_PASS = 32, 1 << 19


def convert(file: StrPath, out: StrPath) -> Path:
    """Write a StyleGAN2, StyleGAN3 or R3GAN .pkl as a model folder, without running anything in it."""
    source, folder = Path(file).expanduser(), Path(out).expanduser().resolve()
    if not source.is_file():
        raise ZooError(f"{source} is not a file. Name a .pkl.")
    if folder.is_file() or not is_vacant(folder):
        raise ZooError(f"{folder} is not empty. Give --out a new or empty folder.")
    with tempfile.TemporaryDirectory() as scratch:
        _write(source, Path(scratch), with_card=True)
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == records.CONFIG):
            with storage.atomic(folder / path.name) as partial:
                shutil.move(path, partial, shutil.copyfile)
    say(f"The model is in {folder}. Its weights keep the licence that they came with.")
    return folder


@contextmanager
def as_folder(model: StrPath, files: Sequence[str]) -> Iterator[Path]:
    """The folder of any MODEL. That of another tool's file lasts only for the block."""
    if not catalogue.is_foreign_file(model):
        yield catalogue.locate(model, files)
        return
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(model).expanduser(), Path(scratch), with_card=SAMPLES in files)
        yield Path(scratch)


def _write(source: Path, folder: Path, with_card: bool) -> None:
    imported = read_foreign(source, with_discriminator=True)
    generator = imported.generator
    write_generator(generator, folder)
    if imported.discriminator is None:
        say(f"{source} holds no discriminator, so this model cannot be fine-tuned.")
    else:
        write_tensors(imported.discriminator.state_dict(prefix="discriminator."), folder / FINETUNE_WEIGHTS)
        storage.write_text(folder / RECIPE, to_yaml(_recipe(imported)))
    caption = write_pictures(generator.to(choose_devices(1)[0]), folder) if with_card else None
    training = Training(method=generator.architecture, paper=imported.paper, data=None, imported_weights=True)
    records.write(Metrics(training=training, illustration=caption), folder / METRICS)
    write_card(folder)


def _recipe(imported: Imported) -> dict[str, Any]:
    """What builds the same networks again, and settings to fine-tune them with."""
    assert imported.d_layout is not None
    method, spec = imported.generator.architecture, imported.generator.spec
    layout = imported.generator.arguments.model_dump(mode="json")
    recipe = {
        "method": method,
        "conditional": spec.labelled,
        "z_dim": layout.pop("z_dim"),
        "width": layout.pop("width"),
    }
    if "radial" in layout:
        recipe["configuration"] = "r" if layout.pop("radial") else "t"
    at_once = max(1, PIXELS_PER_PASS // (spec.height * spec.width))
    recipe |= {"batch": LARGEST_BATCH, "accumulate": max(1, LARGEST_BATCH // at_once), **PUBLISHED_SETTINGS[method]}
    return recipe | {"layout": layout, "d_layout": imported.d_layout.model_dump(mode="json")}
