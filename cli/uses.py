"""`egg-triton uses`."""

import json
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.text import Text
from typer import Option

from egg_triton import InputError
from egg_triton.cli.console import deliver, err, out
from egg_triton.cli.options import Input, Output, Split, grouped
from egg_triton.driver.settings import resolve
from egg_triton.frontends.files import joined

if TYPE_CHECKING:
    from egg_triton.api.uses import Uses

_STYLES = {"MetaUse": "cyan", "DataUse": "green", "MixUse": "yellow", "Undefined": ""}
_LEGEND = {"MetaUse": "addresses", "DataUse": "data", "MixUse": "both"}
_TAG = re.compile(rf'"(?:[^"\\]|\\.)*+"?|(?:\{{|, )({"|".join(_STYLES)})(?=[,}}])')
_JSON_VERSION = 1


@grouped
def uses(
    source: Input,
    output: Output = None,
    split: Split = False,
    erase: Annotated[bool, Option("--erase", help="Remove the MetaUse ops, but for tt.addptr.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the module and each op's use as JSON.")] = False,
    why: Annotated[
        str | None,
        Option("--why", metavar="LINE|%NAME", help="Say how this op, or value, got its use type."),
    ] = None,
    color: Annotated[
        bool | None,
        Option("--color/--no-color", help="By default, colour only a terminal.", show_default=False),
    ] = None,
) -> None:
    """Tag each op as address or data, and split those that are both."""
    if why is not None and (erase or as_json or split):
        raise InputError("--why explains one op, so leave out --erase, --json and --split-input-file")
    texts = source.texts(resolve(), split)
    # The other commands need not wait for egglog.
    from egg_triton.api.uses import analyze_uses

    found = [analyze_uses(text, erase=erase, source=source.name) for text in texts]
    if why is not None:
        deliver(found[0].why(why), output)
    elif as_json:
        deliver(_json(found), output)
    elif output in (None, "-") and (out.is_terminal if color is None else color):
        _show(joined(each.text for each in found), forced=bool(color))
    else:
        deliver(joined(each.text for each in found), output)


def _json(found: "list[Uses]") -> str:
    ops = [asdict(op) for each in found for op in each.ops]
    report = {"version": _JSON_VERSION, "ops": ops, "text": joined(each.text for each in found)}
    return json.dumps(report, indent=2) + "\n"


def _show(text: str, *, forced: bool) -> None:
    console = Console(force_terminal=True, no_color=False, color_system="standard") if forced else out
    for line in text.splitlines():
        tag = next(filter(None, _TAG.findall(line)), "Undefined")
        console.print(Text(line, style=_STYLES[tag]), soft_wrap=True)
    err.print(Text("  ").join(Text(f"{tag}: {what}", style=_STYLES[tag]) for tag, what in _LEGEND.items()))
