"""What the plug-in adds to a cold compile, beside stock Triton in the same run. No GPU is needed.

python benchmarks/overhead.py [FOLDER] [--rounds 3] [--every N] [--capability 90]

FOLDER holds .ttir files, whose first line may give options, as `// num_warps=8 num_stages=3`. Every compile
misses Triton's cache. In each round a new process compiles all the files, each as stock and with the plug-in.
Every Nth file is also timed as the first kernel of a process, in which egg-triton has to start.
Times are of the CPU, with ptxas's.
"""

import argparse
import multiprocessing
import os
import re
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import triton
from triton.backends.compiler import GPUTarget

EXAMPLES = Path(__file__).parent.parent / "examples"


class Timing(NamedTuple):
    cpu: float
    rules: int


def cpu_seconds():
    """With those of ptxas."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(path, capability, plugged):
    options = {key: int(n) for key, n in re.findall(r"(num_\w+)=(\d+)", path.read_text().partition("\n")[0])}
    target, rules = GPUTarget("cuda", capability, 32), []
    start = cpu_seconds()
    if plugged:
        import egg_triton

        with egg_triton.enable(strict=True):
            rules = triton.compile(str(path), target, options).metadata.egg_triton_rules
    else:
        triton.compile(str(path), target, options)
    return Timing(cpu_seconds() - start, len(rules))


def one_round(paths, capability, ours_first):
    """For each file, stock's timing and ours. An example starts egg-triton, untimed."""
    timed(EXAMPLES / "mxfp4_matmul.ttir", capability, plugged=True)
    rows = [{on: timed(path, capability, on) for on in (ours_first, not ours_first)} for path in paths]
    return [(row[False], row[True]) for row in rows]


def ratios(pairs):
    found = [ours.cpu / stock.cpu for stock, ours in pairs]
    return f"{median(found):.2f}x stock's time at the median, and {max(found):.2f}x at most"


def report(paths, rounds):
    pairs = [
        [Timing(*map(median, zip(*side, strict=True))) for side in zip(*file, strict=True)]
        for file in zip(*rounds, strict=True)
    ]
    print("| kernel | stock | ours | ratio | rules |\n|---|--:|--:|--:|--:|")
    for path, (stock, ours) in zip(paths, pairs, strict=True):
        times = f"{stock.cpu * 1e3:.0f} ms | {ours.cpu * 1e3:.0f} ms | {ours.cpu / stock.cpu:.2f}x"
        print(f"| {path.stem} | {times} | {ours.rules:.0f} |")
    for word, is_changed in (("unchanged", False), ("changed", True)):
        if some := [pair for pair in pairs if bool(pair[1].rules) == is_changed]:
            print(f"The {len(some)} {word} kernels take {ratios(some)}.")
    stock, ours = (sum(each.cpu for each in side) for side in zip(*pairs, strict=True))
    print(f"All together take {ours:.1f} s, and {stock:.1f} s as stock.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=EXAMPLES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--every", type=int, default=8)
    parser.add_argument("--capability", type=int, default=90)
    given = parser.parse_args()
    if not (paths := sorted(given.folder.glob("*.ttir"))):
        parser.error(f"{given.folder} has no .ttir file")
    spawning = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool,
    ):
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        rounds = [
            pool.submit(one_round, paths, given.capability, bool(n % 2)).result() for n in range(given.rounds)
        ]
        report(paths, rounds)
        firsts = [
            [pool.submit(timed, path, given.capability, on).result() for on in (False, True)]
            for path in paths[:: given.every]
        ]
    print(f"As the first kernel of a process, {len(firsts)} take {ratios(firsts)}.")


if __name__ == "__main__":
    main()
