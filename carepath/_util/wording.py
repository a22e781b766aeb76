"""Small helpers for messages that people read."""

import difflib
from collections.abc import Iterable


def suggest(typed: str, known: Iterable[str]) -> str:
    """The hint for a misspelt name: the nearest known one, else the list."""
    names = sorted(known)
    # The `model.` that two keys share would make any two alike.
    group = "".join(typed.lower().rpartition(".")[:2])
    by_case = {name.lower().removeprefix(group): name for name in names}
    own = typed.lower().removeprefix(group)
    near = [name for name in by_case if name.endswith(f".{own}")]
    if near := near or difflib.get_close_matches(own, by_case, n=1, cutoff=0.6 if group else 0.65):
        return f"Did you mean {by_case[near[0]]}?"
    return f"Choose from: {some(names, 40)}." if names else "Remove it."


def some(names: Iterable[str], most: int = 10) -> str:
    """A list cut to a readable length, saying how many were left off."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
