"""The few layouts that we look inside or make. All others are only text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from egg_triton.ir.syntax import entries

type Dims = tuple[int, ...]

_LAYOUT = re.compile(r"#([\w.]+)<\{(.*)\}>", re.DOTALL)
_BLOCKED_KEYS = ("sizePerThread", "threadsPerWarp", "warpsPerCTA", "order")
_CTA_KEYS = ("CTAsPerCGA", "CTASplitNum", "CTAOrder", "CGALayout")


@dataclass(frozen=True)
class Layout:
    """A layout's kind, such as `ttg.blocked`, and its parameters as text."""

    kind: str
    parameters: dict[str, str]

    def dims(self, key: str) -> Dims:
        return tuple(int(entry) for entry in re.findall(r"-?\d{1,18}", self.parameters.get(key, "")))

    def integer(self, key: str) -> int:
        return next(iter(self.dims(key)), 0)

    @property
    def parent(self) -> str:
        return self.parameters.get("parent", "")

    @property
    def cta_parameters(self) -> str:
        """How the tensor is split among CTAs, as text to append to another layout's parameters."""
        return "".join(f", {key} = {self.parameters[key]}" for key in _CTA_KEYS if key in self.parameters)


@lru_cache(maxsize=1024)
def parse_layout(text: str) -> Layout:
    found = _LAYOUT.fullmatch(text)
    return Layout(found.group(1), entries(found.group(2))) if found else Layout("", {})


def dot_operand_layout(index: int, parent: str) -> str:
    return f"#ttg.dot_op<{{opIdx = {index}, parent = {parent}}}>"


def slice_layout(axis: int, parent: str) -> str:
    return f"#ttg.slice<{{dim = {axis}, parent = {parent}}}>"


def permuted_order(order: Dims, permutation: Dims) -> Dims:
    """An order of axes, renamed as transposing by `permutation` renames them."""
    return tuple(permutation.index(axis) for axis in order)


def transposed_swizzle(text: str, permutation: Dims) -> str | None:
    layout = parse_layout(text)
    if layout.kind != "ttg.swizzled_shared" or layout.cta_parameters:
        return None
    order = str(list(permuted_order(layout.dims("order"), permutation)))
    parameters = ", ".join(
        f"{key} = {value}" for key, value in (layout.parameters | {"order": order}).items()
    )
    return f"#{layout.kind}<{{{parameters}}}>"


@dataclass(frozen=True)
class Blocked:
    """A blocked layout on one CTA."""

    per_thread: Dims
    lanes: Dims
    warps: Dims
    order: Dims

    @staticmethod
    def parse(text: str) -> Blocked | None:
        layout = parse_layout(text)
        if layout.kind != "ttg.blocked" or tuple(layout.parameters) != _BLOCKED_KEYS:
            return None
        return Blocked(*map(layout.dims, _BLOCKED_KEYS))

    @staticmethod
    def spread(shape: Dims, warps: int, lanes: int, fastest: int | None = None) -> Blocked:
        """One element a thread, filling lanes and then warps from the fastest axis on.

        In row-major order this gives every element the same thread whatever the shape, so a reshape
        between two such layouts moves nothing.
        """
        order = sorted(range(len(shape)), key=lambda axis: (axis != fastest, -axis))
        lane_counts, warp_counts = [1] * len(shape), [1] * len(shape)
        for axis in order[:-1]:
            lane_counts[axis] = min(shape[axis], lanes)
            warp_counts[axis] = min(max(shape[axis] // lane_counts[axis], 1), warps)
            lanes, warps = lanes // lane_counts[axis], warps // warp_counts[axis]
        lane_counts[order[-1]], warp_counts[order[-1]] = lanes, warps
        return Blocked((1,) * len(shape), tuple(lane_counts), tuple(warp_counts), tuple(order))

    def transposed(self, permutation: Dims) -> Blocked:
        per_thread, lanes, warps = (
            tuple(counts[axis] for axis in permutation)
            for counts in (self.per_thread, self.lanes, self.warps)
        )
        return Blocked(per_thread, lanes, warps, permuted_order(self.order, permutation))

    def joined(self) -> Blocked:
        """With a last axis of two, which each thread holds whole."""
        return Blocked(
            (*self.per_thread, 2), (*self.lanes, 1), (*self.warps, 1), (len(self.order), *self.order)
        )

    def doubled(self, axis: int) -> Blocked:
        per_thread = tuple(count * 2 if at == axis else count for at, count in enumerate(self.per_thread))
        return Blocked(per_thread, self.lanes, self.warps, self.order)

    def __str__(self) -> str:
        pairs = zip(_BLOCKED_KEYS, (self.per_thread, self.lanes, self.warps, self.order), strict=True)
        return "#ttg.blocked<{" + ", ".join(f"{key} = {list(dims)}" for key, dims in pairs) + "}>"
