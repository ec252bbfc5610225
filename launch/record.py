"""The tuning record: for each kernel that was tried or tuned, what won and how to build it again."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Interval

from egg_triton.backend.plans import Candidate, Plan, to_json
from egg_triton.backend.reproducers import home
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.frontends.files import read_text, write_text
from egg_triton.ir.errors import InputError
from egg_triton.ir.recipes import read_recipe
from egg_triton.launch.migrations import migrated
from egg_triton.rules.language.header import TTIR

FORMAT_VERSION = 4
EVERY_LAUNCH = ""
"""The scope of a winner that holds at all sizes, and for `triton.compile` too."""
_POLL_SECONDS = 0.05

type Milliseconds = Annotated[float, Interval(ge=0)]


@dataclass(frozen=True)
class Shape:
    """The launch options that tuning varies."""

    num_warps: Literal[1, 2, 4, 8, 16, 32]
    num_stages: Annotated[int, Interval(ge=0, le=64)]


@dataclass(frozen=True)
class Winner:
    kernel: str
    chip: str
    rules: list[str]
    ms: Milliseconds
    constraints: dict[str, Constraints] | None
    """By stage, or None if no rule is to run."""
    stock_ms: Milliseconds | None = None
    options: Shape | None = None
    """None for the launch's own."""
    chosen_by: Literal["tuning", "trial"] = "tuning"
    reason: str = ""
    """Why a trial turned our binary down."""
    code: str = ""
    """A digest of the machine code that was checked."""
    triton: str = ""
    """Its version. Formats 1 and 2 do not say."""
    recipe: str = ""
    """Its steps, as `opt --recipe` takes them. Formats 1 to 3 have none."""

    @property
    def needs_own_tensors(self) -> bool:
        """Other warps, stages or programs could reorder a load and a store of one tensor."""
        return bool(self.options or self.recipe)

    def candidate(self, plan: Plan) -> Candidate:
        """Raises `InputError` if it needs a rule that is gone."""
        known = {rule.name for each in plan.settings.rule_sets for rule in each.rules}
        if gone := {name for each in (self.constraints or {}).values() for name in each.forced} - known:
            raise InputError(f"it needs the rule {min(gone)!r}, which this release does not have")
        # A stage that is named is taken even if its estimated gain is small.
        stages = self.constraints or ({TTIR: Constraints()} if self.rules else {})
        program = None if self.constraints is None else tuple(sorted(stages.items()))
        shape = self.options or plan.options
        return Candidate(program, shape.num_warps, shape.num_stages, read_recipe(self.recipe))


@dataclass(frozen=True)
class Record:
    winners: dict[str, dict[str, Winner]]
    """By the kernel's identity, and then by scope: the card and class of sizes that each holds for."""


def record_path(tuning: str | os.PathLike[str] | None) -> Path | None:
    """What the `--tuning` option stands for."""
    if tuning is None:
        return home() / "tuning.json"
    return None if tuning == "none" else Path(tuning).absolute()


def read_record(path: Path) -> Record:
    """A file that is not there is an empty record."""
    return _parsed(path, read_text(str(path))) if os.path.exists(path) else Record({})


@lru_cache(maxsize=2)
def _parsed(path: Path, text: str) -> Record:
    from pydantic import ValidationError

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
        record = _validator()(json.dumps(migrated(table) if version < 3 else table))
        for scope, winner in (item for scopes in record.winners.values() for item in scopes.items()):
            if read_recipe(winner.recipe) and (scope == EVERY_LAUNCH or winner.constraints is None):
                raise InputError("a winner with a recipe needs a class of sizes, and constraints")
        return record
    except InputError as error:
        raise damaged(str(error)) from None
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


def keep_winner(path: Path, identity: str, scope: str, winner: Winner, *, replaces: bool = False) -> Winner:
    """Returns the one that stands: the first to be kept, so that ranks which tried at once run one binary.

    Writers take turns at a lock file. Readers need none, as the record is replaced whole.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{os.path.realpath(path)}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                winners = read_record(path).winners
                old = winners.get(identity, {})
                scopes = old | {scope: winner} if replaces else {scope: winner} | old
                write_text(
                    path, to_json({"version": FORMAT_VERSION, "winners": winners | {identity: scopes}}) + "\n"
                )
            finally:
                # Closing is not enough, since a child that was forked meanwhile shares the lock.
                fcntl.flock(lock, fcntl.LOCK_UN)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return scopes[scope]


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
