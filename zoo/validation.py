"""Checks of what users and files supply, with messages that name the field."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from zoo.errors import ZooError, unknown

MAX_TEXT_FILE_BYTES = 4 << 20


class Fields(BaseModel):
    """Typed, frozen fields. Text such as "2e-4" becomes a number, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def lowered(word: Any) -> Any:
    return word.lower() if isinstance(word, str) else word


def listed(values: Any) -> Any:
    """One value where a list is wanted, as a command line gives it."""
    return [values] if isinstance(values, str | int | float) else values


def validated[Model: BaseModel](model: type[Model], values: Any, where: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
            raise unknown(f"key in {where}:", field, model.model_fields) from error
        reason = fault["msg"].removeprefix("Value error, ")
        if not field:
            raise ZooError(f"In {where}: {reason}.") from error
        given = "" if fault["type"] == "missing" else f", not {fault['input']!r:.60}"
        raise ZooError(f"In {where}, {field}: {reason}{given}.") from error


def _small_file(path: Path) -> bytes:
    if path.stat().st_size > MAX_TEXT_FILE_BYTES:
        raise ZooError(f"{path} is larger than the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB. Is it the right file?")
    return path.read_bytes()


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(_small_file(path))
    except (ValueError, RecursionError) as error:
        raise ZooError(f"{path} is not valid JSON ({error}). Mend it, or copy it again.") from error
    if not isinstance(values, dict):
        raise ZooError(f"{path} should hold a JSON object. Mend it, or copy it again.")
    return values


class _PlainLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML silently keeps the last, and aliases, which can grow without bound.

    Numbers stay text for `Fields` to convert, since YAML reads 010 as 8 and 1:30 as 90.
    """

    yaml_constructors = yaml.SafeLoader.yaml_constructors | dict.fromkeys(
        ["tag:yaml.org,2002:int", "tag:yaml.org,2002:float"], yaml.SafeLoader.construct_yaml_str
    )

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.buffer: str = self.buffer.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases (*name) are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"{key.value!r} is given again on line {key.start_mark.line + 1}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(_small_file(path), str(path))


def parse_yaml(content: bytes, where: str) -> dict[str, Any]:
    try:
        values = yaml.load(content, _PlainLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ZooError(f"{where} is not valid YAML in UTF-8. Mend it: {error}") from error
    if not isinstance(values, Mapping):
        raise ZooError(f"{where} should hold lines of the form `key: value`, with a space after the colon.")
    return {str(key): value for key, value in values.items()}


def to_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(json.loads(json.dumps(values)), sort_keys=False, allow_unicode=True)
