"""What a kernel does beyond computing values, read from its TTIR: it decides how it may be run again."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE, slots
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.types import Tensor

_LOADS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather")
_STORES = ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter")
_ATOMICS = ("tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_reduce")
_FOREIGN = ("tt.elementwise_inline_asm", "tt.extern_elementwise")
_PASSES_ON = re.compile(r"(scf|cf|arith)\.\w+|tt\.(call|return|ptr_to_int|unsplat)")
_RAW_DESCRIPTOR = re.compile(r"reinterpret_tensor_desc|tensormap")
_UNCACHED, _SYSTEM_SCOPE = 7, 3
"""Triton's numbers for the cache modifier `.cv` and for `scope="sys"`."""
_SUMS = ("tt.dot", "tt.dot_scaled", "tt.reduce", "tt.scan")
_TF32, _IEEE = 0, 2
_EPSILON = {"tf32": 2**-10, "f16": 2**-10, "bf16": 2**-7, "f8E4M3FN": 2**-3, "f8E5M2": 2**-2}
_ROUNDED_OTHERWISE = 1 / 16
"""A sum that changes in its last bits rounds to another narrow value only now and then."""
_TOUCHES_MEMORY = re.compile(r"\b(ld|st|atom|red|cp|multimem)\.|\b(global|buffer|flat)_(load|store|atomic)")
_KNOWS_THREADS = re.compile(
    r"%n?(tid|warpid)|laneid|lanemask|sreg|shfl|vote|ballot|redux|match\.|\bbar(rier)?\.|matrix|mma|"
    r"dpp|swizzle|permlane|permute_b32|mbcnt|workitem"
)


@dataclass(frozen=True)
class Effects:
    """Parameters go by their Python names. A tuple or a descriptor counts as one."""

    loaded: frozenset[str] = frozenset()
    stored: frozenset[str] = frozenset()
    updated: frozenset[str] = frozenset()
    """Read and written at once, as by an atomic."""
    sizes: tuple[str, ...] = ()
    """The integers that say how long its loops run."""
    has_loop: bool = False
    obstacle: str = ""
    """Why it must not run more often than the program launches it, or ""."""
    knows_threads: str = ""
    """Why its results may depend on which thread holds which element, or ""."""
    sensitivity: float = 0.0
    """The relative error that another order of summing may cause, as it rounds sums to feed a dot."""

    @property
    def read(self) -> frozenset[str]:
        return self.loaded | self.updated

    @property
    def written(self) -> frozenset[str]:
        return self.stored | self.updated


def effects_of_kernel(kernel: Any) -> Effects:
    """For what `triton.compile` or a launch returns."""
    if "ttir" not in kernel.asm:
        return Effects(obstacle="Triton keeps no TTIR of it")
    return effects_of(kernel.asm["ttir"])


def effects_of(ttir: str) -> Effects:
    """For TTIR that Triton printed."""
    module = from_generic_form(mlir.generic_form(ttir, mlir.new_context()), "<ttir>")
    kernel = next(op for op in module.functions() if op.string("sym_visibility") != "private")
    names = {parameter: _name_of(parameter, module) for parameter in kernel.regions[0][0].arguments}
    flow, ops = _Flow(module), list(module.root.walk())

    def buffers(pointers: Iterable[Value]) -> frozenset[str]:
        return frozenset(names[each] for each in flow.slice(pointers, _is_address) if each in names)

    def accessed(kinds: tuple[str, ...]) -> frozenset[str]:
        return buffers(op.operands[0] for op in ops if op.name in kinds)

    escaping = buffers(operand for op in ops if _is_unknown_use(op) for operand in op.operands)
    stored, updated = accessed(_STORES), accessed(_ATOMICS) | escaping
    conditions = [op.regions[0][0].ops[-1].operands[0] for op in ops if op.name == WHILE]
    bounds = [bound for op in ops if op.name == FOR for bound in op.operands[:BOUNDS]]
    counted = flow.slice([*bounds, *conditions], lambda value: value not in flow.fetched)
    polled = [flow.fetched[value] for value in flow.slice(conditions) if value in flow.fetched]
    obstacles = [reason for op in ops if (reason := _obstacle(op))]
    if any(_sees_others(op) or buffers(op.operands[:1]) & (stored | updated) for op in polled):
        obstacles.append("it may wait on other programs")
    if "" in stored | updated:
        obstacles.append("its TTIR does not name its parameters")
    sizes = [name for value, name in names.items() if value in counted and str(value.type) in ("i32", "i64")]
    return Effects(
        accessed(_LOADS), stored, updated, tuple(dict.fromkeys(sizes)), bool(bounds or conditions),
        next(iter(obstacles), ""), next(filter(None, map(_knows_threads, ops)), ""),
        max((_sensitivity(op, flow) for op in ops if op.name == "tt.dot"), default=0.0),
    )  # fmt: skip


class _Flow:
    """What each value is made from, through loops, branches and calls."""

    def __init__(self, module: Module) -> None:
        self._functions = {op.string("sym_name"): op for op in module.functions()}
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        self.fetched: dict[Value, Op] = {}
        """The values that come out of memory."""
        self.sums = {value for op in module.root.walk() if op.name in _SUMS for value in op.results}
        for op in module.root.walk():
            if op.name in (*_LOADS, *_ATOMICS):
                self.fetched |= dict.fromkeys(op.results, op)
            for values, sources in self._edges(op):
                for value in values:
                    self._sources[value] += sources

    def _edges(self, op: Op) -> Iterator[tuple[Iterable[Value], Iterable[Value]]]:
        if op.name == FOR:
            yield op.regions[0][0].arguments[:1], op.operands[:BOUNDS]
        if op.name == IF:
            yield op.results, op.operands
        if op.name in (FOR, IF):
            yield from ((slot.defines, slot.needs) for slot in slots(op))
        elif op.name == WHILE:
            before, after = op.blocks()
            for argument, *sources in zip(before.arguments, op.operands, after.ops[-1].operands, strict=True):
                yield [argument], sources
            for *values, source in zip(op.results, after.arguments, before.ops[-1].operands[1:], strict=True):
                yield values, [source]
        elif op.name == "tt.call" and (
            callee := self._functions.get((op.get("callee") or "")[1:].strip('"'))
        ):
            for argument, operand in zip(callee.regions[0][0].arguments, op.operands, strict=True):
                yield [argument], [operand]
            yield op.results, [v for end in callee.walk() if end.name == "tt.return" for v in end.operands]
        else:
            inner = [argument for block in (*op.blocks(), *op.successors) for argument in block.arguments]
            yield [*op.results, *inner], op.operands

    def slice(self, roots: Iterable[Value], enters: Callable[[Value], bool] = bool) -> set[Value]:
        """The backward slice of `roots`, through the values that `enters` accepts."""
        found: set[Value] = set()
        pending = list(roots)
        while pending:
            if (value := pending.pop()) not in found and enters(value):
                found.add(value)
                pending += self._sources[value]
        return found


def _name_of(parameter: Value, module: Module) -> str:
    location = re.sub(r"#\w+", lambda alias: module.location_aliases.get(alias[0], ""), parameter.location)
    found = re.match(r'(?:loc\()*"(\w+)(?:\.[\w.]+)?"(?!:)', location)
    return found[1] if found else ""


def _is_address(value: Value) -> bool:
    return "!tt.ptr" in (text := str(value.type)) or "!tt.tensordesc" in text


def _is_unknown_use(op: Op) -> bool:
    """Whether the op may do anything at all with a pointer that it is given."""
    if op.name in (*_LOADS, *_STORES, *_ATOMICS) or _PASSES_ON.fullmatch(op.name):
        return False
    return op.name in _FOREIGN or not any(map(_is_address, op.results))


def _text_of(op: Op) -> str:
    return f"{op.string('asm_string')} {op.string('symbol')}" if op.name in _FOREIGN else ""


def _sensitivity(dot: Op, flow: _Flow) -> float:
    narrow = [operand for operand in dot.operands[:2] if not flow.sums.isdisjoint(flow.slice([operand]))]
    names = [str(operand.type.element) for operand in narrow if isinstance(operand.type, Tensor)]
    if dot.integer("inputPrecision", _IEEE) == _TF32:
        names = ["tf32" if name == "f32" else name for name in names]
    return max((_EPSILON.get(name, 0.0) for name in names), default=0.0) * _ROUNDED_OTHERWISE


def _obstacle(op: Op) -> str:
    makes_pointers = op.name in ("tt.int_to_ptr", *_LOADS, *_FOREIGN) and any(map(_is_address, op.results))
    if makes_pointers or _RAW_DESCRIPTOR.search(op.name):
        return "it reaches memory through stored pointers"
    if op.name == "tt.print":
        return "it prints"
    if op.name in _FOREIGN and (op.get("pure") != "true" or _TOUCHES_MEMORY.search(_text_of(op))):
        return "it has assembly or an external call with effects"
    if op.name in _ATOMICS and op.integer("scope") == _SYSTEM_SCOPE:
        return "its atomics are meant for other GPUs"
    return ""


def _sees_others(op: Op) -> bool:
    # Later Tritons spell the modifier out.
    is_uncached = op.integer("cache") == _UNCACHED or "cache_modifier = cv" in (op.get("cachePolicy") or "")
    return op.name in _ATOMICS or op.get("isVolatile") == "true" or is_uncached


def _knows_threads(op: Op) -> str:
    if _KNOWS_THREADS.search(_text_of(op)) or op.integer("packed_element") > 1:
        return "its assembly depends on which thread holds what"
    return "it specialises its warps" if op.get("tt.warp_specialize") is not None else ""
