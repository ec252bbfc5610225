"""Draw the e-graph around one change, with Graphviz."""

import re
from importlib import import_module
from types import ModuleType

from egg_triton.ir.errors import InputError
from egg_triton.ir.terms import REFINED, SITE, Choice, Node
from egg_triton.rules.language.sexpr import as_written
from egg_triton.workbench.explain.contrast import fields_of
from egg_triton.workbench.explain.findings import Change, Option
from egg_triton.workbench.naming import type_text

_MOST_CLASSES = 60
_FONT = {"fontname": "monospace", "fontsize": 11}
# The page's style sheet colours them by class.
_CHOSEN = {"class": "chosen", "style": "filled,rounded", "penwidth": 2}
_LOST = {"class": "lost", "style": "filled,rounded,dashed"}
_GIVEN = {"class": "given", "style": "filled"}
_FOLDED = {"class": "folded", "shape": "plaintext"}
_CHOSEN_EDGE, _LOST_EDGE = {"class": "chosen"}, {"class": "lost", "style": "dashed"}


def graphviz() -> ModuleType:
    try:
        return import_module("pygraphviz")
    except ImportError:
        raise InputError(
            "--html draws with pygraphviz, which is not installed; run: pip install 'egg-triton[draw]'"
        ) from None


def svg_of(change: Change, identifier: str) -> str:
    drawing = _Drawing(change, identifier).graph
    svg: str = drawing.draw(format="svg", prog="dot").decode()
    return svg[svg.index("<svg") :]


def _label(*lines: str) -> str:
    """Graphviz reads escapes and entities in a label, and markup in one that ends with '>'."""
    printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines if line)
    return "".join(line.replace("\\", "\\\\").replace("&", "&amp;") + "\\n" for line in printable)


class _Drawing:
    """The chosen nodes are followed down to the input's values, and those that lost for one step."""

    def __init__(self, change: Change, identifier: str) -> None:
        self.writer, self.choice = change.writer, change.choice
        self.decisions = {decision.e_class: decision for decision in change.decisions}
        self.graph = graphviz().AGraph(directed=True, strict=False, id=identifier, compound=True)
        self.graph.graph_attr.update(ranksep=0.3, nodesep=0.2, bgcolor="transparent", newrank=True, **_FONT)
        self.graph.node_attr.update(shape="box", height=0.25, margin="0.1,0.05", **_FONT)
        self.graph.edge_attr.update(arrowsize=0.6)
        self.opened = [change.decisions[0].e_class]
        for index in self.opened:
            new = [child for child in self.choice[index].children if not self.writer.name(child)]
            self.opened += [c for c in dict.fromkeys(new) if c not in self.opened][
                : _MOST_CLASSES - len(self.opened)
            ]
        for index in self.opened:
            self._nodes(index)
        for index in self.opened:
            self._edges(f"c{index}", self.choice[index], self.choice, _CHOSEN_EDGE)
            for at, option in enumerate(self._lost(index)):
                self._edges(f"c{index}_{at}", option.node, option.choice, _LOST_EDGE)

    def _lost(self, index: int) -> list[Option]:
        return self.decisions[index].lost if index in self.decisions else []

    def _nodes(self, index: int) -> None:
        node, type_ = self.choice[index], type_text(self.writer.graph.classes[index].type)
        if not (decision := self.decisions.get(index)):
            self.graph.add_node(
                f"c{index}", label=_label(self._op(node), type_ * bool(node.children)), **_CHOSEN
            )
            return
        label = _label(f"{decision.subject}: {type_}" if type_ not in decision.subject else decision.subject)
        cluster = self.graph.add_subgraph(name=f"cluster{index}", label=label, style="rounded", labeljust="l")
        cluster = cluster.add_subgraph(name=f"row{index}", rank="same")
        head = self._op(node) if node.children else decision.chosen.term
        cluster.add_node(f"c{index}", label=_label(head, _credit(decision.chosen)), **_CHOSEN)
        for at, option in enumerate(decision.lost):
            label = _label(self._op(option.node), _credit(option), re.split(": |, ", option.verdict)[0])
            cluster.add_node(f"c{index}_{at}", label=label, **_LOST)

    def _edges(self, tail: str, node: Node, choice: Choice, look: dict[str, str]) -> None:
        folded = []
        for child in node.children:
            if child in self.opened and choice.get(child) in (None, self.choice[child]):
                is_apart = child in self.decisions and tail.partition("_")[0] != f"c{child}"
                self.graph.add_edge(
                    tail, f"c{child}", **look, **({"lhead": f"cluster{child}"} if is_apart else {})
                )
            elif look is _CHOSEN_EDGE and (name := self.writer.name(child)):
                self.graph.add_node(f"given{child}", label=_label(name), **_GIVEN)
                self.graph.add_edge(tail, f"given{child}", **look)
            else:
                folded.append(self.writer.outline(child, choice))
        if folded:
            self.graph.add_node(f"{tail}_rest", label=_label(*folded), **_FOLDED)
            self.graph.add_edge(tail, f"{tail}_rest", **look)

    def _op(self, node: Node) -> str:
        """With its first field, if that is short. The table below the drawing has them all."""
        if node.head == SITE:
            return self.writer.site_name(node)
        if node.head == REFINED:
            return "same as"
        fields = [] if self.writer.is_numbered(node.head) else fields_of(node)[:1]
        return " ".join([as_written(node.head), *(text for text in fields if len(text) <= 12)])


def _credit(option: Option) -> str:
    return option.rules[0] if option.rules else option.origin
