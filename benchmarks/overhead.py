"""What the plug-in adds to a cold compile, beside stock Triton in the same run. No GPU is needed.

python benchmarks/overhead.py [FOLDER] [--jobs N] [--repeats N] [--every N] [--capability 90]

FOLDER holds .ttir files, whose first line may give options, as `// num_warps=8 num_stages=3`. Every compile
misses Triton's cache. One process compiles all the files in turn, as a program does. Each file is also timed
alone in a new process, where egg-triton has to start.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import resource
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def seconds():
    """Of CPU, with those of ptxas. Unlike the clock's, they hardly change when the machine is busy."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def compile_in_turn(paths, capability, plugged):
    """In a new process: each file's seconds, those of them that went on rewriting, and its rules."""
    import triton
    from triton.backends.compiler import GPUTarget

    start, rewriting, timings = seconds(), [], []
    switch = contextlib.nullcontext()
    if plugged:
        import egg_triton
        from egg_triton.plugin.stages import Compilation

        def timed(*arguments, run=Compilation.run):
            began = seconds()
            result = run(*arguments)
            rewriting.append(seconds() - began)
            return result

        Compilation.run, switch = timed, egg_triton.enable(strict=True)
    with switch:
        for path in paths:
            options = re.findall(r"(num_\w+)=(\d+)", path.read_text().partition("\n")[0])
            kernel = triton.compile(
                str(path), GPUTarget("cuda", capability, 32), {k: int(n) for k, n in options}
            )
            rules = getattr(kernel.metadata, "egg_triton_rules", [])
            timings.append((seconds() - start, sum(rewriting), rules))
            start, rewriting[:] = seconds(), []
    return timings


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=EXAMPLES)
    parser.add_argument("--jobs", type=int, default=1, help="processes at a time")
    parser.add_argument("--repeats", type=int, default=1, help="the fastest counts")
    parser.add_argument("--every", type=int, default=1, help="time only every Nth file alone")
    parser.add_argument("--capability", type=int, default=90)
    given = parser.parse_args()
    if len(paths := sorted(given.folder.glob("*.ttir"))) < 2:
        parser.error(f"{given.folder} needs two .ttir files or more")

    first, later = {}, {}
    # The first file of the long run is timed again at its end, once it is no longer the first.
    sequences = [[*paths, paths[0]], *([path] for path in paths[given.every :: given.every])]
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        with ProcessPoolExecutor(given.jobs, context, max_tasks_per_child=1) as pool:
            runs = [
                (sequence, plugged, pool.submit(compile_in_turn, sequence, given.capability, plugged))
                for sequence in sequences
                for plugged in (False, True) * given.repeats
            ]
            for sequence, plugged, run in runs:
                for at, (path, timing) in enumerate(zip(sequence, run.result(), strict=True)):
                    table = later if at else first
                    table[path, plugged] = min(timing, table.get((path, plugged), timing))

    print("| kernel | stock | ours | of that, rewriting | added | added as the first kernel | rules |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    added = {}
    starts = {path: first[path, True][0] / first[path, False][0] - 1 for path, _ in first}
    for path in paths:
        (stock, _, _), (ours, rewriting, rules) = later[path, False], later[path, True]
        added[path] = ours / stock - 1, rewriting / stock
        alone = f"{starts[path]:+.0%}" if path in starts else ""
        times = " | ".join(f"{each * 1e3:.0f} ms" for each in (stock, ours, rewriting))
        print(f"| {path.stem} | {times} | {added[path][0]:+.0%} | {alone} | {len(rules)} |")
    whole, rewriting = map(statistics.median, zip(*added.values(), strict=True))
    starting = statistics.median(starts.values())
    print(f"\nThe median compile takes {whole:+.0%}; rewriting is {rewriting:.0%} of stock's time.")
    print(f"As the first kernel of a process, starting egg-triton included, it takes {starting:+.0%}.")


if __name__ == "__main__":
    main()
