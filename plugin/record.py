"""The tuning record: for each kernel that was timed, how to build its winner again."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Interval

from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.files import read_text, write_text
from egg_triton.ir.errors import InputError

FORMAT_VERSION = 2
_POLL_SECONDS = 0.05

type Milliseconds = Annotated[float, Interval(ge=0)]


@dataclass(frozen=True)
class Winner:
    kernel: str
    chip: str
    rules: list[str]
    ms: Milliseconds
    steering: dict[str, Constraints] | None
    """By stage, or None if no rule is to run. The fields above are for people to read."""


@dataclass(frozen=True)
class Shape:
    """The launch options that tuning varies."""

    num_warps: Literal[1, 2, 4, 8, 16, 32]
    num_stages: Annotated[int, Interval(ge=0, le=64)]


@dataclass(frozen=True)
class LaunchWinner(Winner):
    """The winner for one card and one class of sizes."""

    stock_ms: Milliseconds | None
    options: Shape | None
    """None if stock won, as the program launches it."""


@dataclass(frozen=True)
class Record:
    kernels: dict[str, Winner]
    """What `tune` found, by `Compilation.identity`."""
    launches: dict[str, dict[str, LaunchWinner]] = field(default_factory=dict)
    """What tuning at first launch found, by kernel and then by card and sizes. Version 1 has none."""


def home() -> Path:
    """Where the default record and the reproducers are kept."""
    return Path(os.environ.get("EGG_TRITON_HOME") or os.path.expanduser("~/.egg-triton")).absolute()


def record_path(tuning: str | os.PathLike[str] | None) -> Path | None:
    """What the `--tuning` option stands for."""
    if tuning is None:
        return home() / "tuning.json"
    return None if tuning == "none" else Path(tuning).absolute()


def read_record(path: Path) -> Record:
    """A file that is not there is an empty record."""
    if not os.path.exists(path):
        return Record({})
    from pydantic import ValidationError

    text = read_text(str(path))

    def damaged(problem: str, place: str = "") -> InputError:
        return InputError(f"{path}{place}: this tuning record is damaged: {problem}; mend it or delete it")

    try:
        table = json.loads(text)
    except json.JSONDecodeError as error:
        raise damaged(error.msg, f":{error.lineno}:{error.colno}") from None
    except (ValueError, RecursionError):
        raise damaged("a value is too long or too deep") from None
    if not isinstance(table, dict) or type(version := table.pop("version", None)) is not int:
        raise damaged("it has no version")
    if not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{path}: tuning format {version} is unknown; upgrade egg-triton, "
            f"which reads 1 to {FORMAT_VERSION}"
        )
    try:
        return _validator()(json.dumps(table))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(ascii(str(key)[:64])[1:-1] for key in first["loc"][1:])
        raise damaged(f"{place}: {first['msg']}" if place else first["msg"]) from None


@cache
def _validator() -> Callable[[str], Record]:
    from pydantic import ConfigDict, TypeAdapter

    # An adapter takes settings for a container, and hands them on to the dataclasses inside it.
    config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    adapter = TypeAdapter(tuple[Record], config=config)
    return lambda text: adapter.validate_json(f"[{text}]")[0]


def to_json(value: Any) -> str:
    """Winners and steerings as text that is the same in every process."""
    return json.dumps(
        value, default=lambda each: sorted(each) if isinstance(each, frozenset) else vars(each), indent=1,
        sort_keys=True,
    )  # fmt: skip


def keep_winner(path: Path, identity: str, winner: Winner) -> None:
    _change(path, lambda record: replace(record, kernels=record.kernels | {identity: winner}))


def keep_launch_winner(path: Path, identity: str, sizes: str, winner: LaunchWinner) -> LaunchWinner:
    """The first to be kept stands, so that ranks which tuned at once all run one binary. Returns that one."""

    def added(record: Record) -> Record:
        classes = {sizes: winner} | record.launches.get(identity, {})
        return replace(record, launches=record.launches | {identity: classes})

    return _change(path, added).launches[identity][sizes]


def _change(path: Path, change: Callable[[Record], Record]) -> Record:
    """Writers take turns at a lock file. Readers need none, as the record is replaced whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{os.path.realpath(path)}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            record = change(read_record(path))
            # While it holds nothing newer, earlier releases can share it.
            newer = {"version": FORMAT_VERSION, "launches": record.launches} if record.launches else {}
            write_text(path, to_json({"version": 1, "kernels": record.kernels} | newer) + "\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return record


@contextmanager
def turn_to_tune(path: Path, subject: str, seconds: float) -> Iterator[None]:
    """Wait while another process tunes the same subject into this record, but for `seconds` at most.

    Each subject locks one byte of an empty file. This only saves work, so a folder that refuses is no error.
    """
    offset, deadline = int(hashlib.sha256(subject.encode()).hexdigest()[:7], 16), time.monotonic() + seconds
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            turns = held.enter_context(open(f"{os.path.realpath(path)}.turns", "a"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError, PermissionError):
                    fcntl.lockf(turns, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
                    break
                time.sleep(_POLL_SECONDS)
        yield
