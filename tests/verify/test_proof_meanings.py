"""The solver's meaning of each op, and the prover's of each shape op and of PTX, are the interpreter's."""

from itertools import product

import numpy as np
import pytest
import z3

from egg_triton.ir.ops import PURE_OPS, Kind
from egg_triton.ir.ops.operands import FLOATS, INTEGERS, width
from egg_triton.verify.interpreter.numerics import same_bits
from egg_triton.verify.interpreter.running import load_program, run
from egg_triton.verify.proof.logic import elements, evaluation, terms
from egg_triton.verify.proof.logic.signatures import IllTypedError, UnmodelledError
from egg_triton.verify.proof.logic.witnesses import value_of, witness
from egg_triton.verify.proof.solver import sampling
from egg_triton.verify.proof.solver.bit_vectors import BitVectors
from egg_triton.verify.proof.solver.integers import Integers

TYPES = (*INTEGERS, *FLOATS)
ELEMENTWISE = [op for op in PURE_OPS.values() if op.elementwise and op.operands and not op.fixed]
SAMPLES = 24


def typed(op):
    """The op on each choice of types and fields that it takes."""
    options = [
        [name for name, _ in field.choices] or (TYPES if field.kind == Kind.RESULT_ELEMENT else (0, 1))
        for field in op.fields
    ]
    for element, *fields in product(TYPES, *options):
        operands = [terms.unknown(x, "i1" if x == "condition" else element) for x in op.operands]
        try:
            yield elements.flat(terms.build(op.term, operands, *fields))[0]
        except (IllTypedError, UnmodelledError):
            continue


def literal(script, element, bits):
    if isinstance(script, Integers):
        number = int(bits) - (int(bits) >> width(element) - 1 << width(element))
        return str(number) if number >= 0 else f"(- {-number})"
    return f"(_ bv{bits} {width(element)})"


def disagreements(term, encoding, samples):
    """The samples on which the encoding admits another result than the interpreter's."""
    bits, poison = evaluation.bits_of(term, samples)
    script, expected = encoding(), terms.unknown("expected", term.element)
    agrees, undefined = script.truth(terms.same(term, expected)), script.poison(term)
    if getattr(script, "unknown", None):
        return []
    names = {x: script.value(x) for x in (*samples, expected)}
    solver, wrong = z3.Solver(), []
    for at in range(len(bits)):
        values = {x: samples[x][at] for x in samples} | {expected: bits[at]}
        given = [
            f"(assert (= {names[x]} {literal(script, x.element, value)}))" for x, value in values.items()
        ]
        right = undefined if poison[at] else f"(and (not {undefined}) {agrees})"
        goal = z3.Goal()
        goal.add(z3.parse_smt2_string("\n".join([*script.lines, *given, f"(assert (not {right}))"])))
        solver.reset()
        solver.add(z3.Then("propagate-values", "simplify")(goal).as_expr())
        wrong += [(term, values)] * (solver.check() != z3.unsat)
    return wrong


@pytest.mark.parametrize("op", ELEMENTWISE, ids=lambda op: op.term)
def test_an_op_means_the_same_to_the_solver(op):
    cases = [*typed(op)]
    for at, term in enumerate(cases):
        count = max(6, SAMPLES * 4 // len(cases))
        samples = {
            x: bits[at * count :][:count] for x, bits in sampling.some([term], count * len(cases)).items()
        }
        try:
            assert not disagreements(term, BitVectors, samples)
        except UnmodelledError:
            return
        is_arithmetic = op.term.startswith("arith.") and not op.term.endswith(
            ("andi", "ori", "_extended", "bitcast")
        )
        if is_arithmetic and not any(x.is_float for x in (term, *term.operands)):
            assert not disagreements(term, Integers, samples)


@pytest.mark.parametrize("name", ["addi", "subi", "muli"])
@pytest.mark.parametrize("encoding", [BitVectors, Integers])
def test_a_guards_arithmetic_overflows_alike(name, encoding):
    term = terms.apply(
        terms.CHECKED, terms.unknown("x", "i64"), terms.unknown("y", "i64"), fields=(f"arith.{name}",)
    )
    assert not disagreements(term, encoding, sampling.some([term], 4 * SAMPLES))


@pytest.mark.parametrize("mask", [0xFF, -16, 1, -1, 0])
@pytest.mark.parametrize("name", ["andi", "ori", "xori"])
def test_a_mask_of_low_or_high_bits_is_exact_on_integers(name, mask):
    term = terms.apply(f"arith.{name}", terms.unknown("x", "i32"), terms.constant(mask, "i32"))
    assert not disagreements(term, Integers, sampling.some([term], 8))


def agrees_with_a_run(term):
    """Its elements, evaluated one by one, are what the interpreter makes of the whole."""
    samples = sampling.some(elements.flat(term), 12)
    for at in range(12):
        model = {x: int(bits[at]) for x, bits in samples.items()}
        example = witness([[term]], model, ())
        ((result,),) = run(load_program(example.modules[0]), [*example.arguments.values()]).returned
        assert same_bits(result.data, value_of(term, model)).all(), model


def tensor(name, element, *shape):
    return terms.unknown(name, element, shape)


X, F = tensor("x", "i32", 2, 4, 2), tensor("f", "f32", 4, 8)
SHAPED = [
    ("tt.trans", [X], (2, 0, 1)), ("tt.reshape", [X], (4, 4)),
    ("tt.expand_dims", [X], 1), ("tt.split", [X], 1),
    ("tt.join", [X, tensor("y", "i32", 2, 4, 2)]), ("tt.broadcast", [tensor("x", "i8", 2, 1)], (2, 4)),
    ("tt.splat", [tensor("x", "f16")], (2, 2)), ("tt.reduce", [F], 1, "arith.addf"),
    ("tt.reduce", [X], 0, "arith.minui"),
    ("tt.scan", [F], 1, "arith.addf", "forward"), ("tt.scan", [F], 0, "arith.mulf", "reverse"),
    ("ttg.fp4_to_fp", [tensor("x", "i8", 2, 4)], 0, "bf16"),
    ("ttg.fp4_to_fp", [tensor("x", "i8", 2, 4)], 1, "f16"),
    ("tt.clampf", [F, tensor("g", "f32", 4, 8), tensor("h", "f32", 4, 8)], "none"),
]  # fmt: skip


@pytest.mark.parametrize("parts", SHAPED, ids=lambda parts: parts[0])
def test_elements_go_where_the_interpreter_puts_them(parts):
    agrees_with_a_run(terms.build(*parts))


PTX = [
    ("lop3.b32 $0, $1, $2, 0x0f0f, 0xe8;", "i32", "i32", 1), ("prmt.b32 $0, $1, $2, $2;", "i32", "i32", 1),
    ("shl.b32 $0, $1, $2;", "i32", "i32", 1), ("shr.s32 $0, $1, $2;", "i32", "i32", 1),
    ("shr.u32 $0, $1, $2;", "i32", "i32", 1), ("bfe.u32 $0, $1, $2, 5;", "i32", "i32", 1),
    ("{ .reg .b32 t; not.b32 t, $1; mad.lo.s32 t, t, $2, 3; xor.b32 $0, t, $2; }", "i32", "i32", 1),
    ("{ .reg .b16 a, b; mov.b32 {a, b}, $1; shr.s16 a, a, 3; mov.b32 $0, {b, a}; }", "i32", "i32", 1),
    ("sub.f16x2 $0, $1, $2;", "f16", "f16", 2), ("fma.rn.bf16x2 $0, $1, $2, $1;", "bf16", "bf16", 2),
    ("max.f16x2 $0, $1, $2;", "i32", "i32", 1), ("mul.f32 $0, $1, 0f40400000;", "f32", "f32", 1),
    ("cvt.rna.tf32.f32 $0, $1;", "f32", "f32", 1), ("cvt.rn.tf32.f32 $0, $1;", "f32", "f32", 1),
    ("cvt.rn.f16x2.f32 $0, $1, $2;", "f32", "i32", 1), ("cvt.rn.f16x2.e4m3x2 $0, $1;", "i16", "i32", 1),
    ("cvt.rn.satfinite.e5m2x2.f32 $0, $1, $2;", "f32", "i16", 1), ("cvt.rn.f32.s32 $0, $1;", "i32", "f32", 1),
    ("cvt.s32.s8 $0, $1;", "i32", "i32", 1), ("prmt.b32 $0, $1, $2, 0x5140;", "i8", "i8", 4),
    ("{ .reg .pred p; setp.lt.f32 p, $1, $2; selp.b32 $0, $1, 7, p; }", "f32", "i32", 1),
]  # fmt: skip


@pytest.mark.parametrize(("text", "source", "result", "pack"), PTX, ids=[each[0] for each in PTX])
def test_ptx_is_translated_as_the_interpreter_runs_it(text, source, result, pack):
    operands = [tensor(name, source, 16) for name in "xy"]
    call = terms.build("tt.elementwise_inline_asm/2", operands, text, "=r,r,r", pack, result)
    assert not any(x.head in evaluation.ARBITRARY for x in terms.walk(elements.flat(call)))
    with np.errstate(all="ignore"):
        agrees_with_a_run(call)
