"""Where the zoo keeps files, and how it writes them so that a crash leaves the old ones whole."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
lazy import http.client
lazy import urllib.request

from zoo.console import progress
from zoo.errors import ZooError

StrPath = str | os.PathLike[str]
RUN_MARKER = "zoo-run.json"  # the file that makes a folder a run
PARTIAL_PREFIX = ".partial-"


def home() -> Path:
    """The cache folder."""
    return Path(os.environ.get("ZOO_HOME") or "~/.cache/zoo").expanduser()


def bundled(name: str) -> Path:
    """A folder that the wheel carries inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return package / "bundled" / name if (package / "bundled").is_dir() else package.parent / name


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or a folder at; it takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        remove(partial)


def check_writable(path: Path) -> None:
    """Fail now, and not after the long work that is to be kept there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(url: str, path: Path, remedy: str, expected_sha256: str | None = None) -> None:
    """Fetch `url` to `path`, whole or not at all. `remedy` tells what to do on a machine with no network."""
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            with (
                urllib.request.urlopen(url, timeout=60) as response,
                progress(path.name, response.length, unit="B", unit_scale=True) as bar,
            ):
                while chunk := response.read(1 << 20):
                    bar.update(file.write(chunk))
                cut_short = bool(response.length)
        except (OSError, http.client.HTTPException) as error:
            raise ZooError(f"Could not download {url} ({error}). Check the connection, or {remedy}.") from error
        file.flush()
        if cut_short or (expected_sha256 and sha256(partial) != expected_sha256):
            raise ZooError(f"The download of {url} was cut short or has the wrong checksum. Try again, or {remedy}.")
