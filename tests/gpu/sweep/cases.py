"""What the sweep varies, and how it draws a case. Nothing here needs torch or a GPU."""

import json
from dataclasses import asdict, dataclass

import triton
import triton.language as tl

from sweep import programs

# Triton's name for what holds a format, its bytes, and how many values along K share one.
STORAGE = {
    "f32": ("fp32", 4, 1), "bf16": ("bf16", 2, 1), "fp16": ("fp16", 2, 1), "e4m3": ("fp8e4nv", 1, 1),
    "e5m2": ("fp8e5", 1, 1), "e2m1": ("u8", 1, 2), "int8": ("i8", 1, 1), "int4": ("u8", 1, 2),
    "int4-in-words": ("i32", 4, 8), "int4-along-n": ("i32", 4, 1),
}  # fmt: skip
# How often each is drawn.
FAMILIES = {"scaled": 3, "plain": 4, "quantized": 3, "blocks": 1, "attention": 1, "rows": 2}
PERSISTENT = ("persistent", "flattened", "cleared")
LOOPS = (
    "by-trip",
    "by-offset",
    "nested",
    "two-sums",
    "unrolled",
    "while",
    "flagged",
    "specialised",
    *PERSISTENT,
)
ROW_RESULTS = ("product", "difference", "total", "norm", "softmax", "peaks", "gate", "weights")
FACTORS = ("constant", "scalar", "row")
# Elements of NaN after each row of an operand, where a load that has lost its mask will find them.
PADDING = 128
_WIDE = ("bf16", "fp16")
_SHARED_BYTES = 200_000


@dataclass(frozen=True)
class Matmul:
    family: str
    a: str
    b: str
    bm: int = 128
    bn: int = 128
    bk: int = 64
    m: int = 3072
    n: int = 5120
    k: int = 4096
    order: str = "k"
    """The axis along which the rhs lies in memory."""
    style: str = "pointers"
    masks: str = "none"
    loop: str = "by-offset"
    precision: str = ""
    unchecked: bool = False
    """`dot_scaled`'s own `fast_math`."""
    group: int = 128
    scales: str = "tile"
    """Whether quantized weights load a scale for each element of the tile, or one row."""
    zeros: bool = False
    unsigned: bool = False
    """Whether 4-bit weights with no zero points stand for 0 to 15, or for -8 to 7."""
    in_f32: bool = False
    stores_by_descriptor: bool = False
    batched: bool = False
    halved: bool = False
    """Whether each trip scales its product before it adds it."""
    microscale: str = "u8"

    kernel = programs.matmul
    a_pack = property(lambda self: STORAGE[self.a][2])
    b_pack = property(lambda self: STORAGE[self.b][2])
    run = property(lambda self: 16 if self.microscale == "fp8e4nv" else 32)
    a_is_scaled = property(lambda self: self.a not in _WIDE)
    b_is_scaled = property(lambda self: self.b not in _WIDE)

    def pointers(self):
        scales = {"scaled": self.microscale, "quantized": STORAGE[self.a][0]}.get(self.family, "fp32")
        sums = "i32" if self.a == "int8" else "fp32"
        return [STORAGE[self.a][0], scales, STORAGE[self.b][0], scales, "u8", sums]

    def scalars(self):
        """M, N, K, lda, ldb, lds and the group."""
        n = self.n // 8 if self.b == "int4-along-n" else self.n
        ldb = (self.k // self.b_pack if self.order == "k" else n) + PADDING
        groups = triton.cdiv(self.k, self.run if self.family == "scaled" else self.group)
        lds = self.n if self.family == "quantized" and self.order == "n" else groups
        return [self.m, self.n, self.k, self.k // self.a_pack + PADDING, ldb, lds + PADDING, self.group]

    def grid(self, processors):
        tiles = triton.cdiv(self.m, self.bm) * triton.cdiv(self.n, self.bn)
        return (min(tiles, processors) if self.loop in PERSISTENT else tiles), 1, 1


@dataclass(frozen=True)
class Attention:
    element: str
    bm: int = 128
    bn: int = 64
    depth: int = 64
    length: int = 2048
    causal: bool = False
    adds_mask: bool = False
    window: int = 0
    linear: bool = False
    """With no softmax, and on values that tf32 and fp8 hold."""

    family, heads, kernel = "attention", 16, programs.attention

    @property
    def precision(self):
        return None if self.element != "f32" else "tf32" if self.linear else "tf32x3"

    def pointers(self):
        return [STORAGE[self.element][0]] * 3 + ["fp32"]

    def scalars(self):
        return [self.length, self.depth + PADDING, self.depth**-0.5]

    def grid(self, processors):
        return triton.cdiv(self.length, self.bm), self.heads, 1


@dataclass(frozen=True)
class Rows:
    result: str
    """One of `ROW_RESULTS`, which `problems.py` spells out."""
    element: str
    bm: int
    bk: int
    m: int
    k: int
    first: str = "scalar"
    second: str = ""
    """Two of `FACTORS`, by which each element is scaled in turn."""
    divides: bool = False
    late: bool = False
    """Whether a product applies its second factor to each trip's sum."""

    family, kernel = "rows", programs.by_rows

    def pointers(self):
        return [STORAGE[self.element][0]] * 2 + ["fp32"]

    def scalars(self):
        return [self.m, self.k, self.k + PADDING, 0.7]

    def grid(self, processors):
        return triton.cdiv(self.m, self.bm), 1, 1


@dataclass(frozen=True)
class Constants:
    """A program's fields, as a kernel can pass them on."""

    program: Matmul | Attention | Rows

    def __getattr__(self, name):
        return tl.constexpr(getattr(self.program, name))


@dataclass(frozen=True)
class Case:
    program: Matmul | Attention | Rows
    warps: int = 8
    stages: int = 3
    force: str = ""
    max_error: float | None = None
    fast_math: bool = False

    def compile(self, target):
        """As a launch would specialise it."""
        program = self.program
        scalars = program.scalars()
        types = [f"*{name}" for name in program.pointers()]
        aligned = [*(True for _ in types), *(each % 16 == 0 for each in scalars)]
        types += ["i32" if isinstance(each, int) else "fp32" for each in scalars]
        source = triton.compiler.ASTSource(
            program.kernel,
            dict(zip(program.kernel.arg_names, [*types, "constexpr"], strict=True)),
            {"S": Constants(program)},
            {(at,): [["tt.divisibility", 16]] for at, is_aligned in enumerate(aligned) if is_aligned},
        )
        return triton.compile(source, target, {"num_warps": self.warps, "num_stages": self.stages})

    def settings(self):
        """For `enable`."""
        loose = {"max_error": self.max_error, "assume_range": (1e-4, 1e4)} if self.max_error else {}
        loose |= {"fast_math": True} if self.fast_math else {}
        return {"force": self.force, "strict": True, "tuning": "none", **loose}


def to_json(case):
    return json.dumps(asdict(case))


def from_json(text):
    fields = json.loads(text)
    program = fields.pop("program")
    return Case(
        (Matmul if "family" in program else Rows if "result" in program else Attention)(**program), **fields
    )


def draw(random, families=FAMILIES, **wanted):
    """A case that has the fields that are wanted, or whose program has them."""
    while True:
        family = random.choices(list(families), [FAMILIES[each] for each in families])[0]
        case = {"attention": _attention_case, "rows": _rows_case}.get(family, _matmul_case)(random, family)
        if wanted.items() <= (vars(case) | vars(case.program)).items():
            return case


def _attention_case(random, _):
    pick, linear = random.choice, random.random() < 0.3
    element, bm = pick(["f32", *_WIDE] + ["f32", "e4m3"] * linear), pick([64, 128])
    widths = [32, 64] if element == "f32" else [64, 128] if element == "e4m3" else [32, 64, 128]
    program = Attention(
        element, bm, pick(widths), pick(widths), pick([2048, 2000, 1237, 100]), random.random() < 0.7,
        random.random() < 0.3, pick([0, 0, 300, 512]), linear,
    )  # fmt: skip
    return Case(program, pick([4, bm // 16]), pick([1, 2, 3]), fast_math=random.random() < 0.3)


def _rows_case(random, _):
    pick = random.choice
    program = Rows(
        pick(ROW_RESULTS), pick(["f32", *_WIDE]), pick([1, 4, 16]), pick([64, 256, 1024]), pick([4096, 4001]),
        pick([4096, 3000, 1001]), pick(FACTORS), pick(["", *FACTORS]), random.random() < 0.25,
        random.random() < 0.3,
    )  # fmt: skip
    return Case(program, pick([2, 4, 8]), pick([1, 3]), fast_math=random.random() < 0.85)


def _matmul_case(random, family):
    pick = random.choice
    while True:
        program, stages = _matmul(random, family), pick([1, 2, 3, 3, 3, 4, 5])
        warps = 4 if program.loop == "specialised" else pick([4, 4, 8, 8, 2])
        row_bytes = (STORAGE[program.a][1] * program.bm + STORAGE[program.b][1] * program.bn) * program.bk
        # Larger tiles spill so much that they take minutes to compile, and nobody runs them.
        fits = (program.bm * program.bn + max(program.bm, program.bn) * program.bk) <= 6144 * warps
        if fits and row_bytes * stages <= _SHARED_BYTES:
            max_error = pick([None] * (3 if program.precision else 12) + [5e-5, 5e-3])
            return Case(program, warps, stages, max_error=max_error, fast_math=random.random() < 0.1)


def _matmul(random, family):
    pick = random.choice
    own = _FORMATS[family](random)
    loop = pick(LOOPS[:2] * 4 + LOOPS)
    styles = ["indices", "pointers"] + ["descriptors"] * (family != "quantized")
    style = {"cleared": "indices", "specialised": styles[-1]}.get(loop, pick(styles))
    masks = pick(["none", "bounds"] * 2 + ["wrapped", "wrapped", "selected"] * (style != "descriptors"))
    bm, bn, bk = (
        pick([16, 32, 64, 64, 128, 128, 128, 256]),
        pick([32, 64, 128, 128, 256]),
        pick([32, 64, 64, 128]),
    )
    m, n, k = (3072, 5120, 4096) if bm >= 64 else (4 * bm, 16384, 4096)
    if random.random() < 0.25:
        k = 2 * bk * pick([1, 2, 3, 5])
    if masks != "none":
        is_free = family == "plain" and style != "descriptors"
        m, n = m - pick([0, 1, 37]), n - pick([0, 16, 48] + [3] * is_free)
        k = max(k - pick([0, 32, 96] + [16, 5] * is_free), 32)
    if family == "blocks" and loop == "two-sums":
        loop = "by-trip"
    order = "n" if own["b"] == "int4-along-n" else pick("kn")
    if style == "descriptors" and bm * bn <= 128 * 128:
        own["stores_by_descriptor"] = random.random() < (0.7 if loop == "specialised" else 0.3)
    if own.get("scales") == "row":
        own["group"] = max(own["group"], bk)
    return Matmul(
        family, bm=bm, bn=bn, bk=bk, m=m, n=n, k=k, order=order, style=style, masks=masks, loop=loop, **own
    )


def _scaled(random):
    narrow = ["e2m1", "e2m1", "e4m3", "e5m2"]
    pair = [random.choice(narrow), random.choice([*narrow, "bf16", "bf16", "bf16", "fp16"])]
    a, b = random.sample(pair, 2)
    microscale = random.choice(["u8"] * 10 + ["fp32", "fp8e4nv"])
    return {"a": a, "b": b, "unchecked": random.random() < 0.2, "microscale": microscale}


def _plain(random):
    pick = random.choice
    if random.random() < 0.3:
        both = pick(["int8", "int8", "e4m3", "e5m2", *_WIDE])
        way = pick([{}, {}, {"batched": True}] + [{"halved": True}] * (both in _WIDE))
        return {"a": both, "b": both, **way}
    narrow = pick(_WIDE)
    a, b = pick([("f32", "f32")] * 4 + [(narrow, "f32"), ("f32", narrow), (narrow, narrow)])
    return {"a": a, "b": b, "precision": pick(["tf32x3"] * 3 + ["tf32"] * 2 + ["bf16x3", "bf16x6", "ieee"])}


def _quantized(random):
    b = random.choice(["int4", "int4", "int4-in-words", "int4-along-n", "int8"])
    return {
        "a": random.choice(_WIDE), "b": b, "group": random.choice([32, 64, 128]),
        "scales": random.choice(["tile", "row"]), "zeros": random.random() < 0.5,
        "unsigned": random.random() < 0.3, "in_f32": random.random() < 0.5,
    }  # fmt: skip


def _blocks(random):
    return {"a": "e4m3", "b": "e4m3", "group": random.choice([128, 128, 256])}


_FORMATS = {"scaled": _scaled, "plain": _plain, "quantized": _quantized, "blocks": _blocks}
