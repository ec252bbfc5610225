"""What the plug-in adds to a cold compile, beside stock Triton in the same run. No GPU is needed.

python benchmarks/overhead.py [FOLDER] [--every N] [--capability 90]

FOLDER holds .ttir files, whose first line may give options, as `// num_warps=8 num_stages=3`. Every compile
misses Triton's cache. One process compiles all the files, each as stock and then with the plug-in. Every Nth
file is also timed as the first kernel of a new process, in which egg-triton has to start.
"""

import argparse
import multiprocessing
import os
import re
import resource
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

EXAMPLES = Path(__file__).parent.parent / "examples"


def seconds():
    """Of CPU, with those of ptxas. They change less than the clock's when the machine is busy."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(path, capability, plugged):
    """A compile's seconds, and its rules."""
    options = {key: int(n) for key, n in re.findall(r"(num_\w+)=(\d+)", path.read_text().partition("\n")[0])}
    target, start = GPUTarget("cuda", capability, 32), seconds()
    if not plugged:
        triton.compile(str(path), target, options)
        return seconds() - start, []
    import egg_triton

    with egg_triton.enable(strict=True):
        kernel = triton.compile(str(path), target, options)
    return seconds() - start, kernel.metadata.egg_triton_rules


def in_one_process(paths, capability):
    from egg_triton.plugin.stages import Compilation

    rewriting = []

    def watched(*arguments, run=Compilation.run):
        start = seconds()
        result = run(*arguments)
        rewriting.append(seconds() - start)
        return result

    Compilation.run = watched
    timed(paths[-1], capability, plugged=True)
    print("| kernel | stock | ours | of that, rewriting | added | rules |\n|---|--:|--:|--:|--:|--:|")
    added, shares, unchanged = [], [], []
    for path in paths:
        rewriting.clear()
        (stock, _), (ours, rules) = (timed(path, capability, plugged) for plugged in (False, True))
        added.append(ours / stock - 1)
        shares.append(sum(rewriting) / stock)
        unchanged += [] if rules else added[-1:]
        times = " | ".join(f"{each * 1e3:.0f} ms" for each in (stock, ours, sum(rewriting)))
        print(f"| {path.stem} | {times} | {added[-1]:+.0%} | {len(rules)} |", flush=True)
    print(f"\nThe median compile takes {statistics.median(added):+.0%}.")
    print(f"Rewriting takes {statistics.median(shares):.0%} of stock's time, at the median.")
    if unchanged:
        print(
            f"The median of the {len(unchanged)} unchanged kernels takes {statistics.median(unchanged):+.0%}."
        )


def in_new_processes(paths, capability):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        pairs = [
            [pool.submit(timed, path, capability, on).result()[0] for on in (False, True)] for path in paths
        ]
    added = statistics.median(ours / stock - 1 for stock, ours in pairs)
    print(f"As the first kernel of a process, the median of {len(paths)} takes {added:+.0%}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=EXAMPLES)
    parser.add_argument("--every", type=int, default=8)
    parser.add_argument("--capability", type=int, default=90)
    given = parser.parse_args()
    if not (paths := sorted(given.folder.glob("*.ttir"))):
        parser.error(f"{given.folder} has no .ttir file")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        in_one_process(paths, given.capability)
        in_new_processes(paths[:: given.every], given.capability)


if __name__ == "__main__":
    main()
