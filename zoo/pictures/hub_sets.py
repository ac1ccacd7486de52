"""Data sets on the Hugging Face Hub: Parquet tables, zips or loose pictures. No script of theirs is run."""

import glob
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

from huggingface_hub import HfApi

from zoo import storage
from zoo.errors import ZooError
from zoo.models import hub
from zoo.pictures.formats import has_picture_suffix
from zoo.pictures.listing import HELD_OUT_FOLDERS, Listing, list_folder, list_zip
lazy from zoo.pictures.tables import list_tables

SPLIT_WORDS = {"train": "train", "training": "train", "testing": "test"} | {word: word for word in HELD_OUT_FOLDERS}
PACKED = (".parquet", ".zip")
MOST_PICTURES_OF_A_CARD = 50


def list_hub_set(name: str, split: str | None) -> tuple[Listing, bool]:
    """The pictures of `user/repo[@revision][/folder]`, and whether the Hub says that they are public."""
    user, rest, *inside = name.strip("/").split("/")
    repo, _, revision = f"{user}/{rest}".partition("@")
    prefix = "".join(f"{part}/" for part in inside)

    with hub.explained(repo, f"There is no folder {name} here, so it was taken for a data set on the Hub. "):
        commit, names, public = _contents(repo, revision)
        packed = _packed_files([name for name in names if name.startswith(prefix)], split, repo)
        patterns = [glob.escape(name) for name in packed] or [f"{glob.escape(prefix)}*"]
        folder = hub.downloaded(repo, commit, patterns, "dataset")
    if not all((folder / name).exists() for name in packed or names if name.startswith(prefix)):
        raise ZooError(f"Only a part of the data set {repo} is here, and the Hub cannot be reached. Go online.")
    if not packed:
        return list_folder(folder / prefix).of_split(split), public
    if packed[0].endswith(".parquet"):
        listing = list_tables(folder / prefix, [folder / name for name in packed])
        return replace(listing, split=split or "train"), public
    zips = {name.removesuffix(".zip"): list_zip(folder / name) for name in packed}
    entries = [replace(entry, name=f"{stem}/{entry.name}") for stem, each in zips.items() for entry in each.entries]
    listing = Listing(folder / prefix, entries, split=split or "train")
    return listing if _split_of(packed[0]) else listing.of_split(split), public


def _contents(repo: str, revision: str) -> tuple[str, list[str], bool]:
    """The commit, its files and whether they are public: as the Hub says now or, offline, as it last said."""
    noted = storage.home() / "hub-sets" / f"{quote(f'{repo}@{revision}', safe='')}.json"
    try:
        info = HfApi().dataset_info(repo, revision=revision or None)
    except hub.UNANSWERED:
        if not noted.exists():
            raise
        return tuple(json.loads(noted.read_bytes()))
    contents = str(info.sha), [file.rfilename for file in info.siblings or []], info.private is False
    storage.write_json(noted, contents)
    return contents


def _split_of(name: str) -> str | None:
    return next((SPLIT_WORDS[word] for word in re.split(r"[^a-z]", name.lower()) if word in SPLIT_WORDS), None)


def _packed_files(names: Iterable[str], split: str | None, repo: str) -> list[str]:
    """The tables of the split or, if there are none, its zips; nothing for a set of loose pictures."""
    names = sorted(name for name in names if not name.endswith("metadata.parquet"))
    if sum(map(has_picture_suffix, names)) > MOST_PICTURES_OF_A_CARD:
        return []
    found = next((each for suffix in PACKED if (each := [name for name in names if name.endswith(suffix)])), [])
    unsplit = [name for name in found if _split_of(name) is None and (split != "test" or name.endswith(".zip"))]
    chosen = [name for name in found if _split_of(name) == (split or "train")] or unsplit
    if found and not chosen:
        splits = ", ".join(sorted({_split_of(name) or "train" for name in found}))
        raise ZooError(f"The data set {repo} has no {split or 'train'} split, only {splits}. Name :train or :test.")
    subsets = sorted({str(PurePosixPath(name).parent) for name in chosen if name.endswith(".parquet")})
    if len(subsets) > 1:
        raise ZooError(
            f"The data set {repo} has several subsets: {', '.join(subsets)}. "
            f"Name one, as in hf://datasets/{repo}/{subsets[-1]}."
        )
    return chosen
