"""The grammar's parts that are about their indices: divisions, and accesses of stride 2."""

from fuzz.drafts import TYPES, Buffer, indented, poisoned
from fuzz.operands import between
from fuzz.tiles import array, store

_NUMBERS = ("argument", "wide argument", "wide argument", "loaded")
_SCALAR_OPS = (
    "{} + {}", "{} * {}", "{} // {}", "{} % {}", "{} ^ {}", "{} & {}", "{} | {}", "{} >> {}", "{0} + tile",
    "tl.minimum({}, {})", "tl.maximum({}, {})", "tl.where({0} < {1}, {0}, 4)", "8 - {} % 8",
)  # fmt: skip


def divisions(draft):
    """A flat index, taken apart by sizes that are no constants. Some are negative, or need 64 bits."""
    size = draft.choose("size", 1024, 256, 2048)
    index = f"(tile * {size} + tl.arange(0, {size}))"
    start = draft.choose("start", 0, 0, 0, 4096, -1000, 2**31 - 8192, 2**30 + 7, 2**31 + 5, 2**40)
    ways = _NUMBERS if start < 2**31 else ("wide argument",)
    index = draft.let("i", f"{index} + {draft.number('first', start, *ways)}" if start else index)
    numbers = (
        draft.choose("inner", 27, 72, 1, 8, 729, -5, 2**31 - 1),
        draft.choose("outer", 96, 7, 1, 2**30 + 1),
    )
    inner, outer = (
        draft.number(name, n, *_NUMBERS)
        for name, n in zip(("inner_size", "outer_size"), numbers, strict=True)
    )
    parts = [f"{index} % {inner}", f"{index} // {inner} % {outer}", f"{index} // {inner} // {outer}"]
    if not draft.sometimes("gathers") or not 0 < min(numbers) <= max(numbers) < 1000:
        return store(draft, " ^ ".join(f"({x} * {at + 1})" for at, x in enumerate(parts)), (size,), "i32")
    # With a negative index, both remainders are negative too.
    with draft.within("table"):
        table = array(
            draft, "x", "fp16", between(-99, 99)(draft.random(), (2 * numbers[1], 2 * numbers[0] + 16))
        )
    row, column = f"({parts[1]} + {numbers[1]})", f"({parts[0]} + {-(-numbers[0] // 16) * 16})"
    value = f"tl.load({table.name} + {row} * {table.strides[0]} + {column} * {table.strides[1]})"
    return store(draft, value, (size,), "fp16")


def picked(draft):
    """A row whose place is a scalar function of the tile's number, which a merge makes a tensor of."""
    element, width = draft.choose("element", "fp32", "fp16", "i8"), draft.choose("columns", 256, 1024, 32)
    row = "tile"
    for at in range(draft.choose("ops", 1, 0, 2, 3)):
        form = draft.choose(f"op {at}", *_SCALAR_OPS)
        row = draft.let("row", form.format(row, draft.choose(f"number {at}", 2, 1, 3, 4)))
    pitch = width + draft.choose("padding", 0, 1, 2, 4, 8)
    values = between(-99, 99)(draft.random(), 512 * pitch).astype(TYPES[element][0])
    start = f"{draft.pointer('x', Buffer(element, values))} + {row} * {draft.number('pitch', pitch)}"
    value = draft.let("x", f"tl.load({start} + tl.arange(0, {width})).to(tl.float32)")
    store(draft, f"{value} - tl.max({value}, 0)" if draft.sometimes("centred") else value, (width,))


def pairs(draft):
    """Even and odd elements, loaded and stored apart."""
    element = draft.choose("element", "fp16", "bf16", "fp32", "i8")
    rows, count = draft.choose("rows", 8, 1, 32), draft.choose("pairs", 64, 16, 512)
    pitch = 2 * count + draft.choose("padding", 0, 0, 16, 2, 1)
    length = -(-(draft.tiles * rows * pitch + 2) // 16) * 16
    values = between(-9, 9)(draft.random(), length).astype(TYPES[element][0])
    is_in_place = draft.sometimes("in place", 3)
    source = draft.pointer("x", Buffer(element, values, is_written=is_in_place))
    target = source if is_in_place else draft.pointer("y", Buffer(element, poisoned(element, length), True))
    lane = draft.let("lane", f"tl.arange(0, {count})")
    even = draft.let("at", draft.choose("twice", f"2 * {lane}", f"{lane} * 2", f"({lane} << 1)"))
    row = f"(tile * {rows} + tl.arange(0, {rows}))[:, None]" if rows > 1 else "tile"
    row = f"{row} * {draft.number('pitch', pitch, 'constant', 'constant', 'argument', 'wide argument')}"
    odd = draft.choose("odd", "{p} + {e} + 1", "{p} + ({e} + 1)", "{p} + 1 + {e}", "{p} + ({e} | 1)")
    masks = ["", ""]
    if bound := draft.choose("mask", "", "", "pairs", "elements", "each"):
        short = draft.choose("short by", 16, 0, 2, 3)
        end = draft.number("end", count - short // 2 if bound == "pairs" else 2 * count - short)
        first = f"{lane if bound == 'pairs' else even} < {end}"
        masks = [f", mask={first}", f", mask={f'{even} + 1 < {end}' if bound == 'each' else first}"]

    def at(base, side):
        return (odd if side else "{p} + {e}").format(p=f"{base} + {row}", e=even)

    order, loaded = draft.choose("order", (0, 1), (0, 1), (1, 0)), {}
    for side in order:
        other = ", other=0" * bool(bound)
        loaded[side] = draft.let("v", f"tl.load({at(source, side)}{masks[side]}{other}).to(tl.float32)")
    results = [f"{loaded[0]} * 2 - {loaded[1]}", f"{loaded[1]} * 3 + {loaded[0]}"]
    if draft.sometimes("clears", 4):
        # Nothing but the order of the accesses then keeps the stores behind the loads.
        store(draft, results[0], (rows, count) if rows > 1 else (count,))
        results = ["7.0", "9.0"]
    for side in draft.choose("stores", order, order, order, (0,), (0, 1, 0)):
        draft.lines.append(f"tl.store({at(target, side)}, {results[side]}{masks[side]})")
        results[side] = f"{results[side]} + 1"


def rows(draft):
    """A loop over a row that starts at any address. It sums the row, or stores what it makes of it."""
    element, size = draft.choose("element", "fp16", "bf16", "i8"), draft.choose("size", 1024, 2048, 4096)
    count, first = draft.choose("length", 2601, 3, 17, 4096, 9001), draft.choose("first", 0, 0, 5)
    start, pitch = draft.choose("start", 1, 0, 3, 8, 15), count + draft.choose("gap", 0, 0, 2)
    length = -(-(start + draft.tiles * pitch) // 16) * 16
    data = poisoned(element, length)
    for at in range(start, start + draft.tiles * pitch, pitch):
        data[at : at + count] = between(-9, 9)(draft.random(), count)
    kind = draft.choose(
        "kind", "sum", "store", "in place", "elsewhere", "maximum", "sum of tiles", "guarded sum"
    )
    source = draft.pointer("x", Buffer(element, data, is_written=kind == "in place"))
    row = draft.let(
        "row", f"{draft.number('offset', start, *_NUMBERS)} + tile * {draft.number('pitch', pitch)}"
    )
    step, end, lane = draft.name("step"), draft.number("n", count), f"tl.arange(0, {size})"
    lane += "[None, :]" * (is_matrix := draft.sometimes("matrix", 3))
    index, mask, body = draft.name("i"), draft.name("live"), []
    place = draft.choose("place", f"{row} + {index}", f"({row} + {index})", f"{row} + {step} + {lane}")
    other = draft.choose(
        "other", *['float("-inf")' if kind == "maximum" and element != "i8" else "0"] * 3, "1"
    )
    value = f"tl.load({source} + {place}, mask={mask}, other={other}).to(tl.float32)"
    value = draft.let("x", value, body)
    value = draft.choose(
        "value", f"{value} * {value}", value, value, f"{value} + {index} % 5", f"{value} + {lane} % 3"
    )
    shape, axis = f"[{'1, ' * is_matrix}{size}]", int(is_matrix)
    if kind in ("store", "in place", "elsewhere"):
        stored = draft.choose("stored as", element, "fp32") if kind != "in place" else element
        target = Buffer(stored, poisoned(stored, length + 16), is_written=True)
        target = source if kind == "in place" else draft.pointer("y", target) + " + 3" * (kind == "elsewhere")
        body.append(f"tl.store({target} + {place}, {value}, mask={mask})")
    else:
        shape = "[1]" if kind == "sum of tiles" else shape
        total = draft.let("total", f"tl.full({shape}, {draft.choose('from', 0.0, 2.0)}, tl.float32)")
        update = {
            "sum": f"{total} + ({value})", "maximum": f"tl.maximum({total}, {value})",
            "sum of tiles": f"{total} + tl.sum({value}, {axis})",
            "guarded sum": f"tl.where({mask}, {total} + ({value}), {total})",
        }  # fmt: skip
        body.append(f"{total} = {update[kind]}")
    head = [f"{index} = {step} + {lane}", f"{mask} = {index} < {end}"]
    draft.lines += [f"for {step} in tl.range({first}, {end}, {size}):", *indented([*head, *body])]
    if kind == "sum of tiles":
        store(draft, total, (1,))
    elif kind not in ("store", "in place", "elsewhere"):
        reducer = draft.choose("reducer", *["max" if kind == "maximum" else "sum"] * 4, "min")
        store(draft, f"tl.{reducer}({total}, {axis})", (1,))
