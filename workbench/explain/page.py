"""An explanation as one page that needs no network and runs no script."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from html import escape
from pathlib import Path

from egg_triton.frontends.parser.locations import stripped
from egg_triton.workbench.explain.drawing import svg_of
from egg_triton.workbench.explain.findings import Change, Explanation, LoopChoice

_MOST_DRAWINGS = 100
_CONTEXT_LINES = 2
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_NUMBERED = re.compile(r"([%#][\w$.\-]*?)_?\d+\b")
"""Triton numbers values and layouts anew each time it prints, which is no difference."""


def page_of(explanation: Explanation) -> str:
    title = escape(explanation.source)
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    lines = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}: egg-triton explain</title><style>{style}</style></head><body>",
        f"<h1>{title}</h1><p>{escape(explanation.summary)}</p>",
        *(f"<p>Note: {escape(note)}</p>" for note in explanation.notes),
        '<nav><a href="#choices">Choices</a> <a href="#diff">Before and after</a></nav>',
        '<h2 id="choices">Choices</h2><p>A frame is an e-class: its nodes all compute one value. ',
        '<span class="key chosen">chosen</span> <span class="key lost">lost</span> ',
        '<span class="key given">a value of the input</span> Costs are estimates for the whole function.</p>',
        *(line for number, entry in enumerate(explanation.entries) for line in _section(entry, number)),
        '<h2 id="diff">Before and after</h2>',
        *_diff(explanation),
        "</body></html>\n",
    ]
    return "\n".join(lines).encode(errors="replace").decode()


def _is_major(change: Change | LoopChoice) -> bool:
    """A change that only drops an op needs no picture to be understood, so it is folded."""
    if isinstance(change, LoopChoice):
        return bool(change.rules)
    graph, chosen = change.writer.graph, change.decisions[0].chosen
    return any(not graph.classes[child].values for child in chosen.node.children)


def _section(change: Change | LoopChoice, number: int) -> Iterator[str]:
    where = ", ".join(filter(None, [change.place.rpartition("/")[2], change.kernel_line]))
    rules = f"built by {', '.join(change.rules)}" if change.rules else "kept as written"
    yield f"<details{' open' * _is_major(change)}><summary><code>{escape(change.title)}</code>"
    yield f"<small>{escape(where)}</small> {escape(rules)}</summary>"
    if isinstance(change, LoopChoice):
        yield '<table class="options">'
        for rule, verdict in change.verdicts.items():
            kind = "chosen" if rule in change.rules else "lost"
            yield f'<tr class="{kind}"><td>{escape(rule)}</td><td>{escape(verdict)}</td></tr>'
        yield "</table></details>"
        return
    if number < _MOST_DRAWINGS:
        yield f"<figure>{svg_of(change, f'drawing{number}')}</figure>"
    yield '<table class="options">'
    for decision in change.decisions:
        yield f'<tr><th colspan="3">{escape(decision.subject)}</th></tr>'
        for kind, option in (("chosen", decision.chosen), *(("lost", each) for each in decision.lost)):
            cells = (option.term, option.origin, option.verdict or kind)
            yield f'<tr class="{kind}">{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
    yield "</table></details>"


def _keys(lines: list[str]) -> list[str]:
    return [_NUMBERED.sub(r"\1", line) for line in lines]


def _diff(explanation: Explanation) -> Iterator[str]:
    texts = explanation.given, explanation.before, explanation.after
    given, before, after = (stripped(text).strip().splitlines() for text in texts)
    # Where Triton printed the input, keep its numbers, as the choices above go by them.
    before = given if _keys(given) == _keys(before) else before
    groups = list(
        SequenceMatcher(None, _keys(before), _keys(after), autojunk=False).get_grouped_opcodes(_CONTEXT_LINES)
    )
    if not groups:
        yield "<p>No op changed.</p>"
    for group in groups:
        yield '<table class="diff">'
        for tag, old_start, old_end, new_start, new_end in group:
            kind, mark = ("same", "") if tag == "equal" else ("removed", "-")
            yield from (_row(kind, mark, line) for line in before[old_start:old_end])
            yield from (_row("added", "+", line) for line in after[new_start:new_end] if tag != "equal")
        yield "</table>"


def _row(kind: str, mark: str, line: str) -> str:
    return f'<tr class="{kind}"><td>{mark}</td><td>{escape(line)}</td></tr>'
