"""Random inputs for a case, on the GPU, and its result in float64."""

from dataclasses import dataclass

import torch
import triton

from sweep.cases import PADDING

_TYPES = {
    "f32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}  # fmt: skip
_FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
# Of the sum of magnitudes. A tensor core's accumulator truncates, so its error grows with K.
_TOLERANCE = {"tf32x3": 1e-6, "ieee": 2e-6, "bf16x3": 5e-5}
_ACCUMULATOR = 2e-5
_ROWS_AFTER = 256


@dataclass
class Problem:
    inputs: list[torch.Tensor]
    exact: torch.Tensor
    magnitudes: torch.Tensor
    """What an error is relative to."""
    tolerance: float


def problem_for(program):
    torch.manual_seed(0)
    if program.family == "attention":
        return _attention(program)
    if program.family == "rows":
        return _rows(program)
    inputs, a, b = _OPERANDS[program.family](program)
    unused = torch.empty(16, device="cuda")
    tolerance = 0 if program.a == "int8" else _TOLERANCE.get(program.precision, _ACCUMULATOR)
    inputs = [unused if each is None else each for each in inputs]
    return Problem(inputs, a @ b.T, a.abs() @ b.abs().T, tolerance)


def _padded(rows, order="k", ld=None):
    """A matrix of rows along K as it is stored, with NaN, or all ones, around it."""
    stored = (rows if order == "k" else rows.T).contiguous()
    shape = len(stored) + _ROWS_AFTER, (ld or stored.shape[1] + PADDING) * stored.element_size()
    memory = torch.full(shape, 255, dtype=torch.uint8, device="cuda")
    raw = stored.reshape(-1).view(torch.uint8).view(len(stored), -1)
    memory[: len(raw), : raw.shape[1]] = raw
    return memory


def _integers(low, high, *shape):
    return torch.randint(low, high, shape, device="cuda")


def _normal(element, *shape):
    """Never so small that it leaves the range that the approximations are promised."""
    values = torch.randn(*shape, device="cuda")
    return (values + values.sign() / 64).to(_TYPES[element])


def _coarse(element, *shape):
    """Hopper sums fp8 products in 14 bits, which hold sums of these exactly."""
    return (_integers(-4, 5, *shape) / 2).to(_TYPES[element])


def _packed(nibbles, count):
    """Runs of `count` along the last axis, the first in the lowest bits."""
    words = (nibbles.unflatten(-1, (-1, count)) << 4 * torch.arange(count, device="cuda")).sum(-1)
    return words.to(torch.uint8 if count == 2 else torch.int32)


def _spread(scales, run, length, axis=1):
    return scales.repeat_interleave(run, axis).narrow(axis, 0, length)


def _microscaled(p, element, rows):
    k = p.k
    if element == "e2m1":
        codes = _integers(0, 16, rows, k)
        table = torch.tensor(_FP4 + [-each for each in _FP4], device="cuda", dtype=torch.float64)
        stored, values = _packed(codes, 2), table[codes]
    else:
        stored = _normal(element, rows, k)
        values = stored.double()
    if element in ("bf16", "fp16"):
        return stored, None, values
    exponents = _integers(-3, 4, rows, k // p.run)
    factors = 2.0 ** exponents.double()
    if p.microscale == "u8":
        scales = (exponents + 127).to(torch.uint8)
    else:
        # Two significant bits, so that a product still fits a 16-bit float.
        factors *= _integers(2, 4, *factors.shape) / 2
        scales = factors.float().to(torch.float32 if p.microscale == "fp32" else torch.float8_e4m3fn)
    return stored, _padded(scales), values * _spread(factors, p.run, k)


def _scaled(p):
    (a, sa, a_values), (b, sb, b_values) = _microscaled(p, p.a, p.m), _microscaled(p, p.b, p.n)
    return [_padded(a), sa, _padded(b, p.order), sb, None], a_values, b_values


def _plain(p):
    def operand(element, rows):
        if element == "int8":
            return _integers(-128, 128, rows, p.k).to(torch.int8)
        if element in ("e4m3", "e5m2"):
            return _coarse(element, rows, p.k)
        # tf32 holds an f16 exactly, so its own rounding hides no fault.
        return _normal("fp16" if (p.precision, element) == ("tf32", "f32") else element, rows, p.k).to(
            _TYPES[element]
        )

    a, b = operand(p.a, p.m), operand(p.b, p.n)
    return [_padded(a), None, _padded(b, p.order), None, None], a.double() / (1 + p.halved), b.double()


def _quantized(p):
    groups, lds = triton.cdiv(p.k, p.group), p.scalars()[5]
    a, scales = _normal(p.a, p.m, p.k), _normal(p.a, p.n, groups)
    codes = _integers(*((-128, 128) if p.b == "int8" else (0, 16)), p.n, p.k)
    zeros = _integers(0, 16, p.n, groups)
    if p.b == "int4-along-n":
        stored = _packed(codes.T, 8).T
    else:
        stored = codes.to(torch.int8) if p.b == "int8" else _packed(codes, p.b_pack)
    zero = _spread(zeros, p.group, p.k) if p.zeros else 0 if p.b == "int8" or p.unsigned else 8
    # Both ways of writing it round once: the difference is exact in 16 bits, and the product in 32.
    b = ((codes - zero) * _spread(scales, p.group, p.k).float()).to(a.dtype)
    stored_zeros = _padded(_packed(zeros.T, 2).T, p.order, lds)
    inputs = [_padded(a), None, _padded(stored, p.order), _padded(scales, p.order), stored_zeros]
    return inputs, a.double(), b.double()


def _blocks(p):
    groups = triton.cdiv(p.k, p.group)
    a, b = _coarse(p.a, p.m, p.k), _coarse(p.b, p.n, p.k)
    sa, sb = _normal("f32", p.m, groups), _normal("f32", triton.cdiv(p.n, p.group), groups)
    inputs = [_padded(a), _padded(sa), _padded(b, p.order), _padded(sb), None]
    b_scales = _spread(_spread(sb, p.group, p.k), p.group, p.n, 0)
    return inputs, a.double() * _spread(sa, p.group, p.k), b.double() * b_scales


def _attention(p):
    shape = 3, p.heads, p.length, p.depth
    # Linear attention's scores and sums are then small whole numbers, which even fp8's accumulator holds.
    stored = _integers(-1, 2, *shape).to(_TYPES[p.element]) if p.linear else _normal(p.element, *shape)
    inputs, (q, k, v) = [_padded(each.flatten(0, 1)) for each in stored], stored.double()
    seen = torch.ones(p.length, p.length, dtype=torch.bool, device="cuda")
    seen = (seen.tril() if p.causal else seen).triu(-p.window or -p.length)
    if p.linear:
        weights = (q @ k.mT * seen).float().to(stored.dtype).double()
        return Problem(inputs, weights @ v, weights.abs() @ v.abs(), 0)
    weights = (q @ k.mT * p.depth**-0.5).masked_fill(~seen, -torch.inf).softmax(-1)
    # The weights are rounded to the operands' type.
    tolerance = {"f32": 1e-5, "fp16": 2**-10, "bf16": 2**-7}[p.element]
    return Problem(inputs, weights @ v, weights @ v.abs(), tolerance)


def _rows(p):
    x, v, scale = _normal(p.element, p.m, p.k), _normal(p.element, 1, p.k), p.scalars()[-1]
    inputs, x, v = [_padded(x), _padded(v)], x.double(), v.double()
    rows = torch.arange(p.m, device="cuda")[:, None]
    factors = {"": 1, "constant": 0.3, "scalar": scale, "row": 1 + rows % 7 / 8}
    y = x * (factors[p.first] * factors[p.second]) ** (-1 if p.divides else 1)
    if p.result in ("product", "difference"):
        terms = y * v * (1 if p.result == "product" else -1)
        return Problem(inputs, terms.sum(1), terms.abs().sum(1), 2e-6)
    if p.result == "total":
        terms = torch.cat([_tiles(y, p).flatten(1), (v * scale).expand(triton.cdiv(p.m, p.bm), -1)], 1)
        return Problem(inputs, terms.sum(1), terms.abs().sum(1), 2e-6)
    if p.result == "peaks":
        return Problem(inputs, y.logsumexp(1), y.logsumexp(1), 1e-5)
    if p.result == "weights" and p.late:
        tiles = _tiles(y, p)
        exact = (tiles - tiles.amax((1, 3), keepdim=True)).exp().flatten(2).flatten(0, 1)[: p.m, : p.k]
    else:
        exact = {
            "norm": lambda: y * x.square().mean(1, keepdim=True).rsqrt(),
            "softmax": lambda: y.softmax(1),
            "gate": lambda: y * y.sigmoid(),
            "weights": lambda: (y - v[0][rows % p.k]).exp(),
        }[p.result]()
    # An exponential turns the rounding of its argument, a part of its size, into a part of its result.
    return Problem(inputs, exact, exact.abs() + 1e-30, max(1e-5, 2**-20 * y.abs().max().item()))


def _tiles(x, p):
    """By program, row, trip and lane, with zeros past the edges."""
    whole = torch.nn.functional.pad(x, (0, -p.k % p.bk, 0, -p.m % p.bm))
    return whole.unflatten(1, (-1, p.bk)).unflatten(0, (-1, p.bm))


_OPERANDS = {"scaled": _scaled, "plain": _plain, "quantized": _quantized, "blocks": _blocks}
