"""Print `suite.py`'s JSON as a Markdown table, and plot it. The plot needs matplotlib.

python benchmarks/suite_report.py SUITE.json [PLOT.svg]
"""

import json
import statistics
import sys
from pathlib import Path


def speed_up(row, side):
    return row["stock"]["ms"] / row[side]["ms"]


def tile(side):
    *sizes, warps, stages = side["tile"]
    return f"{'x'.join(str(size) for size in sizes if size) or 'row'}/{warps}/{stages}"


def table(rows):
    pairs = "error: stock, ours | tile: stock, ours"
    print(f"| problem | stock | ours | speed-up | cuBLAS | with `tune` | {pairs} |")
    print("|---|--:|--:|--:|--:|--:|---|---|")
    for row in rows:
        stock, ours = row["stock"], row["ours"]
        cells = [
            row["name"] + " (control)" * row["control"],
            f"{stock['ms']:.4f}",
            f"{ours['ms']:.4f}",
            f"**{speed_up(row, 'ours'):.2f}x**",
            f"{row['cublas']:.4f}" if row["cublas"] else "",
            f"{speed_up(row, 'tuned'):.2f}x" if "tuned" in row else "",
            f"{stock['error']:.2e}, {ours['error']:.2e}",
            f"{tile(stock)}, {tile(ours)}",
        ]
        print(f"| {' | '.join(cells)} |")
    for side in ("ours", "tuned"):
        if ratios := [speed_up(row, side) for row in rows if side in row and not row["control"]]:
            print(f"\n{side}: geometric mean of {len(ratios)} is {statistics.geometric_mean(ratios):.2f}x")
    print("\n| problem | ms | speed-up | error |\n|---|--:|--:|--:|")
    for row in (row for row in rows if "approximate" in row):
        ms, error = row["approximate"]["ms"], row["approximate"]["error"]
        print(f"| {row['name']} | {ms:.4f} | {speed_up(row, 'approximate'):.2f}x | {error:.2e} |")


def plot(report, path):
    import matplotlib.pyplot as plt

    rows = report["rows"][::-1]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 5), layout="constrained")
    colours = ["#7d858e" if row["control"] else "#2a6fbb" for row in rows]
    axes.barh([row["name"] for row in rows], [speed_up(row, "ours") for row in rows], color=colours)
    for at, row in enumerate(rows):
        axes.text(0.05, at, f"{speed_up(row, 'ours'):.2f}x", color="white", va="center")
    limits = [(row["stock"]["ms"] / row["cublas"], at) for at, row in enumerate(rows) if row["cublas"]]
    axes.scatter(*zip(*limits, strict=True), marker="|", s=250, color="#d1495b", label="cuBLAS", zorder=3)
    axes.axvline(1, color="black", linewidth=0.8, label="stock Triton")
    axes.set(
        xlabel="speed-up over stock Triton; controls in grey",
        title=f"{report['gpu']}, Triton {report['triton']}",
    )
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    suite = json.loads(Path(sys.argv[1]).read_text())
    table(suite["rows"])
    if len(sys.argv) > 2:
        plot(suite, sys.argv[2])
