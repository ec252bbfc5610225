"""IR text in, the best program out."""

from collections.abc import Iterable
from dataclasses import replace

from egg_triton.driver.optimizing import optimize_text
from egg_triton.driver.results import Result
from egg_triton.driver.settings import Names, PathLike, Range, resolve, with_warps
from egg_triton.ir.recipes import read_recipe


def optimize(
    text: str,
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: Iterable[PathLike] = (),
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    max_nodes: int | None = None,
    max_iterations: int | None = None,
    packs: Names = (),
    fast_math: bool = False,
    schedule: str | None = None,
    recipe: Names = (),
    num_warps: int = 4,
    num_stages: int = 3,
    source: str = "<input>",
) -> Result:
    """The best program for a target that equals the TTIR or TTGIR in `text`.

    The arguments take the values of `egg-triton opt`'s options, and `source` names the text in messages.
    Raises `InputError` for bad IR or a bad argument.
    """
    settings = resolve(
        target, rules, force, rule_files, max_error, assume_range, max_nodes, max_iterations, packs, fast_math
    )
    settings = replace(with_warps(settings, num_warps, num_stages), recipe=read_recipe(recipe))
    return optimize_text(text, source, settings, schedule)
