"""The problems and tiles that `calibrate` times its kernels on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import triton

from egg_triton.workbench.calibration import fitted_kernels, held_out_kernels

type Tile = tuple[int, int, int, int, int]
"""BM, BN, BK, warps and stages."""

_TYPES = {
    "f32": ("fp32", "float32"), "bf16": ("bf16", "bfloat16"), "f16": ("fp16", "float16"),
    "fp8": ("fp8e4nv", "float8_e4m3fn"), "i8": ("i8", "int8"), "i32": ("i32", "int32"),
    **dict.fromkeys(("e2m1", "e4m3", "e8m0", "u8"), ("u8", "uint8")),
}  # fmt: skip
"""What Triton and torch call each."""
_ONE_PROGRAM_A_ROW_TILE = ("attention", "powers", "recurrence")


@dataclass(frozen=True)
class Probe:
    kernel: str
    types: tuple[str, ...]
    """Of A, its scales, B, its scales, and the result."""
    sizes: tuple[int, ...]
    """M, N, K, and any other arguments."""
    constants: dict[str, object] = field(default_factory=dict)
    tile: Tile = (0, 0, 0, 0, 0)
    max_error: float | None = None

    @property
    def held_out(self) -> bool:
        return not hasattr(fitted_kernels, self.kernel)

    @property
    def problem(self) -> str:
        parts = (self.kernel, self.types[0], self.types[2], *self.constants.values(), self.sizes[0])
        return " ".join(map(str, (*parts, self.max_error or ""))).strip()

    @property
    def programs(self) -> int:
        down, across = self.sizes[0] // self.tile[0], self.sizes[1] // self.tile[1]
        if self.kernel in _ONE_PROGRAM_A_ROW_TILE:
            return down
        return down * across // (4 if self.kernel == "clearing" else 1)

    def _constants(self) -> dict[str, object]:
        return dict(zip(("BM", "BN", "BK"), self.tile, strict=False)) | self.constants

    def source(self) -> Any:
        kernel = getattr(held_out_kernels if self.held_out else fitted_kernels, self.kernel)
        types = [*(f"*{_TYPES[each][0]}" for each in self.types), *["i32"] * len(self.sizes)]
        signature = dict(zip(kernel.arg_names, types, strict=False))
        signature |= dict.fromkeys(self._constants(), "constexpr")
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
        return triton.compiler.ASTSource(kernel, signature, self._constants(), aligned)

    def arguments(self) -> list[Any]:
        """Random operands on the GPU, each with room for any order that a kernel reads it in."""
        import torch

        m, n, k = self.sizes[:3]
        if self.kernel in _ONE_PROGRAM_A_ROW_TILE:
            counts = [m * self.tile[2]] * 5
        else:
            counts = [m * k, max(m, n) * k // 32, 2 * n * k, n * max(n, k), m * n]
        torch.manual_seed(0)
        return [*map(_random, self.types, counts), *self.sizes, *self._constants().values()]


def _random(name: str, count: int) -> Any:
    import torch

    dtype = getattr(torch, _TYPES[name][1])
    if name == "e4m3":
        return _random("fp8", count).view(dtype)
    if dtype.is_floating_point:
        return torch.randn(count, device="cuda").to(dtype)
    low, high = (124, 130) if name == "e8m0" else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return torch.randint(low, high, (count,), device="cuda", dtype=dtype)


_CUBE, _PREFILL = (4096, 4096, 4096), (2048, 8192, 4096)
_WIDE = [(128, 128, 32, 8, 3), (64, 64, 32, 4, 3), (128, 64, 64, 4, 2), (64, 128, 32, 4, 4)]
_BYTES = [(128, 128, 128, 8, 3), (128, 128, 64, 4, 4), (64, 256, 128, 4, 3)]
_SCALED = [(128, 256, 128, 8, 3), (128, 128, 128, 4, 3), (256, 128, 64, 8, 3), (64, 128, 128, 4, 3)]
_WEIGHTS = [(64, 64, 32, 4, 3), (128, 128, 32, 4, 3), (64, 128, 64, 4, 3), (128, 128, 64, 8, 3)]
_FEW_ROWS = [(16, 64, 64, 4, 3), (32, 64, 32, 4, 3), (16, 128, 128, 4, 3), (32, 32, 64, 2, 2)]


def _decoding(tile: Tile) -> tuple[int, int, int]:
    """Some tiles get one wave of programs, and some several."""
    return (tile[0] * (4 if tile[0] == 16 else 1), 8192, 4096)


def _operands(a: str, b: str, c: str = "f32", scales: str = "f32") -> tuple[str, ...]:
    return (a, scales, b, scales, c)


def _tiled(probe: Probe, tiles: Iterable[Tile]) -> Iterator[Probe]:
    return (replace(probe, tile=tile) for tile in tiles)


def _quantised(probe: Probe, count: int = 4) -> Iterator[Probe]:
    yield from _tiled(probe, _WEIGHTS[:count])
    yield from (replace(probe, tile=tile, sizes=_decoding(tile)) for tile in _FEW_ROWS[:count])


def _fitted() -> Iterator[Probe]:
    def plain(a: str, b: str, precision: str, by_rows: bool, max_error: float | None = None) -> Probe:
        constants = {"PRECISION": precision, "BY_ROWS": by_rows}
        return Probe("plain", _operands(a, b), _CUBE, constants, max_error=max_error)

    for precision in ("tf32", "tf32x3"):
        for by_rows in (True, False):
            yield from _tiled(plain("f32", "f32", precision, by_rows), _WIDE)
    yield from _tiled(plain("f32", "f32", "tf32x3", False), [(64, 128, 64, 4, 2), (128, 256, 32, 8, 3)])
    yield from _tiled(plain("f32", "f32", "tf32x3", True, 1e-4), _WIDE[:2])
    yield from _tiled(plain("f32", "f32", "ieee", True, 1e-6), _WIDE[:1])
    yield from _tiled(plain("f32", "f32", "bf16x3", True), _WIDE[:2])
    yield from _tiled(plain("bf16", "f32", "tf32x3", False), _WIDE[:2])
    for element in ("i8", "fp8"):
        yield from _tiled(plain(element, element, "tf32", True), _BYTES)
    yield from _quantised(plain("bf16", "bf16", "tf32", True), 3)
    for a, b in (("e2m1", "bf16"), ("e4m3", "e4m3"), ("e2m1", "e2m1"), ("bf16", "e2m1"), ("bf16", "e4m3")):
        scaled = Probe(
            "microscaled", _operands(a, b, "bf16", "e8m0"), _CUBE, {"FA": a, "FB": b, "DEPTH": 4096}
        )
        yield from _tiled(scaled, _SCALED[:3] if b == "e4m3" else _SCALED)
        if (a, b) == ("bf16", "e2m1"):
            short = [(16, 64, 256, 4, 3), (16, 32, 256, 2, 4), (16, 32, 512, 4, 3), (16, 256, 128, 8, 3)]
            yield from _tiled(replace(scaled, sizes=(16, 16384, 4096)), short)
    yield from _quantised(
        Probe("nibbles_along_k", _operands("bf16", "u8", "bf16", "bf16"), _PREFILL, {"DEPTH": 4096})
    )
    yield from _quantised(Probe("nibbles_along_n", _operands("f16", "i32", "f16", "f16"), _PREFILL))
    for a, by_rows in (("bf16", False), ("f16", True)):
        yield from _quantised(Probe("byte_weights", _operands(a, "i8"), _PREFILL, {"BY_ROWS": by_rows}), 3)
    for element, precision, causal, tiles in (
        ("f32", "tf32x3", False, [(128, 64, 64, 8, 2), (64, 32, 64, 4, 3), (64, 64, 64, 4, 2)]),
        ("f32", "tf32", False, [(128, 64, 64, 8, 2), (64, 64, 64, 4, 3)]),
        ("bf16", "tf32", True, [(128, 128, 128, 8, 1), (128, 64, 64, 4, 3), (64, 64, 128, 4, 2)]),
    ):
        constants = {"PRECISION": precision, "CAUSAL": causal}
        yield from _tiled(
            Probe("attention", _operands(element, element), (65536, 2048, 16), constants), tiles
        )
    small = Probe("powers", _operands("f32", "f32"), (1 << 19, 64, 16), {"PRECISION": "tf32x3"})
    yield from _tiled(small, [(16, 16, 16, 1, 2), (16, 16, 16, 2, 2), (32, 32, 32, 2, 2), (64, 64, 64, 4, 2)])
    for first in (False, True):
        persistent = Probe("clearing", _operands(*["bf16"] * 3), (8448, 4096, 2048), {"FIRST": first})
        yield from _tiled(persistent, [(128, 128, 64, 4, 3), (128, 256, 64, 8, 3)])


def _held_out() -> Iterator[Probe]:
    yield from _quantised(Probe("words_along_k", ("f16", "u8", "i32", "f16", "f16"), _PREFILL), 3)
    yield from _quantised(Probe("gated", _operands("bf16", "i8", "bf16"), _PREFILL), 2)
    for precision in ("tf32", "tf32x3"):
        yield from _tiled(
            Probe("gradient", _operands("f32", "f32"), _CUBE, {"PRECISION": precision}), _WIDE[:2]
        )
        chunks = Probe("recurrence", _operands("bf16", "bf16"), (1 << 19, 64, 16), {"PRECISION": precision})
        yield from _tiled(chunks, [(1024, 64, 64, 4, 2), (512, 32, 32, 2, 2)])
    blocks = Probe("block_scaled", _operands("fp8", "fp8", "bf16"), (*_PREFILL, 128))
    yield from _tiled(blocks, [(64, 128, 128, 4, 3), (128, 128, 128, 8, 3)])
    weights = Probe("masked_mxfp4", _operands("bf16", "e2m1", "bf16", "e8m0"), _PREFILL)
    yield from _tiled(weights, [(128, 128, 128, 8, 3), (64, 256, 128, 8, 3)])
    yield from _tiled(replace(weights, sizes=(32, 8192, 4096)), [(32, 64, 256, 4, 3)])


def probes() -> list[Probe]:
    return [*_fitted(), *_held_out()]
