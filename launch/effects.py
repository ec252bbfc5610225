"""What a kernel does beyond computing values, read from its TTIR: it decides how it may be run again."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from egg_triton.frontends.flow import ATOMICS, LOADS, PASSES_ON, STORES, Flow
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.frontends.signatures import is_address, leaves_of, names_of
from egg_triton.ir.effects import is_uncached
from egg_triton.ir.liveness import BOUNDS, FOR, IF, WHILE
from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import Tensor

_POLL = "tt.atomic_poll"
_FOREIGN = ("tt.elementwise_inline_asm", "tt.extern_elementwise")
_RAW_DESCRIPTOR = re.compile(r"reinterpret_tensor_desc|tensormap")
_SYSTEM_SCOPE = 3
_DECISIONS = ("arith.cmpf", "arith.fptosi", "arith.fptoui")
_TF32, _IEEE = 0, 2
_EPSILON = {"tf32": 2**-10, "f16": 2**-10, "bf16": 2**-7, "f8E4M3FN": 2**-3, "f8E5M2": 2**-2}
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
    rounds_sums: float = 0.0
    """The epsilon of the narrowest type that it rounds a sum to on the way to another result."""
    decides_by_sums: bool = False
    """Whether it compares sums or makes integers of them, which their last bits can tip."""
    data: frozenset[str] = frozenset()
    """Loaded, and never used for an address, a mask, a branch or an assertion."""
    offsets: frozenset[str] = frozenset()
    """Integers, or tensors of them, that are added unscaled to an address that it writes."""
    rounds_operands: float = 0.0
    """The epsilon of the narrowest type that it rounds a dot's operand to, which fast math may leave out."""

    @property
    def read(self) -> frozenset[str]:
        return self.loaded | self.updated

    @property
    def written(self) -> frozenset[str]:
        return self.stored | self.updated


def effects_of(ttir: str, source: Any) -> Effects:
    """`source` is the kernel's `ASTSource`, which names the parameters."""
    module = from_generic_form(mlir.generic_form(ttir, mlir.new_context()), "<ttir>")
    kernel = next(op for op in module.functions() if op.string("sym_visibility") != "private")
    if (names := names_of(kernel.regions[0][0].arguments, leaves_of(source))) is None:
        return Effects(obstacle="its TTIR's parameters do not match its signature")
    flow, ops = Flow(module), list(module.root.walk())

    def named(values: Iterable[Value]) -> frozenset[str]:
        return frozenset(names[each] for each in values if each in names)

    def buffers(pointers: Iterable[Value]) -> frozenset[str]:
        return named(flow.slice(pointers, is_address))

    def addresses(kinds: tuple[str, ...]) -> list[Value]:
        return [op.operands[0] for op in ops if op.name in kinds]

    def fetched_from(values: set[Value]) -> frozenset[str]:
        return buffers(flow.fetched[each].operands[0] for each in values if each in flow.fetched)

    escaping = [operand for op in ops if _is_unknown_use(op) for operand in op.operands]
    loaded, stored = buffers(addresses(LOADS)), buffers(addresses(STORES))
    updated, writes = buffers([*addresses(ATOMICS), *escaping]), addresses(STORES + ATOMICS)
    conditions = [op.regions[0][0].ops[-1].operands[0] for op in ops if op.name == WHILE]
    bounds = [bound for op in ops if op.name == FOR for bound in op.operands[:BOUNDS]]
    counted = flow.slice([*bounds, *conditions], lambda value: value not in flow.fetched)
    polled = [flow.fetched[value] for value in flow.slice(conditions) if value in flow.fetched]
    obstacles = [reason for op in ops if (reason := _obstacle(op))]
    if any(_sees_others(op) or buffers(op.operands[:1]) & (stored | updated) for op in polled):
        obstacles.append("it may wait on other programs")
    if not flow.made.isdisjoint(flow.slice([*writes, *escaping], is_address)):
        obstacles.append("it writes through stored pointers")
    control = fetched_from(flow.slice([*bounds, *conditions, *(v for op in ops for v in _controls(op))]))
    added = flow.slice(writes, lambda value: value not in flow.scaled, stops_at=flow.fetched)
    added = {value for value in added if not is_address(value)}
    sizes = [name for value, name in names.items() if value in counted and str(value.type) in ("i32", "i64")]
    summed = [(op, v) for op in ops for v in _rounded_by(op) if not flow.sums.isdisjoint(flow.slice([v]))]
    dots, rounded = [op for op in ops if op.name == "tt.dot"], set[Value]()
    for op in ops:
        if op.name == "arith.truncf" or (op.name == "tt.trans" and op.operands[0] in rounded):
            rounded.add(op.result)
    return Effects(
        loaded, stored, updated, tuple(dict.fromkeys(sizes)), bool(bounds or conditions),
        next(iter(obstacles), ""), next(filter(None, map(_knows_threads, ops)), ""),
        max((_epsilon(op, value) for op, value in summed), default=0.0),
        any(op.name in _DECISIONS for op, _ in summed),
        # What it stores may come back as an index.
        frozenset() if control & (stored | updated) else loaded - control,
        named(added) | fetched_from(added),
        max((_epsilon(op, v) for op in dots for v in op.operands[:2] if v in rounded), default=0.0),
    )  # fmt: skip


def _is_unknown_use(op: Op) -> bool:
    """Whether the op may do anything at all with a pointer that it is given, or with its number."""
    return op.name not in (*LOADS, *STORES, *ATOMICS) and not PASSES_ON.fullmatch(op.name)


def _controls(op: Op) -> list[Value]:
    """The operands that decide where the kernel goes or what it touches."""
    if op.name in ("tt.store", "tt.atomic_rmw", "tt.descriptor_store", "tt.descriptor_reduce"):
        return [op.operands[0], *op.operands[2:]]
    if op.name in ("tt.gather", "tt.histogram", "arith.divsi", "arith.divui", "arith.remsi", "arith.remui"):
        return op.operands[op.name != "tt.histogram" :]
    is_control = op.name in (*LOADS, *STORES, *ATOMICS, IF, "tt.assert", "cf.cond_br", "llvm.intr.assume")
    return op.operands if is_control else []


def _text_of(op: Op) -> str:
    return f"{op.string('asm_string')} {op.string('symbol')}" if op.name in _FOREIGN else ""


def _rounded_by(op: Op) -> list[Value]:
    """The operands in which a change of the last bits can grow."""
    if op.name == "tt.dot":
        return op.operands[:2]
    return op.operands if op.name in ("arith.extf", "tt.fp_to_fp", *_DECISIONS) else []


def _epsilon(op: Op, value: Value) -> float:
    name = str(value.type.element if isinstance(value.type, Tensor) else value.type)
    is_tf32 = op.name == "tt.dot" and name == "f32" and op.integer("inputPrecision", _IEEE) == _TF32
    return _EPSILON.get("tf32" if is_tf32 else name, 0.0)


def _obstacle(op: Op) -> str:
    if _RAW_DESCRIPTOR.search(op.name):
        return "it reaches memory through stored pointers"
    if op.name == _POLL:
        return "it may wait on other programs"
    if op.name == "tt.print":
        return "it prints"
    if op.name in _FOREIGN and (op.get("pure") != "true" or _TOUCHES_MEMORY.search(_text_of(op))):
        return "it has assembly or an external call with effects"
    if op.name in ATOMICS and op.integer("scope") == _SYSTEM_SCOPE:
        return "its atomics are meant for other GPUs"
    return ""


def _sees_others(op: Op) -> bool:
    return op.name in ATOMICS or op.get("isVolatile") == "true" or is_uncached(op)


def _knows_threads(op: Op) -> str:
    if _KNOWS_THREADS.search(_text_of(op)) or op.integer("packed_element") > 1:
        return "its assembly depends on which thread holds what"
    return "it specialises its warps" if op.get("tt.warp_specialize") is not None else ""
