"""A listing of picture files to a set of pictures, with their classes and a report of what was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NoReturn

import numpy as np

from zoo.console import say
from zoo.errors import ZooError
from zoo.pictures import cache
from zoo.pictures.collection import Pictures
from zoo.pictures.decoding import upright_size
from zoo.pictures.listing import Entry, Listing, printable
from zoo.pictures.packing import Decoding, read_each
from zoo.spec import MAX_SIDE, Size

MOST_FAULTS_LISTED = 20
NOT_A_PICTURE = "it is not a picture"


def read_files(
    listing: Listing, part: slice, size: Size | None, size_if_mixed: Size | None, decoding: Decoding
) -> Pictures:
    """The readable pictures in sorted path order, at `size` or else at their common size."""
    listing = replace(listing, entries=listing.entries[part])
    if not listing.entries:
        _refuse(listing, [])
    request = (listing.split, part, size or ("own", size_if_mixed))
    images, packed = cache.decoded(listing, request, lambda: size or _common_size(listing, size_if_mixed), decoding)
    faults = [(listing.entries[place].name, reason) for place, reason in packed.faults]
    if not len(images):
        _refuse(listing, faults)
    _report(listing, faults)
    failed = {place for place, _ in packed.faults}
    read = [entry for place, entry in enumerate(listing.entries) if place not in failed]
    entries = [entry for entry, length in zip(read, packed.lengths, strict=True) for _ in range(length)]
    beside = [(name, f"it lies outside the split {listing.split.rpartition('/')[2]}") for name in listing.outside]
    if beside:
        say(f"Only {listing.split.lstrip('/')} is read of {listing.place}, which is divided into splits.")
    left_out = tuple(sorted(faults + beside + [(name, NOT_A_PICTURE) for name in listing.others]))
    names = np.array([entry.name for entry in entries])
    return Pictures(images, *_classes(entries, listing.classes), names=names, left_out=left_out)


def own_sizes(listing: Listing, entries: Sequence[Entry]) -> list[Size]:
    """The upright sizes of the readable ones, from their headers."""
    results = list(read_each(entries, upright_size))
    if not (sizes := [result for result in results if isinstance(result, Size)]):
        _refuse(listing, [(entry.name, str(reason)) for entry, reason in zip(entries, results, strict=True)])
    return sizes


def _common_size(listing: Listing, size_if_mixed: Size | None) -> Size:
    sizes = set(own_sizes(listing, listing.entries))
    if len(sizes) == 1 and max(only := sizes.pop()) <= MAX_SIDE:
        return only
    if size_if_mixed is None:
        raise ZooError(
            f"The pictures in {listing.place} differ in size or exceed {MAX_SIDE} pixels. Choose one with --size."
        )
    return size_if_mixed


def fault_lines(faults: Iterable[tuple[str, str]]) -> list[str]:
    return [f"  {name}: {printable(reason)}" for name, reason in faults]


def _report(listing: Listing, faults: Sequence[tuple[str, str]]) -> None:
    if faults:
        more = ["  ... `zoo data` lists them all."] * (len(faults) > MOST_FAULTS_LISTED)
        heading = f"Left out {len(faults):,} unreadable of {len(listing.entries):,} files in {listing.place}:"
        say("\n".join([heading, *fault_lines(faults[:MOST_FAULTS_LISTED]), *more]))


def _refuse(listing: Listing, faults: Sequence[tuple[str, str]]) -> NoReturn:
    _report(listing, faults)
    archives = [name for name in listing.others if name.lower().endswith((".zip", ".parquet", ".npz"))]
    remedy = f"To read {archives[0]}, name it" if archives else "Add some (PNG, JPEG, ...), or name other data"
    raise ZooError(f"There are no readable pictures in {listing.place}. {remedy}.")


def _classes(entries: Sequence[Entry], named: tuple[str, ...] | None) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Unless a table names them: the first level of subfolders that tells pictures apart, if each is in one."""
    if named is not None:
        labels = [entry.label for entry in entries]
        return (None, ()) if None in labels else (np.array(labels, np.int64), named)
    folders = [entry.name.split("/")[:-1] for entry in entries]
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    if any(len(parts) == depth for parts in folders):
        return None, ()
    names, indices = np.unique([parts[depth] for parts in folders], return_inverse=True)
    return indices.astype(np.int64), tuple(names.tolist())
