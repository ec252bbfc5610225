"""Targets: what a chip can run, and what each thing costs on it. One `.toml` file each."""

import json
import math
import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from egg_triton.extract.targets.prices import COSTS, INSTRUCTIONS
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.ops import FORMATS
from egg_triton.ir.terms import Term

FORMAT_VERSION = 1
FOLDER = Path(__file__).parent

_SETTINGS: dict[str, type] = {
    "version": int, "base": str, "chip": str, "aliases": list, "calibrated": bool, "lanes": int,
    "registers": int, "native_scaled": list, "lacks": list, "erases_addresses": bool, "costs": dict,
}  # fmt: skip
_PAIRS = [f"{a} x {b}" for a in FORMATS for b in FORMATS]
_DEAREST = 1e9


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    costs: dict[str, float]
    chip: str = ""
    """What Triton calls it in `ttg.target`."""
    aliases: tuple[str, ...] = ()
    calibrated: bool = False
    lanes: int = 32
    registers: int = 255
    native_scaled: tuple[str, ...] = ()
    """The formats that a scaled dot runs natively, in any pair."""
    lacks: tuple[str, ...] = ()
    erases_addresses: bool = False
    """Whether the back end rebuilds addresses as strides, so that the use analysis runs for it."""

    def runs_scaled(self, a_format: str, b_format: str) -> bool:
        return "dot_scaled" in self.costs and {a_format, b_format} <= set(self.native_scaled)

    def facts(self) -> list[Term]:
        missing = [pair for pair in _PAIRS if not self.runs_scaled(*pair.split(" x "))]
        missing += self.lacks if "dot_tf32" in self.costs else ["tf32"]
        return [Term("lacks", (what,)) for what in missing]


@cache
def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


@cache
def builtin(name: str) -> Target:
    return read_target((FOLDER / f"{name}.toml").read_text(encoding="utf-8"), f"{name}.toml")


@lru_cache(maxsize=64)
def read_target(text: str, source: str) -> Target:
    """Read a target file, which is named for its file."""
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: this is not valid TOML: {error}") from None

    def refuse(key: str, message: str) -> InputError:
        found = re.search(rf"^[ \t\[\"]*{re.escape(key)}\b", text, re.MULTILINE)
        line = f":{text.count('\n', 0, found.start()) + 1}" if found else ""
        return InputError(f"{source}{line}: {message}")

    if type(version := table.pop("version", FORMAT_VERSION)) is not int:
        raise refuse("version", "version must be a whole number, with no quotes")
    if version != FORMAT_VERSION:
        message = f"target format {version} is unknown; this egg-triton reads {FORMAT_VERSION}, so upgrade it"
        raise refuse("version", message)
    for key, value in table.items():
        if problem := _problem(key, value):
            raise refuse(key, problem)
    for key, value in table.get("costs", {}).items():
        if key not in COSTS:
            raise refuse(key, unknown_name("cost", key, list(COSTS)))
        if type(value) not in (int, float) or not (
            0 <= value <= _DEAREST or (value == math.inf and key in INSTRUCTIONS)
        ):
            raise refuse(
                key, f"{key} must be a number from 0 to {_DEAREST:g}, or inf if it is an instruction"
            )
    if "base" not in table and "costs" not in table:
        raise InputError(f'{source}: a target needs a [costs] table, or a base such as base = "sm90"')
    base = builtin(table.pop("base")) if "base" in table else Target("", {})
    defaults = {key: 0.0 for key in COSTS if key not in INSTRUCTIONS}
    costs = defaults | base.costs | table.pop("costs", {})
    settings: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in table.items()
    }
    finite = {key: float(cost) for key, cost in costs.items() if cost != math.inf}
    return replace(
        replace(base, aliases=(), calibrated=False), name=Path(source).stem, costs=finite, **settings
    )


def write_target(target: Target, heading: str, sources: dict[str, str]) -> str:
    """A file that reads back as the target. `sources` are comments for the costs."""
    settings = {key: getattr(target, key) for key in _SETTINGS if key not in ("version", "base", "costs")}
    lines = [*(f"# {line}" for line in heading.splitlines()), f"version = {FORMAT_VERSION}"]
    lines += [*(f"{key} = {json.dumps(value)}" for key, value in settings.items()), "", "[costs]"]
    lines += [f"{f'{key} = {cost:g}':30} # {sources[key]}" for key, cost in target.costs.items()]
    return "\n".join(lines) + "\n"


def _problem(key: str, value: Any) -> str:
    if key not in _SETTINGS:
        return unknown_name("setting", key, list(_SETTINGS))
    if type(value) is not _SETTINGS[key]:
        return f"{key} must be of type {_SETTINGS[key].__name__}"
    if type(value) is int and not 0 < value <= 4096:
        return f"{key} must be from 1 to 4096"
    if key == "chip" and not re.fullmatch(r"(cuda:\d{2,3}|hip:gfx\w+)?", str(value)):
        return 'chip must be as in ttg.target, such as "cuda:90" or "hip:gfx942"'
    if isinstance(value, list) and not all(isinstance(entry, str) for entry in value):
        return f"{key} must be a list of strings"
    allowed = {"base": builtin_names(), "native_scaled": list(FORMATS), "lacks": ["tf32"]}.get(key)
    for entry in (value if isinstance(value, list) else [value]) if allowed else ():
        if allowed and entry not in allowed:
            return unknown_name(key, str(entry), allowed)
    return ""


def named_target(name: str) -> tuple[Target, str]:
    """A built-in target by name or alias, or the nearest one to a chip that has no file, with a note."""
    targets = [builtin(known) for known in builtin_names()]
    wanted = re.sub(r"^sm_?(\d+)[af]?$", r"cuda:\1", name.lower().removeprefix("hip:"))
    for target in targets:
        if wanted in (target.name, target.chip, *target.aliases):
            return target, ""
    if not (target_and_gap := _nearest(wanted)):
        known = [alias for target in targets for alias in (target.name, *target.aliases)]
        raise InputError(unknown_name("target", name, known))
    nearest, gap = target_and_gap
    note = f"{name} has no cost file of its own, so {nearest.name}'s is used{gap}"
    chip = wanted if wanted.startswith("cuda:") else f"hip:{wanted}"
    return replace(nearest, chip=chip, lanes=32 if re.match(r"gfx1\d\w\w", wanted) else nearest.lanes), note


def _nearest(name: str) -> tuple[Target, str] | None:
    if re.fullmatch(r"gfx(95\w|125\w)", name):
        return builtin("gfx950"), ""
    if re.fullmatch(r"gfx\w+", name):
        return (
            (builtin("gfx942"), "") if name.startswith("gfx94") else _without(builtin("gfx942"), "dot_tf32")
        )
    if not (found := re.fullmatch(r"cuda:(\d{1,4})", name)):
        return None
    capability, sm80 = int(found.group(1)), builtin("sm80")
    if capability < 80:
        return _without(sm80, "dot_tf32", "ptx")
    if capability < 89:
        return sm80, ""
    if 90 <= capability < 120:
        return builtin("sm90" if capability < 100 else "sm100"), ""
    sm100 = builtin("sm100")
    costs = sm80.costs | {key: sm100.costs[key] for key in ("convert_e4m3", "dot_scaled")}
    if capability == 89:
        return replace(sm80, costs=costs), ", with the e4m3 conversion"
    return replace(sm80, costs=costs, native_scaled=sm100.native_scaled), ", with sm100's scaled dots"


def _without(target: Target, *instructions: str) -> tuple[Target, str]:
    costs = {key: cost for key, cost in target.costs.items() if key not in instructions}
    return replace(target, costs=costs), ", without tf32"
