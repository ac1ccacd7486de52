"""The model that a method learns from."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from zoo import methods
from zoo.errors import ZooError
from zoo.models.loading import read_generator
from zoo.models.records import CONFIG, METRICS, RECIPE, WEIGHTS, required
from zoo.sharing.conversion import as_folder
from zoo.storage import StrPath
from zoo.training.recipe import given_in
from zoo.training.release import Origin
from zoo.validation import read_yaml

INHERITED = ("data", "transparency", "mirror")


class Teacher:
    def __init__(self, model: StrPath, pupil: type[methods.Method]) -> None:
        if not pupil.teachers:
            raise ZooError(f"{pupil.name} learns from no teacher. Leave it out, or use `zoo finetune`.")
        with as_folder(model, [CONFIG, WEIGHTS, RECIPE, METRICS]) as folder:
            recipe = read_yaml(required(folder, RECIPE))
            if recipe.get("method") not in pupil.teachers:
                raise ZooError(f"{model} is a {recipe.get('method')} model. Name a {' or '.join(pupil.teachers)} one.")
            self.generator, self.origin = read_generator(folder), Origin.of(model, folder)
        self.fields = {key: recipe.get(key) for key in INHERITED} | {"size": self.generator.spec.size}
        self.fields |= pupil.settings_with(self.generator)

    @classmethod
    def named_in(cls, layers: Sequence[Mapping[str, Any]]) -> Teacher | None:
        """Before the recipe is resolved, since the teacher may be what names its data."""
        given = {key: value for layer in layers for key, value in given_in(layer).items()}
        is_named = isinstance(given.get("teacher"), str | os.PathLike) and "method" in given
        return cls(given["teacher"], methods.get(str(given["method"]))) if is_named else None

    def teach(self, method: methods.Method) -> None:
        ours, theirs = method.spec, self.generator.spec
        if (ours.channels, ours.classes, ours.vectors) != (theirs.channels, theirs.classes, theirs.vectors):
            raise ZooError(
                "The colours or labels differ from the teacher's. Give the data that it learnt; leave out conditional."
            )
        try:
            method.learn_from(self.generator)
        except RuntimeError as error:  # how torch reports tensors that do not fit
            raise ZooError("A pupil has the networks of its teacher. Leave out their widths and the size.") from error
