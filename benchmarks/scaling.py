"""Time and peak memory of `optimize()` at 1, 10 and 100 times a usual kernel's 150 ops.

    python benchmarks/scaling.py [SHAPE ...]

Each size runs in a process of its own. Memory is the peak above that of a process that optimised one dot.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

OPS = 150
TILE = "tensor<64x64xf32>"
POINTERS = "tensor<64x64x!tt.ptr<f32>>"


def function(lines, last, name="f"):
    head = f"tt.func public @{name}(%p: {POINTERS}, %n: i32, %go: i1) {{"
    constants = ["%c0 = arith.constant 0 : i32", "%c1 = arith.constant 1 : i32"]
    body = [*constants, f"%v0 = tt.load %p : {POINTERS}", *lines, f"tt.store %p, {last} : {POINTERS}"]
    return "\n".join([head, *body, "tt.return", "}"])


def dot(result, operand, accumulator):
    types = f"{TILE} * {TILE} -> {TILE}"
    return f"{result} = tt.dot {operand}, {operand}, {accumulator}, inputPrecision = tf32x3 : {types}"


def links(name, start, count):
    """A chain of elementwise ops, and its last value."""
    names = [start, *(f"%{name}_{i}" for i in range(count))]
    kinds = ("addf", "mulf", "subf")
    lines = [f"{names[i + 1]} = arith.{kinds[i % 3]} {names[i]}, %v0 : {TILE}" for i in range(count)]
    return lines, names[-1]


def long_chain(ops, name="f"):
    lines, last = links("x", "%v0", ops)
    return function([*lines, dot("%d", last, "%v0")], "%d", name)


def many_dots(ops):
    """One dot in 30 ops, each adding to the one before."""
    lines = []
    for i in range(ops // 30):
        chain, last = links(f"x{i}", f"%l{i}", 28)
        lines += [f"%l{i} = tt.load %p : {POINTERS}", *chain, dot(f"%v{i + 1}", last, f"%v{i}")]
    return function(lines, f"%v{ops // 30}")


def loop(index, init, body, yielded):
    head = (
        f"%r{index} = scf.for %i{index} = %c0 to %n step %c1 iter_args(%a{index} = {init}) -> {TILE} : i32 {{"
    )
    return [head, *body, f"scf.yield {yielded} : {TILE}", "}"]


def many_loops(ops):
    """A dot in each loop of 50 ops."""
    lines, last = [], "%v0"
    for i in range(ops // 50):
        chain, operand = links(f"x{i}", f"%l{i}", 46)
        body = [f"%l{i} = tt.load %p : {POINTERS}", *chain, dot(f"%d{i}", operand, f"%a{i}")]
        lines, last = lines + loop(i, last, body, f"%d{i}"), f"%r{i}"
    return function(lines, last)


def many_functions(ops):
    return "\n".join(long_chain(OPS, f"f{i}") for i in range(ops // OPS))


def deep_nests(ops, depth=50):
    """Loops 50 deep around a dot, again and again."""
    lines, last = [], "%v0"
    for nest in range(ops // OPS):
        first = nest * depth
        inner = first + depth - 1
        body, yielded = (
            [f"%l{nest} = tt.load %p : {POINTERS}", dot(f"%d{nest}", f"%l{nest}", f"%a{inner}")],
            f"%d{nest}",
        )
        for i in range(inner, first - 1, -1):
            body, yielded = loop(i, last if i == first else f"%a{i - 1}", body, yielded), f"%r{i}"
        lines, last = lines + body, yielded
    return function(lines, last)


SHAPES = {shape.__name__: shape for shape in (long_chain, many_dots, many_loops, many_functions, deep_nests)}


def measure(shape, scale):
    import egg_triton

    egg_triton.optimize(long_chain(1), "sm90")
    text, before = SHAPES[shape](OPS * scale), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    result = egg_triton.optimize(text, "sm90")
    seconds = time.perf_counter() - start
    assert "tf32x3" not in result.text and not result.notes, result.notes
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024, before / 1024


if __name__ == "__main__":
    print("| shape | 1x | 10x | 100x | worst step in time | in memory |\n|---|--:|--:|--:|--:|--:|")
    for shape in sys.argv[1:] or SHAPES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            runs = list(pool.map(measure, [shape] * 3, (1, 10, 100)))
        cells = " | ".join(f"{seconds:.2f} s, +{memory:.0f} MiB" for seconds, memory, _ in runs)
        times, peaks = [run[0] for run in runs], [run[1] + run[2] for run in runs]
        steps = [max(values[1] / values[0], values[2] / values[1]) for values in (times, peaks)]
        print(f"| {shape.replace('_', ' ')} | {cells} | {steps[0]:.1f}x | {steps[1]:.1f}x |", flush=True)
