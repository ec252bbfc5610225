"""Time the file that `make demo` writes, as plain Triton compiles it. Needs torch and a GPU.

python benchmarks/demo.py
"""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import triton
from suite_problems import scaled_dot

EXAMPLE = Path(__file__).parent.parent / "examples/mxfp4_matmul.ttir"
TILE = 128, 128
ROUNDS = 5


def compare(paths, options, operands, exact):
    """Each side's time, and its worst error in any round."""
    grid = (*operands.grid(*TILE), 1)
    runs = [partial(triton.compile(str(path), options=options)[grid], *operands.arguments) for path in paths]
    rounds = [[] for _ in runs]
    for _, (run, found) in product(range(ROUNDS), zip(runs, rounds, strict=True)):
        operands.output.fill_(float("nan"))
        ms = triton.testing.do_bench(run, warmup=5, rep=25, return_mode="median")
        found.append((ms, ((operands.output - exact).norm() / exact.norm()).nan_to_num(float("inf")).item()))
    return [(statistics.median(ms for ms, _ in found), max(error for _, error in found)) for found in rounds]


def main():
    operands = scaled_dot("e2m1", "bf16")
    exact = operands.exact()
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, EXAMPLE.name)
        start = [sys.executable, "-c", "from egg_triton.cli.main import main; main()"]
        subprocess.run([*start, "opt", EXAMPLE, "--target", "sm90", "-o", result], check=True)
        for warps, stages in product((4, 8), (3, 2)):
            options = {"num_warps": warps, "num_stages": stages}
            (stock, stock_error), (ours, error) = compare((EXAMPLE, result), options, operands, exact)
            print(
                f"{warps} warps, {stages} stages: stock {stock:.4f} ms, ours {ours:.4f} ms, "
                f"{stock / ours:.2f}x; errors {stock_error:.2e} and {error:.2e}"
            )


if __name__ == "__main__":
    main()
