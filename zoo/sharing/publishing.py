"""A model folder to the Hub."""

import os
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi

from zoo.console import say
from zoo.errors import ZooError
from zoo.models import card, hub
from zoo.models.catalogue import RUN_LATEST
from zoo.models.loading import read_generator
from zoo.models.records import (
    CARD,
    CONFIG,
    FINETUNE_WEIGHTS,
    METRICS,
    MOST_COPIES,
    RELEASE_FILES,
    Metrics,
    read_metrics,
)
from zoo.models.weights import read_tensors
from zoo.sharing.conversion import as_folder
from zoo.storage import RUN_MARKER, StrPath

COPIES_MARK = "copies-in-history.txt"
FILES_OF_A_NEW_REPOSITORY = {".gitattributes", CARD}


def push(
    model: StrPath, repo_id: str, public: bool = False, replace_card: bool = False, allow_copies: bool = False
) -> str:
    """Upload a model's release files, and no others, in one commit. Returns "user/repo@commit" for `zoo.load`.

    The repository is private unless `public`. A card on the Hub that was edited stays, unless `replace_card`.
    A model that copies its training pictures is not made public, unless `allow_copies`.
    """
    with as_folder(model, RELEASE_FILES) as folder:
        _check_whole(folder, model)
        metrics = read_metrics(folder) if (folder / METRICS).exists() else None
        if guarded := public and not allow_copies:
            _check_copies(metrics)
        return _upload(folder, repo_id, public, replace_card, bool(metrics and metrics.memorising), guarded)


def _upload(folder: Path, repo_id: str, public: bool, replace_card: bool, memorising: bool, guarded: bool) -> str:
    api = HfApi()
    with hub.explained(repo_id):
        api.whoami()
        repo_id = api.create_repo(repo_id, private=True, exist_ok=True).repo_id
        remote = api.model_info(repo_id)
        there = {file.rfilename for file in remote.siblings or []}

        def fetch(name: str) -> bytes:
            return Path(api.hf_hub_download(repo_id, name, revision=remote.sha)).read_bytes()

        if not remote.private and not public:
            raise ZooError(f"{repo_id} is public, so nothing was pushed. Add --public, or name another repository.")
        if there - FILES_OF_A_NEW_REPOSITORY and not (CONFIG in there and b'"format_version"' in fetch(CONFIG)):
            raise ZooError(f"{repo_id} holds something other than a zoo model, so nothing was pushed. Name a new one.")
        files = {name: (folder / name).read_bytes() for name in RELEASE_FILES if (folder / name).is_file()}
        if guarded and remote.private and COPIES_MARK in there:
            raise ZooError(
                f"Nothing was pushed: the history of {repo_id} holds a model that copies its training pictures, and "
                "would become public too. Name a new repository, or add --allow-copies."
            )
        if memorising and not public:
            files[COPIES_MARK] = (
                b"A model that was pushed here copies its training pictures. It stays in the history.\n"
            )
        if CARD in files:
            files[CARD] = card.addressed(files[CARD], repo_id)
            old_card = fetch(CARD) if CARD in there and not replace_card else files[CARD]
            if old_card != files[CARD] and not card.is_generated(old_card):
                del files[CARD]
                say("The card on the Hub holds edits that this one lacks, so it stays. --replace-card replaces it.")
        changes: list[CommitOperation] = [CommitOperationAdd(name, content) for name, content in files.items()]
        changes += [CommitOperationDelete(name) for name in there.intersection(RELEASE_FILES) - {CARD, *files}]
        try:
            commit = api.create_commit(repo_id, changes, commit_message="Upload the model", parent_commit=remote.sha)
        except ValueError as error:
            raise ZooError(f"The Hub refused the metadata of {folder / CARD}. Mend it: {error}") from error
        if public and remote.private:  # last, so that a failed push shows nothing
            api.update_repo_settings(repo_id, private=False)
    return f"{repo_id}@{commit.oid}"


def _check_copies(metrics: Metrics | None) -> None:
    if metrics and metrics.training.memorising_source:
        raise ZooError(
            "Nothing was pushed: this model started from, or was taught by, one that copies its training pictures, and "
            "may still draw them. Push it without --public, or add --allow-copies if they may be seen by anyone."
        )
    if (copies := metrics and metrics.copies) is None:
        say("This model has no copy check on record. `zoo copies MODEL --data DATA --save` makes one.")
    elif copies.memorising:
        raise ZooError(
            f"Nothing was pushed: {copies} (the limit is {MOST_COPIES:.0%}), so publishing the model would publish "
            "those pictures. See copies.png in its run folder. Train on more pictures or for less time, push it "
            "without --public, or add --allow-copies if the pictures may be seen by anyone."
        )


def _check_whole(folder: Path, model: StrPath) -> None:
    if folder.name == RUN_LATEST and (folder.parent / RUN_MARKER).exists() and not (folder / METRICS).exists():
        raise ZooError(f"{os.fspath(model)} has no release yet. Run its training command again to finish it.")
    read_generator(folder)
    if (folder / FINETUNE_WEIGHTS).exists():
        read_tensors(folder / FINETUNE_WEIGHTS)
