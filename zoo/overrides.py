"""How the fields of a file, a command and a call add up, however their keys are spelt."""

from collections.abc import Mapping
from typing import Any

from zoo.errors import ZooError


def underscored(key: Any) -> str:
    return str(key).replace("-", "_")


def overridden(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """A field that holds entries takes them as a mapping, or one at a time as `layout.layers`, and keeps its others."""
    values = dict(old)
    for dotted, value in respelt(new).items():
        key, dot, inner = dotted.partition(".")
        given = {inner: value} if dot else value
        if isinstance(given, Mapping):
            earlier = values.get(key)
            given = {**(earlier if isinstance(earlier, Mapping) else {}), **respelt(given)}
        values[key] = given
    return values


def respelt(fields: Mapping[Any, Any]) -> dict[str, Any]:
    values = {}
    for written, value in fields.items():
        if (key := underscored(written)) in values:
            raise ZooError(f"The recipe gives {key} twice, once with - and once with _. Keep one.")
        values[key] = value
    return values
