"""The folder of a run, and the rule that only the same run may continue in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from zoo import storage
from zoo.errors import ZooError
from zoo.models.catalogue import RUN_LATEST, RUN_RELEASE
from zoo.models.records import RECIPE, check_version
from zoo.pictures.listing import is_vacant
from zoo.storage import RUN_MARKER, StrPath
from zoo.training.recipe import ABOUT_THE_DATA, Recipe, RunFields
from zoo.validation import Fields, read_json, to_yaml

RUN_FORMAT_VERSION = 1
CHECKPOINT = "last.ckpt"
# These may differ when a run resumes. The data and the teacher are known by their content instead.
FREE_FIELDS = {
    *("data", "size", "frames", "teacher", "devices", "precision", "replay", "checkpoint_seconds"),
    *("score", "score_samples", "score_kimg", "licence", "half_weights", *ABOUT_THE_DATA),
}


def earlier_choices(path: StrPath, method: str) -> dict[str, Any] | None:
    """What was chosen for the run that has been saved in this folder, if one has. Another machine would choose anew."""
    folder = Path(path).expanduser()
    started = (folder / RUN_MARKER).exists() and ((folder / CHECKPOINT).exists() or (folder / RUN_RELEASE).exists())
    stored = read_json(folder / RUN_MARKER) if started else {}
    return stored.get("choices", {}) if stored.get("fields", {}).get("method") == method else None


class RunFolder:
    def __init__(self, path: StrPath, recipe: Recipe, digests: dict[str, str | None], notes: dict[str, Any]) -> None:
        """`digests` identify the inputs, by the words that a message would use for them. `notes` are only stored."""
        self.path, self.recipe = Path(path).expanduser().absolute(), recipe
        self.checkpoint = self.path / CHECKPOINT
        self.logs, self.samples = self.path / "logs", self.path / "samples"
        self.latest, self.release = self.path / RUN_LATEST, self.path / RUN_RELEASE
        self.copies = self.path / "copies.png"
        self.digests, self.notes = digests, notes
        self.fields = {key: value for key, value in recipe.values().items() if key not in FREE_FIELDS}

    def check(self) -> None:
        """Refuse a folder that holds anything but this run."""
        marker = self.path / RUN_MARKER
        if not marker.exists():
            if self.path.is_file() or not is_vacant(self.path):
                raise ZooError(f"{self.path} exists and is not a run folder. Give --out a new or empty folder.")
            return
        stored = read_json(marker)
        check_version(stored, RUN_FORMAT_VERSION, marker)
        if (self.checkpoint.exists() or self.release.exists()) and (changes := self._changes(stored)):
            raise ZooError(
                f"{self.path} holds a different run: {'; '.join(changes)}. Repeat its command to resume it, "
                "give a new --out, or go on from its weights with `zoo finetune`."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other runs, and record this one in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ZooError(f"Another process is training in {self.path}. Stop it, or give a new --out.") from None
        try:
            self.check()
            for leftover in list(self.path.rglob(f"{storage.PARTIAL_PREFIX}*")):
                storage.remove(leftover)
            identity = {"format_version": RUN_FORMAT_VERSION, "digests": self.digests, "fields": self.fields}
            storage.write_json(self.path / RUN_MARKER, identity | self.notes)
            storage.write_text(self.path / RECIPE, to_yaml(self.recipe.values()))
            yield
        finally:
            lock.release()

    def _changes(self, stored: dict[str, Any]) -> list[str]:
        digests, fields = stored.get("digests", {}), stored.get("fields", {})
        # With another method, much else differs too.
        fields = self._completed(fields) if fields["method"] == self.fields["method"] else {"method": fields["method"]}
        return [f"{name} differs" for name, digest in self.digests.items() if digests.get(name) != digest] + [
            f"{key} was {old} and is now {self.fields[key]}"
            for key, old in fields.items()
            if self.fields.get(key, old) != old
        ]

    def _completed(self, stored: dict[str, Any]) -> dict[str, Any]:
        """A field, or an entry of one, that a later release added is not in the stored run, which had its default."""
        kinds, fields = RunFields.model_fields | type(self.recipe.settings).model_fields, dict(stored)
        for key in self.fields:
            default = kinds[key].default
            if key not in stored:
                fields[key] = to_jsonable_python(default)
            elif isinstance(default, Fields) and stored[key]:
                fields[key] = to_jsonable_python(default) | stored[key]
        return fields
