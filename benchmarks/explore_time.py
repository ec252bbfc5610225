"""Time `egg-triton explore` beside `egg-triton opt`, start-up included, and compare the costs that it finds.

    python benchmarks/explore_time.py [FILE...]    # by default, all of tests/data/ir

The exit status is 1 if explore takes ten times as long as opt, or if any order is cheaper than saturation.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from rich.console import Console
from rich.table import Table

KERNEL_IR = Path(__file__).parent.parent / "tests/data/ir"
SLOWEST_RATIO = 10


def timed(*arguments):
    began = time.perf_counter()
    command = [Path(sys.executable).with_name("egg-triton"), *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - began, printed


def cheapest(runs, kind):
    costs = [run["estimated_cost"] for run in runs if run["kind"] == kind]
    return min((cost for cost in costs if cost is not None), default=math.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(KERNEL_IR.iterdir()))
    parser.add_argument("--rounds", type=int, default=3, help="each time is the median of this many")
    given = parser.parse_args()
    kinds = ("saturation", "order", "triton")
    table = Table("file", "opt s", "explore s", "ratio", "runs", "saturation", "best order", "Triton's")
    ratios, beaten, ahead = [], 0, 0
    for path in given.files:
        rounds = [(timed("opt", path), timed("explore", path, "--json")) for _ in range(given.rounds)]
        opt, explore = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
        runs = json.loads(rounds[0][1][1])["runs"]
        ours, order, tritons = costs = [round(cheapest(runs, kind), 3) for kind in kinds]
        ratios.append(explore / opt)
        beaten, ahead = beaten + (min(order, tritons) < ours), ahead + (ours < tritons)
        times = (f"{number:.2f}" for number in (opt, explore, ratios[-1]))
        table.add_row(
            path.name, *times, str(len(runs)), *(f"{c:,.0f}" if c < math.inf else "" for c in costs)
        )
    console = Console(width=150, markup=False, highlight=False)
    console.print(table)
    console.print(
        f"explore takes {median(ratios):.1f} times as long as opt at the median, {max(ratios):.1f} at most"
    )
    console.print(
        f"by estimate, saturation beats Triton's order on {ahead}, and loses to an order on {beaten}"
    )
    sys.exit(1 if beaten or max(ratios) >= SLOWEST_RATIO else 0)


if __name__ == "__main__":
    main()
