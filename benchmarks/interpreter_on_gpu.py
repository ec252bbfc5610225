"""Run kernels on a GPU and on the interpreter, and print how far apart their results are.

    python benchmarks/interpreter_on_gpu.py            # needs torch and a GPU
    python benchmarks/interpreter_on_gpu.py --no-gpu   # only compiles for sm90 and interprets

The interpreter runs the TTIR of the very binary that the card runs. The exit status is 1 if a result is
further off than its row allows; a row that allows 0 must match bit for bit.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from rich.console import Console
from rich.table import Table
from triton.backends.compiler import GPUTarget

import egg_triton

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import kernels

F16, F32, BF16, I32 = np.float16, np.float32, ml_dtypes.bfloat16, np.int32
E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
POINTEES = {F16: "fp16", F32: "fp32", BF16: "bf16", E4M3: "fp8e4nv", E5M2: "fp8e5", I32: "i32"}
LANES = 1024
rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Launch:
    name: str
    source: triton.compiler.ASTSource
    arguments: list
    grid: tuple[int, int, int]
    allowed: float
    """The largest difference, as a part of the largest finite result."""


@triton.jit
def convert(X, Y, ROUNDING: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.store(Y + at, tl.load(X + at).to(Y.dtype.element_ty, fp_downcast_rounding=ROUNDING))


@triton.jit
def round_to_tf32(X, Y, ASM: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.store(Y + at, tl.inline_asm_elementwise(ASM, "=r,r", [tl.load(X + at)], tl.float32, True, 1))


@triton.jit
def binary(X, Y, Z, OP: tl.constexpr):
    at = tl.arange(0, 1024)
    x, y = tl.load(X + at), tl.load(Y + at)
    if OP == "multiply":
        z = x * y
    elif OP == "maximum":
        z = tl.maximum(x, y)
    elif OP == "divide":
        z = x // y
    else:
        z = x % y
    tl.store(Z + at, z)


@triton.jit
def square_dot(A, B, C, PRECISION: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(C + at, tl.dot(tl.load(A + at), tl.load(B + at), input_precision=PRECISION))


def normal(dtype, *shape):
    return rng.standard_normal(shape).astype(dtype)


def awkward(dtype, exponents):
    """Special values, then ties at every position, then random values over these exponents."""
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 3.4028235e38, 2.0**-130, -(2.0**-149)]
    ties = [sign * (1 + odd * 2.0**-bit) for bit in range(1, 24) for odd in (1, 3) for sign in (1, -1)]
    spread = rng.standard_normal(LANES) * 2.0 ** rng.integers(*exponents, LANES)
    with np.errstate(over="ignore"):
        return np.concatenate([special, ties, spread])[:LANES].astype(dtype)


def probe(name, kernel, arrays, allowed=0.0, **constants):
    types = [f"*{POINTEES[array.dtype.type]}" for array in arrays] + ["constexpr"] * len(constants)
    source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), constants)
    return Launch(name, source, arrays, (1, 1, 1), allowed)


@triton.jit
def on_words(X, Y, Z, R, ASM: tl.constexpr):
    at = tl.arange(0, 1024)
    words = [tl.load(X + at), tl.load(Y + at), tl.load(Z + at)]
    tl.store(R + at, tl.inline_asm_elementwise(ASM, "=r,r,r,r", words, tl.int32, True, 1))


@triton.jit
def on_packs(X, R, ASM: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.store(
        R + at, tl.inline_asm_elementwise(ASM, "=r,=r,r", [tl.load(X + at).to(tl.int8)], tl.int16, True, 4)
    )


HALVES = "{{.reg .b16 a, b; mov.b32 {{a, b}}, $1; {} mov.b32 $0, {{a, b}};}}"
PTX = [
    "lop3.b32 $0, $1, $2, $3, 0x6a;", "prmt.b32 $0, $1, $2, $3;", "bfe.s32 $0, $1, 28, 8;",
    "bfi.b32 $0, $1, $2, 28, 8;", "mad.hi.s32 $0, $1, $2, $3;", "cvt.sat.s8.s32 $0, $1;",
    *(f"{{.reg .b32 n; and.b32 n, $2, 63; {x} $0, $1, n;}}" for x in ("shl.b32", "shr.s32", "shr.u32")),
    *(f"shf.{x}.b32 $0, $1, $2, $3;" for x in ("l.wrap", "r.wrap", "r.clamp")),
    *(f"{x}.{type_} $0, $1, $2;" for x in ("add.rn", "sub.rn", "mul.rn", "min", "max.NaN")
      for type_ in ("f16x2", "bf16x2", "f32")),
    *(f"fma.rn.{x} $0, $1, $2, $3;" for x in ("f16x2", "bf16x2", "relu.f16x2", "ftz.f32", "sat.f32")),
    *(f"cvt.{x}.f32 $0, $1, $2;" for x in ("rn.f16x2", "rz.bf16x2", "rn.satfinite.f16x2", "rn.relu.bf16x2")),
    *(f"cvt.{x} $0, $1;" for x in ("rni.s32.f32", "rzi.u32.f32", "rm.f32.s32", "rpi.f32.f32")),
    *(HALVES.format(f"cvt.rn.satfinite.{x}.f32 a, $2, $3;") for x in ("e4m3x2", "e5m2x2")),
    *(f"{{.reg .b16 a, b; mov.b32 {{a, b}}, $1; cvt.rn.f16x2.{x} $0, a;}}" for x in ("e4m3x2", "e5m2x2")),
    "{.reg .pred p; setp.ltu.f32 p, $1, $2; selp.b32 $0, $2, $3, p;}",
]  # fmt: skip


def words():
    """Any bits, floats near the narrow types' range, and pairs of special halves."""
    halves = rng.choice([0, 0x8000, 1, 0x7C00, 0x7F80, 0xFF80, 0x7FFF, 0x3C00], 2 * LANES).astype(np.uint16)
    kinds = [rng.integers(-(2**31), 2**31, LANES, I32), awkward(F32, (-26, 18)).view(I32), halves.view(I32)]
    return np.choose(rng.integers(0, 3, LANES), kinds)


def ptx_probes():
    for text in PTX:
        yield probe(text, on_words, [words(), words(), words(), np.zeros(LANES, I32)], ASM=text)
    widen = "prmt.b32 $0, $2, 0, 0x9180; prmt.b32 $1, $2, 0, 0xb3a2;"
    yield probe("four bytes to four halves", on_packs, [words(), np.zeros(LANES, I32)], ASM=widen)


def probes():
    for name in ("cvt.rna.tf32", "cvt.rn.tf32"):
        arrays = [awkward(F32, (-145, 125)), np.zeros(LANES, F32)]
        yield probe(name, round_to_tf32, arrays, ASM=f"{name}.f32 $0, $1;")
    for dtype, rounding in [
        (F16, "rtne"),
        (F16, "rtz"),
        (BF16, "rtne"),
        (BF16, "rtz"),
        (E4M3, "rtne"),
        (E5M2, "rtne"),
    ]:
        arrays = [awkward(F32, (-26, 18)), np.zeros(LANES, dtype)]
        yield probe(f"f32 to {POINTEES[dtype]}, {rounding}", convert, arrays, ROUNDING=rounding)
    for dtype in (E4M3, E5M2):
        for wider in (F16, BF16):
            arrays = [np.arange(LANES).astype(np.uint8).view(dtype), np.zeros(LANES, wider)]
            yield probe(f"{POINTEES[dtype]} to {POINTEES[wider]}", convert, arrays, ROUNDING=None)
    subnormals = [awkward(BF16, (-134, -120)), awkward(BF16, (-4, 126))[::-1].copy(), np.zeros(LANES, BF16)]
    yield probe("bf16 subnormal product", binary, subnormals, OP="multiply")
    x, y = rng.choice([0.0, -0.0, np.nan, 1.0, -np.inf], (2, LANES)).astype(F32)
    yield probe("maximum of zeros and NaN", binary, [x, y, np.zeros(LANES, F32)], OP="maximum")
    x, y = rng.integers(-99, 99, (2, LANES), I32)
    for op in ("divide", "remainder"):
        yield probe(f"signed {op}", binary, [x, y | 1, np.zeros(LANES, I32)], OP=op)
    # Against the identity a dot shows just what it keeps of each operand.
    for name, dtype, precision, exponents in [
        ("tf32 dot truncates", F32, "tf32", (-20, 20)),
        ("tf32 dot keeps subnormals", F32, "tf32", (-140, -120)),
        ("bf16 dot keeps subnormals", BF16, "ieee", (-134, -120)),
    ]:
        a = (normal(np.float64, 64, 64) * 2.0 ** rng.integers(*exponents, (64, 64))).astype(dtype)
        yield probe(
            name, square_dot, [a, np.eye(64, dtype=dtype), np.zeros((64, 64), F32)], PRECISION=precision
        )
    for precision in ("ieee", "tf32", "tf32x3"):
        arrays = [normal(F32, 64, 64) for _ in range(3)]
        yield probe(f"{precision} dot", square_dot, arrays, 2e-6, PRECISION=precision)


def microscaled(format_, k):
    if format_ == "bf16":
        return normal(BF16, 128, k)
    return (
        rng.integers(0, 256, (128, k // 2), np.uint8)
        if format_ == "mxfp4"
        else normal(E4M3, 128, k).view(np.uint8)
    )


def examples():
    def launch(name, arguments, allowed, x=1, y=1):
        return Launch(name, kernels.source(name), arguments, (x, y, 1), allowed)

    m, n, k = 144, 80, 208
    for name, dtype, programs, allowed in [
        ("matmul_tf32x3", F32, 6, 2e-6),
        ("matmul_f16", F16, 2, 1e-3),
        ("persistent_reset_after", F16, 1, 1e-3),
        ("persistent_reset_before", F16, 1, 1e-3),
    ]:
        arrays = [normal(dtype, *shape) for shape in [(m, k), (k, n), (m, n)]]
        yield launch(name, [*arrays, m, n, k, k, n, n], allowed, programs)
    arrays = [normal(F32, 2, 80, 64) for _ in range(4)]
    yield launch("attention_fwd_tf32x3", [*arrays, normal(F32, 2, 80), 0.125, 80], 1e-5, 2, 2)
    arrays = [normal(F16, 128, 64) for _ in range(6)]
    yield launch("attention_bwd", [*arrays, np.full(128, 7, F32), normal(F32, 128), 0.125, 128], 2e-3)
    for name in ("mxfp4_bf16", "mxfp8_mxfp8", "mxfp4_mxfp4"):
        a, b = (microscaled(format_, 256) for format_ in name.split("_"))
        sa, sb = rng.integers(123, 131, (2, 128, 8), np.uint8)
        sa[3, 1] = 255
        yield launch(name, [a, sa, b, sb, normal(BF16, 128, 128), 128, 256, a.shape[1], b.shape[1], 8], 8e-3)
    bags = [rng.integers(0, 10, 25), np.array([0, 20, 20, 25], I32), normal(F32, 25), normal(F32, 3, 144)]
    yield launch("embedding_bag", [normal(F16, 10, 144), *bags, 144], 1e-6, 3, 2)
    yield launch("histogram", [normal(F32, 1500), np.zeros(8, I32), 1500, -2.0, 2.0, 8], 0, 2)
    rows = [normal(F16, 3, 80), normal(F16, 80), normal(F16, 80), normal(F16, 3, 80)]
    yield launch("layer_norm", [*rows, normal(F32, 3), normal(F32, 3), 80, 80, 1e-5], 1e-3, 3)
    links = [np.array([3, -1, -1, 1], I32), np.array([0, -1, 2], I32)]
    yield launch("page_chain_sum", [normal(F32, 4, 256), *links, normal(F32, 3, 256)], 0, 3)


def arrays_among(arguments):
    return [x for x in arguments if isinstance(x, np.ndarray)]


def on_interpreter(compiled, launch):
    arguments = [x.copy() if isinstance(x, np.ndarray) else x for x in launch.arguments]
    egg_triton.interpret(compiled.asm["ttir"], arguments, launch.grid)
    return arrays_among(arguments)


def on_gpu(compiled, launch):
    """A compiled kernel takes only addresses from its tensors, so each travels as bytes."""
    import torch

    arguments = [
        torch.from_numpy(x.view(np.uint8).copy()).cuda() if isinstance(x, np.ndarray) else x
        for x in launch.arguments
    ]
    constants = [None] * (len(launch.source.signature) - len(arguments))
    compiled[launch.grid](*arguments, *constants)
    pairs = zip(arguments, launch.arguments, strict=True)
    return [tensor.cpu().numpy().view(x.dtype) for tensor, x in pairs if isinstance(x, np.ndarray)]


def differences(launch, ours, theirs):
    """The values changed, how many differ in their bits, the worst difference, and an example of it."""
    changed = differing = 0
    worst, example = 0.0, ""
    for old, mine, card in zip(arrays_among(launch.arguments), ours, theirs, strict=True):
        if old.tobytes() == mine.tobytes() == card.tobytes():
            continue
        x, y = mine.astype(np.float64).ravel(), card.astype(np.float64).ravel()
        same = ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
        changed, differing = changed + x.size, differing + int((~same).sum())
        with np.errstate(invalid="ignore"):
            gaps = np.where(same, -1, np.nan_to_num(abs(x - y), nan=np.inf, posinf=np.inf))
        at = gaps.argmax()
        if (gap := gaps[at] / abs(x[np.isfinite(x)]).max()) >= worst:
            worst, example = gap, f"[{at}] {x[at]:.9g} / {y[at]:.9g}"
    return changed, differing, worst, example


def is_tritons_fault(launch, differing):
    """Triton 3.6's e5m2 to bf16 conversion makes every infinity and NaN finite, and is otherwise right."""
    return launch.name == "fp8e5 to bf16" and differing == np.sum(~np.isfinite(launch.arguments[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--no-gpu", action="store_true")
    no_gpu = parser.parse_args().no_gpu
    target = GPUTarget("cuda", 90, 32) if no_gpu else triton.runtime.driver.active.get_current_target()
    title = f"Triton {triton.__version__} on {target.backend} {target.arch}"
    table = Table("kernel", "values", "differ", "worst", "allowed", "interpreter / GPU", "", title=title)
    failures = 0
    for launch in (*probes(), *examples(), *ptx_probes()):
        compiled = triton.compile(launch.source, target=target)
        ours = on_interpreter(compiled, launch)
        changed, differing, worst, example = differences(
            launch, ours, ours if no_gpu else on_gpu(compiled, launch)
        )
        agrees = changed > 0 and (worst <= launch.allowed if launch.allowed else not differing)
        verdict = "ok" if agrees else "Triton's fault" if is_tritons_fault(launch, differing) else "FAIL"
        failures += verdict == "FAIL"
        figures = [str(differing), f"{worst:.1e}", f"{launch.allowed:g}", example, verdict]
        table.add_row(launch.name, str(changed), *([] if no_gpu else figures))
    Console(width=130, markup=False).print(table)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
