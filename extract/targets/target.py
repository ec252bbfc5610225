"""Targets: a chip, and what each thing costs on it. One `.toml` file each."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

from egg_triton.extract.targets.chips import Chip, chip_named
from egg_triton.extract.targets.prices import COSTS, FORMAT_VERSION, INSTRUCTIONS
from egg_triton.extract.targets.scaled_dots import scaled_dot
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.terms import Literal, Term
from egg_triton.ir.types import Type

FOLDER = Path(__file__).parent

_NEEDS = {
    "ptx": "ptx", "ptx_sm90": "cvt.rn.tf32.f32", "convert_e4m3": "convert_e4m3", "fp4_to_fp": "fp4_to_fp",
    "dot_tf32": "tf32",
}  # fmt: skip
"""The feature that a chip must have for a price to mean anything."""
_NEED_LAYOUTS = (
    "tt.dot", "tt.dot_scaled", "tt.join", "tt.split", "tt.reshape", "tt.trans", "tt.expand_dims",
    "tt.broadcast", "tt.reduce",
)  # fmt: skip
_NEWEST = "sm100"
"""It prices every instruction."""


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    costs: dict[str, float]
    hardware: Chip = field(default_factory=Chip)
    aliases: tuple[str, ...] = ()
    calibrated: bool = False
    """Whether the costs were fitted to timings of this very chip."""
    erases_addresses: bool = False
    """Whether the back end rebuilds addresses as strides, so that the use analysis runs for it."""
    op_costs: dict[str, float] = field(default_factory=dict)
    """The user's own prices of ops and constructors, for each element."""
    is_compiled: bool = False
    """Whether its programs go on through Triton's pipeline, whose back end may decode a scaled dot."""

    @property
    def chip(self) -> str:
        """What Triton calls it in `ttg.target`."""
        return self.hardware.name

    @property
    def lanes(self) -> int:
        return self.hardware.lanes

    @property
    def registers(self) -> int:
        return self.hardware.registers

    def runs_as_written(self, fields: Sequence[Literal], operands: Sequence[Type | None]) -> bool:
        """Whether a `tt.dot_scaled` term needs no lowering of ours. An absent scale's type is None."""
        dot, chip = scaled_dot(fields, operands), self.hardware
        is_left = (self.is_compiled and chip.decodes(dot)) or not self.can_add("tt.dot")
        return (chip.runs_natively(dot) or is_left) and "dot_scaled" in self.costs

    def can_add(self, op: str) -> bool:
        """Whether a rule may bring the op in. Over several CTAs, Triton cannot lay out most new shapes."""
        return not (self.is_compiled and self.hardware.ctas > 1 and op.partition("/")[0] in _NEED_LAYOUTS)

    def facts(self) -> list[Term]:
        """An instruction that the costs forbid is as good as missing."""
        chip = self.hardware if "dot_tf32" in self.costs else self.hardware.without("tf32")
        return (chip if "dot_scaled" in self.costs else replace(chip, native=())).facts()

    def launched_with(self, warps: int, ctas: int) -> "Target":
        return replace(self, hardware=replace(self.hardware, warps=warps, ctas=ctas))

    def on(self, chip: Chip) -> "Target":
        """These costs on another chip, which alone decides what can run.

        An instruction that this target's own chip lacks takes its price from the file nearest the other.
        """
        nearest = builtin(_NEWEST).costs | builtin(chip.costs).costs
        borrowed = {key: nearest[key] for key in INSTRUCTIONS if not _runs(self.hardware, key)}
        costs = borrowed | self.costs
        return replace(
            self,
            hardware=chip,
            costs={key: cost for key, cost in costs.items() if _runs(chip, key)},
            calibrated=self.calibrated and chip.name == self.chip,
        )


def _runs(chip: Chip, price: str) -> bool:
    return bool(chip.native) if price == "dot_scaled" else price not in _NEEDS or chip.has(_NEEDS[price])


@cache
def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


@cache
def builtin(name: str) -> Target:
    return read_target((FOLDER / f"{name}.toml").read_text(encoding="utf-8"), f"{name}.toml")


@lru_cache(maxsize=64)
def read_target(text: str, source: str) -> Target:
    """Read a target file, which is named for its file."""
    # A command that needs no target need not wait for pydantic.
    from egg_triton.extract.targets.target_file import parse

    header, prices = parse(text, source, builtin_names())
    base = builtin(header.base) if header.base else Target("", {})
    chip = chip_named(base.chip if header.chip is None else header.chip)
    inherited = {key: cost for key, cost in base.costs.items() if not chip.name or _runs(chip, key)}
    costs = {key: 0.0 for key in COSTS if key not in INSTRUCTIONS} | inherited | prices.costs
    costs = {key: cost for key, cost in costs.items() if cost != math.inf}
    chip = (chip if chip.name else _as_priced(costs)).without(*header.lacks)
    chip = replace(chip, lanes=header.lanes or chip.lanes, registers=header.registers or chip.registers)
    if header.native_scaled is not None:
        chip = chip.with_native_formats(header.native_scaled)
    return Target(
        Path(source).stem,
        costs,
        chip,
        tuple(header.aliases),
        header.calibrated,
        base.erases_addresses if header.erases_addresses is None else header.erases_addresses,
        base.op_costs | prices.ops,
    )


def _as_priced(costs: dict[str, float]) -> Chip:
    """A file that names no chip has what it prices. With PTX at all, it has sm80's."""
    other = chip_named("")
    features = {*other.features, *(feature for key, feature in _NEEDS.items() if key in costs)}
    features |= {*chip_named("cuda:80").without("tf32").features} if "ptx" in costs else set()
    return replace(other, features=tuple(sorted(features)))


def write_target(target: Target, heading: str, sources: dict[str, str]) -> str:
    """A file that reads back as the target. `sources` are comments for the costs."""
    settings = {key: getattr(target, key) for key in ("chip", "aliases", "calibrated", "erases_addresses")}
    settings |= _overrides(target.hardware)
    lines = [*(f"# {line}" for line in heading.splitlines()), f"version = {FORMAT_VERSION}"]
    lines += [*(f"{key} = {json.dumps(value)}" for key, value in settings.items()), "", "[costs]"]
    for key, cost in target.costs.items():
        name = key if key.isidentifier() else json.dumps(key)
        lines.append(f"{f'{name} = {cost:g}':30} # {sources[key]}")
    if target.op_costs:
        lines += ["", "[ops]", *(f"{json.dumps(key)} = {cost:g}" for key, cost in target.op_costs.items())]
    return "\n".join(lines) + "\n"


def _overrides(chip: Chip) -> dict[str, object]:
    """The settings in which a chip differs from its description."""
    usual = chip_named(chip.name)
    settings = {
        "lanes": (chip.lanes, usual.lanes),
        "registers": (chip.registers, usual.registers),
        "native_scaled": (chip.native_formats, usual.native_formats),
        "lacks": ([each for each in usual.features if not chip.has(each)], []),
    }
    return {key: own for key, (own, described) in settings.items() if own != described}


def named_target(name: str) -> tuple[Target, str]:
    """A built-in target by name or alias, or the nearest one to a chip that has no file, with a note."""
    targets = [builtin(known) for known in builtin_names()]
    wanted = re.sub(r"^sm_?(\d+)[af]?$", r"cuda:\1", name.lower().removeprefix("hip:"))
    for target in targets:
        if wanted and wanted in (target.name, target.chip, *target.aliases):
            return target, ""
    if not re.fullmatch(r"cuda:\d{1,4}|gfx\w+([-:][-+:\w]+)?", wanted):
        known = [alias for target in targets for alias in (target.name, *target.aliases)]
        raise InputError(unknown_name("target", name, known))
    chip = chip_named(wanted if wanted.startswith("cuda:") else f"hip:{wanted}")
    note = f"{name} has no cost file of its own, so {chip.costs}'s costs are used, with its own instructions"
    return builtin(chip.costs).on(chip), note


def module_target(chip: str) -> tuple[Target, str]:
    """The target of a module's `ttg.target`, which may be a chip that we have never heard of."""
    try:
        return named_target(chip)
    except InputError:
        other = chip_named(chip)
        note = f"the target {chip!r} is unknown, so {other.costs}'s costs are used, without tf32"
        return builtin(other.costs).on(other), note
