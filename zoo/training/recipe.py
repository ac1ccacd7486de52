"""A recipe: one flat mapping of the fields of a run and the settings of its method."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator
from pydantic.fields import FieldInfo

from zoo import methods, storage
from zoo.errors import ZooError, unknown
from zoo.models import catalogue
from zoo.overrides import overridden, respelt
from zoo.pictures.sources import Transparency
from zoo.spec import MAX_FRAMES, Size
from zoo.storage import StrPath
from zoo.validation import Fields, lowered, read_yaml, to_yaml, validated

DEFAULT_MINUTES = 10
BUDGET_KEYS = ("minutes", "kimg", "reference_minutes")
ABOUT_THE_DATA = ("data_title", "data_credit", "data_limits")


class RunFields(Fields):
    method: str = Field(description="the method's name")
    data: str = Field(description="DATA")
    size: str | None = Field(None, description="S or WxH")
    transparency: Annotated[Transparency, BeforeValidator(lowered)] = Field("white", description="or keep")
    frames: int | None = Field(None, ge=2, le=MAX_FRAMES, description="in each clip, for a method that learns clips")
    teacher: str | None = Field(None, description="MODEL, for a method that learns from one")
    minutes: float | None = Field(None, gt=0, description="training time")
    kimg: float | None = Field(None, gt=0, description="thousands of real pictures to show, instead of minutes")
    reference_minutes: float | None = Field(None, gt=0, description="or minutes of the reference machine's work")
    seed: int = Field(0, ge=0, lt=2**63, description="of the first weights, the order of the data and the noise")
    batch: int = Field(64, ge=1, le=1 << 16, description="pictures per step, on all processes together")
    precision: Literal["auto", "float32", "bf16"] = Field("auto", description="auto is bf16 where the device has it")
    devices: int | None = Field(None, ge=1, description="processes on each machine")
    replay: bool = Field(False, description="on one GPU, replay the passes of each step from CUDA graphs")
    checkpoint_seconds: float = Field(60, ge=0, description="time between saves")
    checks: int = Field(0, ge=0, le=1000, description="times to look for a collapse or NaN, and to go back if so")
    keep_best: bool = Field(False, description="score each check, and release the best")
    freeze: int = Field(0, ge=0, description="fine-tuning: blocks of the discriminator, from the picture on, that rest")
    score: str | None = Field(None, description="a backbone to follow the run with, against the training data")
    score_samples: int = Field(2000, ge=2, description="pictures on each side of that score")
    score_kimg: float = Field(200, gt=0, description="thousands of pictures between those scores")
    loosen: bool = Field(False, description="fine-tuning: shrink the kept weights, so that they learn like new ones")
    half_weights: bool = Field(False, description="release the weights as float16, at half the size")
    licence: str | None = Field(None, pattern=r"^[a-z0-9.-]+$", description="the Hub's name for the weights' licence")
    data_title: str | None = Field(None, max_length=100, description="what the card calls data that has no public name")
    data_credit: str | None = Field(None, max_length=1000, description="its makers and its licence, for the card")
    data_limits: str | None = Field(None, max_length=1000, description="its known gaps and biases, for the card")

    @field_validator("data", "teacher", mode="before")
    @classmethod
    def _path_as_text(cls, data: Any) -> Any:
        return os.fspath(data) if isinstance(data, os.PathLike) else data

    @field_validator("size", mode="before")
    @classmethod
    def _size_as_text(cls, size: Any) -> str | None:
        return None if size is None else str(Size.parse(size))

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if len(given := [key for key in BUDGET_KEYS if getattr(self, key)]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        return self


@dataclass(frozen=True)
class Recipe:
    run: RunFields
    settings: Fields

    @property
    def method(self) -> type[methods.Method]:
        return methods.get(self.run.method)

    def values(self) -> dict[str, Any]:
        return self.run.model_dump(mode="json") | self.settings.model_dump(mode="json")

    def public_yaml(self, data_name: str | None) -> str:
        """The recipe as it is released: its data and its teacher have public names, or none."""
        teacher = self.run.teacher and catalogue.public_name(self.run.teacher)
        values = self.values() | {"data": data_name, "teacher": teacher, "devices": None}
        return to_yaml({key: value for key, value in values.items() if value is not None})


def bundled_recipes(folder: str = "") -> dict[str, Path]:
    return {path.stem: path for path in sorted((storage.bundled("recipes") / folder).glob("*.yaml"))}


def read_recipe(recipe: StrPath, folder: str = "") -> dict[str, Any]:
    """The fields that a method name, a bundled recipe or a YAML file sets. `folder` holds recipes of one kind."""
    text, bundled = os.fspath(recipe), bundled_recipes(folder)
    if text in methods.names() and text not in bundled:
        return {"method": text}
    path = bundled.get(text, Path(text).expanduser())
    if not path.is_file():
        raise unknown("recipe", text, [*([] if folder else methods.names()), *bundled], "give the path of a YAML file")
    return respelt(read_yaml(path))


def _check_switches(name: str, value: Any, field: FieldInfo | None) -> None:
    """An option that is typed without a value arrives as True, which would pass for the number 1."""
    if field and isinstance(value, bool) and field.annotation is not bool:
        raise ZooError(f"In the recipe, {name} cannot be yes or no: --{name} needs a value. Give one, or leave it out.")
    if field and isinstance(field.default, Fields) and isinstance(value, Mapping):
        for key, entry in value.items():
            _check_switches(f"{name}.{key}", entry, type(field.default).model_fields.get(key))


def given_in(layer: Mapping[str, Any]) -> dict[str, Any]:
    """None means not given."""
    return respelt({key: value for key, value in layer.items() if value is not None})


def resolve(*layers: Mapping[str, Any]) -> Recipe:
    """Check layers of fields, of which later ones win, and fill in the defaults."""
    values: dict[str, Any] = {}
    for given in map(given_in, layers):
        if given.keys() & BUDGET_KEYS:
            values = {key: value for key, value in values.items() if key not in BUDGET_KEYS}
        if "data" in given and str(values.get("data", given["data"])) != str(given["data"]):
            values = {key: value for key, value in values.items() if key not in ABOUT_THE_DATA}
        values = overridden(values, given)
    if "method" not in values:
        raise ZooError(f"The recipe names no method. Add a line such as `method: {methods.names()[0]}`.")
    method = methods.get(str(values["method"]))
    known = RunFields.model_fields | method.Settings.model_fields
    for key, value in values.items():
        if key not in known:
            raise unknown(f"recipe key for {method.name}:", key, known)
        _check_switches(key, value, known[key])
    if "data" not in values:
        raise ZooError("The recipe names no data. Add --data, for example --data fashion or --data pictures/.")
    if not values.keys() & BUDGET_KEYS:
        values["minutes"] = DEFAULT_MINUTES
    run = {key: values.pop(key) for key in RunFields.model_fields if key in values}
    return Recipe(validated(RunFields, run, "the recipe"), validated(method.Settings, values, "the recipe"))
