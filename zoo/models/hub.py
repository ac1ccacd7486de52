"""Downloads from the Hugging Face Hub, and its failures in plain words."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import errors, hf_hub_download, snapshot_download
from huggingface_hub.utils import httpx

from zoo import storage
from zoo.errors import ZooError
from zoo.models.records import CONFIG

LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN"
UNANSWERED = (errors.HfHubHTTPError, errors.OfflineModeIsEnabled, httpx.TransportError)
FAILURES = (*UNANSWERED, errors.LocalEntryNotFoundError, errors.LocalTokenNotFoundError, errors.HFValidationError)


@contextmanager
def explained(repo: str, preface: str = "") -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise ZooError(preface + _explanation(error, repo)) from error


def _explanation(error: BaseException, repo: str) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(error.__cause__, errors.HfHubHTTPError):
        error = error.__cause__
    if isinstance(error, errors.HFValidationError):
        return f"{repo!r} is not a Hub name. Write user/repo, in letters, digits, '-', '_' and '.'."
    if isinstance(error, errors.LocalTokenNotFoundError):
        return f"You are not logged in to the Hub. {LOG_IN}."
    if not isinstance(error, errors.HfHubHTTPError):
        return f"The Hub cannot be reached for {repo}: this machine is offline, or HF_HUB_OFFLINE is set. Go online."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no such revision. After @, give one of its branches, tags or commits."
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. Ask for access on its Hub page. {LOG_IN}."
    status = error.response.status_code
    # The Hub answers alike for private and missing repositories, so all there is to go by is who asked.
    if isinstance(error, errors.RepositoryNotFoundError) and status == 401:
        return f"{repo} is private, or does not exist, and you are not logged in. {LOG_IN}; or check the spelling."
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"{repo} was not found on the Hub. Check the spelling; if it is private, ask its owner for access."
    return {
        401: f"The Hub did not accept your token for {repo}. {LOG_IN}.",
        403: f"The Hub refuses you this access to {repo}. Check the user name, and that your token has the right.",
        412: f"{repo} changed during the push, so nothing was written. Push again.",
        429: f"The Hub is rate-limiting requests for {repo}. Wait a few minutes; logging in raises the limit.",
    }.get(status, f"The Hub answered {status} for {repo}. Try again later.")


def downloaded(repo: str, revision: str | None, patterns: Sequence[str], kind: str = "model") -> Path:
    """The folder of the files that match, all from one commit. Cached ones load offline."""
    fetch = functools.partial(snapshot_download, repo, repo_type=kind, revision=revision, allow_patterns=list(patterns))
    try:
        return Path(str(fetch()))
    except UNANSWERED as error:
        # Older clients do not fall back on their cache when the revision is a commit.
        try:
            return Path(str(fetch(local_files_only=True)))
        except errors.LocalEntryNotFoundError:
            raise error from None


def snapshot(repo: str, revision: str | None, files: Sequence[str]) -> Path:
    """The folder of a model, with those `files` that it has."""
    with explained(repo):
        folder = downloaded(repo, revision, files)
    if not (folder / CONFIG).exists():
        raise ZooError(f"{repo} has no {CONFIG}, so it is not a zoo model. Name one that `zoo push` uploaded.")
    return folder


def pinned_file(repo: str, commit: str, name: str, sha256: str) -> Path:
    """A file with a known checksum. A damaged copy in the cache is fetched again."""
    with explained(repo):
        for again in (False, True):
            path = Path(hf_hub_download(repo, name, revision=commit, force_download=again))
            if storage.sha256(path) == sha256:
                return path
    raise ZooError(f"{name} of {repo} has the wrong checksum, even when fetched again. Check any proxy or mirror.")
