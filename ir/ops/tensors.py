"""The ops that make tensors, move their elements, or combine them."""

from dataclasses import replace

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

_COMBINER = Field("combiner", Kind.COMBINER)
_RESHAPE = shaping("tt.reshape", X, SHAPE, shape="shape", laid=Laid.RESPREAD)
_REDUCED = "(vec-remove x.shape axis)"

OPS = [
    PureOp(
        "arith.constant", (), (Field("bits", Kind.BITS, "value"), TO, SHAPE), "shape", "element", "",
        laid=Laid.ANYHOW,
    ),
    *family(
        PureOp("tt", (), (AXIS,), SCALAR, '"i32"', "", laid=Laid.ANYHOW),
        get_program_id=None, get_num_programs=None,
    ),
    PureOp(
        "tt.make_range", (), (Field("start", Kind.I32, "start"), Field("end", Kind.I32, "end")),
        "(vec-of (- end start))", '"i32"', "", laid=Laid.ANYHOW,
    ),
    shaping("tt.splat", X, SHAPE, shape="shape", laid=Laid.ANYHOW),
    shaping("tt.unsplat", X, shape=SCALAR, laid=Laid.ANYHOW),
    shaping("tt.broadcast", X, SHAPE, shape="shape", laid=Laid.ALIKE, cost="broadcast"),
    _RESHAPE,
    # A reduction with no axis flattens its operand with this, in whatever order costs nothing.
    replace(_RESHAPE, term="tt.reshape/unordered", fixed=(("allow_reorder", ""),)),
    shaping("tt.expand_dims", X, AXIS, shape="(with-axis x.shape axis 1)", laid=Laid.EXPANDED),
    shaping("tt.trans", X, ORDER, shape="(permuted x.shape order)", laid=Laid.TRANSPOSED, cost="transpose"),
    shaping("tt.join", XY, shape="(vec-push x.shape 2)", laid=Laid.JOINED),
    replace(shaping("tt.split", X, INDEX, shape="(vec-pop x.shape)", laid=Laid.SPLIT), results=2),
    shaping("tt.reduce", X, AXIS, _COMBINER, shape=_REDUCED, laid=Laid.SLICED, cost="special"),
    *(
        PureOp(
            f"tt.reduce/{len(operands)}", operands, (AXIS, Field("region", Kind.REGION), INDEX),
            _REDUCED, "", "special", elementwise=False, results=len(operands), laid=Laid.SLICED,
        )
        for operands in (X, XY, XYZ, (*XYZ, "w"))
    ),
    shaping(
        "tt.scan", X, AXIS, _COMBINER, switch("direction", "reverse", "forward", "reverse"),
        shape="x.shape", laid=Laid.BLOCKED, cost="special",
    ),
    replace(
        shaping("tt.gather", ("x", "at"), AXIS, shape="at.shape", laid=Laid.AS_LAST_OPERAND, cost="special"),
        traps=True,
    ),
    shaping("tt.histogram", X, SHAPE, shape="shape", laid=Laid.ANYHOW, cost="special"),
    shaping("ttg.convert_layout", X, LAYOUT, shape="x.shape", laid=Laid.AS_NAMED, cost="convert_layout"),
]  # fmt: skip

BUFFER_OPS = [
    shaping("ttg.local_alloc", X, LAYOUT, shape="x.shape", laid=Laid.AS_NAMED, cost="shared_store"),
    shaping("ttg.local_load", X, LAYOUT, shape="x.shape", laid=Laid.AS_NAMED, cost="shared_load"),
    shaping("ttg.memdesc_trans", X, ORDER, shape="(permuted x.shape order)", laid=Laid.SWIZZLE_TRANSPOSED),
]
