"""The grammar's operands of dots. Their values are small, so that every sum is exact in any order."""

import numpy as np

from fuzz.drafts import Buffer, tl_type
from fuzz.tiles import load, spread

_FORMATS = {"e2m1": "u8", "e4m3": "fp8e4nv", "e5m2": "fp8e5", "bf16": "bf16", "fp16": "fp16"}


def between(low, high):
    return lambda random, shape: random.integers(low, high + 1, shape)


def among(*values):
    return lambda random, shape: random.choice(values, shape)


SMALL = between(-3, 3)


def plain(draft, stem, element, axes, has_low_bits=False):
    """With low bits, a tenth of the values need more than tf32's eleven."""

    def wide(random, shape):
        return np.where(random.random(shape) < 0.1, random.integers(-8191, 8192, shape), SMALL(random, shape))

    stored = draft.choose("stored as", *[element] * 3, "bf16", "fp16", "i8") if element == "fp32" else element
    if stored != element:
        return f"{load(draft, stem, stored, SMALL, axes)}.to(tl.float32)"
    if element in ("fp16", "bf16") and draft.sometimes("scaled", 12):
        table = draft.pointer("scale_at", Buffer("fp32", np.float32([draft.choose("scale", 2, 0.5, -1)])))
        scale = draft.let("scalar_scale", f"tl.load({table})")
        values = load(draft, stem, draft.choose("scaled from", "i8", "fp8e5", element), SMALL, axes)
        return f"({values}.to(tl.float32) * {scale}).to({tl_type(element)})"
    if draft.sometimes("transposed", 6):
        return f"tl.trans({load(draft, stem, element, SMALL, axes[::-1])})"
    return load(draft, stem, element, wide if has_low_bits else SMALL, axes)


def quantized(draft, stem, element, axes, depth):
    """Integers of four or eight bits, with a bias or zero points, and scales. `depth` is K's axis."""
    packing = draft.choose("packing", "nibbles", "nibbles", "words", "bytes", "signed bytes")
    count = {"nibbles": 2, "words": 8}.get(packing, 1)
    along = draft.choose("packed along", depth, depth, len(axes) - 1 - depth)
    per = [count if at == along else 1 for at in range(len(axes))]
    stored, fill = {
        "words": ("i32", between(-(2**31), 2**31 - 1)), "signed bytes": ("i8", between(-128, 127)),
    }.get(packing, ("u8", between(0, 255)))  # fmt: skip
    with draft.within("weights"):
        value = load(draft, stem, stored, fill, axes, per)
    if count > 1:
        lane = spread(
            [f"({axis.index} & {count - 1})" if axis.first else f"({axis.index} % {count})" for axis in axes]
        )
        value = f"(({value} >> ({lane[along]} * 4)) & 15)"
        if count == 2 and draft.sometimes("selected", 5):
            word = value[2:].partition(" ")[0]
            value = f"tl.where({lane[along]} == 0, {word} & 15, {word} >> 4)"
    value, to = f"{value}.to(tl.int32)", tl_type(element)
    group = draft.choose("group", 128, 32, 64, 16)
    divisor = (draft.scalar("group", group), group) if draft.sometimes("group is an argument", 3) else group
    groups = [divisor if at == depth else 1 for at in range(len(axes))]
    bias = draft.choose("bias", 0, 8, 8, "zeros", 7, 128, 129, 201, 241) if packing != "signed bytes" else 0
    if bias == "zeros":
        with draft.within("zeros"):
            bias = f"{load(draft, 'zeros', 'u8', between(0, 15), axes, groups)}.to(tl.int32)"
    value = f"({value} - {bias})" if bias else value
    scaling = draft.choose("scaling", "none", "narrow", "wide", "wide")
    if scaling == "none":
        return f"{value}.to({to})"
    with draft.within("scales"):
        scales = load(draft, "scales", element, among(0.5, 1, 2, -1), axes, groups)
    if scaling == "narrow":
        return f"({value}.to({to}) * {scales})"
    return f"({value}.to(tl.float32) * {scales}.to(tl.float32)).to({to})"


def microscaled(draft, stem, form, outer, k, is_lhs):
    """The three arguments that `tl.dot_scaled` takes for one side."""
    depth = k.part(2) if form == "e2m1" else k
    with draft.within("values"):
        fill = between(0, 255) if form == "e2m1" else SMALL
        values = load(draft, stem, _FORMATS[form], fill, [outer, depth] if is_lhs else [depth, outer])
    scales = "None"
    if form not in ("bf16", "fp16"):
        with draft.within("scales"):
            scales = load(draft, "scales", "u8", between(126, 128), [outer, k.part(32)])
    return f'{values}, {scales}, "{form}"'
