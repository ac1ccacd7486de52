"""Commands for what only some generators can do."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

import zoo
from zoo.console import say
from zoo.errors import ZooError
from zoo.networks.devices import choose_devices
from zoo.pictures.arrays import write_npz
from zoo.pictures.collection import Pictures
from zoo.pictures.saving import save_grid
from zoo.pictures.sources import Source
from zoo.pictures.tensors import applied, as_floats, rows_to_pixels
from zoo.spec import Spec

WHO_CAN = {
    "classify": "acgan or infogan",
    "sweep": "infogan",
    "encode": "bigan",
    "reconstruct": "bigan",
    "levels": "lapgan",
    "refine": "lapgan",
    "mix": "stylegan2 or stylegan3",
}


def _load(model: str, ability: str) -> Any:
    generator = zoo.load(model, choose_devices(1)[0])
    if not hasattr(generator, ability):
        raise ZooError(f"{model} has no `{ability}`. Use a model trained with {WHO_CAN[ability]}.")
    return generator


def _read(data: str, spec: Spec) -> Pictures:
    return Source.parse(data).read(spec.size).stills().with_channels(spec.channels)


def _applied(function: Callable[[Tensor], Tensor], generator: Any, pictures: Pictures) -> Tensor:
    with generator.inference():
        return applied(function, pictures)


def _save_rows(rows: list[Tensor], out: str) -> None:
    save_grid(rows_to_pixels(rows), out, columns=len(rows[0]))
    say(f"Wrote {out}")


def classify(model: str, data: str, as_json: bool = False) -> None:
    generator = _load(model, "classify")
    pictures = _read(data, generator.spec)
    probabilities, indices = _applied(generator.classify, generator, pictures).max(1)
    names = range(len(pictures)) if pictures.names is None else pictures.names.tolist()
    rows = [
        {"picture": name, "class": generator.classes[index] if generator.classes else index, "probability": round(p, 4)}
        for name, index, p in zip(names, indices.tolist(), probabilities.tolist(), strict=True)
    ]
    print(json.dumps(rows, indent=2) if as_json else "\n".join("\t".join(map(str, row.values())) for row in rows))


def sweep(model: str, out: str, **options: int) -> None:
    _save_rows(list(_load(model, "sweep").sweep(**options)), out)


def mix(model: str, out: str, **options: Any) -> None:
    _save_rows(list(_load(model, "mix").mix(**options)), out)


def encode(model: str, data: str, out: str) -> None:
    if not out.lower().endswith(".npz"):
        raise ZooError(f"Cannot write {out}. End it in .npz.")
    generator = _load(model, "encode")
    pictures = _read(data, generator.spec)
    features = _applied(generator.features, generator, pictures)
    with generator.inference():
        z = generator.z_of(features.to(generator.device)).cpu()
    arrays: dict[str, Any] = {
        "z": z.numpy(),
        "features": features.numpy(),
        "labels": pictures.labels,
        "names": pictures.names,
    }
    write_npz(Path(out).expanduser(), **{name: array for name, array in arrays.items() if array is not None})
    say(f"Wrote {out}")


def reconstruct(model: str, data: str, out: str, n: int = 16) -> None:
    generator = _load(model, "reconstruct")
    pictures = _read(data, generator.spec).spread(n)
    _save_rows([as_floats(pictures), _applied(generator.reconstruct, generator, pictures)], out)


def levels(model: str, out: str, **options: int) -> None:
    _save_rows(_load(model, "levels").levels(**options), out)


def refine(model: str, data: str, out: str, n: int = 16, seed: int = 0) -> None:
    generator = _load(model, "refine")
    coarsest, *finer, _ = generator.specs
    sizes = set(Source.parse(data).survey.sizes)
    own = sizes.pop() if len(sizes) == 1 else coarsest.size
    start = next((spec for spec in reversed(finer) if spec.width <= own.width and spec.height <= own.height), coarsest)
    small = as_floats(_read(data, start).spread(n))
    _save_rows([small, generator.refine(small, seed)], out)
