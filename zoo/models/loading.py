"""A generator to and from a model folder."""

from pathlib import Path

import torch

from zoo.errors import unknown
from zoo.models import records
from zoo.models.catalogue import is_foreign_file, locate
from zoo.models.records import CONFIG, WEIGHTS, Config
from zoo.models.weights import filled, read_tensors, write_tensors
from zoo.networks import ARCHITECTURES
from zoo.networks.generator import Generator
from zoo.storage import StrPath
from zoo.validation import validated
lazy from zoo.models.importing.files import read_foreign


def load(model: StrPath, device: str | torch.device = "cpu") -> Generator:
    """A generator in eval mode, from a bundled name, a model folder, a run folder, a Hub name or a .pkl file."""
    if is_foreign_file(model):
        return read_foreign(Path(model).expanduser()).generator.to(device)
    return read_generator(locate(model, [CONFIG, WEIGHTS])).to(device)


def read_generator(folder: Path) -> Generator:
    config = records.read_config(folder)
    if config.architecture not in ARCHITECTURES:
        raise unknown(f"architecture in {folder / CONFIG}:", config.architecture, ARCHITECTURES, "upgrade the zoo")
    kind = ARCHITECTURES[config.architecture]
    arguments = validated(kind.Arguments, config.arguments, str(folder / CONFIG))
    tensors = read_tensors(records.required(folder, WEIGHTS))
    return filled(lambda: kind(config.pictures, **arguments.model_dump()), tensors, folder / WEIGHTS)


def write_generator(generator: Generator, folder: Path, half: bool = False) -> None:
    config = Config(
        architecture=generator.architecture, arguments=generator.arguments.model_dump(), pictures=generator.spec
    )
    records.write(config, folder / CONFIG)
    write_tensors(generator.state_dict(), folder / WEIGHTS, half)
