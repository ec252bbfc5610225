"""A kernel while it is being written: its choices, its parameters and its lines."""

import random
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

# By the names that a signature has: NumPy's type, and the name in `triton.language`.
TYPES = {
    "fp32": (np.float32, "float32"), "fp16": (np.float16, "float16"),
    "bf16": (ml_dtypes.bfloat16, "bfloat16"), "fp8e4nv": (ml_dtypes.float8_e4m3fn, "float8e4nv"),
    "fp8e5": (ml_dtypes.float8_e5m2, "float8e5"), "i8": (np.int8, "int8"), "u8": (np.uint8, "uint8"),
    "i32": (np.int32, "int32"), "i64": (np.int64, "int64"),
}  # fmt: skip
HEADER = "import triton\nimport triton.language as tl\n\n\n@triton.jit\n"
POISON = 0xFF
"""As a float of any type it is NaN, and as a scale too."""


def tl_type(element):
    return f"tl.{TYPES[element][1]}"


class Choices:
    """Each choice has a label, and its first option is the simplest. So a kernel is a small table."""

    def __init__(self, seed, fixed=None):
        """With no seed, whatever `fixed` leaves out is the simplest."""
        self.seed, self.fixed = seed, fixed or {}
        self.asked, self.made = {}, {}
        """All the choices so far, and those that are not the simplest."""

    def __call__(self, label, *options):
        """An option that is listed twice is drawn twice as often."""
        if label in self.fixed and self.fixed[label] in options:
            chosen = self.fixed[label]
        else:
            chosen = (
                options[0] if self.seed is None else random.Random(f"{self.seed} {label}").choice(options)
            )
        self.asked[label] = chosen
        if chosen != options[0]:
            self.made[label] = chosen
        return chosen


@dataclass
class Buffer:
    element: str
    data: np.ndarray
    """Flat."""
    is_written: bool = False
    tolerance: float = 0.0
    """As a share of the largest result. The data is chosen so that most results are exact in any order."""
    shift: int | None = None
    """How many bytes past a multiple of 16 it lies, if the compiler is not told that it lies at one."""


@dataclass
class Kernel:
    source: str
    pointers: dict[str, Buffer]
    """Two parameters may have one buffer."""
    scalars: dict[str, int]
    wide: set[str]
    """The scalars that have 64 bits."""
    programs: int
    """Along the grid's first axis. Along its second, each has its own copy of what is written."""
    options: dict
    settings: dict
    route: str
    """`enable`; `launch`, which also has the facts of its arguments; or `opt` and then plain Triton."""
    choices: dict
    steps: tuple[str, ...] = ()
    """Of a recipe."""

    @property
    def buffers(self):
        return list({id(buffer): buffer for buffer in self.pointers.values()}.values())


@dataclass
class Draft:
    choices: Choices
    programs: int = 1
    tiles: int = 1
    is_sparse: bool = False
    """Whether half or more of each stored tile is masked off."""
    scope: str = ""
    pointers: dict[str, Buffer] = field(default_factory=dict)
    scalars: dict[str, int] = field(default_factory=dict)
    wide: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)
    names: dict[str, int] = field(default_factory=dict)

    def choose(self, label, *options):
        return self.choices(self.scope + label, *options)

    def sometimes(self, label, one_in=2):
        return self.choose(label, *[False] * (one_in - 1), True)

    @contextmanager
    def within(self, label):
        outer, self.scope = self.scope, f"{self.scope}{label}."
        yield
        self.scope = outer

    def random(self):
        """Data depends only on its place in the grammar, so that it stays while the kernel shrinks."""
        return np.random.default_rng(zlib.crc32(self.scope.encode()))

    def name(self, stem):
        count = self.names[stem] = self.names.get(stem, 0) + 1
        return stem if count == 1 else f"{stem}{count}"

    def let(self, stem, expression, lines=None):
        (self.lines if lines is None else lines).append(f"{(name := self.name(stem))} = {expression}")
        return name

    def pointer(self, stem, buffer):
        self.pointers[name := self.name(stem.upper())] = buffer
        return name

    def scalar(self, stem, number):
        self.scalars[name := self.name(stem)] = int(number)
        return name

    def number(self, stem, number, *ways):
        """A number that the compiler knows, that is an argument, or that is loaded."""
        way = self.choose(stem, *ways or ("argument", "argument", "constant"))
        if way == "loaded":
            table = self.pointer(f"{stem}_at", Buffer("i32", np.array([number], np.int32)))
            return self.let(stem, f"tl.load({table})")
        name = str(number) if way == "constant" else self.scalar(stem, number)
        self.wide.update([name] * (way == "wide argument"))
        return name

    def source(self):
        copies = [
            f"{name} += tl.program_id(1) * {buffer.data.size}"
            for name, buffer in self.pointers.items()
            if buffer.is_written
        ]
        body = "".join(f"    {line}\n" for line in (*copies, *self.lines))
        return f"{HEADER}def kernel({', '.join([*self.pointers, *self.scalars])}):\n{body}"


def indented(lines):
    return [f"    {line}" for line in lines]


def poisoned(element, size):
    dtype = np.dtype(TYPES[element][0])
    return np.full(size * dtype.itemsize, POISON, np.uint8).view(dtype)
