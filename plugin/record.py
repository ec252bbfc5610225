"""The tuning record: for each kernel that `tune` timed, how to build its winner again."""

import fcntl
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.files import read_text, write_text
from egg_triton.ir.errors import InputError

FORMAT_VERSION = 1
_STEERS = ("forced", "reference", "avoided")


@dataclass(frozen=True)
class Winner:
    kernel: str
    chip: str
    rules: list[str]
    ms: float
    steering: dict[str, Constraints] | None
    """By stage, or None if stock Triton won. The other fields are for people to read."""


def home() -> Path:
    """Where the default record and the reproducers are kept."""
    return Path(os.environ.get("EGG_TRITON_HOME") or os.path.expanduser("~/.egg-triton")).absolute()


def record_path(tuning: str | os.PathLike[str] | None) -> Path | None:
    """What the `--tuning` option stands for."""
    if tuning is None:
        return home() / "tuning.json"
    return None if tuning == "none" else Path(tuning).absolute()


def read_record(path: Path) -> dict[str, Winner]:
    """By `Compilation.identity`. A file that is not there is an empty record."""
    if not os.path.exists(path):
        return {}
    text = read_text(str(path))

    def damaged(problem: str, place: str = "") -> InputError:
        return InputError(f"{path}{place}: this tuning record is damaged: {problem}; mend it or delete it")

    try:
        table = json.loads(text)
    except json.JSONDecodeError as error:
        raise damaged(error.msg, f":{error.lineno}:{error.colno}") from None
    except (ValueError, RecursionError):
        raise damaged("a value is too long or too deep") from None
    if not isinstance(table, dict) or type(version := table.get("version")) is not int:
        raise damaged("it has no version")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: tuning format {version} is unknown; upgrade egg-triton, which reads {FORMAT_VERSION}"
        )
    if table.keys() != {"version", "kernels"} or not isinstance(table["kernels"], dict):
        raise damaged("expected a version and a table of kernels")
    for identity, entry in table["kernels"].items():
        if problem := _problem(entry):
            raise damaged(f"entry {identity[:64]!r} {problem}")
    return {identity: _winner(entry) for identity, entry in table["kernels"].items()}


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_steering(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == set(_STEERS) and all(map(_is_names, value.values()))


_FIELDS: dict[str, Callable[[Any], bool]] = {
    "kernel": lambda value: isinstance(value, str),
    "chip": lambda value: isinstance(value, str),
    "rules": _is_names,
    "ms": lambda value: type(value) in (int, float) and 0 <= value < math.inf,
    "steering": lambda value: (
        value is None or (isinstance(value, dict) and all(map(_is_steering, value.values())))
    ),
}


def _problem(entry: Any) -> str:
    if not isinstance(entry, dict) or entry.keys() != _FIELDS.keys():
        return f"must have just the fields {', '.join(_FIELDS)}"
    return next((f"has a bad {key!r}" for key, is_good in _FIELDS.items() if not is_good(entry[key])), "")


def _winner(entry: dict[str, Any]) -> Winner:
    steering = entry["steering"] and {
        stage: Constraints(*(frozenset(names[key]) for key in _STEERS))
        for stage, names in entry["steering"].items()
    }
    return Winner(entry["kernel"], entry["chip"], entry["rules"], entry["ms"], steering)


def to_json(value: Any) -> str:
    """Winners and steerings as text that is the same in every process."""
    return json.dumps(
        value, default=lambda each: sorted(each) if isinstance(each, frozenset) else vars(each), indent=1,
        sort_keys=True,
    )  # fmt: skip


def keep_winner(path: Path, identity: str, winner: Winner) -> None:
    """Writers take turns at a lock file. Readers need none, as the record is replaced whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{os.path.realpath(path)}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            kernels = read_record(path) | {identity: winner}
            write_text(path, to_json({"version": FORMAT_VERSION, "kernels": kernels}) + "\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
