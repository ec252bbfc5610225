"""Compile one case through the plug-in, look for the race in its binary, and run it against float64."""

import hashlib
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget

import egg_triton
from egg_triton.plugin import fallback
from egg_triton.plugin.hazards import hazards_of
from egg_triton.plugin.stages import Compilation

HOPPER = GPUTarget("cuda", 90, 32)


class _TooLarge(BaseException):
    """Ends a compile before ptxas, which can take minutes over a kernel that could never be launched."""


@dataclass
class Outcome:
    rules: list[str] = field(default_factory=list)
    """Those that built the binary. With none it is stock's, whose faults are not ours."""
    offered: list[str] = field(default_factory=list)
    """Those that built any part of an e-graph, and so can be forced."""
    notes: list[str] = field(default_factory=list)
    binary: str = ""
    """A digest."""
    has_run: bool = False
    error: float | None = None
    """The worst element's, as a part of its tolerance."""
    skipped: str = ""
    faults: dict[str, str] = field(default_factory=dict)
    """By kind: hazard, wrong, unsteady, fails or crashes."""
    seconds: float = 0


def trial(case, runs, *, guarded=True):
    """With no runs it needs no GPU, and compiles for Hopper."""
    outcome, start = Outcome(), time.monotonic()
    target = triton.runtime.driver.active.get_current_target() if runs else HOPPER
    try:
        kernel = _compiled(case, target, outcome, guarded, must_fit=bool(runs))
    except _TooLarge:
        outcome.skipped = "too large for the card"
        return outcome
    except Exception as error:
        # The plug-in lets Triton's own error through only when stock fails too.
        if str(error).startswith("egg-triton") or isinstance(
            error, triton.CompilationError | egg_triton.InputError
        ):
            outcome.faults["fails"] = str(error)[:400]
        else:
            outcome.skipped = "stock does not compile it either"
        return outcome
    outcome.rules, outcome.notes = kernel.metadata.egg_triton_rules, kernel.metadata.egg_triton_notes
    outcome.binary = hashlib.sha256(kernel.kernel).hexdigest()[:16]
    if found := hazards_of(kernel):
        outcome.faults["hazard"] = f"{len(found)} instructions, the first at {found[0]}"
    try:
        if runs:
            _run(case, kernel, runs, outcome)
    except triton.OutOfResources:
        outcome.skipped = "too large for the card"
    except RuntimeError as error:
        outcome.faults["crashes"] = str(error).partition("\n")[0]
    outcome.seconds = time.monotonic() - start
    return outcome


def _compiled(case, target, outcome, guarded, must_fit):
    run, check = Compilation.run, fallback.Guard._check

    def checking(guard, stage, metadata):
        check(guard, stage, metadata)
        if must_fit and stage == "llir" and not guard._fits(metadata):
            raise _TooLarge

    def noting(compilation, *arguments):
        result = run(compilation, *arguments)
        graphs = [search.model.graph for done in compilation.stages.values() for search, _ in done.functions]
        outcome.offered = sorted(
            {rule for graph in graphs for rules in graph.built_by.values() for rule in rules}
        )
        return result

    with ExitStack() as stack:
        stack.enter_context(patch.object(Compilation, "run", noting))
        stack.enter_context(patch.object(fallback.Guard, "_check", checking))
        if not guarded:
            stack.enter_context(patch.object(fallback, "cured", lambda ttgir: ttgir))
            stack.enter_context(patch.object(fallback, "hazards", lambda cubin: []))
        stack.enter_context(egg_triton.enable(**case.settings()))
        return case.compile(target)


def _run(case, kernel, runs, outcome):
    import torch

    from sweep.problems import problem_for

    problem = problem_for(case.program)
    allowed = problem.magnitudes * (problem.tolerance + (case.max_error or 0)) + 1e-30

    def error_of(result):
        return ((result - problem.exact).abs() / allowed).nan_to_num(torch.inf, torch.inf).max().item()

    results = [_launch(case.program, kernel, problem) for _ in range(runs)]
    outcome.has_run = True
    differing = [
        each for each in results[1:] if not torch.equal(each.view(torch.int32), results[0].view(torch.int32))
    ]
    outcome.error = max(map(error_of, [results[0], *differing]))
    if differing:
        outcome.faults["unsteady"] = f"{len(differing)} of {runs} runs differ from the first"
    if outcome.error > 1:
        outcome.faults["wrong"] = f"{outcome.error:.3g} times the tolerance"
        try:
            stock = error_of(_launch(case.program, case.compile(kernel.metadata.target), problem))
        except Exception as error:
            outcome.faults["wrong"] += f"; stock fails ({type(error).__name__})"
        else:
            outcome.faults["wrong"] += f"; stock has {stock:.3g}"


def _launch(program, kernel, problem):
    """The output has a margin, which must stay as it was."""
    import torch

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    size = problem.exact.numel()
    memory = torch.full((size + (1 << 20),), -1, dtype=torch.int32, device="cuda")
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    kernel[program.grid(processors)](*problem.inputs, memory, *program.scalars(), None)
    if (memory[size:] != -1).any():
        raise RuntimeError("it writes past the end of its output")
    result = memory[:size].view(problem.exact.shape)
    return result if program.pointers()[-1] == "i32" else result.view(torch.float32)
