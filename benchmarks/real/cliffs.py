"""Time kernels that fall off a performance cliff, under plain enable(), beside stock. Needs torch and a GPU.

    benchmarks/real/fetch
    python benchmarks/real/cliffs.py [WORD ...] [--json FILE]

The reported cliffs are also timed as mended by hand. The other launches are libraries' kernels at odd sizes.
Only launches whose name has one of the words are run. It prints two Markdown tables.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import loader
import odd_launches
import references
import torch
import triton

import egg_triton

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from cliff_kernels import CASES, Tensors

ROUNDS = 5
TEN = ("depth8", "stride72", "offset", "unit", "tail", "vocabulary", "divide", "pairs", "flag", "padded72")
REPORTED = (*TEN, "cache")


def prepared(name, side):
    """A function that launches it, its output, and the switch to launch it under."""
    torch.manual_seed(0)
    switch = partial(egg_triton.enable, strict=True, tuning="none") if side == "ours" else nullcontext
    if name not in CASES:
        launch = odd_launches.PROBLEMS[name]()
        return launch.bound(), launch.output, switch
    make, _, options = CASES[name]
    launch = make(Tensors(torch))[side == "by hand"]
    run = partial(launch.kernel[launch.grid], *launch.args, **launch.options)
    return run, launch.out, partial(switch, **options) if side == "ours" else switch


def sides_of(name):
    return ["stock", "ours", *["by hand"] * (name in CASES)]


def precompile(name):
    for side in sides_of(name):
        run, _, switch = prepared(name, side)
        with switch(trial=False) if side == "ours" else switch():
            run()


def measure(name):
    runs, outputs, row = {}, {}, {"name": name}
    for side in sides_of(name):
        run, output, switch = prepared(name, side)
        with switch():
            binary = run()
        runs[side], outputs[side] = (run, switch), output.float().clone()
        row[side] = {"rules": getattr(binary.metadata, "egg_triton_rules", []), "times": []}
    for turn in range(ROUNDS):
        for side in sorted(runs, reverse=turn % 2):
            with runs[side][1]():
                row[side]["times"].append(references.bench(runs[side][0]))
    for side in runs:
        row[side]["ms"] = statistics.median(row[side].pop("times"))
    row["difference"] = ((outputs["ours"] - outputs["stock"]).norm() / outputs["stock"].norm()).item()
    return row


def speed_up(row, side):
    return row["stock"]["ms"] / row[side]["ms"]


def line(row):
    by_hand = [f"{speed_up(row, 'by hand'):.2f}x"] if "by hand" in row else []
    cells = [f"`{row['name']}`", f"{row['stock']['ms']:.4f}", f"**{speed_up(row, 'ours'):.2f}x**", *by_hand]
    return f"| {' | '.join([*cells, f'{row["difference"]:.0e}'])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if not loader.ROOT.is_dir():
        parser.error(f"{loader.ROOT} is missing: run benchmarks/real/fetch, or set REAL_KERNELS")
    groups = [
        [name for name in names if not options.words or any(word in name for word in options.words)]
        for names in (REPORTED, odd_launches.PROBLEMS)
    ]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(precompile, [name for names in groups for name in names]))
    rows = []
    for names, by_hand in zip(groups, (" by hand |", ""), strict=True):
        print(f"\n| launch | stock | ours |{by_hand} difference |\n|---|--:|--:|--:|{'--:|' * bool(by_hand)}")
        for name in names:
            rows.append(measure(name))
            print(line(rows[-1]), flush=True)
        counted = [row for row in rows if row["name"] in names and row["name"] != "cache"]
        for side in sides_of(names[0])[1:] if counted else ():
            ratios = [speed_up(row, side) for row in counted]
            print(
                f"{side}: geometric mean of {len(ratios)} {statistics.geometric_mean(ratios):.3f}x,", end=" "
            )
            print(f"least {min(ratios):.3f}x")
    if options.json:
        report = {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__, "rows": rows}
        options.json.write_text(json.dumps(report | {"report": egg_triton.report()}))


if __name__ == "__main__":
    main()
