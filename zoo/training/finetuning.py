"""Continue a released model on new data."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from zoo.errors import ZooError
from zoo.methods import GAN
from zoo.models.loading import read_generator
from zoo.models.records import CONFIG, FINETUNE_WEIGHTS, METRICS, RECIPE, WEIGHTS, required
from zoo.models.weights import check_tensors, read_tensors
from zoo.networks.generator import Generator
from zoo.pictures.sources import Source
from zoo.sharing.conversion import as_folder
from zoo.spec import Size
from zoo.storage import StrPath
from zoo.training.choices import settled
from zoo.training.planning import FLAT, plan
from zoo.training.recipe import Recipe, RunFields, read_recipe, resolve
from zoo.training.release import Origin, finetuning_state
from zoo.training.run import data_of, fit, label_if_needed, new_method
from zoo.training.transfer import shapes_of, transfer
from zoo.validation import read_yaml

RECIPES, DEFAULT_RECIPE, GROWING_RECIPE = "finetune", "projected", "loosened"
INHERITED_RUN_FIELDS = ("method", "batch")
NOT_INHERITED = ("mirror", "teacher_share")  # they suit the old data, not the model
# Adam's first steps move every weight by the full rate, which would undo much of what the source has learnt.
WARMUP_STEPS = 50


def finetune(
    model: StrPath, data: StrPath | None = None, *, out: StrPath, recipe: StrPath | None = None, **fields: Any
) -> Path:
    """Train a MODEL further on `data`, and return the run's release folder.

    The method, the networks and the settings are the model's. The default fine-tuning recipe, then `recipe` and then
    `fields` override the settings.
    """
    with as_folder(model, [CONFIG, WEIGHTS, FINETUNE_WEIGHTS, RECIPE, METRICS]) as folder:
        source = read_generator(folder)
        if not (folder / FINETUNE_WEIGHTS).exists():
            raise ZooError(
                f"{model} has no discriminator: no {FINETUNE_WEIGHTS}, or none in its .pkl. Get a whole copy."
            )
        rest = read_tensors(folder / FINETUNE_WEIGHTS)
        old_recipe = read_yaml(required(folder, RECIPE))
        origin = Origin.of(model, folder)
    inherited = {
        key: value
        for key, value in old_recipe.items()
        if key in INHERITED_RUN_FIELDS or key not in (*RunFields.model_fields, *NOT_INHERITED)
    }
    defaults = {"size": source.spec.size, "warmup_steps": WARMUP_STEPS}
    defaults |= {"transparency": "white" if source.spec.channels % 2 else "keep"}
    given = read_recipe(recipe, RECIPES) if recipe else {}, {"data": data, **fields}
    asked = resolve(inherited, *given)
    if asked.run.teacher:
        raise ZooError("Fine-tuning starts from the model alone. Leave out the teacher, or use `zoo train`.")
    pictures = Source.parse(asked.run.data)

    def choose() -> dict[str, Any]:
        planned = plan(asked, pictures, source.spec.size)
        # A model that grows has new pictures to learn in any case. One that does not may only need to go on.
        grows = "size" in planned and min(Size.parse(planned["size"])) >= 2 * min(source.spec.size)
        loosens = grows and not (recipe or asked.run.freeze) and pictures.survey.flatness <= FLAT
        usual = read_recipe(GROWING_RECIPE if loosens else DEFAULT_RECIPE, RECIPES)
        return planned | (usual if issubclass(asked.method, GAN) else {})

    resolved, choices = settled([inherited, defaults], choose, given, out)
    _check_networks(resolve(inherited, {"data": resolved.run.data}), resolved, source, rest, folder)

    batches = data_of(resolved, pictures)
    label_if_needed(batches, resolved)
    method = new_method(resolved, batches.spec)
    transfer(
        source.state_dict(prefix="generator.") | rest, source.spec, method, resolved.run.freeze, resolved.run.loosen
    )
    return fit(resolved, method, batches, out, choices, origin)


def _check_networks(old: Recipe, new: Recipe, source: Generator, rest: Mapping[str, Tensor], folder: Path) -> None:
    """On the source's own data, both recipes must give its networks, tensor for tensor. Labels may come or go."""
    saved = source.state_dict() | dict(rest)

    def networks(recipe: Recipe) -> tuple[dict[str, Tensor], Any]:
        method = new_method(recipe, source.spec)
        return method.generator.state_dict() | finetuning_state(method), method.generator.arguments

    def shaping(arguments: Any) -> dict[str, Any]:
        """Without the defaults of sampling, which may change."""
        return arguments.model_dump(exclude=set(source.Options.model_fields))

    def is_the_sources(tensors: dict[str, Tensor], arguments: Any) -> bool:
        return shapes_of(tensors) == shapes_of(saved) and shaping(arguments) == shaping(source.arguments)

    check_tensors(saved, networks(old)[0], folder)
    if new.method is old.method and new.method.takes_labels(new.settings) != source.spec.labelled:
        new = replace(new, settings=new.settings.model_copy(update={"conditional": source.spec.labelled}))
    if new.method is not old.method or not is_the_sources(*networks(new)):
        raise ZooError(
            f"Fine-tuning keeps the model's method ({old.run.method}) and networks, and these options would change "
            "them. Leave out the method, widths and sizes of layers, or start afresh with `zoo train`."
        )
