"""Time `egg-triton check` on each file against what `opt` makes of it, start-up and optimising included.

    python benchmarks/check_time.py [FILE...]    # by default, all of tests/data/ir
    python benchmarks/check_time.py --targets sm80,sm90 --jobs 8 FILE... -- --force loads

A first line such as `// num_warps=8 num_stages=3` gives a file's launch options. What follows `--` goes to
`check`. The exit status is 1 unless every result is equal to its input.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from launch_options import launch_options

COMMAND = [sys.executable, "-c", "from egg_triton.cli.main import main; main()"]
KERNEL_IR = Path(__file__).parent.parent / "tests/data/ir"


def cpu_seconds():
    return sum(os.times()[2:4])


def timed(extra, target, path):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in launch_options(path).items()]
    options += [f"--target={target}"] * bool(target)
    start, used = time.perf_counter(), cpu_seconds()
    finished = subprocess.run(
        [*COMMAND, "check", path, *options, *extra],
        capture_output=True, text=True, check=False,
    )  # fmt: skip
    return time.perf_counter() - start, cpu_seconds() - used, finished


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(KERNEL_IR.iterdir()))
    parser.add_argument("--targets", default="", help="by default, the one that each file names")
    parser.add_argument("--jobs", type=int, default=1)
    split = [*sys.argv, "--"].index("--")
    given, extra = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    jobs, seconds, failures = list(product(given.targets.split(","), given.files)), [], 0
    print("| target | file | seconds | CPU | rules | verdict |\n|---|---|--:|--:|--:|---|")
    with ProcessPoolExecutor(given.jobs) as pool:
        results = pool.map(partial(timed, extra), *zip(*jobs, strict=True))
        for (target, path), (taken, cpu, finished) in zip(jobs, results, strict=True):
            seconds.append((taken, cpu))
            failures += finished.returncode != 0
            verdict, _, notes = finished.stdout.partition(": ")[2].partition("\n")
            rules = finished.stderr.partition("Rules: ")[2].partition("Estimated")[0].split()
            print(
                f"| {target} | {path.name} | {taken:.1f} | {cpu:.1f} | {len(rules)} | {verdict} |", flush=True
            )
            print(notes + finished.stderr * bool(finished.returncode), end="", file=sys.stderr, flush=True)
    wall, cpu = zip(*seconds, strict=True)
    times = f"median {median(wall):.1f} s ({median(cpu):.1f} s of CPU), slowest {max(wall):.1f} s"
    print(f"\n{len(jobs) - failures} of {len(jobs)} equal; {times}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
