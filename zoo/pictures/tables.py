"""Parquet tables of pictures, as Hub data sets hold them."""

import functools
import io
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from zoo.errors import ZooError
from zoo.pictures.listing import MAX_INFLATION, MAX_MEMBER_BYTES, Entry, Listing, printable

PICTURE_COLUMNS = ("image", "img")
LABEL_COLUMNS = ("label", "labels", "fine_label", "class")


def list_tables(place: Path, paths: Sequence[Path]) -> Listing:
    """The rows of all the tables, in order."""
    try:
        return _listed(place, paths)
    except (pa.ArrowException, KeyError, ValueError) as error:
        raise ZooError(f"{place} holds a damaged Parquet table ({error}). Download or copy it again.") from error


def _listed(place: Path, paths: Sequence[Path]) -> Listing:
    schema, lock = parquet.read_schema(paths[0]), threading.Lock()
    column = _picture_column(schema, place)
    label_column, classes = _label_column(schema)

    @functools.lru_cache(2)  # rows are read nearly in order
    def group_of(path: Path, group: int) -> Any:
        return parquet.ParquetFile(path).read_row_group(group, [column])[column]

    def opened(path: Path, group: int, row: int) -> IO[bytes]:
        with lock:
            cell = group_of(path, group)[row].as_py()
        return io.BytesIO((cell["bytes"] if isinstance(cell, dict) else cell) or b"")

    rows = []
    labels: list[Any] = []
    for path in paths:
        table, status, name = parquet.ParquetFile(path), path.stat(), printable(path.name)
        groups = [table.metadata.row_group(group) for group in range(table.num_row_groups)]
        if sum(group.total_byte_size + group.num_rows for group in groups) > max(
            MAX_MEMBER_BYTES, MAX_INFLATION * status.st_size
        ):
            raise ZooError(f"{path} unpacks to over the limit of {MAX_INFLATION} times its size. Name other data.")
        places = [(number, row) for number, group in enumerate(groups) for row in range(group.num_rows)]
        stamp = (status.st_size, status.st_ctime_ns)
        rows += [(f"{name} row {n}", functools.partial(opened, path, *at), stamp) for n, at in enumerate(places)]
        labels += table.read([label_column])[label_column].to_pylist() if label_column else [None] * len(places)
    values = range(len(classes)) if classes else sorted(set(labels) - {None, -1})  # -1 stands for a hidden label
    indices = {value: index for index, value in enumerate(values)}
    entries = [Entry(*row, indices.get(label)) for row, label in zip(rows, labels, strict=True)]
    return Listing(place, entries, classes=tuple(map(str, classes or values)))


def _picture_column(schema: Any, place: Path) -> str:
    encoded = [
        field.name
        for field in schema
        if (pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
        or field.type in (pa.binary(), pa.large_binary())
    ]
    usual = [name for name in encoded if name in PICTURE_COLUMNS]
    if len(usual or encoded) != 1:
        raise ZooError(
            f"{place} needs one column of pictures, or one called `image`, and has {schema.names}. "
            "Save the pictures that you want as a folder."
        )
    return (usual or encoded)[0]


def _label_column(schema: Any) -> tuple[str | None, list[str]]:
    """The `datasets` library writes the names of classes into the table's metadata."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    named = {name: kind["names"] for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
    plain = [field.name for field in schema if not pa.types.is_nested(field.type)]
    usual = (name for name in LABEL_COLUMNS if name in plain)
    column = next(usual, next(iter(named)) if len(named) == 1 else None)
    return column, named.get(column, [])
