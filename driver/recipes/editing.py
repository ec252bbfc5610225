"""Take a kernel through the steps of a recipe."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from egg_triton.driver.cliffs.mends import Sight
from egg_triton.driver.loops.anatomy import CannotEditError, has_layouts, is_integer, loops_of
from egg_triton.driver.loops.building import I32, substitute
from egg_triton.driver.loops.dead_regions import remove_dead_regions
from egg_triton.driver.recipes.descriptors import Descriptors
from egg_triton.driver.recipes.kernels import PROGRAM_ID, Kernel
from egg_triton.driver.recipes.merging import merge, merge_if
from egg_triton.driver.recipes.splitting import split, trim
from egg_triton.driver.recipes.sums import split_sums
from egg_triton.extract.targets.chips import Chip
from egg_triton.frontends.signatures import names_of
from egg_triton.ir import recipes
from egg_triton.ir.errors import unknown_name
from egg_triton.ir.liveness import FOR
from egg_triton.ir.nodes import Block, Module, Op, Value, clone
from egg_triton.ir.recipes import GRID_SIZES, MisfitError, Recipe, Step
from egg_triton.ir.syntax import quote
from egg_triton.ir.types import bits_of, shape_of
from egg_triton.verify.interpreter.parameters import parameters_of


def edited(function: Op, recipe: Recipe, names: Mapping[str, int], chip: Chip) -> Kernel:
    """With a copy of the function, and all but its descriptors.

    `names` gives the place of each parameter that a step may name.
    """
    kernel = Kernel(clone(function), chip, [None] * len(GRID_SIZES))
    if has_layouts(function) or recipes.ATTRIBUTE in function.attributes:
        raise MisfitError("a recipe needs TTIR that no recipe has edited yet")
    is_checked = False
    for step in recipe:
        with _fitting(step):
            if step.kind == recipes.KNOWN:
                _take_as_known(kernel, step, names)
            elif step.kind != recipes.MAXNREG:
                if not is_checked:
                    kernel.require_repeatable()
                if step.kind != recipes.TMA:
                    _EDITS[step.kind](kernel, step)
                is_checked, size = True, kernel.grid[step.axis]
                kernel.grid[step.axis] = size and step.size(size)
    kernel.function.attributes[recipes.ATTRIBUTE] = quote(recipes.write_recipe(recipe))
    return kernel


def add_descriptors(
    kernel: Kernel, recipe: Recipe, names: Mapping[str, int], *, by_host: bool
) -> list[tuple[str, int]]:
    """They come after the rules, which can widen or narrow only plain loads.

    Returns each descriptor's parameter, and the width of its rows.
    """
    steps, wanted = [step for step in recipe if step.kind == recipes.TMA], dict[Value, str]()
    for step in steps:
        with _fitting(step):
            if step.subject not in names:
                raise CannotEditError(unknown_name("parameter", step.subject, list(names)))
            wanted[kernel.entry.arguments[names[step.subject]]] = step.subject
    with _fitting(steps[-1]):
        views = Descriptors(kernel, wanted.keys(), by_host=by_host).views
    for step in steps:
        with _fitting(step):
            if all(wanted[each.parameter] != step.subject for each in views):
                raise CannotEditError(
                    "no aligned rectangle of it with known strides is stored, or loaded in a loop"
                )
    return [(wanted[each.parameter], each.width) for each in views]


@contextmanager
def _fitting(step: Step) -> Iterator[None]:
    try:
        yield
    except CannotEditError as error:
        raise MisfitError(f"the step {step} does not fit: {error}") from None
    except RecursionError:
        raise MisfitError(f"the step {step} does not fit: its chains of ops are too long") from None


def places_of(module: Module, function: Op, sight: Sight | None) -> dict[str, int]:
    """A launch goes by the parameters' names in Python, and a file of IR by those in their locations."""
    if not sight:
        return {each.name: at for at, each in enumerate(parameters_of(module, function))}
    names = names_of(function.regions[0][0].arguments, sight.leaves) or {}
    return {name: at for at, name in enumerate(names.values()) if name in sight.watched | sight.unwatched}


def conditions(recipe: Recipe, function: Op) -> list[str]:
    """What whoever launches the edited function must know."""
    kinds, size = {step.kind for step in recipe}, function.integer(recipes.WORKSPACE_BYTES)
    known = [f"{name} is {value}" for name, value in recipes.known_in(recipe).items()]
    known += ["no tensor that it writes overlaps another"] * bool(kinds - {recipes.KNOWN, recipes.MAXNREG})
    return [
        f"in the place of the grid (x, y, z), launch it on {recipes.launch_in_words(recipe)}",
        *[f"the workspace needs {size:,} bytes for each program of the first launch"] * bool(size),
        *[f"it is right only if {' and '.join(known)}"] * bool(known),
        *["its descriptors need an allocator: see triton.set_allocator"] * (recipes.TMA in kinds),
        *(f"compile it with maxnreg={step.count}" for step in recipe if step.kind == recipes.MAXNREG),
    ]


def _take_as_known(kernel: Kernel, step: Step, names: Mapping[str, int]) -> None:
    build = kernel.builder()
    if step.subject in GRID_SIZES:
        if not 0 < step.count < 1 << 31:
            raise CannotEditError("no grid has that size")
        kernel.grid[axis := GRID_SIZES.index(step.subject)] = step.count
        # LLVM makes a select of `min(id, 1)`, which ptxas may repeat after it has reused the predicate.
        bound = ("remui", 2) if step.count == 2 else ("minsi", step.count - 1)
        own = build.arith(bound[0], build.pure(PROGRAM_ID, I32, fields=[axis]), bound[1])
        kernel.renumber(axis, build, own, kernel.size(build, axis))
    elif step.subject in names:
        value = kernel.entry.arguments[names[step.subject]]
        if not is_integer(value) or shape_of(value.type):
            raise CannotEditError("only an integer can be known")
        if not -(1 << bits_of(value.type) - 1) <= step.count < 1 << bits_of(value.type):
            raise CannotEditError(f"an {value.type} cannot hold it")
        substitute(kernel.function, {value: build.constant(step.count, value.type)})
        kernel.entry.ops[:0] = build.ops
    else:
        raise CannotEditError(unknown_name("parameter", step.subject, [*names, *GRID_SIZES]))
    remove_dead_regions(kernel.function)


def _set_stages(kernel: Kernel, step: Step) -> None:
    loops = [loop for loop in loops_of(kernel.function) if loop.is_innermost]
    if not (loading := [loop for loop in loops if any("load" in op.name for op in loop.ops)]):
        raise CannotEditError("it has no loop that loads")
    for loop in loading:
        loop.op.attributes["tt.num_stages"] = f"{step.count} : i32"


def _reverse(kernel: Kernel, step: Step) -> None:
    build = kernel.builder()
    own, programs = build.pure(PROGRAM_ID, I32, fields=[step.axis]), kernel.size(build, step.axis)
    kernel.renumber(step.axis, build, build.arith("subi", build.arith("subi", programs, 1), own), programs)


def _persist(kernel: Kernel, step: Step) -> None:
    if kernel.function.regions[0][1:]:
        raise CannotEditError("it may return early")
    build, program, programs = kernel.builder(), Value(I32), kernel.parameter("programs", I32)
    kernel.renumber(0, build, program, programs)
    *body, end = kernel.entry.ops
    bounds = [build.pure(PROGRAM_ID, I32, fields=[0]), programs, build.constant(step.count, I32)]
    build.append(
        Op(FOR, bounds, regions=[[Block([program], [*body, Op("scf.yield", location=end.location)])]])
    )
    kernel.entry.ops = [*build.ops, end]


_EDITS: dict[str, Callable[[Kernel, Step], object]] = {
    recipes.MERGE: merge, recipes.MERGE_IF: merge_if, recipes.SPLIT: split, recipes.STAGES: _set_stages,
    recipes.REVERSE: _reverse, recipes.SPLIT_K: split_sums, recipes.PERSIST: _persist, recipes.TRIM: trim,
}  # fmt: skip
