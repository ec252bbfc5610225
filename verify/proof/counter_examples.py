"""Turn inputs that break a claim into a small example in IR, and have `check` confirm it."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent

from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.text import write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.ir.ops.operands import FLOATS, is_pointer
from egg_triton.ir.printer import print_generic
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.equivalence.verdicts import Verdict, describe
from egg_triton.verify.interpreter.numerics import Array, limits
from egg_triton.verify.proof.claims.formulas import Value
from egg_triton.verify.proof.claims.instances import Claim, Instance, Replaces, States
from egg_triton.verify.proof.claims.memory import Reads, Writes
from egg_triton.verify.proof.claims.primitives import Datum, as_term
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.evaluation import dtype
from egg_triton.verify.proof.logic.signatures import UnmodelledError
from egg_triton.verify.proof.logic.terms import Model, Term
from egg_triton.verify.proof.logic.witnesses import Witness, value_of, witness
from egg_triton.verify.proof.verdicts import Refutation

_MOST_INPUTS = 8


@dataclass(frozen=True)
class Leeway:
    """What the two sides may differ by, and a word on how they differ all the same."""

    error: float = 0.0
    magnitudes: tuple[float, float] | None = None
    remark: str = ""
    reorders: bool = False
    is_fast_math: bool = False
    """Whether sums may be added in another order."""


def least_error(element: str, ulps: int) -> float:
    """Two numbers that are further apart than this many ulps differ by more than this part of their size."""
    return ulps * float(limits(dtype(element)).eps) / 2 if element in FLOATS else 0.0


def refutation(claim: Claim, instance: Instance, model: Model, leeway: Leeway) -> Refutation:
    """One that `check` does not confirm refutes the claim all the same, and says only what the prover saw."""
    if isinstance(claim, States):
        return _of_fact(claim, instance, model)
    if isinstance(claim, Reads):
        leeway = Leeway(remark="as it reads an address that the load does not")
    with suppress(UnmodelledError, RecursionError):
        example = witness(_sides(claim, instance, model), model, instance.guarded)
        verdict = _compared(example, example.arguments, leeway, effort=0.1)
        if found := _reported(example, verdict, instance, model, leeway):
            return found
    return _unreplayed(claim, instance, model, leeway)


def _unreplayed(
    claim: Replaces | Reads | Writes, instance: Instance, model: Model, leeway: Leeway
) -> Refutation:
    inputs = terms.inputs_of([claim.old, claim.new])
    named = [x for x in inputs if not terms.is_constant(x) and not is_pointer(x.element)][:_MOST_INPUTS]
    lines = [f"  {x.fields[0]} = {_shown(x, model)}" for x in named]
    if instance.is_memory_unknown and not isinstance(claim, Reads):
        summary = (
            "memory may change between its accesses, as any two pointers may alias; it needs a condition"
            " from `;; @imports memory`: (no-write-between first second), (together first second)"
            " or (unwritten-in-loop load)"
        )
        return Refutation(summary)
    if isinstance(claim, Reads):
        summary = "it reads an address that the load does not"
    elif isinstance(claim, Writes):
        summary = (
            "its stores may leave memory otherwise"
            + "; two that meet need (apart second first)" * bool(claim.others)
        )
    else:
        summary = f"it gives {_shown(claim.new, model)} in place of {_shown(claim.old, model)}"
        summary += f", {leeway.remark}" * bool(leeway.remark)
        summary += ", as any two pointers may alias" * bool(instance.earlier)
    return Refutation(summary, (*_numbers(instance, model), *["on this input:"] * bool(lines), *lines))


def _sides(claim: Replaces | Reads | Writes, instance: Instance, model: Model) -> list[list[Term]]:
    """With zero where the old value is poison, since `check` skips an input that returns poison."""
    if isinstance(claim, Writes):
        return [[*claim.others, claim.old], [claim.new]]
    sides = [claim.old, claim.new]
    if (
        isinstance(claim, Replaces)
        and claim.old.shape
        and (lost := value_of(terms.is_poison(claim.old), model)).any()
    ):
        sides = [terms.as_bits(x) if is_pointer(x.element) else x for x in sides]
        sides = [terms.select(as_term(lost), terms.constant(0, x.element), x) for x in sides]
    return [[*instance.earlier, x] for x in sides]


def by_search(
    claim: Replaces, instance: Instance, model: Model, leeway: Leeway, *, is_exact: bool
) -> Refutation | None:
    """Only the inputs that a condition speaks of keep their values, and `check` looks for the rest."""
    example = witness([[claim.old], [claim.new]], model, instance.guarded)
    verdict = _compared(
        example, {name: example.arguments[name] for name in example.guarded}, leeway, effort=0.1
    )
    if verdict and is_exact and any(function.bound for function in verdict.functions):
        before, after = map(_text, example.modules)
        return Refutation(
            "it computes a dot in another way, so its comment must say @inexact", (), before, after
        )
    return _reported(example, verdict, instance, model, leeway)


def _compared(example: Witness, arguments: dict[str, Array], leeway: Leeway, effort: float) -> Verdict | None:
    before, after = example.modules
    try:
        return compare(
            before, after, max_error=leeway.error or None, assume_range=leeway.magnitudes,
            arguments=arguments, grid=example.grid, effort=effort, reorders=leeway.reorders,
            fast_math=leeway.is_fast_math,
        )  # fmt: skip
    except InputError:
        return None


def _reported(
    example: Witness, verdict: Verdict | None, instance: Instance, model: Model, leeway: Leeway
) -> Refutation | None:
    if verdict is None or not (found := verdict.counterexample):
        return None
    summary, *inputs = str(found).split("\n")
    options = f"--max-error {leeway.error:g}" if leeway.error else ""
    said = f"{summary}, {leeway.remark}" if leeway.remark else summary
    lines = (*_numbers(instance, model), *(inputs if len(inputs) > 1 else ()))
    before, after = map(_text, example.modules)
    return Refutation(said, lines, before, after, options, found)


def _of_fact(claim: States, instance: Instance, model: Model) -> Refutation:
    """The interpreter's own ops have evaluated the fact on this model, and found it false."""
    values = {
        name or f"result{at}": x.term for at, (name, x) in enumerate(claim.arguments) if isinstance(x, Value)
    }
    names = iter(values)
    shown = (next(names, name) if isinstance(x, Value) else _shown(x, model) for name, x in claim.arguments)
    sides = " and ".join(f"{name} = {_shown(x, model)}" for name, x in values.items())
    fact = f"({claim.name} {' '.join(shown)})" if claim.arguments else claim.name
    summary = f"{fact} does not hold{f' of {sides}' * bool(sides)}"
    try:
        example = witness([[*values.values()]], model, instance.guarded)
    except (UnmodelledError, RecursionError):
        return Refutation(summary, (*_numbers(instance, model),))
    inputs = [f"  {name} = {describe(value)}" for name, value in example.arguments.items()]
    lines = (*_numbers(instance, model), *["on this input:"] * bool(inputs), *inputs)
    return Refutation(summary, lines, _text(example.modules[0]))


def _shown(x: Datum, model: Model) -> str:
    if not isinstance(x, Term):
        return f'"{x}"' if isinstance(x, str) else str(x)
    if x.is_absent or value_of(terms.is_poison(x), model).all():
        return "absent" if x.is_absent else "poison"
    return (
        describe(value_of(x, model))
        if math.prod(x.shape) > 16 or not x.shape
        else str(value_of(x, model).tolist())
    )


def _numbers(instance: Instance, model: Model) -> Sequence[str]:
    parts = [f"{name} = {_shown(x, model)}" for name, x in instance.numbers.items() if x is not None]
    parts += [f"the loop, unrolled below, runs {trips} time{'s' * (trips != 1)}" for trips in instance.trips]
    return [f"where {', '.join(parts)}"] if parts else []


def _text(module: Module) -> str:
    """As Triton prints it. Its verifier refuses some small shapes that the interpreter runs."""
    try:
        text = write_module(module)
    except worker.RejectedError:
        return print_generic(module, locations=False)
    return dedent(re.sub(r"\Amodule \{\n|\}\s*\Z", "", text))
