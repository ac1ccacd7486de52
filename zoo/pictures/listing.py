"""The picture files of a folder or a zip, before any is decoded."""

import io
import os
import threading
import unicodedata
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from zoo.errors import ZooError
from zoo.pictures.formats import SIGNATURE_BYTES, has_picture_signature, has_picture_suffix
from zoo.storage import RUN_MARKER

CLUTTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
HELD_OUT_FOLDERS = {"test", "val", "valid", "validation"}
MAX_MEMBER_BYTES = 1 << 30
MAX_INFLATION = 200  # for a zip that unpacks to more than the largest member may


@dataclass(frozen=True)
class Entry:
    name: str  # its path within the set
    open: Callable[[], IO[bytes]]
    stamp: object  # changes whenever the content does
    label: int | None = None  # an index into `Listing.classes`


@dataclass(frozen=True)
class Listing:
    place: Path
    entries: list[Entry]  # in sorted path order
    others: list[str] = field(default_factory=list)  # files that are neither pictures nor clutter
    classes: tuple[str, ...] | None = None  # None if subfolders name them
    split: str = ""  # the part of the place that it covers
    outside: tuple[str, ...] = ()  # the folders and pictures that lie beside that part

    def within(self, folder: str) -> Listing:
        start = len(folder) + 1
        entries = [replace(each, name=each.name[start:]) for each in self.entries if each.name[:start] == f"{folder}/"]
        others = [name[start:] for name in self.others if name[:start] == f"{folder}/"]
        return Listing(self.place, entries, others, split=f"{self.split}/{folder}")

    def of_split(self, split: str | None) -> Listing:
        """Splits are subfolders, which may lie under the one folder that an archive wraps around everything."""
        inner = self
        while True:
            tops = {entry.name.partition("/")[0] for entry in inner.entries if "/" in entry.name}
            subfolders = {top.lower(): top for top in sorted(tops)}
            # On its own, a folder called train may be a class of vehicles.
            wanted = split or ("train" if subfolders.keys() & HELD_OUT_FOLDERS else None)
            if wanted in subfolders:
                rest = {"".join(entry.name.partition("/")[:2]) for entry in inner.entries} - {f"{subfolders[wanted]}/"}
                return replace(inner.within(subfolders[wanted]), outside=tuple(sorted(rest)))
            if len(tops) != 1 or any("/" not in entry.name for entry in inner.entries):
                break
            inner = inner.within(tops.pop())
        if split == "test":
            raise ZooError(f"{self.place} has no subfolder named test. Add it, or leave out :test.")
        return self


def is_clutter(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name.lower() in CLUTTER


def is_vacant(path: Path) -> bool:
    """Nothing is there, or a folder of nothing but clutter."""
    return not path.exists() or all(is_clutter(entry.name) for entry in path.iterdir())


def printable(name: str) -> str:
    """One spelling for every system, in which stray bytes and control characters are written out."""
    text = unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
    return "".join(repr(each)[1:-1] if unicodedata.category(each) == "Cc" else each for each in text)


def list_file(path: Path) -> Listing:
    return Listing(path, [_file_entry(path, path.name)])


def list_folder(folder: Path) -> Listing:
    files: list[tuple[Entry, Callable[[], IO[bytes]]]] = []

    def refuse(error: OSError) -> None:
        name = Path(error.filename).relative_to(folder).as_posix()
        files.append((Entry(printable(name), partial(_raise, error), None), partial(_raise, error)))

    for place, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(place)
        loops = here.is_symlink() and here.resolve() in {parent.resolve() for parent in here.parents}
        if here != folder and (loops or RUN_MARKER in names):  # a run's own sample grids are not data
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not is_clutter(name)]
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        entries = (_file_entry(here / name, prefix + name) for name in names if not is_clutter(name))
        files += [(entry, entry.open) for entry in entries]
    return _sorted(folder, files)


def list_zip(path: Path) -> Listing:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ZooError(f"{path} is not a whole zip ({error}). Download or copy it again.") from error
    members = [(PurePosixPath(_member_name(member)), member) for member in archive.infolist()]
    unpacked = sum(member.file_size for _, member in members)
    if unpacked > max(MAX_MEMBER_BYTES, MAX_INFLATION * path.stat().st_size):
        raise ZooError(
            f"{path} unpacks to {unpacked / 2**30:,.1f} GiB, over the limit of {MAX_INFLATION} times its own size. "
            "If you trust it, unpack it and give the folder."
        )
    lock = threading.Lock()  # a ZipFile counts its open members without one
    runs = {name.parent for name, _ in members if name.name == RUN_MARKER}
    return _sorted(
        path,
        (
            (
                Entry(
                    printable(str(name).lstrip("/")),
                    partial(_unpacked, archive, member, lock),
                    (member.CRC, member.file_size),
                ),
                partial(archive.open, member),
            )
            for name, member in members
            if not member.filename.endswith(("/", "\\"))
            and not any(map(is_clutter, name.parts))
            and runs.isdisjoint(name.parents[:-1])
        ),
    )


def _raise(error: OSError) -> IO[bytes]:
    raise error


def _file_entry(path: Path, name: str) -> Entry:
    try:
        status = path.stat()
    except OSError as error:  # a link to nowhere
        return Entry(printable(name), partial(_raise, error), None)
    # Opening a pipe would wait for ever. The time of the last change is one that copying tools cannot set back.
    opened = (lambda: path.open("rb")) if status.st_size else io.BytesIO
    return Entry(printable(name), opened, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and some Windows tools write backslashes."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, lock: threading.Lock) -> IO[bytes]:
    """Read whole, since only then is its checksum checked."""
    if member.flag_bits & 1:
        raise ValueError("it has a password; unpack the zip first")
    if member.file_size > MAX_MEMBER_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_MEMBER_BYTES >> 30} GiB")
    with lock, archive.open(member) as file:
        return io.BytesIO(file.read(member.file_size + 1))  # a plain read() would inflate all that is really there


def _sorted(place: Path, files: Iterable[tuple[Entry, Callable[[], IO[bytes]]]]) -> Listing:
    """Each file comes with a way to read its start cheaply."""
    entries, others = [], []
    for entry, peek in sorted(files, key=lambda file: file[0].name):
        if has_picture_suffix(entry.name) or _may_be_a_picture(peek):
            entries.append(entry)
        else:
            others.append(entry.name)
    return Listing(place, entries, others)


def _may_be_a_picture(peek: Callable[[], IO[bytes]]) -> bool:
    try:
        with peek() as file:
            return has_picture_signature(file.read(SIGNATURE_BYTES))
    except Exception:  # decoding will fail too, and say why
        return True
