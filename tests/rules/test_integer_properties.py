"""The integer analysis and the `loads` rules, held against the interpreter on generated programs."""

import os
from collections import defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from index_programs import MEMORY, POINTER, arguments, programs
from integer_facts import facts_of

import egg_triton
from egg_triton.frontends.parser.text import read_module
from egg_triton.verify.interpreter.machine import ExecutionError, Limits
from egg_triton.verify.interpreter.running import load_program, run
from egg_triton.verify.interpreter.values import AbandonedError

EFFORT = int(os.environ.get("EGG_TRITON_TEST_EFFORT", "1"))
INPUTS = st.lists(arguments(), min_size=8, max_size=8, unique=True)


def printed(text, inputs):
    """For each input, every value as it was computed. None if a promise broke, or a loop was too long."""
    program, memory = (
        load_program(read_module(text, "<generated>")),
        np.arange(MEMORY, dtype=np.int32) * 2654435,
    )
    for given_ in inputs:
        try:
            done = run(program, [*given_, memory], (1, 2), limits=Limits(trips=12))
            yield [(name, datum.data) for name, datum in done.printed]
        except AbandonedError:
            yield None
        except ExecutionError as error:
            assert "assume" in str(error)
            yield None


def signed(data):
    """As Python's integers, which do not wrap around."""
    return (-data.astype(np.int8) if data.dtype == np.bool_ else data).astype(object)


def holds(fact, x, stride):
    match fact:
        case ("lowest", n):
            return np.all(x >= n)
        case ("highest", n):
            return np.all(x <= n)
        case ("zero-bits", bits):
            return np.all(x & bits == 0)
        case ("one-bits", bits):
            return np.all(x & bits == bits)
        case ("divisor", n):
            return np.all(x % n == 0)
        case ("always",) | ("never",):
            return np.all(x == (-1 if fact == ("always",) else 0))
        case (kind, axis, n):
            blocks = np.moveaxis(x, axis, -1).reshape(-1, n)
            steps = np.arange(n).astype(object) * (0 if kind == "equal-run" else stride)
            is_aligned = kind != "aligned-run" or np.all(blocks[:, 0] % (n * stride) == 0)
            return is_aligned and np.all(
                (blocks - blocks[:, :1] - steps) % (2**64 if stride > 1 else 2**65) == 0
            )
    raise AssertionError(fact)


@settings(max_examples=20 * EFFORT, derandomize=True, deadline=None, database=None)
@given(programs(), INPUTS)
def test_every_fact_holds_each_time_that_its_value_is_computed(text, inputs):
    facts, types = facts_of(text)
    gaps = defaultdict(list)
    for name, found in facts.items():
        for _, bound, gap in (fact for fact in found if fact[0] == "headroom"):
            # Both are current when the later one has just been computed.
            gaps[max(name, bound, key=lambda each: int(each[2:]) * (each[1] == "v"))].append(
                (name, bound, gap)
            )
    for given_, values in zip(inputs, printed(text, inputs), strict=True):
        latest = {f"%a{at}": n for at, n in enumerate(given_)}
        for name, data in values or ():
            x = latest[name] = signed(data)
            for fact in (fact for fact in facts[name] if fact[0] != "headroom"):
                assert holds(fact, x, 4 if POINTER in types[name] else 1), (name, fact, x)
            for index, bound, gap in gaps[name]:
                if index in latest and bound in latest:
                    assert np.all(latest[index] + gap <= latest[bound]), (index, bound, gap)


@settings(max_examples=10 * EFFORT, derandomize=True, deadline=None, database=None)
@given(programs(), INPUTS)
def test_forcing_the_loads_rules_changes_no_value(text, inputs):
    result = egg_triton.optimize(text, target="sm90", rules="loads", force="loads")
    assert not any("budget" in note for note in result.notes)
    for before, after in zip(printed(text, inputs), printed(result.text, inputs), strict=True):
        for (name, old), (_, new) in zip(before or (), after if before else (), strict=True):
            assert np.array_equal(old, new), (name, result.rules_used)
