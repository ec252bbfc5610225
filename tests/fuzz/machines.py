"""Where a kernel runs: on the card, or as its last TTGIR on the interpreter."""

import importlib.util
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import triton
from triton.backends.compiler import GPUTarget, Language

import egg_triton
from egg_triton.backend import builds
from egg_triton.backend.binaries import VIEWS
from egg_triton.backend.hazards import hazards_of, shared_races
from egg_triton.backend.stages import stages_of
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.recipes import (
    ATTRIBUTE,
    MOST_ROWS,
    WORKSPACE,
    WORKSPACE_BYTES,
    launches,
    read_recipe,
    workspace_for,
)
from egg_triton.launch.regridding import Regridded, launchable
from egg_triton.verify.interpreter import running
from egg_triton.verify.interpreter.accesses import Window
from egg_triton.verify.interpreter.values import Datum
from fuzz.drafts import POISON, poisoned
from fuzz.vectors import Vectors, widths_of

_MARGIN = 1 << 16
"""Bytes of poison on either side of each tensor."""
MOST_COPIES, _MOST_BYTES = 1056, 1 << 25
"""Races show only on a busy card, so many copies of the problem run at once."""


class CannotRunError(Exception):
    """The machine cannot run the binary, through no fault of either compiler."""


def target_of(chip):
    return GPUTarget("cuda", int(chip[2:]), 32) if chip.startswith("sm") else GPUTarget("hip", chip, 64)


@contextmanager
def source_of(kernel):
    """Specialised as a launch would do it."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "drawn.py")).write_text(kernel.source)
        spec = importlib.util.spec_from_file_location("drawn", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        types = {name: f"*{buffer.element}" for name, buffer in kernel.pointers.items()}
        types |= {name: "i64" if name in kernel.wide else "i32" for name in kernel.scalars}
        odd = {name for name, buffer in kernel.pointers.items() if buffer.shift is not None}
        odd |= {name for name, number in kernel.scalars.items() if number % 16}
        aligned = [at for at, name in enumerate(types) if name not in odd]
        yield triton.compiler.ASTSource(
            module.kernel, types, {}, {(at,): [["tt.divisibility", 16]] for at in aligned}
        )


def stage_of(source, chip, options, last):
    """The text after a stage, and the metadata so far. The later stages take most of a compile's time.

    `source` is a kernel, or the path of its TTIR.
    """
    from triton._C.libtriton import ir

    backend = triton.compiler.compiler.make_backend(target := target_of(chip))
    options, stages, context = backend.parse_options(dict(options)), {}, ir.context()
    backend.add_stages(stages, options, Language.TRITON)
    ir.load_dialects(context)
    backend.load_dialects(context)
    metadata = {"hash": "00", "target": target, **vars(options)}
    if isinstance(source, str):
        module = ir.parse_mlir_module(source, context)
        module.context = context
    else:
        functions = backend.get_codegen_implementation(options), backend.get_module_map()
        module = stages["ttir"](source.make_ir(target, options, *functions, context), metadata)
    if last == "ttir":
        return module.str(), metadata

    def first_stages(*arguments):
        return {name: stage for name, stage in stages_of(*arguments).items() if name in ("ttir", "ttgir")}

    with mock.patch.multiple(builds, stages_of=first_stages, _fits=lambda *_: True, HOPPER=None):
        return str(stages["ttgir"](module, metadata)), metadata


def recipe_of(ttgir):
    """A binary's recipe, and the bytes of workspace that each of its programs needs."""
    steps, size = re.search(rf'{ATTRIBUTE} = "(.*?)"', ttgir), re.search(rf"{WORKSPACE_BYTES} = (\d+)", ttgir)
    return read_recipe(steps[1] if steps else ""), int(size[1]) if size else 0


def _launches(ttgir, grid, allocate):
    """Each one's grid, and its further arguments. The workspace begins as poison."""
    recipe, size = recipe_of(ttgir)
    workspace = allocate(workspace_for(recipe, grid, size))
    return [(own, [workspace if x == WORKSPACE else x for x in more]) for own, more in launches(recipe, grid)]


class Interpreter:
    runs = 1

    def __init__(self, chip):
        self.chip = chip

    def compile(self, source, options):
        """The binary, its metadata, and the signs of a fault that it shows."""
        ttgir, metadata = stage_of(source, self.chip, options, "ttgir")
        return (ttgir, metadata.get(VIEWS, ())), metadata, shared_races(ttgir)

    def run(self, kernel, binary):
        (ttgir, views), bases = binary, {}
        memory = {
            id(each): np.pad(each.data, ((each.shift or 0) // each.data.itemsize, 0))
            for each in kernel.buffers
        }
        shifts = {id(memory[id(each)]): each.shift or 0 for each in kernel.buffers}
        arguments = [memory[id(buffer)] for buffer in kernel.pointers.values()]

        descriptors = [(memory[id(kernel.pointers[name])], width) for name, width in views]

        def bind(parameter, argument, memory, stock=running.bind):
            if parameter.kind == "descriptor":
                base, width = bases[id(argument[0])], argument[1]
                return Window(base, False, (MOST_ROWS, width), (width, 1), (0, 0)).packed(), None
            value, buffer = stock(parameter, argument, memory)
            if buffer:
                bases[id(argument)] = int(value.data) + shifts.get(id(argument), 0)
            return Datum(np.array(bases[id(argument)])) if buffer else value, buffer

        is_nvidia = self.chip.startswith("sm")
        ttgir, widths = widths_of(ttgir, target_of(self.chip), kernel.options) if is_nvidia else (ttgir, {})
        try:
            vectors = Vectors(program := running.load_program(read_module(ttgir)), widths)
            with mock.patch.object(running, "bind", bind):
                for grid, more in _launches(
                    ttgir, (kernel.programs, 1, 1), lambda size: poisoned("fp32", size // 4)
                ):
                    running.run(
                        program,
                        [*arguments, *kernel.scalars.values(), *more, *descriptors],
                        grid,
                        director=vectors,
                    )
        except egg_triton.InputError as error:
            if "the interpreter does not know" in str(error):
                raise CannotRunError(str(error).split(": ", 1)[1]) from None
            raise RuntimeError(str(error)) from None
        return [memory[id(each)][-each.data.size :] for each in kernel.buffers]


class Compiler:
    """It only reads the machine code, and fills Triton's cache for a card."""

    runs = 0

    def __init__(self, chip):
        self.chip = chip

    def compile(self, source, options):
        binary = triton.compile(source, target_of(self.chip), options)
        return binary, binary.metadata._asdict(), hazards_of(binary)


class Card(Compiler):
    runs = 3

    def __init__(self):
        target = triton.runtime.driver.active.get_current_target()
        super().__init__(f"sm{target.arch}" if target.backend == "cuda" else target.arch)

    def run(self, kernel, binary):
        import torch

        def poison(size):
            return torch.full((size,), POISON, dtype=torch.uint8, device="cuda")

        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
        written = sum(buffer.data.nbytes for buffer in kernel.buffers if buffer.is_written)
        copies, memory = max(min(MOST_COPIES, _MOST_BYTES // written), 1), {}
        recipe, size = recipe_of(binary.asm["ttgir"])
        while workspace_for(recipe, (kernel.programs, copies, 1), size) is None:
            copies //= 2
        for buffer in kernel.buffers:
            data = (
                torch.from_numpy(buffer.data.view(np.uint8)).cuda().repeat(copies if buffer.is_written else 1)
            )
            shift = buffer.shift or 0
            memory[id(buffer)] = torch.nn.functional.pad(data, (_MARGIN + shift, _MARGIN), value=POISON)[
                shift:
            ]
        arguments = [memory[id(buffer)][_MARGIN:] for buffer in kernel.pointers.values()]
        try:
            each = [((kernel.programs, copies, 1), [])]
            # The plug-in's binary makes its own launches, and that of `opt` does not.
            if not isinstance(launchable(binary), Regridded):
                each = _launches(binary.asm["ttgir"], each[0][0], poison)
            for grid, more in each:
                binary[grid](*arguments, *kernel.scalars.values(), *more)
        except triton.OutOfResources as error:
            raise CannotRunError(f"too little {error.name}") from None
        results = []
        for buffer, whole in zip(kernel.buffers, memory.values(), strict=True):
            if (whole[:_MARGIN] != POISON).any() or (whole[-_MARGIN:] != POISON).any():
                raise RuntimeError("it writes outside a tensor")
            rows = whole[_MARGIN:-_MARGIN].view(-1, buffer.data.nbytes)
            # Copies with the first one's bytes need no judging of their own.
            distinct = torch.cat([rows[:1], rows[(rows != rows[0]).any(1)]])
            results.append(distinct.cpu().numpy().view(buffer.data.dtype))
        return results
