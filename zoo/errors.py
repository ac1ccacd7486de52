"""Errors that a user can mend."""

import difflib
from collections.abc import Iterable

MOST_CHOICES_SHOWN = 30


class ZooError(Exception):
    """A mistake in the input or the set-up. Its message names the cause and the remedy."""

    exit_status = 1


def unknown(kind: str, name: object, known: Iterable[str], other_remedy: str = "") -> ZooError:
    """The error for a name that is not among the known ones."""
    choices = list(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    shown = ", ".join(choices[:MOST_CHOICES_SHOWN]) + (", ..." if len(choices) > MOST_CHOICES_SHOWN else "")
    other = f"; or {other_remedy}" if other_remedy else ""
    return ZooError(f"Unknown {kind} {name!r}.{guess} Choose from: {shown}{other}.")
