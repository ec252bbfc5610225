"""Kernels whose programs can be merged or split, each with a launch and its right result."""

from dataclasses import dataclass

import numpy as np
import triton
import triton.language as tl
from fuzz.machines import stage_of

from egg_triton import interpret
from egg_triton.ir import recipes

_RANDOM = np.random.default_rng(0)


def scaled(X, Y, n):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(Y + at, tl.load(X + at, at < n) * 3, at < n)


def centred(X, Y, SUMS, stride, n):
    row, at = tl.program_id(0), tl.arange(0, 64)
    x = tl.load(X + row * stride + at, at < n, 0.0)
    tl.store(SUMS + row, tl.sum(x) + tl.num_programs(0))
    tl.store(Y + row * stride + at, tl.cumsum(x, 0) - tl.max(x, 0), at < n)


@triton.jit
def _tile(A, B, C, M, N, K, row, column):
    m, n, k = row * 32 + tl.arange(0, 32), column * 32 + tl.arange(0, 32), tl.arange(0, 32)
    a, b = A + (m % M)[:, None] * K + k, B + k[:, None] * N + n % N
    total = tl.full((32, 32), 1.0, tl.float32)
    for start in range(0, K, 32):
        total = tl.dot(
            tl.load(a, k[None, :] < K - start, 0.0), tl.load(b, k[:, None] < K - start, 0.0), total
        )
        a += 32
        b += 32 * N
    tl.store(C + m[:, None] * N + n, tl.maximum(total, 0.0), (m[:, None] < M) & (n < N))


def product(A, B, C, M, N, K):
    _tile(A, B, C, M, N, K, tl.program_id(0), tl.program_id(1))


def grouped(A, B, C, M, N, K):
    """Its programs go down two rows of tiles at a time."""
    at, width = tl.program_id(0), 2 * tl.cdiv(N, 32)
    height = tl.minimum(tl.cdiv(M, 32) - at // width * 2, 2)
    _tile(A, B, C, M, N, K, at // width * 2 + at % width % height, at % width // height)


def experts(A, B, C, M, N, K, CHOSEN):
    """Its grid has a row too many, for which there is no expert to load."""
    if tl.program_id(0) * 32 >= M:
        return
    expert = tl.load(CHOSEN + tl.program_id(0))
    if expert < 0:
        return
    _tile(A, B + expert * K * N, C, M, N, K, tl.program_id(0), tl.program_id(1))


def triangular(X, Y, n):
    total = tl.zeros((128,), tl.float32)
    for at in range(tl.program_id(0) + n):
        total += tl.load(X + at * 128 + tl.arange(0, 128))
    tl.store(Y + tl.program_id(0) * 128 + tl.arange(0, 128), total)


def small(*shape):
    return _RANDOM.integers(-3, 4, shape).astype(np.float32)


@dataclass
class Case:
    function: object
    grid: tuple
    arguments: list

    @property
    def ttir(self):
        kernel, kinds = triton.jit(self.function), {"float32": "*fp32", "int32": "*i32"}
        types = [kinds[x.dtype.name] if isinstance(x, np.ndarray) else "i32" for x in self.arguments]
        aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(types) if kind[0] == "*"}
        source = triton.compiler.ASTSource(
            kernel, dict(zip(kernel.arg_names, types, strict=True)), {}, aligned
        )
        return stage_of(source, "sm90", {}, "ttir")[0]

    def run(self, text, recipe=()):
        """The arrays afterwards."""
        arguments = [np.copy(x) if isinstance(x, np.ndarray) else x for x in self.arguments]
        workspace = np.full(1 << 18, np.nan, np.float32)
        for grid, more in recipes.launches(recipe, (*self.grid, 1, 1)[:3]):
            interpret(text, [*arguments, *(workspace if x == recipes.WORKSPACE else x for x in more)], grid)
        return [x for x in arguments if isinstance(x, np.ndarray)]


def elementwise(n=1100):
    return Case(scaled, (-(-n // 128),), [small(n), small(n), n])


def rows(count=7):
    return Case(centred, (count,), [small(count, 70), small(count, 70), small(count), 70, 50])


def matmul(m=90, n=70, k=150, function=product):
    tiles = -(-m // 32), -(-n // 32)
    grid = tiles if function is not grouped else (tiles[0] * tiles[1],)
    return Case(function, grid, [small(m, k), small(k, n), small(m, n), m, n, k])


def mixture(chosen=(1, -1, 0)):
    case = matmul(function=experts)
    case.arguments[1] = small(2, 150, 70)
    case.arguments.append(np.array(chosen, np.int32))
    case.grid = (4, 3)
    return case
