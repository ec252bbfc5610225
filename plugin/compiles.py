"""One of Triton's compiles under an activation: its cache key, its stages, and what it says afterwards."""

import re
import sys
from collections import namedtuple
from dataclasses import replace
from functools import partial
from typing import Any

from egg_triton.backend.binaries import cache_key
from egg_triton.backend.builds import build, why_stock_refuses
from egg_triton.backend.plans import Candidate, Plan
from egg_triton.backend.stages import Metadata, Stages, needs_source
from egg_triton.driver.cliffs.mends import CLIFF, Sight
from egg_triton.frontends.signatures import leaves_of
from egg_triton.ir.errors import InputError
from egg_triton.launch import outcomes
from egg_triton.launch.policy import LEFT_OUT
from egg_triton.launch.record import EVERY_LAUNCH
from egg_triton.launch.winners import Winners, warn_once
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.selection import why_left_out

unstored: set[str] = set()
"""The hashes of compiles in which we failed. The cause may be a full disk, so the next one tries afresh."""

_TESTABLE = re.compile(r"\*.*|[iu](32|64)")
_Specialization = namedtuple("_Specialization", ["constants", "signature"])


class Compile:
    """Triton makes a back end for each compile, so its key and stages agree whatever other threads switch."""

    def __init__(self, backend: Any, activation: Activation) -> None:
        self._activation, self._gpu, self._kind = activation, backend.target, type(backend)
        self._stock = backend.hash, backend.parse_options, backend.add_stages
        self._left_out = self._source = ""
        self._sight = activation.settings.sight
        self._outputs: dict[str, Any] = {}
        backend.hash = lambda: self._stock[0]() + activation.key
        backend.parse_options, backend.add_stages, backend.egg_triton = self._options, self._add_stages, self

    def _options(self, given: dict[str, Any]) -> Any:
        options = self._stock[1](given)
        allowed = options.allowed_dot_input_precisions
        lowered = {
            precision for each in self._activation.settings.rule_sets for precision in each.header.accepts
        }
        more = sorted(lowered.difference(allowed))
        return replace(options, allowed_dot_input_precisions=(*allowed, *more)) if more else options

    def key(self, stock_key: Any, source: Any, options: Any, *rest: Any, **more: Any) -> str:
        """Only what concerns this kernel is part of it."""
        activation, names = self._activation, _names(source)
        key = stock_key(source, self._kind(self._gpu), options, *rest, **more) + activation.build_key
        if activation.sees_launches and not activation.bitwise and hasattr(source, "fn"):
            self._sight, key = sight_of(source), f"{key}-seen"
        source.egg_triton_plan = options, key, self._sight
        self._left_out = why_left_out(activation.selection, source, options, names, activation.strict)
        if not self._left_out and (activation.is_screening or activation.bitwise):
            return cache_key(key, Candidate(None, options.num_warps, options.num_stages))
        scopes = activation.winners.winners.items()
        winners = {at: each for at, each in scopes if each[EVERY_LAUNCH].kernel in names}
        return cache_key(key, [self._left_out, winners])

    def _add_stages(self, stages: Stages, options: Any, language: Any) -> None:
        self._stock[2](stages, options, language)
        # Gluon has no TTIR: its author chose the layouts.
        if not {"ttir", "ttgir"} <= stages.keys():
            return
        if self._left_out:
            stages["ttgir"] = partial(self._as_stock, stages["ttgir"], options)
            return
        later = [*stages][[*stages].index("ttgir") + 1 :]
        stages |= {"ttir": partial(self._make_ttir, stages["ttir"]), "ttgir": partial(self._build, options)}
        stages |= {name: partial(self._output, name) for name in later}

    def _make_ttir(self, stock: Any, module: Any, metadata: Metadata) -> Any:
        self._source = module.str() if needs_source(self._activation.settings) else ""
        return stock(module, metadata)

    def _plan(self, options: Any, module: Any, metadata: Metadata) -> Plan:
        from triton import knobs

        own = self._activation
        settings = replace(own.settings, sight=self._sight)
        plan = Plan(module.str(), self._gpu, options, settings, "", self._source, own.arguments)
        metadata |= {"egg_triton_ttir": plan.ttir} if knobs.compilation.store_binary_only else {}
        return plan

    def _as_stock(self, stock: Any, options: Any, module: Any, metadata: Metadata) -> Any:
        if refusal := why_stock_refuses(self._plan(options, module, metadata)):
            raise ValueError(
                f"{refusal}; egg-triton would lower it, but leaves this kernel as stock: {self._left_out}"
            )
        metadata |= {"egg_triton_rules": [], "egg_triton_notes": [f"left as stock: {self._left_out}"]}
        metadata |= {"egg_triton_failure": "", LEFT_OUT: True}
        return stock(module, metadata)

    def _build(self, options: Any, module: Any, metadata: Metadata) -> Any:
        """It runs all the later stages too, since any of them may make us start again."""
        activation, plan, notes = self._activation, self._plan(options, module, metadata), []
        candidate = plan.as_written if activation.is_screening or activation.bitwise else plan.first_choice
        winners = Winners(module.get_entry_func_name(), plan, activation)
        if candidate.program is not None and (winner := winners.all(activation.winners).get(EVERY_LAUNCH)):
            try:
                candidate, notes = winner.candidate(plan), ["chosen by the tuning record"]
            except InputError as error:
                winners.report(str(error))
        binary = build(plan, candidate, strict=activation.strict, module=module)
        metadata |= binary.noting(*notes, failure=binary.metadata["egg_triton_failure"]).metadata
        (unstored.add if metadata["egg_triton_failure"] else unstored.discard)(metadata["hash"])
        self._outputs = dict(binary.asm)
        return self._output("ttgir")

    def _output(self, stage: str, *_: Any) -> Any:
        return self._outputs.pop(stage)


def sight_of(source: Any) -> Sight:
    """An author who asks Triton not to specialise an argument wants no binary for each of its facts."""
    kinds = source.signature.items()
    testable = frozenset(name for name, kind in kinds if isinstance(kind, str) and _TESTABLE.fullmatch(kind))
    general = {x.name for x in source.fn.params if x.do_not_specialize or x.do_not_specialize_on_alignment}
    return Sight(leaves_of(source), testable - general, unwatched=testable & general)


def _names(source: Any) -> list[str]:
    """The function's, and then the binary's, which `@triton.jit(repr=...)` may make another."""
    if not hasattr(source, "fn"):
        return [source.name.removeprefix("@")]
    constants = {
        source.fn.arg_names[path[0]]: value for path, value in source.constants.items() if len(path) == 1
    }
    return [source.name, source.fn.repr(_Specialization(constants, source.signature))]


def announce(kernel: Any, activation: Activation) -> None:
    """From the metadata, so that a kernel from the cache on disk says the same as a new one."""
    rules, notes, failure = (
        getattr(kernel.metadata, f"egg_triton_{key}") for key in ("rules", "notes", "failure")
    )
    if failure:
        warn_once(f"{failure}. It is compiled {'with only the plainest rules' if rules else 'as stock'}.")
    if activation.verbose:
        sys.stderr.write(
            f"egg-triton: {kernel.name}: {'; '.join([', '.join(rules) or 'as stock', *notes])}\n"
        )
    what = f"changed by {outcomes.some_of(rules)}, and not tried" if rules else "unchanged"
    outcomes.note_cliffs(kernel.name, notes)
    why = [each for each in (failure, *notes) if each and not each.startswith(CLIFF)] or [
        "no rule is estimated to gain 5%"
    ] * (not rules)
    outcomes.note(kernel.name, kernel.hash, "", "; ".join([what, *why]))
