"""Continue a released model on new data."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError
from zoo.methods import Method
from zoo.models import catalogue
from zoo.models.loading import read_generator
from zoo.models.records import CONFIG, FINETUNE_WEIGHTS, METRICS, RECIPE, WEIGHTS, read_metrics, required
from zoo.models.weights import check_tensors, read_tensors
from zoo.networks.generator import Generator
from zoo.networks.labels import LabelEncoder
from zoo.sharing.conversion import as_folder
from zoo.spec import Spec
from zoo.storage import RUN_MARKER, StrPath
from zoo.training.recipe import Recipe, RunFields, read_recipe, resolve
from zoo.training.release import DERIVED_PREFIXES, Origin, finetuning_state
from zoo.training.run import data_of, fit, new_method
from zoo.validation import read_json, read_yaml

INHERITED_RUN_FIELDS = ("method", "batch")
# Adam's first steps move every weight by the full rate, which would undo much of what the source has learnt.
WARMUP_STEPS = 50


def finetune(
    model: StrPath, data: StrPath | None = None, *, out: StrPath, recipe: StrPath | None = None, **fields: Any
) -> Path:
    """Train a MODEL further on `data`, and return the run's release folder.

    The method, the networks and the settings are the model's; `recipe` and then `fields` override the settings.
    """
    with as_folder(model, [CONFIG, WEIGHTS, FINETUNE_WEIGHTS, RECIPE, METRICS]) as folder:
        source = read_generator(folder)
        if not (folder / FINETUNE_WEIGHTS).exists():
            raise ZooError(
                f"{model} has no discriminator: no {FINETUNE_WEIGHTS}, or none in its .pkl. Get a whole copy."
            )
        rest = read_tensors(folder / FINETUNE_WEIGHTS)
        old_recipe = read_yaml(required(folder, RECIPE))
        origin = Origin(catalogue.public_name(model), storage.sha256(folder / WEIGHTS), _is_imported(folder))
    inherited = {
        key: value
        for key, value in old_recipe.items()
        if key in INHERITED_RUN_FIELDS or key not in RunFields.model_fields
    }
    defaults = {"size": source.spec.size, "warmup_steps": WARMUP_STEPS}
    resolved = resolve(inherited, defaults, read_recipe(recipe) if recipe else {}, {"data": data, **fields})
    _check_networks(resolve(inherited, {"data": resolved.run.data}), resolved, source, rest, folder)

    batches = data_of(resolved)
    if resolved.method.takes_labels(resolved.settings) and batches.pictures.labels is None:
        say("The new pictures have no labels, so they become the model's one class.")
        one_class = np.zeros(len(batches.pictures), np.int64)
        batches.pictures = replace(batches.pictures, labels=one_class, classes=("picture",))
    method = new_method(resolved, batches.spec)
    _transfer({f"generator.{name}": tensor for name, tensor in source.state_dict().items()} | rest, source.spec, method)
    return fit(resolved, method, batches, out, origin)


def _is_imported(folder: Path) -> bool:
    """A run's snapshot has no record of its own; its run has."""
    if (folder / METRICS).exists():
        return read_metrics(folder).training.imported_weights
    marker = folder.parent / RUN_MARKER
    return marker.exists() and read_json(marker).get("imported_weights", False)


def _check_networks(old: Recipe, new: Recipe, source: Generator, rest: Mapping[str, Tensor], folder: Path) -> None:
    """On the source's own data, both recipes must give the source's networks, tensor for tensor."""
    saved = source.state_dict() | dict(rest)

    def networks(recipe: Recipe) -> tuple[dict[str, Tensor], Any]:
        method = new_method(recipe, source.spec)
        return method.generator.state_dict() | finetuning_state(method), method.generator.arguments

    def is_the_sources(tensors: dict[str, Tensor], arguments: Any) -> bool:
        return _shapes(tensors) == _shapes(saved) and arguments == source.arguments

    check_tensors(saved, networks(old)[0], folder)
    same_method = new.method is old.method and new.method.takes_labels(new.settings) == source.spec.labelled
    if not same_method or not is_the_sources(*networks(new)):
        raise ZooError(
            f"Fine-tuning keeps the model's method ({old.run.method}) and networks, and these options would change "
            "them. Leave out the method, widths and sizes of layers, or start afresh with `zoo train`."
        )


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _layer_of(tensor_name: str) -> str:
    """A tensor that belongs to a whole network is a layer of its own."""
    layer = tensor_name.rpartition(".")[0].partition(".parametrizations.")[0]
    return tensor_name if layer == "generator" else layer


def _transfer(saved: Mapping[str, Tensor], saved_spec: Spec, method: Method) -> None:
    """Copy every layer that fits the new size, channels and classes, and say which do not."""
    shapes = _shapes(saved)
    slots = {name: tensor for name, tensor in method.state_dict().items() if not name.startswith(DERIVED_PREFIXES)}
    new_layers = {_layer_of(name) for name, slot in slots.items() if shapes.get(name) != slot.shape}
    if saved_spec.vectors != method.spec.vectors:  # other vectors, even of the same length, mean other things
        encoders = {name for name, layer in method.named_modules() if isinstance(layer, LabelEncoder)}
        new_layers |= encoders & set(map(_layer_of, slots))
    kept = {name: saved[name] for name in slots if _layer_of(name) not in new_layers}
    method.load_state_dict(kept, strict=False)
    method.average.load_state_dict(method.generator.state_dict())
    share = sum(tensor.numel() for tensor in kept.values()) / sum(tensor.numel() for tensor in slots.values())
    new = ", ".join(sorted(new_layers)) or "nothing"
    say(f"Kept from the model: {len(kept)} of {len(slots)} tensors, {share:.1%} of the weights. New: {new}.")
