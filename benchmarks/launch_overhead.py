"""What the plug-in adds to a launch: the time to find its binary, as stock and enabled. Needs no GPU."""

import sys
import timeit
from functools import partial
from pathlib import Path

import triton
import triton.language as tl

import egg_triton

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from plugged import pretended_gpu, product

CALLS, ROUNDS = 500, 200

if __name__ == "__main__":
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    tuned = triton.autotune(configs, key=["N"], do_bench=lambda launch, quantiles: [1.0])(product)
    pointers = [triton.MockTensor(tl.float32)] * 3
    with pretended_gpu():
        for name, kernel in (("@triton.jit", product), ("@triton.autotune", tuned)):
            find = partial(kernel.run, *pointers, N=16, grid=(1,), warmup=True)
            times = {egg_triton.disable: [], egg_triton.enable: []}
            for _ in range(ROUNDS):
                for switch, own in times.items():
                    with switch():
                        find()
                        own.append(timeit.timeit(find, number=CALLS) / CALLS * 1e6)
            stock, ours = map(min, times.values())
            print(f"{name}: {stock:.2f} us as stock, {ours:.2f} us enabled ({ours - stock:+.2f})")
