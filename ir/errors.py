"""The one error that bad input raises."""

from difflib import get_close_matches


class InputError(ValueError):
    """Input or usage that egg-triton refuses. The message says where, what, and what to do."""


def unknown_name(kind: str, name: str, known: list[str]) -> str:
    """A message for a misspelt name, with the nearest known one."""
    if nearest := get_close_matches(name, known, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}" + (f"; choose from {', '.join(known)}" if len(known) <= 40 else "")
