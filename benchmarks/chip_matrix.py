"""Hold each chip's description against what the installed Triton does. It needs no GPU.

    python benchmarks/chip_matrix.py [--chips sm90,gfx950] [--checks mma,native,features,lowering] [--jobs 8]

  mma       which matrix instruction a large f16 dot gets, and how many lanes a warp has
  native    which scaled dots get the scaled MMA, over a grid that crosses each limit
            (native-quickly stops at TTGIR where it can, for the tests)
  features  which instructions compile, and which multiplies flush subnormals
  lowering  that every scaled dot of the grid compiles under `enable(strict=True)`

It prints each disagreement, and exits with 1 if there is one. Triton may crash, so each compile is forked.
"""

import argparse
import math
import os
import re
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import triton
from triton.compiler.compiler import Language, make_backend

import egg_triton
from egg_triton.extract.targets.back_ends import as_compiled
from egg_triton.extract.targets.chips import Chip
from egg_triton.extract.targets.scaled_dots import ScaledDot, format_of
from egg_triton.extract.targets.stock import stock_fault
from egg_triton.extract.targets.target import named_target
from egg_triton.frontends.kernel import gpu_target
from egg_triton.frontends.parser import mlir

CHIPS = "sm75,sm80,sm86,sm89,sm90,sm100,sm103,sm120,sm121,gfx90a,gfx942,gfx950,gfx1100,gfx1201"
FAILS = "fails"

type Tensors = dict[str, tuple[tuple[int, ...], str]]

_STORED = {"e2m1": "i8", "e4m3": "f8E4M3FN", "e5m2": "f8E5M2", "bf16": "bf16", "fp16": "f16"}
_MMAS = {
    "tcgen05": "tc_gen5_mma", "wgmma": "warp_group_dot", "mma.sync": "nvidia_mma", "mfma": "amd_mfma",
    "wmma": "amd_wmma",
}  # fmt: skip
_PTX = {
    "ptx": "mov.b32 $0, $1;",
    "prmt": "prmt.b32 $0, $1, 0, $1;",
    "lop3": "lop3.b32 $0, $1, 1, 2, 0xEA;",
    "f16x2": "mul.f16x2 $0, $1, $1;",
    "fma.bf16x2": "fma.rn.bf16x2 $0, $1, $1, $1;",
    "bf16x2": "mul.bf16x2 $0, $1, $1;",
    "cvt.rna.tf32.f32": "cvt.rna.tf32.f32 $0, $1;",
    "cvt.rn.tf32.f32": "cvt.rn.tf32.f32 $0, $1;",
    "cvt.f16x2.e4m3x2": "{ .reg .b16 a, b; mov.b32 {a, b}, $1; cvt.rn.f16x2.e4m3x2 $0, a; }",
    "cvt.f16x2.e2m1x2": "{ .reg .b8 a, b, c, d; mov.b32 {a, b, c, d}, $1; cvt.rn.f16x2.e2m1x2 $0, a; }",
}


@dataclass(frozen=True)
class Case:
    dot: ScaledDot
    warps: int = 4

    @property
    def options(self) -> dict[str, int]:
        return {"num_warps": self.warps}


def grid() -> Iterator[Case]:
    """Dots that the scaled MMAs of several chips take, and each of them with one thing changed."""
    mxfp8, mxfp4, nvfp4 = "e4m3 k i8", "e2m1 k i8", "e2m1 k f8E4M3FN"
    for lhs, rhs in ((mxfp8, "e5m2 k i8"), (mxfp4, mxfp4), (mxfp8, mxfp4), (nvfp4, nvfp4)):
        dot = ScaledDot(lhs, rhs, 128, 32, 128)
        changes: list[dict[str, Any]] = [
            {}, {"rows": 64}, {"columns": 16}, {"columns": 8}, {"depth": 64}, {"depth": 32}, {"rank": 3},
            {"rows": 16, "depth": 64}, {"lhs": f"{format_of(lhs)} k none"},
        ]  # fmt: skip
        changes += [{"rhs": rhs.replace(" k ", " mn ")}] if format_of(rhs) == "e2m1" else []
        yield from (Case(replace(dot, **change)) for change in changes)
        yield from (Case(dot, warps) for warps in (1, 2, 8))
    for lhs, rhs in (
        (mxfp4, mxfp8), ("e2m1 mn i8", mxfp8), (mxfp4, "bf16 k none"), ("fp16 k none", mxfp8),
        ("bf16 k i8", mxfp4), ("bf16 k none", "fp16 k none"),
        ("e4m3 k none", "e4m3 k none"), ("e2m1 k none", "bf16 k none"),
        ("e4m3 k f32", "e4m3 k f32"), ("e4m3 k f8E4M3FN", "e4m3 k f8E4M3FN"), (nvfp4, "fp16 k none"),
    ):  # fmt: skip
        yield Case(ScaledDot(lhs, rhs, 128, 32, 128))


def _tensor(shape: tuple[int, ...], element: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def kernel(tensors: Tensors, op: str) -> str:
    """TTIR that loads each tensor, and stores the op's result over the one named `c`."""
    lines = []
    for name, (shape, element) in tensors.items():
        size, pointer = math.prod(shape), f"!tt.ptr<{element}>"
        pointers, offsets = _tensor(shape, pointer), _tensor(shape, "i32")
        lines += [
            f"%{name}.range = tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>",
            f"%{name}.offsets = tt.reshape %{name}.range : tensor<{size}xi32> -> {offsets}",
            f"%{name}.bases = tt.splat %{name}.base : {pointer} -> {pointers}",
            f"%{name}.at = tt.addptr %{name}.bases, %{name}.offsets : {pointers}, {offsets}",
            f"%{name} = tt.load %{name}.at : {pointers}",
        ]
    shape, element = tensors["c"]
    lines += [f"%result = {op}", f"tt.store %c.at, %result : {_tensor(shape, f'!tt.ptr<{element}>')}"]
    bases = (f"%{name}.base: !tt.ptr<{e}> {{tt.divisibility = 16 : i32}}" for name, (_, e) in tensors.items())
    return f"tt.func public @kernel({', '.join(bases)}) {{\n{'\n'.join(lines)}\ntt.return\n}}\n"


def scaled_kernel(dot: ScaledDot) -> str:
    batch = (2,) * (dot.rank - 2)
    tensors: Tensors = {}
    operands, types, fields = [], [], ["fastMath = false"]
    for name, side, operand, width in (("a", "lhs", dot.lhs, dot.rows), ("b", "rhs", dot.rhs, dot.columns)):
        format_, packing, scale = operand.split()
        packed = 2 if format_ == "e2m1" else 1
        shape = (width, dot.depth // packed) if packing == "k" else (width // packed, dot.depth)
        own = {name: ((*batch, *(shape if side == "lhs" else shape[::-1])), _STORED[format_])}
        if scale != "none":
            own[f"s{name}"] = ((*batch, width, dot.depth // (16 if scale == "f8E4M3FN" else 32)), scale)
        tensors |= own
        operands.append(" scale ".join(f"%{each}" for each in own))
        types.append(", ".join(_tensor(*each) for each in own.values()))
        fields.append(f"{side}_k_pack = {str(packing == 'k').lower()}")
    tensors["c"] = ((*batch, dot.rows, dot.columns), "f32")
    return kernel(
        tensors,
        f"tt.dot_scaled {', '.join(operands)}, %c lhs = {format_of(dot.lhs)} rhs = {format_of(dot.rhs)} "
        f"{{{', '.join(fields)}}} : {' * '.join(types)} -> {_tensor(*tensors['c'])}",
    )


def dot_kernel(element: str, precision: str = "ieee") -> str:
    tensors: Tensors = {"a": ((128, 64), element), "b": ((64, 32), element), "c": ((128, 32), "f32")}
    a, b, c = (_tensor(*each) for each in tensors.values())
    fields = f"inputPrecision = {precision} {{maxNumImpreciseAcc = 64 : i32}}"
    return kernel(tensors, f"tt.dot %a, %b, %c, {fields} : {a} * {b} -> {c}")


def elementwise_kernel(op: str, source: str, result: str) -> str:
    """`op` names its operand `%a`, that operand's type `!a`, and its result's type `!c`."""
    tensors: Tensors = {"a": ((32, 32), source), "c": ((32, 32), result)}
    return kernel(tensors, op.replace("!a", _tensor(*tensors["a"])).replace("!c", _tensor(*tensors["c"])))


def forked(work: Callable[[], str]) -> str:
    """What `work` returns, or FAILS and the reason if it raises or crashes."""
    with tempfile.TemporaryFile("w+") as result:
        if not (child := os.fork()):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            try:
                result.write(work())
            except Exception as error:
                result.write(f"{FAILS}: {str(error).strip().partition('\n')[0][:160]}")
            finally:
                result.flush()
                os._exit(0)
        os.waitpid(child, 0)
        result.seek(0)
        return result.read() or f"{FAILS}: it crashed"


def stock(text: str, chip: Chip, stages: int, **options: object) -> str:
    """Stock's output after 1 stage (TTGIR) or 3 (assembly). With 4, that assembly once it has assembled."""

    def work() -> str:
        gpu = gpu_target(chip.name, chip.lanes)
        backend = make_backend(gpu)
        parsed = backend.parse_options(options)
        pipeline: dict[str, Any] = {}
        backend.add_stages(pipeline, parsed, Language.TRITON)
        backend.load_dialects(context := mlir.new_context())
        module, output = mlir.parse(text, context), ""
        metadata = {"target": gpu, "hash": "", **vars(parsed)}
        for name in list(pipeline)[1 : 1 + stages]:
            module = pipeline[name](module, metadata)
            output = output if isinstance(module, bytes) else str(module)
        return output

    return forked(work)


def check_mma(chip: Chip) -> Iterator[str]:
    ttgir = stock(dot_kernel("f16"), chip, 1)
    if (mma := next((name for name, op in _MMAS.items() if op in ttgir), "none")) != chip.mma:
        yield f"its MMA is {mma}, not {chip.mma}"
    if f'"ttg.threads-per-warp" = {chip.lanes} ' not in ttgir:
        yield f"a warp does not have {chip.lanes} lanes"


def check_native(chip: Chip, *, thorough: bool) -> Iterator[str]:
    """Unless it is thorough, it builds a binary only where TTGIR has a scaled MMA that is not described."""
    cases = list(grid())
    for case in cases if thorough or chip.native else cases[::13]:
        text, launched = scaled_kernel(case.dot), replace(chip, warps=case.warps)
        is_described = launched.runs_natively(case.dot)
        ttgir = stock(text, chip, 1, **case.options)
        is_native = bool(re.search(r"tc_gen5_mma_scaled|tt\.dot_scaled.*-> tensor<\S+, #mma", ttgir))
        if is_native and (thorough or not is_described):
            is_native = not stock(text, chip, 4, **case.options).startswith(FAILS)
        is_misread = "an MMA that reads" in stock_fault(case.dot, launched)
        if is_native != is_described and not (is_native and is_misread):
            yield f"{case} is {'' if is_native else 'not '}native"


def check_features(chip: Chip) -> Iterator[str]:
    def assembly(op: str, source: str, result: str, **options: object) -> str:
        return stock(elementwise_kernel(op, source, result), chip, 4, **options)

    def is_built(op: str, source: str, result: str) -> bool:
        return not assembly(op, source, result).startswith(FAILS)

    fields = '{constraints = "=r,r", packed_element = 1 : i32, pure = true}'
    asm = f'tt.elementwise_inline_asm "@" {fields} %a : !a -> !c'
    found = {name: is_built(asm.replace("@", text), "i32", "i32") for name, text in _PTX.items()}
    found["convert_e4m3"] = is_built("tt.fp_to_fp %a : !a -> !c", "f8E4M3FN", "f16")
    found["tf32"] = bool(re.search(r"(mma|mfma).*[tx]f32", stock(dot_kernel("f32", "tf32"), chip, 3)))
    fp8 = (stock(dot_kernel(element), chip, 3) for element in ("f8E5M2", "f8E5M2FNUZ"))
    found["fp8"] = any(re.search(r"(mma|mfma).*(e5m2|bf8|f8f6f4)", each) for each in fp8)
    yield from (
        f"it {'has' if has else 'lacks'} {name}" for name, has in found.items() if has != chip.has(name)
    )
    for options in ({}, {"allow_flush_denorm": True}) if chip.name.startswith("hip:") else ({},):
        parsed = make_backend(gpu_target(chip.name, chip.lanes)).parse_options(options)
        flushes = as_compiled(named_target(chip.name)[0], chip.name, parsed).hardware.flushes
        for element in ("bf16", "f32"):
            text = assembly("arith.mulf %a, %a : !a", element, element, **options)
            does = bool(re.search(r"v_dot2_bf16_bf16|float_denorm_mode_32 0|(mul|fma)\S*\.ftz", text))
            if does != (f"{element} multiply" in flushes):
                yield f"with {options}, its {element} multiply {'flushes' if does else 'keeps'} subnormals"


def check_lowering(chip: Chip) -> Iterator[str]:
    def work(case: Case) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".ttir") as file:
            file.write(scaled_kernel(case.dot))
            file.flush()
            with egg_triton.enable(strict=True, tuning="none"):
                return str(triton.compile(file.name, gpu_target(chip.name, chip.lanes), case.options).name)

    # One compile here spares each child the imports.
    work(Case(ScaledDot("e5m2 k i8", "fp16 k none", 16, 16, 32)))
    # Small dots are quick, and size matters only where the chip runs or decodes some scaled dots itself.
    cases = [Case(replace(each.dot, rows=16, columns=16, depth=32)) for each in grid()]
    cases += [each for each in grid() if chip.native or chip.decodes(each.dot)]
    for case in dict.fromkeys(cases):
        if (outcome := forked(partial(work, case))).startswith(FAILS):
            yield f"{case} {outcome}"


CHECKS: dict[str, Callable[[Chip], Iterator[str]]] = {
    "mma": check_mma,
    "native": partial(check_native, thorough=True),
    "native-quickly": partial(check_native, thorough=False),
    "features": check_features,
    "lowering": check_lowering,
}


def run(task: tuple[str, str]) -> list[str]:
    check, name = task
    found = [f"{name}: {problem}" for problem in CHECKS[check](named_target(name)[0].hardware)]
    print(*found or [f"{name}: {check} agrees"], sep="\n", flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--chips", default=CHIPS)
    parser.add_argument("--checks", default="mma,native,features,lowering")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    tasks = list(product(given.checks.split(","), given.chips.split(",")))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = os.environ["EGG_TRITON_HOME"] = folder
        if given.jobs == 1:
            return int(any([*map(run, tasks)]))
        with ProcessPoolExecutor(given.jobs) as pool:
            return int(any([*pool.map(run, tasks)]))


if __name__ == "__main__":
    sys.exit(main())
