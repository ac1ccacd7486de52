"""A generator to and from a model folder."""

from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode

from zoo.errors import unknown
from zoo.models import records
from zoo.models.catalogue import locate
from zoo.models.records import CONFIG, WEIGHTS, Config
from zoo.models.weights import check_tensors, read_tensors, write_tensors
from zoo.networks import ARCHITECTURES
from zoo.networks.generator import Generator
from zoo.storage import StrPath
from zoo.validation import validated


def load(model: StrPath, device: str | torch.device = "cpu") -> Generator:
    """A generator in eval mode, from a bundled name, a model folder, a run folder or "user/repo[@revision]"."""
    return read_generator(locate(model, [CONFIG, WEIGHTS])).to(device)


class _NoInitialisation(TorchFunctionMode):
    """Skips `nn.init`, whose `normal_` takes a second to import its meta kernel."""

    def __torch_function__(self, func, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        if getattr(func, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def read_generator(folder: Path) -> Generator:
    config = records.read_config(folder)
    if config.architecture not in ARCHITECTURES:
        raise unknown(f"architecture in {folder / CONFIG}:", config.architecture, ARCHITECTURES, "upgrade the zoo")
    kind = ARCHITECTURES[config.architecture]
    arguments = validated(kind.Arguments, config.arguments, str(folder / CONFIG))
    tensors = read_tensors(records.required(folder, WEIGHTS))
    # Built without memory: a config cannot make us allocate more than its weights file holds.
    with torch.device("meta"), _NoInitialisation():
        generator = kind(config.pictures, **arguments.model_dump())
    slots = generator.state_dict()
    check_tensors(tensors, slots, folder / WEIGHTS)
    laid_out = {
        name: torch.empty_strided(slot.shape, slot.stride(), dtype=slot.dtype, device="cpu").copy_(tensors[name])
        for name, slot in slots.items()
    }
    generator.load_state_dict(laid_out, assign=True)
    return generator.eval()


def write_generator(generator: Generator, folder: Path, half: bool = False) -> None:
    config = Config(
        architecture=generator.architecture, arguments=generator.arguments.model_dump(), pictures=generator.spec
    )
    records.write(config, folder / CONFIG)
    write_tensors(generator.state_dict(), folder / WEIGHTS, half)
