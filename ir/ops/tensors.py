"""The ops that make tensors, move their elements, or combine them."""

import math
from dataclasses import replace

import numpy as np

from egg_triton.ir.layouts import Dims
from egg_triton.ir.ops import floats, integers
from egg_triton.ir.ops.entry import (
    AXIS,
    INDEX,
    LAYOUT,
    ORDER,
    SCALAR,
    SHAPE,
    TO,
    XY,
    XYZ,
    Field,
    Kind,
    Laid,
    PureOp,
    X,
    family,
    shaping,
    switch,
)
from egg_triton.ir.ops.functions import broadcast
from egg_triton.ir.ops.operands import FLOATS, INTEGERS

_COMBINER = Field("combiner", Kind.COMBINER)
_COMBINERS = {op.term: op for op in (*integers.OPS, *floats.OPS) if op.operands == XY and not op.fields}
_RESHAPE = shaping(
    "tt.reshape", X, SHAPE, shape="shape", laid=Laid.RESPREAD, moves=np.reshape, tags="rearranging",
    fits=lambda x, shape: x and shape and math.prod(x) == math.prod(shape),
)  # fmt: skip
_TRANSPOSE = shaping(
    "tt.trans", X, ORDER, shape="(permuted x.shape order)", laid=Laid.TRANSPOSED, cost="transpose",
    moves=np.transpose, fits=lambda x, order: x and sorted(order) == [*range(len(x))], tags="rearranging",
)  # fmt: skip
_REDUCED = "(vec-remove x.shape axis)"


def _combines(x: str, axis: int, combiner: str, *_: object) -> object:
    return combiner in _COMBINERS and _COMBINERS[combiner].takes(x, x)


def _has_axis(x: Dims, axis: int, *_: object) -> bool:
    return 0 <= axis < len(x)


def _gathers(x: Dims, at: Dims, axis: int) -> bool:
    return (
        _has_axis(x, axis) and len(at) == len(x) and (at[:axis], at[axis + 1 :]) == (x[:axis], x[axis + 1 :])
    )


def _copy(term: str, cost: str) -> PureOp:
    """An op that gives its operand another layout or another home."""
    return shaping(
        term, X, LAYOUT, shape="x.shape", laid=Laid.AS_NAMED, cost=cost, moves=lambda x, layout: x,
        fits=lambda x, layout: x,
    )  # fmt: skip


OPS = [
    PureOp(
        "arith.constant", (), (Field("bits", Kind.BITS, "value"), TO, SHAPE), "shape", "element", "",
        laid=Laid.ANYHOW, takes=lambda bits, element, shape: element in (*INTEGERS, *FLOATS),
    ),
    *family(
        PureOp("tt", (), (AXIS,), SCALAR, '"i32"', "", laid=Laid.ANYHOW),
        get_program_id=None, get_num_programs=None,
    ),
    PureOp(
        "tt.make_range", (), (Field("start", Kind.I32, "start"), Field("end", Kind.I32, "end")),
        "(vec-of (- end start))", '"i32"', "", laid=Laid.ANYHOW,
    ),
    shaping(
        "tt.splat", X, SHAPE, shape="shape", laid=Laid.ANYHOW, moves=broadcast, tags="spreading",
        fits=lambda x, shape: not x and shape,
    ),
    shaping(
        "tt.unsplat", X, shape=SCALAR, laid=Laid.ANYHOW, moves=lambda x: x.reshape(()),
        fits=lambda x: x and math.prod(x) == 1,
    ),
    shaping(
        "tt.broadcast", X, SHAPE, shape="shape", laid=Laid.ALIKE, cost="broadcast", moves=broadcast,
        fits=lambda x, shape: len(x) == len(shape) > 0 and all(map(lambda a, b: a in (1, b), x, shape)),
        tags="spreading",
    ),
    _RESHAPE,
    # A reduction with no axis flattens its operand with this, in whatever order costs nothing.
    replace(_RESHAPE, term="tt.reshape/unordered", fixed=(("allow_reorder", ""),), tags=""),
    shaping(
        "tt.expand_dims", X, AXIS, shape="(with-axis x.shape axis 1)", laid=Laid.EXPANDED,
        moves=np.expand_dims, fits=lambda x, axis: x, tags="spreading",
    ),
    _TRANSPOSE,
    shaping(
        "tt.join", XY, shape="(vec-push x.shape 2)", laid=Laid.JOINED, moves=lambda *xs: np.stack(xs, -1),
        takes=str.__eq__,
    ),
    shaping(
        "tt.split", X, INDEX, shape="(vec-pop x.shape)", laid=Laid.SPLIT, results=2,
        moves=lambda x, index: x[..., index], fits=lambda x, index: x[-1:] == (2,) and index in (0, 1),
    ),
    shaping(
        "tt.reduce", X, AXIS, _COMBINER, shape=_REDUCED, laid=Laid.SLICED, cost="special", takes=_combines
    ),
    *(
        PureOp(
            f"tt.reduce/{len(operands)}", operands, (AXIS, Field("region", Kind.REGION), INDEX),
            _REDUCED, "", "special", elementwise=False, results=len(operands), laid=Laid.SLICED,
        )
        for operands in (X, XY, XYZ, (*XYZ, "w"))
    ),
    shaping(
        "tt.scan", X, AXIS, _COMBINER, switch("direction", "reverse", "forward", "reverse"),
        shape="x.shape", laid=Laid.BLOCKED, cost="special", takes=_combines, fits=_has_axis,
    ),
    shaping(
        "tt.gather", ("x", "at"), AXIS, shape="at.shape", laid=Laid.AS_LAST_OPERAND, cost="special",
        traps=True, takes=lambda x, at, axis: at in INTEGERS[:-1], fits=_gathers,
    ),
    shaping(
        "tt.histogram", X, SHAPE, shape="shape", laid=Laid.ANYHOW, cost="special", element='"i32"',
        takes=lambda x, shape: x in INTEGERS[:-1], fits=lambda x, shape: len(x) == len(shape) == 1,
    ),
    _copy("ttg.convert_layout", "convert_layout"),
]  # fmt: skip

BUFFER_OPS = [
    _copy("ttg.local_alloc", "shared_store"),
    _copy("ttg.local_load", "shared_load"),
    replace(_TRANSPOSE, term="ttg.memdesc_trans", laid=Laid.SWIZZLE_TRANSPOSED, cost="", tags=""),
]
