"""`egg-triton check`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from egg_triton import InputError
from egg_triton.cli.console import err, out
from egg_triton.cli.opt import report
from egg_triton.cli.options import Input, Launch, Rules, Split, Steps, grouped
from egg_triton.driver.optimizing import optimize_text

if TYPE_CHECKING:
    from egg_triton.verify.equivalence.verdicts import Verdict

_EXIT_STATUS = {"equal": 0, "different": 1, "inconclusive": 2}
_ALSO_FOR_TWO_FILES = {"target", "max_error", "assume_range", "fast_math"}


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Inputs", show_default=False)


@dataclass(frozen=True)
class Search:
    """Which inputs to try."""

    arguments: Annotated[
        list[str] | None, _option("--arg", "NAME=VALUE", "Fix a parameter to a number or an .npy file.")
    ] = None
    inputs: Annotated[str | None, _option("--inputs", "F.npz", "Fix parameters to these arrays.")] = None
    save: Annotated[str | None, _option("--save", "F.npz", "Save an input that shows a difference.")] = None
    grid: Annotated[str | None, _option("--grid", "X,Y,Z", "Fix the grid.")] = None
    programs: Annotated[
        list[str] | None, _option("--program", "X,Y,Z", "Run only this program of the grid.")
    ] = None
    function: Annotated[str | None, _option("--function", "NAME", "Compare only this function.")] = None
    seed: Annotated[int, _option("--seed", "N", "Try other random inputs.")] = 0
    effort: Annotated[float, _option("--effort", "X", "Search this many times as long.")] = 1.0

    def checker(self, options: Rules) -> "Callable[..., Verdict]":
        from egg_triton.api import checking

        arguments, grid, saved_programs = (
            checking.load_inputs(self.inputs) if self.inputs else ({}, None, None)
        )
        arguments |= map(checking.parse_argument, self.arguments or ())
        programs = [checking.parse_grid(text, "--program") for text in self.programs or ()]
        return partial(
            checking.check, max_error=options.max_error, assume_range=options.assume_range,
            arguments=arguments, fast_math=options.fast_math, programs=programs or saved_programs,
            grid=grid if self.grid is None else checking.parse_grid(self.grid),
            function=self.function, seed=self.seed, effort=self.effort,
        )  # fmt: skip

    def keep(self, verdict: "Verdict", *, is_quiet: bool = False) -> None:
        from egg_triton.api import checking

        if self.save and verdict.counterexample:
            checking.save_inputs(self.save, verdict.counterexample)
            if not is_quiet:
                err.print(f"Saved the input; repeat it with --inputs {self.save}")


@grouped
def check(
    source: Input,
    after: Annotated[
        str | None,
        Argument(metavar="[AFTER]", help="By default, what opt makes of FILE.", show_default=False),
    ] = None,
    *,
    options: Rules,
    launch: Launch,
    search: Search,
    split: Split = False,
    recipe: Steps = None,
    compiled: Annotated[
        bool, Option("--compiled", help="Compare FILE with the last TTGIR of our compile, and of stock's.")
    ] = False,
) -> None:
    """Run two programs on the interpreter and compare them.

    Exits with 1 if they differ, and with 2 if no input made them store or return anything.
    """
    # The other commands need not wait for the interpreter to load.
    from egg_triton.api import checking

    if after is not None and (recipe or not options.arguments().keys() <= _ALSO_FOR_TWO_FILES):
        raise InputError(f"{after} is compared as it is; leave it out to check what these rules give")
    if compiled and (after is not None or split or recipe):
        raise InputError("--compiled takes one kernel with no recipe, and compiles it both ways")
    settings = launch.applied(options.settings(), recipe)
    checked = search.checker(options)
    texts = list(source.texts(settings, split))
    sides: dict[str, str] = {}
    if compiled:
        from egg_triton.api.compiled import last_ttgirs
        from egg_triton.plugin.activation import activation_for

        sides = last_ttgirs(texts[0], source.name, activation_for(**options.arguments()), asdict(launch))
        others, other_name = [sides["ours"]], "<our last TTGIR>"
    elif after is None:
        others, other_name = [], "<optimised>"
        for text in texts:
            result = optimize_text(text, source.name, settings)
            report(result, quiet=False)
            others.append(result.text)
    else:
        second = replace(source, file=after)
        others, other_name = list(second.texts(settings, split)), second.name
        if len(others) != len(texts):
            raise InputError(f"{source.name} has {len(texts)} modules, and {other_name} has {len(others)}")
    verdict = checking.combined(
        checked(text, other, sources=(source.name, other_name))
        for text, other in zip(texts, others, strict=True)
    )
    out.print(f"{'ours: ' * compiled}{verdict}")
    if compiled:
        stock = "stock" in sides and checked(
            texts[0], sides["stock"], sources=(source.name, "<stock's last TTGIR>")
        )
        out.print(f"stock: {'it does not compile' if stock is False else stock}")
    search.keep(verdict)
    raise Exit(_EXIT_STATUS[verdict.status])
