"""Hold a run of TTGIR to what its wide accesses need on an NVIDIA card.

Triton moves several elements with one instruction where it believes that they are consecutive, aligned and
under one mask. The interpreter moves each by itself, so it would not notice a false belief.
"""

import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import triton
from triton._C.libtriton import ir, llvm
from triton.backends.compiler import Language

from egg_triton.verify.interpreter.accesses import pointee_dtype
from egg_triton.verify.interpreter.values import FaultError

_MASK_AT = {"tt.load": 1, "tt.store": 2, "ttg.async_copy_global_to_local": 2}
_ACCESS = re.compile(
    r"llvm\.inline_asm .*?(?:(?:ld|st)\S*?\.global\S*?(?:\.v(\d))?\.b(\d+)"
    r'|cp\.async\.c[ag]\S* [^"]*?\], 0x(\w+))'
    r".* loc\((#loc\d*)\)$",
    re.MULTILINE,
)
_PLACE = re.compile(r'^(#loc\d*) = loc\(".*":(\d+):\d+\)$', re.MULTILINE)


class _Lowered(Exception):
    """Ends a lowering before LLVM begins, which takes most of its time."""


def widths_of(ttgir, target, options):
    """The text without its locations, and the bytes that one instruction moves for each of its lines."""
    backend, stages, context = triton.compiler.compiler.make_backend(target), {}, ir.context()
    type(backend).add_stages(backend, stages, backend.parse_options(dict(options)), Language.TRITON)
    ir.load_dialects(context)
    backend.load_dialects(context)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "last.ttgir")).write_text(ttgir)
        path.write_text(plain := ir.parse_mlir_module(str(path), context).str_nodebug())
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    with mock.patch.object(llvm, "to_module", side_effect=_Lowered), triton.knobs.compilation.scope():
        triton.knobs.compilation.disable_line_info = True
        try:
            stages["llir"](module, {})
        except _Lowered:
            text = module.str()
    lines = {name: int(line) for name, line in _PLACE.findall(text)}
    return plain, {
        lines[place]: int(copied, 16) if copied else int(count or 1) * int(bits) // 8
        for count, bits, copied, place in _ACCESS.findall(text)
        if place in lines
    }


class Vectors:
    """A director for the interpreter."""

    skipped = frozenset()

    def __init__(self, program, widths):
        self.watched = {op for op in program.ops if op.name in _MASK_AT and op.line in widths}
        self.widths = widths

    def trips(self, loop, indices):
        return indices

    def watch(self, op, operands):
        size, pointers = pointee_dtype(op.operands[0].type).itemsize, operands[0].data
        count, rest = self.widths[op.line] // size, operands[_MASK_AT[op.name] :]
        live = np.broadcast_to(rest[0].data if rest else True, pointers.shape)
        axes = [axis for axis, extent in enumerate(pointers.shape) if extent >= count]
        if count > 1 and not any(_is_wide(pointers, live, axis, count, size) for axis in axes):
            raise FaultError(f"it moves {count} elements at once that are apart, unaligned or partly masked")


def _is_wide(pointers, live, axis, count, size):
    pointers, live = (np.moveaxis(each, axis, -1).reshape(-1, count) for each in (pointers, live))
    if (live != live[:, :1]).any():
        return False
    runs = pointers[live[:, 0]]
    return (runs == runs[:, :1] // (count * size) * (count * size) + size * np.arange(count)).all()
