"""Fields that are chosen for the user: once for a run, below all that the user gives, and aloud."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from zoo.console import say
from zoo.errors import ZooError
from zoo.evaluation.pretrained import resnet_weights
from zoo.storage import StrPath
from zoo.training.recipe import Recipe, given_in, resolve
from zoo.training.run_folder import earlier_choices

WITHOUT_DOWNLOAD = {"feature_weight": 0, "keep_best": False}

Layers = Sequence[Mapping[str, Any]]


def settled(
    beneath: Layers, choose: Callable[[], dict[str, Any]], given: Layers, out: StrPath
) -> tuple[Recipe, dict[str, Any]]:
    """The recipe and the choices in it. A run that resumes keeps those that it started with."""
    asked = {key for layer in given for key in given_in(layer)}
    choices = earlier_choices(out, resolve(*beneath, *given).run.method)
    if choices is None:
        choices = choose()
        needy = {key: off for key, off in WITHOUT_DOWNLOAD.items() if choices.get(key) and key not in asked}
        try:
            if needy:
                resnet_weights()
        except ZooError as error:
            say(f"{error} This run goes without ResNet-18, and so needs longer for the same quality.")
            choices |= needy
    recipe = resolve(*beneath, choices, *given)
    if standing := [f"{key} {value}" for key, value in choices.items() if key not in asked]:
        say(f"Chosen: {', '.join(standing)}.")
    return recipe, choices
