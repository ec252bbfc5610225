"""What egg-triton adds to compiling, beside stock Triton in the same run. No GPU is needed.

python benchmarks/overhead.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
sys.path.insert(0, str(EXAMPLES))


def seconds(action, repeats=3):
    def once():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def warm():
    import kernels
    import triton

    import egg_triton

    gpu = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    print("| kernel | stock compile | optimize() | share | rules |\n|---|--:|--:|--:|--:|")
    shares = []
    for name in kernels.CASES:
        source = kernels.source(name)
        ttir = triton.compile(source, gpu).asm["ttir"]
        result = egg_triton.optimize(ttir, "sm90")
        stock = seconds(lambda source=source: triton.compile(source, gpu))
        ours = seconds(lambda ttir=ttir: egg_triton.optimize(ttir, "sm90"), 5)
        shares.append(ours / stock)
        rules = len(result.rules_used) if result.cost_before else "none can match"
        print(f"| {name} | {stock * 1e3:.0f} ms | {ours * 1e3:.0f} ms | {ours / stock:.1%} | {rules} |")
    print(f"median share: {statistics.median(shares):.1%}\n")


def process(*command):
    """Its seconds, and the peak MiB of the largest of its processes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def cold(rounds=7):
    opt = [Path(sys.executable).with_name("egg-triton"), "opt", EXAMPLES / "mxfp4_matmul.ttir"]
    commands = {
        "import triton, egglog": [sys.executable, "-c", "import triton, egglog"],
        "egg-triton opt": opt,
    }
    runs = [[process(*command) for command in commands.values()] for _ in range(rounds)]
    medians = [statistics.median(run[index][0] for run in runs) for index in range(2)]
    for index, name in enumerate(commands):
        print(f"{name}: {medians[index]:.2f} s, {max(run[index][1] for run in runs):.0f} MiB")
    print(f"ratio: {medians[1] / medians[0]:.2f}\n")


if __name__ == "__main__":
    # A child's peak memory starts at its parent's, so these go first.
    cold()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        warm()
