"""Time `egg-triton check` on each file against what `opt` makes of it, start-up and optimising included.

    python benchmarks/check_time.py [FILE...]    # by default, all of tests/data/ir
    python benchmarks/check_time.py --targets sm80,sm90 --jobs 8 FILE... -- --force loads

A first line such as `// num_warps=8 num_stages=3` gives a file's launch options. What follows `--` goes to
`check`. The exit status is 1 unless every result is equal to its input.
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median

from launch_options import launch_options

KERNEL_IR = Path(__file__).parent.parent / "tests/data/ir"


def timed(path, target, extra):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in launch_options(path).items()]
    options += [f"--target={target}"] * bool(target)
    start = time.perf_counter()
    finished = subprocess.run(
        [Path(sys.executable).with_name("egg-triton"), "check", path, *options, *extra],
        capture_output=True, text=True, check=False,
    )  # fmt: skip
    return time.perf_counter() - start, finished


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(KERNEL_IR.iterdir()))
    parser.add_argument("--targets", default="", help="by default, the one that each file names")
    parser.add_argument("--jobs", type=int, default=1)
    split = [*sys.argv, "--"].index("--")
    given, extra = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    jobs, seconds, failures = list(product(given.targets.split(","), given.files)), [], 0
    print("| target | file | seconds | rules | verdict |\n|---|---|--:|--:|---|")
    with ThreadPoolExecutor(given.jobs) as pool:
        results = pool.map(lambda job: timed(job[1], job[0], extra), jobs)
        for (target, path), (taken, finished) in zip(jobs, results, strict=True):
            seconds.append(taken)
            failures += finished.returncode != 0
            verdict, _, notes = finished.stdout.partition(": ")[2].partition("\n")
            rules = finished.stderr.partition("Rules: ")[2].partition("Estimated")[0].split()
            print(f"| {target} | {path.name} | {taken:.1f} | {len(rules)} | {verdict} |", flush=True)
            print(notes + finished.stderr * bool(finished.returncode), end="", file=sys.stderr, flush=True)
    times = f"median {median(seconds):.1f} s, slowest {max(seconds):.1f} s"
    print(f"\n{len(jobs) - failures} of {len(jobs)} equal; {times}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
