"""The pure ops: for each, its term, its type rule and its cost class. Every other op keeps its place."""

from dataclasses import dataclass, replace
from enum import Enum, auto


class Kind(Enum):
    """Where a term's field lives in the op."""

    I32 = auto()
    TEXT = auto()
    DIMS = auto()
    BITS = auto()
    COMBINER = auto()
    REGION = auto()
    RESULT_INDEX = auto()
    RESULT_ELEMENT = auto()
    RESULT_SHAPE = auto()
    RESULT_LAYOUT = auto()


@dataclass(frozen=True)
class Field:
    """A part of a term that is not an operand. With `choices` it is a name, which stands for that text."""

    name: str
    kind: Kind
    key: str = ""
    choices: tuple[tuple[str, str], ...] = ()

    @property
    def sort(self) -> str:
        if self.kind in (Kind.DIMS, Kind.RESULT_SHAPE):
            return "Dims"
        is_number = self.kind in (Kind.I32, Kind.BITS, Kind.RESULT_INDEX)
        return "i64" if is_number else "String"


@dataclass(frozen=True)
class PureOp:
    """One term constructor: operands first, then fields.

    `shape` and `element` are egglog expressions over the fields and, for an operand `x`, `x.shape` and
    `x.element`; an empty `element` gives each result that of its own operand. `cost` names an entry of a
    target's `[costs]`, or is empty for an op that is free.
    """

    term: str
    operands: tuple[str, ...]
    fields: tuple[Field, ...] = ()
    shape: str = "x.shape"
    element: str = "x.element"
    cost: str = "alu"
    elementwise: bool = True
    traps: bool = False
    results: int = 1
    fixed: tuple[tuple[str, str], ...] = ()
    """Properties that must have this text for the op to be this term."""

    @property
    def name(self) -> str:
        """The op's MLIR name. An op may have several terms, such as `name/2` for two operands."""
        return self.term.partition("/")[0]


FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16")
"""What a scaled dot's operands may hold."""


def _named(name: str, key: str, choices: str, width: str = "i32") -> Field:
    return Field(name, Kind.TEXT, key, tuple((c, f"{i} : {width}") for i, c in enumerate(choices.split())))


def _switch(name: str, key: str, off: str, on: str) -> Field:
    return Field(name, Kind.TEXT, key, ((off, "false"), (on, "true")))


def _each(names: str, model: PureOp) -> list[PureOp]:
    dialect = model.term
    return [replace(model, term=f"{dialect}.{name}") for name in names.split()]


def _shaping(term: str, operands: tuple[str, ...], *fields: Field, shape: str, cost: str = "") -> PureOp:
    return PureOp(term, operands, fields, shape, cost=cost, elementwise=False)


_X, _XY, _XYZ = ("x",), ("x", "y"), ("x", "y", "z")
_TO = Field("element", Kind.RESULT_ELEMENT)
_SHAPE = Field("shape", Kind.RESULT_SHAPE)
_LAYOUT = Field("layout", Kind.RESULT_LAYOUT)
_INDEX = Field("index", Kind.RESULT_INDEX)
_AXIS = Field("axis", Kind.I32, "axis")
_ORDER = Field("order", Kind.DIMS, "order")
_COMBINER = Field("combiner", Kind.COMBINER)
_FORMATS = " ".join(FORMATS)
_CMPI = _named("predicate", "predicate", "eq ne slt sle sgt sge ult ule ugt uge", "i64")
_CMPF = _named(
    "predicate", "predicate", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", "i64"
)
_ROUNDING = Field("rounding", Kind.TEXT, "rounding", (("exact", ""), ("rtz", "0 : i32"), ("rtne", "1 : i32")))
_NAN = Field("nan", Kind.TEXT, "propagateNan", (("none", "0 : i32"), ("all", "65535 : i32")))
_ASM = (
    Field("asm", Kind.TEXT, "asm_string"),
    Field("constraints", Kind.TEXT, "constraints"),
    Field("pack", Kind.I32, "packed_element"),
    _TO,
)
_EXTERN = (*(Field(key, Kind.TEXT, key) for key in ("symbol", "libname", "libpath")), _TO)
_CAST = PureOp("", _X, (_TO,), element="element")
_DIVISION = PureOp("arith", _XY, cost="special", traps=True)
_IS_PURE = (("pure", "true"),)
_SCALAR = "(vec-empty)"

_OPS = [
    *_each("addi subi muli andi ori xori shli shrsi shrui maxsi maxui minsi minui", PureOp("arith", _XY)),
    *_each("divsi divui remsi remui ceildivsi ceildivui floordivsi", _DIVISION),
    *_each("addf subf mulf maximumf minimumf maxnumf minnumf", PureOp("arith", _XY, cost="float")),
    *_each("divf remf", PureOp("arith", _XY, cost="special")),
    *_each("mulsi_extended mului_extended", PureOp("arith", _XY, (_INDEX,), results=2)),
    *_each("extsi extui trunci index_cast index_castui", replace(_CAST, term="arith", cost="resize")),
    *_each("extf truncf sitofp uitofp fptosi fptoui", replace(_CAST, term="arith", cost="convert")),
    replace(_CAST, term="arith.bitcast", cost=""),
    PureOp("arith.negf", _X, cost=""),
    PureOp("arith.cmpi", _XY, (_CMPI,), element='"i1"'),
    PureOp("arith.cmpf", _XY, (_CMPF,), element='"i1"'),
    PureOp("arith.select", ("condition", "x", "y")),
    PureOp("arith.constant", (), (Field("bits", Kind.BITS, "value"), _TO, _SHAPE), "shape", "element", ""),
    PureOp("math.absf", _X, cost=""),
    *_each("absi ceil floor round roundeven trunc ctlz cttz ctpop", PureOp("math", _X)),
    *_each(
        "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 rsqrt "
        "sin sinh sqrt tan tanh",
        PureOp("math", _X, cost="special"),
    ),
    *_each("isfinite isinf isnan isnormal", PureOp("math", _X, element='"i1"')),
    *_each("atan2 powf fpowi ipowi", PureOp("math", _XY, cost="special")),
    PureOp("math.copysign", _XY),
    PureOp("math.fma", _XYZ, cost="float"),
    *_each("bitcast int_to_ptr ptr_to_int", replace(_CAST, term="tt", cost="")),
    *_each("addptr mulhiui", PureOp("tt", _XY)),
    PureOp("tt.precise_sqrt", _X, cost="special"),
    PureOp("tt.precise_divf", _XY, cost="special"),
    PureOp("tt.clampf", _XYZ, (_NAN,)),
    PureOp("tt.fp_to_fp", _X, (_TO, _ROUNDING), element="element", cost="convert"),
    *(
        PureOp(name + suffix, operands, fields, element="element", cost=cost, traps=traps, fixed=_IS_PURE)
        for name, fields, cost, traps in (
            ("tt.elementwise_inline_asm", _ASM, "ptx", False),
            ("tt.extern_elementwise", _EXTERN, "special", True),
        )
        for suffix, operands in (("", _X), ("/2", _XY), ("/3", _XYZ))
    ),
    *_each("get_program_id get_num_programs", PureOp("tt", (), (_AXIS,), _SCALAR, '"i32"', "")),
    PureOp(
        "tt.make_range", (), (Field("start", Kind.I32, "start"), Field("end", Kind.I32, "end")),
        "(vec-of (- end start))", '"i32"', "",
    ),
    _shaping("tt.splat", _X, _SHAPE, shape="shape"),
    _shaping("tt.unsplat", _X, shape=_SCALAR),
    _shaping("tt.broadcast", _X, _SHAPE, shape="shape", cost="broadcast"),
    _shaping("tt.reshape", _X, _SHAPE, shape="shape"),
    # A reduction with no axis flattens its operand with this, in whatever order costs nothing.
    replace(_shaping("tt.reshape/unordered", _X, _SHAPE, shape="shape"), fixed=(("allow_reorder", ""),)),
    _shaping("tt.expand_dims", _X, _AXIS, shape="(with-axis x.shape axis 1)"),
    _shaping("tt.trans", _X, _ORDER, shape="(permuted x.shape order)", cost="transpose"),
    _shaping("tt.join", _XY, shape="(vec-push x.shape 2)"),
    replace(_shaping("tt.split", _X, _INDEX, shape="(vec-pop x.shape)"), results=2),
    _shaping("tt.reduce", _X, _AXIS, _COMBINER, shape="(vec-remove x.shape axis)", cost="special"),
    *(
        PureOp(
            f"tt.reduce/{len(operands)}", operands, (_AXIS, Field("region", Kind.REGION), _INDEX),
            "(vec-remove x.shape axis)", "", "special", elementwise=False, results=len(operands),
        )
        for operands in (_X, _XY, _XYZ, (*_XYZ, "w"))
    ),
    _shaping("tt.scan", _X, _AXIS, _COMBINER, _switch("direction", "reverse", "forward", "reverse"),
             shape="x.shape", cost="special"),
    replace(_shaping("tt.gather", ("x", "at"), _AXIS, shape="at.shape", cost="special"), traps=True),
    _shaping("tt.histogram", _X, _SHAPE, shape="shape", cost="special"),
    PureOp(
        "tt.dot", ("a", "b", "c"),
        (
            _named("precision", "inputPrecision", "tf32 tf32x3 ieee bf16x3 bf16x6"),
            Field("imprecise", Kind.I32, "maxNumImpreciseAcc"),
        ),
        "c.shape", "c.element", "dot", elementwise=False,
    ),
    PureOp(
        "tt.dot_scaled", ("a", "b", "c", "a-scale", "b-scale"),
        (
            _named("a-format", "a_elem_type", _FORMATS),
            _named("b-format", "b_elem_type", _FORMATS),
            _switch("a-packing", "lhs_k_pack", "mn", "k"),
            _switch("b-packing", "rhs_k_pack", "mn", "k"),
            _switch("math", "fastMath", "strict", "fast"),
        ),
        "c.shape", "c.element", "dot_scaled", elementwise=False,
    ),
    PureOp(
        "ttg.fp4_to_fp", _X, (_AXIS, _TO), "(vec-set x.shape axis (* 2 (vec-get x.shape axis)))", "element",
        "fp4_to_fp", elementwise=False,
    ),
    _shaping("ttg.convert_layout", _X, _LAYOUT, shape="x.shape", cost="convert_layout"),
]  # fmt: skip

PURE_OPS = {op.term: op for op in _OPS}

BUFFER_OPS = {
    op.term: op
    for op in (
        _shaping("ttg.local_alloc", _X, _LAYOUT, shape="x.shape", cost="shared_store"),
        _shaping("ttg.local_load", _X, _LAYOUT, shape="x.shape", cost="shared_load"),
        _shaping("ttg.memdesc_trans", _X, _ORDER, shape="(permuted x.shape order)"),
    )
}
"""Rules may build these on a buffer that nothing writes to. In the input they keep their place."""

TERM_OPS = PURE_OPS | BUFFER_OPS
