"""Options that several commands share. A command takes a whole group as one parameter."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, is_dataclass, replace
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from egg_triton.driver.settings import Settings, resolve, with_warps
from egg_triton.driver.sources import read_source
from egg_triton.frontends.files import modules_in, source_name
from egg_triton.ir.recipes import read_recipe

Output = Annotated[str | None, Option("-o", "--output", metavar="FILE", help="Write the result here.")]
Split = Annotated[
    bool, Option("--split-input-file", help="Take each module between '// -----' lines in turn.")
]


def _option(name: str, metavar: str, panel: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Steps = Annotated[
    list[str] | None,
    Option(
        "--recipe", metavar="STEPS", help="First edit the kernel and its grid, as in 'merge:x=2 split-k=4'."
    ),
]


@dataclass(frozen=True)
class Input:
    """FILE, and what a Python kernel needs to become IR."""

    file: Annotated[
        str, Argument(metavar="FILE", help="TTIR or TTGIR, - for standard input, or file.py:kernel.")
    ]
    signature: Annotated[
        str,
        _option("--signature", "TYPES", "Python kernels", "A type for each variable, as '*fp16:16, i32'."),
    ] = ""
    constants: Annotated[
        list[str] | None, _option("--constant", "NAME=VALUE", "Python kernels", "A constexpr's value.")
    ] = None
    module: Annotated[
        str | None,
        Option(
            "--module", metavar="WHICH", help="One module of a log or split file: N, last, PASS or PASS:N."
        ),
    ] = None

    @property
    def name(self) -> str:
        return source_name(self.file)

    def text(self, settings: Settings) -> str:
        return next(self.texts(settings, split=False))

    def texts(self, settings: Settings, split: bool) -> Iterator[str]:
        whole = read_source(self.file, self.signature, self.constants or (), settings.target)
        return modules_in(whole, self.name, self.module, split=split)


@dataclass(frozen=True)
class Rules:
    """What `optimize` takes, under the same names."""

    target: Annotated[
        str | None,
        _option(
            "--target", "T", "Rules", "sm80, sm90, sm100, gfx942, gfx950, ascend, an alias or a .toml file."
        ),
    ] = None
    rules: Annotated[str | None, _option("--rules", "A,B", "Rules", "Only these rule sets, or none.")] = None
    force: Annotated[
        list[str] | None,
        _option("--force", "NAME", "Rules", "Take this rule or rule set, whatever it costs."),
    ] = None
    rule_files: Annotated[
        list[str] | None, _option("--rule-file", "F", "Rules", "Also load these rules.")
    ] = None
    packs: Annotated[
        list[str] | None, _option("--pack", "NAME", "Rules", "Also load the rules of an installed pack.")
    ] = None
    fast_math: Annotated[
        bool,
        _option("--fast-math", "", "Approximations", "Admit reassociation, reciprocals and exp2 for exp."),
    ] = False
    max_error: Annotated[
        float | None, _option("--max-error", "E", "Approximations", "Admit this relative error.")
    ] = None
    assume_range: Annotated[
        str | None, _option("--assume-range", "LO:HI", "Approximations", "Promise these nonzero magnitudes.")
    ] = None
    max_nodes: Annotated[
        int | None, _option("--max-nodes", "N", "Budgets", "Stop saturating a function past this size.")
    ] = None
    max_iterations: Annotated[
        int | None, _option("--max-iterations", "N", "Budgets", "Stop after this many iterations.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those that were given."""
        return {
            name: value for name, value in asdict(self).items() if value is not None and value is not False
        }

    def settings(self) -> Settings:
        return resolve(**self.arguments())


@dataclass(frozen=True)
class Launch:
    """What TTIR does not say of itself. They change the choice, never the values."""

    num_warps: Annotated[int, Option("--num-warps", metavar="N", help="What TTIR will run on.")] = 4
    num_stages: Annotated[
        int, Option("--num-stages", metavar="N", help="How deeply its loops will be pipelined.")
    ] = 3

    def applied(self, settings: Settings, recipe: list[str] | None = None) -> Settings:
        settings = with_warps(settings, self.num_warps, self.num_stages)
        return replace(settings, recipe=read_recipe(recipe or ()))


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a command's dataclass parameters as a parameter of its own."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: group(**{key: given.pop(key) for key in inspect.signature(group).parameters})
            for name, group in groups.items()
        }
        command(**built, **given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
