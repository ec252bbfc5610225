"""The grammar's loops, indices and accesses."""

from dataclasses import dataclass, field, replace

import numpy as np

from fuzz.drafts import TYPES, Buffer, indented, poisoned

_BOUNDS = ("{i} < {n}", "{i} < {n}", "{i} <= {n} - 1", "{n} > {i}", "{lane} < {n} - {start}")


@dataclass
class Axis:
    """One axis of a tile. Its indices lie between `first` and `end`, unless `bound` masks them off."""

    start: str
    size: int
    end: int
    index: str
    bound: str = ""
    first: int = 0
    loop: "Loop | None" = None

    def part(self, count):
        """For a tensor that has one element for every `count` of this one's."""
        size = self.size // count
        index = f"({self.start} // {count} + tl.arange(0, {size}))"
        bound = self.bound and f"({index} * {count} < {self.loop.limit})"
        return replace(
            self,
            start=f"{self.start} // {count}",
            size=size,
            end=-(-self.end // count),
            index=index,
            bound=bound,
        )


def padded_axis(draft, label, size):
    """Little more than half of it is in use, as with a head of 72."""
    with draft.within(label):
        end = size // 2 + draft.choose("past half", 8, 16, 4, 1, size // 4, size // 4 + 1)
        index = draft.let(label, f"tl.arange(0, {size})")
        return Axis("", size, end, index, f"({index} {draft.choose('bound', f'< {end}', f'<= {end - 1}')})")


def fixed_axis(draft, label, size, tiles=1):
    """An axis that no loop moves. Program `tile` takes one of `tiles` tiles."""
    with draft.within(label):
        edge = draft.choose("edge", "whole", "whole", "masked", "wrapped", "hinted")
        end = size * tiles - (draft.choose("short by", 0, 3, 8, 4) if edge in ("masked", "wrapped") else 0)
        start = f"tile * {size}" if tiles > 1 else "0"
        index = draft.let(label, f"{start} + tl.arange(0, {size})")
        if edge == "whole":
            return Axis(start, size, end, index)
        limit = draft.number("size", end)
        if edge == "masked":
            return Axis(start, size, end, index, f"({index} < {limit})")
        wrapped = f"{index} % {limit}"
        if edge == "hinted":
            wrapped = f"tl.max_contiguous(tl.multiple_of({wrapped}, {size}), {size})"
        return Axis("", size, end, draft.let(f"{label}_wrapped", wrapped))


@dataclass
class Loop:
    """A loop over tiles. Its parts add lines to `body`, and `close` writes it out."""

    draft: object
    size: int
    may_be_negative: bool = False
    multiple: int = 1
    """What its length must be a multiple of."""
    body: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """The lines that end a trip."""

    def __post_init__(self):
        draft, size = self.draft, self.size
        with draft.within("loop"):
            self.style = draft.choose(
                "style", *["offsets"] * 4, "trips", "trips", "while", "nested", "guarded"
            )
            trips = draft.choose("trips", 3, 1, 5, 9, 9, 12, 17)
            short = draft.choose("short by", 0, 0, 3, 8, 16) // self.multiple * self.multiple % size
            end = min(trips, max(1024 // size, 3)) * size - short
            is_negative = self.may_be_negative and self.style == "offsets" and draft.sometimes("negative", 3)
            first = -2 * size * is_negative
            self.first = draft.number("first", first, "constant", "argument") if first else "0"
            self.limit = self._limit(end)
            self.hints = draft.choose(
                "hints", "", "", "", "", "num_stages=3", "num_stages=2", "loop_unroll_factor=2"
            )
            self.start, lane = draft.name("start"), f"tl.arange(0, {size})"
            if draft.sometimes("hinted lanes", 8):
                lane = draft.let("lane", f"tl.max_contiguous(tl.multiple_of({lane}, {size}), {size})")
            index = draft.let("k", f"{self.start} + {lane}", self.body)
            bound = ""
            if short or self.style == "guarded" or draft.sometimes("masked"):
                spelled = draft.choose("bound", *_BOUNDS).format(
                    i=index, n=self.limit, lane=lane, start=self.start
                )
                bound = draft.let("live", spelled, self.body)
            self.axis = Axis(self.start, size, end, index, bound, first, self)

    def _limit(self, end):
        draft = self.draft
        limit = draft.number("n", end, *["argument"] * 3, "constant", "loaded")
        if limit.isdigit():
            return limit
        # Libraries overstate such hints, and stock does not act on them.
        if (promise := draft.choose("promise", *[""] * 8, "positive", "multiple")) == "positive":
            draft.lines.append(f"tl.assume({limit} > 0)")
        elif promise and end % 16 == 0:
            return draft.let("n_hinted", f"tl.multiple_of({limit} + tl.num_programs(2) - 1, 256)")
        return limit

    @property
    def can_run_pointers(self):
        return self.style != "nested" and not self.axis.first

    def close(self):
        draft, start, size, limit = self.draft, self.start, self.size, self.limit
        body, hints = [*self.body, *self.steps], self.hints and f", {self.hints}"

        def by_offsets(end, lines):
            return [f"for {start} in tl.range({self.first}, {end}, {size}{hints}):", *indented(lines)]

        if self.style == "trips":
            trip = draft.name("trip")
            lines = [f"for {trip} in tl.range(0, tl.cdiv({limit}, {size}){hints}):"]
            lines += indented([f"{start} = {trip} * {size}", *body])
        elif self.style == "while":
            lines = [f"{start} = 0", f"while {start} < {limit}:", *indented([*body, f"{start} += {size}"])]
        elif self.style == "nested" and self.axis.bound:
            inner = [f"for _j in tl.range(0, {-(-self.axis.end // (3 * size))}{hints}):"]
            inner += indented([*body, f"{start} += {size}"])
            lines = [f"{start} = 0", "for _i in tl.range(0, 3):", *indented(inner)]
        elif self.style == "guarded" and not limit.isdigit():
            whole = [
                f"{self.axis.bound} = tl.arange(0, {size}) >= 0" if self._is_bound(x) else x for x in body
            ]
            lines = [f"if {limit} % {size} == 0:"]
            lines += indented(by_offsets(f"tl.multiple_of({limit}, {size})", whole))
            lines += ["else:", *indented(by_offsets(limit, body))]
        else:
            lines = by_offsets(limit, body)
        draft.lines += lines

    def _is_bound(self, line):
        return line.startswith(f"{self.axis.bound} = ")


def spread(expressions):
    """One-dimensional expressions, each laid along its own axis."""
    if len(expressions) == 1:
        return list(expressions)
    return [f"({x})[{at}]" if x else "" for x, at in zip(expressions, (":, None", "None, :"), strict=True)]


def mask_of(axes):
    return " & ".join(filter(None, spread([axis.bound for axis in axes])))


@dataclass
class Array:
    """A tensor in memory, with poison after each row."""

    name: str
    buffer: Buffer
    strides: list[str]
    shape: tuple[int, ...]
    pitch: int
    is_by_rows: bool
    is_plain: bool = True
    """Whether it starts where its parameter points, and its rows have no gaps."""

    def at(self, indices):
        terms = (
            x if by == "1" else f"{x} * {by}" for x, by in zip(spread(indices), self.strides, strict=True)
        )
        return f"{self.name} + {' + '.join(terms)}"


def array(draft, stem, element, values, is_written=False):
    """`values` is an array, or the shape of one that holds only poison."""
    shape = values if isinstance(values, tuple) else values.shape
    is_by_rows = len(shape) == 1 or draft.choose("order", "rows", "columns") == "rows"
    length = shape[-1 if is_by_rows else 0]
    has_cliff = draft.sometimes("cliff", 4)
    cliff = (
        draft.choose("kind", "pitch", "pitch", "unit", "start", "start", "table", "shift")
        if has_cliff
        else ""
    )
    step = draft.choose("step", 1, 1, 2) if cliff == "unit" else 1
    start = draft.choose("start", 16, 16, 8, 8, 4, 2, 3) if cliff in ("start", "table") else 0
    paddings = (8, 8, 4, 2, 3) if cliff == "pitch" else (16, 16, 16, 0)
    pitch = -(-length * step // 16) * 16 + draft.choose("padding", *paddings)
    rows = int(np.prod(shape)) // length
    data = poisoned(element, -(-(start + rows * pitch) // 16) * 16)
    if not isinstance(values, tuple):
        stored = (values if is_by_rows else values.T).astype(TYPES[element][0])
        data[start : start + rows * pitch].reshape(rows, pitch)[:, : length * step : step] = stored
    ways = ("argument", "argument", "constant", "wide argument", "loaded")[: 3 + 2 * has_cliff]
    strides = [draft.number("unit", step, "argument", "wide argument", "loaded") if cliff == "unit" else "1"]
    strides = strides if len(shape) == 1 else [draft.number("stride", pitch, *ways), *strides]
    buffer = Buffer(element, data, is_written)
    buffer.shift = draft.choose("shift", 0, 0, 8, 4, data.itemsize) if cliff == "shift" else None
    name = draft.pointer(stem, buffer)
    if start:
        offset = draft.number("offset", start, "loaded", "argument", "wide argument")
        as_number = f"({name}.to(tl.int64) + {offset} * {data.itemsize}).to({name}.dtype)"
        name = draft.let(f"{stem}_start", as_number if cliff == "table" else f"{name} + {offset}")
    is_plain = cliff in ("", "pitch") and not draft.wide.intersection(strides)
    return Array(name, buffer, strides[:: 1 if is_by_rows else -1], shape, pitch, is_by_rows, is_plain)


def load(draft, stem, element, fill, axes, per=None):
    """A tile of a new tensor, which `fill(random, shape)` fills. `per` are each axis's divisors."""
    loop = next((axis.loop for axis in axes if axis.loop), None)
    lines = loop.body if loop else draft.lines
    per = per or [1] * len(axes)
    mapped = [_mapped(draft, at, *each) for at, each in enumerate(zip(axes, per, strict=True))]
    indices, shape = [index for index, _ in mapped], tuple(extent for _, extent in mapped)
    source = array(draft, stem, element, fill(draft.random(), shape))
    if (
        len(axes) == 2
        and source.is_plain
        and not any(axis.first for axis in axes)
        and draft.sometimes("staged", 12)
    ):
        source = _staged(draft, stem, source)
    is_plain = all(index == axis.index and axis.start for index, axis in zip(indices, axes, strict=True))
    style = draft.choose("style", "indices", "indices", "pointers", "pointers", "descriptor")
    if style == "descriptor" and is_plain and source.is_plain and (tile := _described(draft, source, axes)):
        return draft.let(stem, tile, lines)
    pointers = source.at(indices)
    if style == "pointers" and loop and loop.can_run_pointers:
        pointers = _running(draft, source, axes, indices, per) or pointers
    if not (mask := mask_of(axes)):
        return draft.let(stem, f"tl.load({pointers})", lines)
    zero = "0" if element[0] in "iu" else "0.0"
    if element in ("fp32", "fp16", "bf16", "i32") and draft.sometimes("where", 4):
        return draft.let(stem, f"tl.where({mask}, tl.load({pointers}, mask={mask}), {zero})", lines)
    return draft.let(stem, f"tl.load({pointers}, mask={mask}, other={zero})", lines)


def _mapped(draft, at, axis, divisor):
    """An index, and the extent that it stays within. A divisor is a number, or a name with its number."""
    name, count = divisor if isinstance(divisor, tuple) else (divisor, divisor)
    if count > 1:
        index = f"{axis.index} // {name}"
    else:
        odd = ["remainder"] * 4 * bool(axis.first) + ["half", "remainder", "gathered", "uneven"]
        how = draft.choose(f"index {at}", *["plain"] * 12, *odd)
        index = {"half": f"{axis.index} // 2", "remainder": f"{axis.index} % 16"}.get(how, axis.index)
        if how == "uneven" and not axis.first:
            index = f"{axis.index} % (2 << ({axis.index} // 16 % 2))"
        if how == "gathered" and not axis.loop:
            order = draft.random().permutation(axis.end).astype(np.int32)
            table = draft.pointer("order", Buffer("i32", order))
            index = draft.let("rows", f"tl.load({table} + {index} % {axis.end})")
    if axis.first:
        return f"({index} + {-axis.first})", axis.end - axis.first
    return index if index == axis.index else f"({index})", -(-axis.end // count)


def _running(draft, source, axes, indices, per):
    """Pointers that the loop carries, if each trip moves them alike."""
    at, axis = next((at, axis) for at, axis in enumerate(axes) if axis.loop)
    if not isinstance(per[at], int) or axis.size % per[at] or (per[at] == 1 and indices[at] != axis.index):
        return ""
    first = list(indices)
    first[at] = f"(tl.arange(0, {axis.size}) // {per[at]})"
    pointers = draft.let("pointers", source.at(first))
    axis.loop.steps.append(f"{pointers} += {axis.size // per[at]} * {source.strides[at]}")
    return pointers


def _described(draft, source, axes):
    way = slice(None, None, 1 if source.is_by_rows else -1)
    tile = [axis.size for axis in axes][way]
    if len(axes) != 2 or source.pitch % 16 or tile[1] < 16 or max(tile) > 256 or source.buffer.is_written:
        return ""
    shape = list(source.shape[way])
    made = f"tl.make_tensor_descriptor({source.name}, {shape}, [{source.strides[way][0]}, 1], {tile})"
    loaded = f"{draft.let('descriptor', made)}.load([{', '.join([axis.start for axis in axes][way])}])"
    return loaded if source.is_by_rows else f"tl.trans({loaded})"


def _staged(draft, stem, source):
    """The kernel copies the tensor, and then reads its own copy, perhaps through a second parameter."""
    if draft.programs > 1 or source.buffer.data.size > 1 << 16:
        return source
    buffer = Buffer(source.buffer.element, poisoned(source.buffer.element, source.buffer.data.size), True)
    name = draft.pointer(f"{stem}_copy", buffer)
    rows = source.shape[0 if source.is_by_rows else 1]
    height, width = draft.choose("rows of the copy", 64, 16), draft.choose("columns of the copy", 32, 64, 16)
    row, column, at, live = map(draft.name, ("row", "column", "at", "inside"))
    columns = f"{column} + tl.arange(0, {width})"
    draft.lines += [
        f"for {row} in tl.range(0, {rows}, {height}):",
        f"    for {column} in tl.range(0, {source.pitch}, {width}):",
        f"        {at} = ({row} + tl.arange(0, {height}))[:, None] * {source.pitch} + {columns}",
        f"        {live} = ({at} < {rows * source.pitch}) & ({columns} < {source.pitch})",
        f"        tl.store({name} + {at}, tl.load({source.name} + {at}, mask={live}), mask={live})",
    ]
    if draft.sometimes("barrier", 3):
        draft.lines.append("tl.debug_barrier()")
    return replace(
        source, buffer=buffer, name=draft.pointer("alias", buffer) if draft.sometimes("alias") else name
    )


def store(draft, value, sizes, element="fp32", tolerance=0.0, mask=""):
    """Each tile has rows of its own in a new tensor."""
    with draft.within("out"):
        target = array(draft, "out", element, (sizes[0] * draft.tiles, *sizes[1:]), is_written=True)
    target.buffer.tolerance = tolerance
    indices = [f"(tile * {sizes[0]} + tl.arange(0, {sizes[0]}))", *(f"tl.arange(0, {n})" for n in sizes[1:])]
    if draft.is_sparse:
        lanes = f"tl.arange(0, {sizes[axis := draft.choose('sparse axis', 0, 1) % len(sizes)]})"
        used = sizes[axis] // draft.choose("unused", 2, 2, 4) + draft.choose("beyond", 0, 0, -3, 1)
        own = (
            f"({lanes} < {draft.number('used', used)}){('[:, None]', '[None, :]')[axis] * (len(sizes) == 2)}"
        )
        mask = f"({mask}) & {own}" if mask else own
    draft.lines.append(f"tl.store({target.at(indices)}, {value}{mask and f', mask={mask}'})")
