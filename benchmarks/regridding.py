"""Time two kernels with poor grids under tuning, beside stock. Needs torch and a GPU."""

import sys
from functools import partial
from pathlib import Path
from statistics import median

import torch
import triton

import egg_triton

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cliff_kernels import CASES, Launch, Tensors
from recipe_kernels import scaled

ROUNDS, ELEMENTS = 5, 1 << 26


def main():
    x = torch.randn(ELEMENTS, device="cuda").half()
    launches = {
        "splitk": CASES["splitk"][0](Tensors(torch))[0],
        "blocks of 128": Launch(triton.jit(scaled), (ELEMENTS // 128,), (x, y := x.clone(), ELEMENTS), {}, y),
    }
    switches = (
        egg_triton.disable,
        partial(egg_triton.enable, tune=True, tuning="none", strict=True),
    )
    print("| kernel | stock, ms | speed-up | difference | recipe |\n|---|--:|--:|--:|---|")
    for name, launch in launches.items():
        run, times, results = partial(launch.kernel[launch.grid], *launch.args), ([], []), []
        for switch in switches:
            with switch():
                launch.out.zero_()
                recipe = getattr(run().metadata, "egg_triton_recipe", "")
            results.append(launch.out.float().clone())
        for switch, own in [*zip(switches, times, strict=True)] * ROUNDS:
            with switch():
                own.append(triton.testing.do_bench(run, return_mode="median"))
        stock, ours = map(median, times)
        difference = (results[1] - results[0]).norm() / results[0].norm()
        print(f"| {name} | {stock:.4f} | {stock / ours:.2f}x | {difference:.0e} | `{recipe}` |", flush=True)


if __name__ == "__main__":
    main()
