"""From a MODEL to the folder that holds it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError, unknown
from zoo.models.records import CONFIG, METRICS, WEIGHTS
from zoo.storage import RUN_MARKER, StrPath
lazy from zoo.models import hub

RUN_RELEASE, RUN_LATEST = "release", "latest"
FOREIGN_SUFFIXES = (".pkl", ".pickle")
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?:@\S+)?", re.ASCII)
FILE_SUFFIXES = (".ckpt", ".npz", ".pkl", ".png", ".pt", ".pth", ".safetensors", ".zip")


def bundled_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(storage.bundled("model_cards").glob(f"*/{CONFIG}"))}


def is_model_folder(path: Path) -> bool:
    return (path / WEIGHTS).exists() or (path / RUN_MARKER).exists()


def is_foreign_file(model: StrPath) -> bool:
    path = Path(model).expanduser()
    return path.suffix.lower() in FOREIGN_SUFFIXES and path.is_file()


def is_hub_name(text: str) -> bool:
    """`user/repo[@revision]`, unless it looks like a mistyped path, which should not be sent anywhere."""
    return bool(HUB_NAME.fullmatch(text)) and not text.endswith(FILE_SUFFIXES) and not _in_a_local_folder(text)


def _in_a_local_folder(text: str) -> bool:
    return "@" not in text and Path(text).parent.is_dir()


def public_name(model: StrPath) -> str | None:
    """The name by which anyone can load this model; never a local path."""
    return None if _is_local(model) else os.fspath(model)


def _is_local(model: StrPath) -> bool:
    path = Path(model).expanduser()
    return is_model_folder(path) or (path.exists() and os.fspath(model) not in bundled_models())


def locate(model: StrPath, files: Sequence[str]) -> Path:
    """The folder of a model. From the Hub, only `files` are fetched."""
    text = os.fspath(model)
    if _is_local(text):
        return _local_folder(Path(text).expanduser())
    if text in bundled_models():
        return bundled_models()[text]
    if is_hub_name(text):
        repo, _, revision = text.partition("@")
        return hub.snapshot(repo, revision or None, files)
    if text.lower().endswith(FOREIGN_SUFFIXES):
        raise ZooError(f"{text} does not exist here. Check the path; if it is a web address, download the file first.")
    if HUB_NAME.fullmatch(text) and _in_a_local_folder(text):
        raise ZooError(f"{text} does not exist. Check the path or, for a model on the Hub, write {text}@main.")
    raise unknown("model", text, bundled_models(), "give a model folder, a run folder or user/repo")


def own_release(model: object) -> Path:
    """The release folder of a model that the user names by its path, and may therefore change."""
    if isinstance(model, str | os.PathLike) and is_model_folder(path := Path(model).expanduser()):
        folder = path / RUN_RELEASE if (path / RUN_MARKER).exists() else path
        if (folder / METRICS).exists() and os.access(folder, os.W_OK):
            return folder
    raise ZooError("Scores are saved only in a writable model folder or finished run. Name one by its path.")


def _local_folder(path: Path) -> Path:
    if not path.is_dir():
        raise ZooError(f"{path} is a file. Name the model's folder, its run folder, or a .pkl.")
    if not (path / RUN_MARKER).exists():
        return path
    if (path / RUN_RELEASE).exists():
        return path / RUN_RELEASE
    if not (path / RUN_LATEST / WEIGHTS).exists():
        raise ZooError(f"The run {path} has saved nothing yet. Run its training command again.")
    say(f"The run {path} is not finished, so this is its latest snapshot.")
    return path / RUN_LATEST
