"""`egg-triton explore`."""

import json
import math
import shlex
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from rich.table import Column, Table
from typer import Option

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, out, plain, show_table
from egg_triton.cli.exec import ScriptArguments
from egg_triton.cli.options import Input, Launch, Rules, grouped

if TYPE_CHECKING:
    from egg_triton.launch.compare.builds import Build
    from egg_triton.workbench.explore.exploring import Exploration

_JSON_VERSION = 1


@grouped
def explore(
    source: Input,
    arguments: ScriptArguments = None,
    *,
    options: Rules,
    launch: Launch,
    schedules: Annotated[
        list[str] | None,
        Option("--schedule", metavar="A,B+C", help="Also run this schedule.", show_default=False),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the runs and their programs as JSON.")] = False,
    folder: Annotated[
        str | None, Option("-o", "--output", metavar="FOLDER", help="Write each program here, by its letter.")
    ] = None,
    measure: Annotated[
        bool, Option("--measure", help="Compile each program; for a script, time it.")
    ] = False,
    kernel: Annotated[
        str | None, Option("--kernel", metavar="NAME", help="This kernel of the script.")
    ] = None,
) -> None:
    """Compare every order of the rule sets with Triton's order, saturation, and smaller budgets.

    With --measure, FILE may be a script.py: the first kernel that it launches is explored, and timed on the GPU.
    """  # noqa: E501
    builds: dict[str, Build] = {}
    if measure and source.file.endswith(".py") and not (source.signature or source.constants):
        from egg_triton.cli import scripts
        from egg_triton.workbench.explore import measuring

        script = partial(scripts.run_script, scripts.existing(source.file), arguments or ())
        found, builds = measuring.explore_launch(script, kernel, schedules or (), **options.arguments())
    elif arguments or kernel:
        raise InputError("arguments and --kernel are for a script, as in: explore script.py --measure")
    else:
        settings = launch.applied(options.settings())
        text = source.text(settings)
        # The solver and egglog load while the parser starts.
        from egg_triton.workbench.explore import exploring

        found = exploring.explore(text, source.name, settings, schedules or ())
        if measure:
            from egg_triton.workbench.explore import measuring

            builds = measuring.compile_each(found)
    if folder is not None:
        found.write(folder)
    if as_json:
        deliver(_json(found, builds), None)
    else:
        _show(found, builds)
    for note in found.notes:
        err.print(plain(f"note: {note}"), style="yellow")


def _json(found: "Exploration", builds: "dict[str, Build]") -> str:
    from egg_triton.workbench.explore.conclusions import conclusion

    costs = {letter: each.cost if each.cost < math.inf else None for letter, each in found.programs.items()}
    programs: dict[str, dict[str, object]] = {
        key: {"text": each.text} for key, each in found.programs.items()
    }
    for letter, build in builds.items():
        programs[letter] |= {key: asdict(build)[key] for key in ("figures", "ms", "failure", "notes")}
    report = {
        "version": _JSON_VERSION,
        "target": found.target and found.target.name,
        "runs": [asdict(run) | {"estimated_cost": costs[run.program]} for run in found.runs],
        "programs": programs,
        "idle": found.idle,
        "conclusion": conclusion(found),
    }
    return json.dumps(report, indent=2) + "\n"


def _show(found: "Exploration", builds: "dict[str, Build]") -> None:
    from egg_triton.workbench.explore import conclusions

    numbers = (Column(name, justify="right") for name in ("estimated cost", "vs saturation", "e-nodes", "ms"))
    table = Table(
        "run", Column("opt's options", overflow="fold"), "program", *numbers, box=None, pad_edge=False
    )
    best = found.programs[found.runs[0].program].cost
    for run, *ties in conclusions.grouped(found.runs):
        cost = found.programs[run.program].cost
        table.add_row(
            f"{len(ties) + 1} orders, such as" if ties else run.kind,
            plain(shlex.join(run.options)),
            run.program,
            f"{cost:,.0f}" if cost < math.inf else "cannot run",
            f"{cost / best - 1:+.1%}" if cost != best and 0 < best < math.inf > cost else "",
            f"{run.nodes:,}",
            f"{run.seconds * 1000:,.0f}",
        )
    show_table(table)
    if found.target:
        out.print(plain(f"\nCosts are cycles on {found.target.name}. Runs with one letter gave one program."))
    if found.idle:
        out.print(plain(f"In no order do these change anything: {', '.join(found.idle)}"))
    if builds:
        from egg_triton.launch.compare.tables import table_of

        out.print(plain("\n" + table_of("Compiled by Triton", builds)))
    out.print(plain(f"\n{conclusions.conclusion(found)}"))
