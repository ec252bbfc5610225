"""What each rule builds from its own examples, as a binary on a real card, against the interpreter."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import triton
from example_kernels import as_kernel, result_types, rewrites_of, runnable_examples

from egg_triton.ir.types import shape_of
from egg_triton.verify.equivalence.trials import IN_MEMORY, _difference, _Output
from egg_triton.verify.interpreter import tolerance
from egg_triton.verify.interpreter.memory import Repeating
from egg_triton.verify.interpreter.numerics import dtype_of, is_float, same_bits
from egg_triton.verify.interpreter.running import run
from egg_triton.verify.interpreter.values import Datum

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
EXAMPLES = runnable_examples()
# A tensor core truncates its running sum at every step, the accumulator included.
TRUNCATION = 2.0**-18


def compiled(program, warps, folder):
    path = folder / "kernel.ttir"
    path.write_text(as_kernel(program))
    return triton.compile(str(path), options={"num_warps": warps})


def arrays_for(pair, trial):
    """The arguments, and then room for the results."""
    bound = pair.bound(trial.input, trial.extents)
    results = [np.zeros(shape_of(each), dtype_of(each)) for each in result_types(pair.before)]
    return [each.dense() if isinstance(each, Repeating) else each for each in bound] + results


def launched(kernel, arrays):
    memory = [torch.tensor(np.append(np.ravel(x).view(np.uint8), np.uint8(0)), device="cuda") for x in arrays]
    kernel[1, 1, 1](*memory)
    return [
        raw[:-1].cpu().numpy().view(x.dtype).reshape(x.shape) for raw, x in zip(memory, arrays, strict=True)
    ]


def dots_of(program):
    return [op for op in program.ops if op.name in tolerance.DOTS]


def allowances_on_a_card(pair):
    """The interpreter rounds each dot once, whatever the order of its terms."""
    usual = tolerance.fast_math_allowances(dots_of(pair.before)) | dict(pair.allowances)
    return usual | {
        op: replace(usual[op], relative=usual[op].relative + TRUNCATION) for op in dots_of(pair.before)
    }


def widened(value, pair):
    """By what truncation takes from an accumulator. A sum of integers near its limit may have saturated."""
    if not dots_of(pair.before):
        return value
    if not is_float(value.data.dtype):
        return replace(value, poison=value.undefined | (np.abs(value.data.astype(float)) > 2**31 - 2**21))
    with np.errstate(all="ignore"):
        low, high = (
            x * (1 + side * TRUNCATION * np.sign(x)) for side, x in ((-1, value.low), (1, value.high))
        )
    return replace(value, bounds=(low.astype(value.data.dtype), high.astype(value.data.dtype)))


def interpreted(pair, trial):
    """By its place among the arrays, each thing that the function before the rule leaves behind."""
    parameters = pair.before.parameters
    arguments = pair.bound(trial.input, trial.extents)
    done = run(pair.before, arguments, (1, 1, 1), allowances=allowances_on_a_card(pair))
    for at, parameter in enumerate(parameters):
        if parameter.kind in IN_MEMORY and trial.extents[at]:
            yield at, parameter.name, done.buffers[at].read(np.arange(trial.extents[at]), parameter.dtype)
    yield from ((len(parameters) + at, f"result{at}", value) for at, value in enumerate(done.returned[0]))


def as_stock_has_it(found, stock, value, pair):
    """A scaled dot that a rule leaves keeps the faults of Triton's lowering, but not its rounding."""
    if not any(op.name == "tt.dot_scaled" for op in pair.after.ops):
        return same_bits(stock, found)
    with np.errstate(all="ignore"):
        rounding = np.nan_to_num(value.high - value.low, posinf=0) + TRUNCATION * np.abs(stock)
        return same_bits(stock, found) | (np.isfinite(stock) & (np.abs(found - stock) <= rounding))


@pytest.mark.parametrize(("rule_set", "example"), EXAMPLES, ids=[example.place for _, example in EXAMPLES])
def test_the_binary_of_a_rewritten_example_keeps_its_values(rule_set, example, tmp_path):
    """The card fuses and approximates what the interpreter does not, so stock's own value is right too."""
    rewrites = rewrites_of(rule_set, example)
    assert rewrites
    for pair, trials in rewrites:
        assert trials
        ours, stock = (cache(partial(compiled, each, folder=tmp_path)) for each in (pair.after, pair.before))
        for trial in trials:
            arrays = arrays_for(pair, trial)
            expected = [(at, name, widened(value, pair)) for at, name, value in interpreted(pair, trial)]
            for warps in (1, 4, 8):
                found, again = launched(ours(warps), arrays), launched(ours(warps), arrays)
                for at, name, value in expected:
                    assert (same_bits(found[at], again[at]) | value.undefined).all()
                    got = _Output(name, Datum(found[at]))
                    if _difference(_Output(name, value), got, pair.relative_error):
                        excused = as_stock_has_it(found[at], launched(stock(warps), arrays)[at], value, pair)
                        rest = _Output(name, replace(value, poison=value.undefined | excused))
                        assert not _difference(rest, got, pair.relative_error), f"with {warps} warps"
