"""The grammar of kernels. Each has one or two parts, and each part stores its results."""

import numpy as np

from fuzz.drafts import Buffer, Draft, Kernel, indented, poisoned, tl_type
from fuzz.indices import divisions, pairs, picked, rows
from fuzz.operands import SMALL, among, between, microscaled, plain, quantized
from fuzz.tiles import Loop, fixed_axis, load, mask_of, padded_axis, store

_LARGEST_TILES = 12288
"""Elements in a trip's operands, so that most kernels fit in shared memory."""
_ROUNDING = 4e-3
_FORCED = (
    "join-2-trips", "join-4-trips", "unroll-2-trips", "split-whole-tiles", "split-leading-tiles",
    "version-flag", "version-divisor", "version-sign", "transpose-dot", "load-once", "unpack-by-lanes",
    "lhs-in-registers", "deal-columns", "deal-depth-in-words", "integers-by-bits", "select-as-other",
    "share-words", "unbatch-dot", "loads", "loops", "cliffs", "cliffs",
)  # fmt: skip
_STEPS = (
    "merge:x={0},apart={2}", *["merge:x={0},apart={2},along={1}"] * 3, "merge:y={0},along={1}",
    *["split={0},along={1}"] * 3, *["split-k={parts}"] * 3, "reverse:x", "persist={0}", "stages={parts}",
    "maxnreg=128", *["merge-if:x={0},apart={2},along={1}"] * 3, "merge-if:x={0}",
)  # fmt: skip


def kernel_of(choices):
    draft = Draft(choices)
    has_recipe = draft.sometimes("recipe", 4)
    draft.tiles = draft.choose("tiles", 1, 2, 3, 4, 5) if has_recipe else draft.choose("tiles", 1, 1, 2)
    draft.is_sparse = has_recipe and draft.sometimes("sparse", 5)
    walk = draft.choose("walk", *["grid"] * 4, "persistent", "flattened", "specialised")
    draft.programs = draft.tiles if walk == "grid" else 1
    parts = [
        draft.choose("first part", *_NAMES),
        draft.choose("second part", *[None] * 4 * len(_NAMES), *_NAMES),
    ]
    for at, part in enumerate(parts):
        with draft.within(f"{at}"):
            part and _NAMED[part](draft)
    if walk == "grid":
        draft.lines.insert(0, "tile = tl.program_id(0)")
    else:
        hint = {"flattened": ", flatten=True", "specialised": ", warp_specialize=True"}.get(walk, "")
        tiles = draft.scalar("tiles", draft.tiles)
        head = f"for tile in tl.range(tl.program_id(0), {tiles}, tl.num_programs(0){hint}):"
        draft.lines = [head, *indented(draft.lines)]
    options = {
        "num_warps": draft.choose("warps", 4, 4, 4, 8, 2, 1),
        "num_stages": draft.choose("stages", 3, 3, 1, 2, 4),
    }
    settings = {"force": draft.choose("force", *[None] * len(_FORCED), *_FORCED)}
    settings |= {"fast_math": draft.sometimes("fast math", 8) or "scalar_scale" in draft.names}
    settings = {name: value for name, value in settings.items() if value}
    for buffer in draft.pointers.values() if "fast_math" in settings else ():
        buffer.tolerance = max(buffer.tolerance, 1e-4 * (buffer.element == "fp32"))
    route = draft.choose("route", "enable", "enable", "launch", "launch", "opt")
    return Kernel(
        draft.source(), draft.pointers, draft.scalars, draft.wide, draft.programs, options, settings, route,
        choices.made, _steps(draft) if has_recipe else (),
    )  # fmt: skip


def _steps(draft):
    """A trial takes those that fit the kernel. The grid's second axis holds the copies of a problem."""
    known = draft.scalars | {"grid.x": draft.programs}
    steps = [f"known:{name}={value}" for name, value in known.items() if draft.sometimes(f"known {name}", 3)]
    if draft.is_sparse:
        steps += [f"known:{name}={value}" for name, value in known.items() if name.startswith("used")]
        steps += [f"trim={count},along={along}" for count in (2, 4) for along in (0, 1)]
    if draft.sometimes("descriptors", 2):
        steps += [f"known:{name}={value}" for name, value in known.items() if name.startswith("stride")]
        steps += [f"tma:{name}" for name in draft.pointers if not draft.sometimes(f"plain {name}", 5)]
    for at in range(draft.choose("steps", 1, 2, 3, 4)):
        with draft.within(f"step {at}"):
            kind = draft.choose("kind", *_STEPS)
            numbers = (
                draft.choose("count", 2, 2, 4),
                draft.choose("along", 0, 1),
                draft.choose("apart", 1, 1, 2),
            )
            steps.append(kind.format(*numbers, parts=draft.choose("parts", 2, 3, 4, 7)))
    return tuple(steps)


def _sometimes_behind_a_flag(draft, lines):
    if not draft.sometimes("flag", 8):
        return lines
    return [f"if {draft.scalar('flag', draft.choose('flag is', 3, 3, 0))} > 0:", *indented(lines)]


def _products(draft):
    """Sums of one or two dots, which may share an operand."""
    family = draft.choose("family", "plain", "plain", "quantized", "quantized", "quantized", "f32", "scaled")
    element = draft.choose(
        "element", "fp16", "fp16", "bf16", "bf16", *["i8", "fp8e4nv", "fp8e5"] * (family == "plain")
    )
    element = (
        "fp32" if family == "f32" or (family == "quantized" and draft.sometimes("in f32", 10)) else element
    )
    m, n = draft.choose("m", 16, 32, 64, 64, 64, 128), draft.choose("n", 16, 32, 64, 64, 128)
    depth = max(
        draft.choose("k", 16, 32, 32, 64, 128), 32 * (family == "scaled" or element[-2:] not in ("16", "32"))
    )
    while (m + n) * depth * (1 + (element == "fp32")) > _LARGEST_TILES and depth > 32:
        depth //= 2
    rows, columns = fixed_axis(draft, "m", m, draft.tiles), fixed_axis(draft, "n", n)
    is_scaled = family == "scaled"
    loop = Loop(
        draft,
        depth,
        may_be_negative=not is_scaled and draft.sometimes("signs", 3),
        multiple=1 + 31 * is_scaled,
    )
    sums = "i32" if element == "i8" else "fp32"
    precision = (
        draft.choose("precision", "tf32", "tf32x3", "tf32x3", "bf16x3", "bf16x6") if element == "fp32" else ""
    )
    forms = draft.choose(
        "formats", "e2m1 bf16", "bf16 e2m1", "e2m1 e2m1", "e4m3 e4m3", "fp16 e2m1", "e5m2 bf16", "bf16 fp16"
    )

    def operand(side):
        axes = [rows, loop.axis] if side == 0 else [loop.axis, columns]
        if is_scaled:
            return microscaled(
                draft, "ab"[side], forms.split()[side], [rows, columns][side], loop.axis, side == 0
            )
        if family == "quantized" and side == decoded:
            return quantized(draft, "ab"[side], element, axes, 1 - side)
        return plain(
            draft,
            "ab"[side],
            element,
            axes,
            precision not in ("", "tf32") and family == "f32" and side == decoded,
        )

    decoded, totals, shared = (
        draft.choose("decoded side", 1, 1, 0),
        [],
        draft.choose("shared side", 0, 1, None),
    )
    operands, batch = [None, None], "1, " * (not is_scaled and draft.sometimes("batched", 10))
    for at in range(draft.choose("dots", 1, 1, 1, 2)):
        with draft.within(f"dot {at}"):
            if not totals or not draft.sometimes("same sum", 3):
                totals.append(draft.let("total", f"tl.zeros(({batch}{m}, {n}), {tl_type(sums)})"))
            for side in (side for side in (0, 1) if not at or side != shared):
                with draft.within("ab"[side]):
                    operands[side] = operand(side) + "[None, :, :]" * bool(batch)
            loop.body += _sometimes_behind_a_flag(
                draft, [_update(draft, totals[-1], operands, is_scaled, sums, precision)]
            )
    loop.close()
    result = " + 2 * ".join(f"tl.reshape({total}, ({m}, {n}))" if batch else total for total in totals)
    store(draft, result, (m, n), sums, 2e-3 * element.startswith("fp8"))


def _update(draft, total, operands, is_scaled, sums, precision):
    call = f"tl.dot{'_scaled' * is_scaled}({', '.join(operands)}"
    more = f', input_precision="{precision}"' * bool(precision) + ", out_dtype=tl.int32" * (sums == "i32")
    how = draft.choose("sum", "inside", "inside", "inside", "after", "scaled")
    if how == "inside":
        return f"{total} = {call}, {total}{more})"
    return f"{total} += {call}{more}){' * 2' * (how == 'scaled')}"


def _elements(draft, axes):
    """A tile of f32 that is made element by element."""
    with draft.within("x"):
        if draft.sometimes("quantized", 4):
            element = draft.choose("element", "bf16", "fp16")
            return f"{quantized(draft, 'x', element, axes, len(axes) - 1)}.to(tl.float32)"
        element = draft.choose("element", "fp32", "fp32", "fp16", "bf16", "i8")
        value = f"{load(draft, 'x', element, between(-99, 99), axes)}.to(tl.float32)"
    with draft.within("y"):
        if not (op := draft.choose("op", "", "", "", "+", "*")):
            return value
        per = [1] * (len(axes) - 1) + [draft.choose("per", 1, 4, 32)]
        return f"({value} {op} {load(draft, 'y', 'fp32', SMALL, axes, per)})"


def _reductions(draft):
    """A loop that reduces each tile, and combines the results by the same op or another."""
    height, width = draft.choose("rows", 16, 1, 4, 32), draft.choose("columns", 256, 64, 128, 512)
    rows = fixed_axis(draft, "r", height, draft.tiles) if height > 8 else None
    loop = Loop(draft, width * (1 + 3 * (height == 1)), may_be_negative=True)
    axes = [rows, loop.axis] if rows else [loop.axis]
    value, tile = _elements(draft, axes), [axis.size for axis in axes]
    reducer = draft.choose("reducer", "sum", "sum", "max", "min", "")
    neutral = {"max": 'float("-inf")', "min": 'float("inf")'}.get(reducer, "0.0")
    if (mask := mask_of(axes)) and draft.choose("where", True, True, False):
        value = f"tl.where({mask}, {value}, {neutral if not rows or not rows.bound else '0.0'})"
    if draft.sometimes("limit", 4):
        limit = loop.axis.end * draft.choose("share of the limit", 5, 8, 3) // 6
        value = f"tl.where({loop.axis.index} < {limit}, {value}, 0.0)"
    shape = tile[:-1] or [1] if reducer else tile
    value = f"tl.{reducer}({value}, {len(tile) - 1})" if reducer else value
    total = draft.let("total", f"tl.full({shape}, {draft.choose('start', 0.0, 0.0, 5.0)}, tl.float32)")
    update = draft.choose(
        "update",
        "{t} + {x}",
        "{t} + {x}",
        "{t} - {x}",
        "{x} - {t}",
        "tl.maximum({t}, {x})",
        "tl.minimum({x}, {t})",
    )
    seen = (
        draft.let("seen", f"tl.zeros({shape}, tl.float32)") if draft.sometimes("read in the loop", 5) else ""
    )
    loop.body += [f"{seen} = tl.maximum({seen}, {total})"] * bool(seen)
    loop.body += _sometimes_behind_a_flag(draft, [f"{total} = {update.format(t=total, x=value)}"])
    loop.close()
    tolerance = 1e-6 * (loop.style == "nested" and reducer in ("max", "min"))
    store(draft, total, shape, tolerance=tolerance)
    if seen or draft.sometimes("read twice", 3):
        with draft.within("again"):
            store(draft, seen or f"{total} * 2", shape)


def _recurrence(draft):
    """Each trip reads what an earlier one has stored."""
    has_dot = draft.choose("has a dot", True, False)
    height, width = draft.choose("rows", 64, 16, 32), draft.choose("columns", 64, 16, 32)
    size, steps, distance = (
        height * width,
        draft.choose("trips", 12, 5, 20),
        draft.choose("distance", 1, 1, 2, 4),
    )
    length = (steps + distance) * size
    data = poisoned("fp16", draft.tiles * length).reshape(draft.tiles, length)
    data[:, : distance * size] = SMALL(draft.random(), (draft.tiles, distance * size))
    buffer = Buffer("fp16", data.ravel(), is_written=True)
    source = draft.pointer("state", buffer)
    target = draft.pointer("state", buffer) if draft.sometimes("alias", 3) else source
    at = draft.let("at", f"tl.arange(0, {height})[:, None] * {width} + tl.arange(0, {width})")
    step, end = draft.name("step"), draft.scalar("end", steps * size + draft.choose("slack", 1, 1, 0, -7))
    mask = draft.choose("mask", ", mask={0} < {1}, other=0.0", ", mask={0} < {1}, other=0.0", "")
    place = f"{step} * {size} + {at}"
    value = f"tl.load({source} + tile * {length} + {place}{mask.format(place, end)})"
    if has_dot:
        random = draft.random()
        order = np.eye(width)[random.permutation(width)] * among(-1, 1)(random, width)
        weights = draft.pointer("w", Buffer("fp16", order.astype(np.float16).ravel()))
        lanes = f"tl.arange(0, {width})"
        value = (
            f"tl.dot({value}, {draft.let('w', f'tl.load({weights} + {lanes}[:, None] * {width} + {lanes})')})"
        )
    value, hints = f"({value} + 1).to(tl.float16)", draft.choose("hints", "", "", ", num_stages=3")
    draft.lines += [
        f"for {step} in tl.range(0, {draft.number('steps', steps)}{hints}):",
        f"    tl.store({target} + tile * {length} + {distance * size} + {place}, {value})",
        *["    tl.debug_barrier()"] * draft.sometimes("barrier", 4),
    ]


def _attention(draft):
    """A dot whose result is the next one's lhs, with a softmax or without."""
    element = draft.choose("element", "fp16", "bf16", "fp32")
    m, n, d = draft.choose("m", 64, 16, 32, 128), draft.choose("n", 32, 16, 64), draft.choose("d", 32, 16, 64)
    is_padded = draft.sometimes("padded")
    d = draft.choose("padded to", 64, 64, 128) if is_padded else d
    more = f', input_precision="{draft.choose("precision", "tf32", "tf32x3")}"' if element == "fp32" else ""
    rows, head = (
        fixed_axis(draft, "m", m, draft.tiles),
        (padded_axis if is_padded else fixed_axis)(draft, "d", d),
    )
    stored = f"{head.bound}[None, :]" * (
        is_padded and draft.choose("stores padding", False, False, True) is False
    )
    loop = Loop(draft, n)
    with draft.within("q"):
        q = load(draft, "q", element, between(-1, 1), [rows, head])
    with draft.within("k"):
        k = load(draft, "key", element, between(-1, 1), [head, loop.axis])
    with draft.within("v"):
        v = load(draft, "v", element, SMALL, [loop.axis, head])
    keys, edge = f"{loop.axis.index}[None, :]", f"{rows.index}[:, None] + {loop.axis.end // 2}"
    seen = draft.choose("seen", "", f"{keys} <= {edge}", f"{keys} >= {edge} - {m}")
    seen = " & ".join(f"({x})" for x in (seen, loop.axis.bound and f"{loop.axis.bound}[None, :]") if x)
    scores, total = f"tl.dot({q}, {k}{more})", draft.let("total", f"tl.zeros(({m}, {d}), tl.float32)")
    if not draft.sometimes("softmax"):
        scores = f"tl.where({seen}, {scores}, 0.0)" if seen else scores
        loop.body.append(f"{total} = tl.dot({scores}.to({tl_type(element)}), {v}, {total}{more})")
        loop.close()
        return store(draft, total, (m, d), mask=stored)
    peak, mass = (
        draft.let("peak", f"tl.full([{m}], -99.0, tl.float32)"),
        draft.let("mass", f"tl.full([{m}], 1.0, tl.float32)"),
    )
    scores = f"{scores} * 0.25"
    scores = draft.let("scores", f'tl.where({seen}, {scores}, float("-inf"))' if seen else scores, loop.body)
    new = draft.let("new_peak", f"tl.maximum({peak}, tl.max({scores}, 1))", loop.body)
    weights = draft.let("weights", f"tl.exp({scores} - {new}[:, None])", loop.body)
    fade = draft.let("fade", f"tl.exp({peak} - {new})", loop.body)
    loop.body += [
        f"{total} = tl.dot({weights}.to({tl_type(element)}), {v}, {total} * {fade}[:, None]{more})",
        f"{mass} = {mass} * {fade} + tl.sum({weights}, 1)",
        f"{peak} = {new}",
    ]
    loop.close()
    return store(
        draft,
        f"{total} / {mass}[:, None]",
        (m, d),
        tolerance=_ROUNDING * (1 + 3 * (element == "bf16")),
        mask=stored,
    )


def _elementwise(draft):
    """One tile with no loop, or a loop that stores each of its tiles."""
    width = draft.choose("columns", 1024, 64, 256)
    if not draft.sometimes("loop"):
        axes = [fixed_axis(draft, "i", width, draft.tiles)]
        axes += [fixed_axis(draft, "j", 16)] if width < 1024 and draft.sometimes("matrix") else []
        mask = mask_of(axes) if draft.sometimes("masked store") else ""
        return store(draft, _elements(draft, axes), [axis.size for axis in axes], mask=mask)
    loop = Loop(draft, width, may_be_negative=True)
    value, axis = _elements(draft, [loop.axis]), loop.axis
    length = -(-(axis.end - axis.first) // 16) * 16
    out = draft.pointer("out", Buffer("fp32", poisoned("fp32", length * draft.tiles), is_written=True))
    mask = axis.bound and f", mask={axis.bound}"
    loop.body.append(f"tl.store({out} + tile * {length} + {-axis.first} + {axis.index}, {value}{mask})")
    return loop.close()


_PARTS = (
    *[_products] * 7, *[_reductions] * 3, _recurrence, *[_attention] * 2, *[_elementwise] * 3,
    *[divisions] * 2, *[pairs] * 2, *[rows] * 2, picked,
)  # fmt: skip
_NAMED = {part.__name__.lstrip("_"): part for part in _PARTS}
_NAMES = [part.__name__.lstrip("_") for part in _PARTS]
