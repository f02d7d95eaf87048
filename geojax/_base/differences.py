"""Saying how a stored run differs from the one that is asked for."""

from collections.abc import Mapping, Sequence

# The start of a value that is a digest, and so is not worth showing.
DIGEST_MARK = "#"

# The most differences that a message lists.
_MAX_LISTED = 5


def differences(stored: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    """Return a phrase for each part that both descriptions of a run name, with different values.

    >>> differences({"seed": "0", "the data": "#a1"}, {"seed": "1", "the data": "#b2"})
    ['seed (0 there, 1 here)', 'the data']
    """
    changed = ((name, stored[name], new) for name, new in given.items() if name in stored)
    return [
        name if DIGEST_MARK in (old[:1], new[:1]) else f"{name} ({old} there, {new} here)"
        for name, old, new in changed
        if old != new
    ]


def list_differences(phrases: Sequence[str]) -> str:
    """Join the first few `phrases`, and count the rest."""
    rest = len(phrases) - _MAX_LISTED
    return "; ".join(phrases[:_MAX_LISTED]) + f"; and {rest} more" * (rest > 0)
