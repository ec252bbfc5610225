"""Take one candidate from TTIR to a binary, guard it, and give way to a plainer form if that fails."""

import math
import re
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from egg_triton.backend.binaries import MENDS, RECIPE, VIEWS, WORKSPACE, Binary
from egg_triton.backend.hazards import HOPPER, hazards, is_empty_group
from egg_triton.backend.lanes import with_lanes_apart
from egg_triton.backend.plans import Candidate, Plan
from egg_triton.backend.refills import REFILL
from egg_triton.backend.reproducers import describe_failure
from egg_triton.backend.stages import Compilation, Metadata, new_context, stages_of
from egg_triton.backend.waits import cured, mended, ordered, serialized, with_copies
from egg_triton.driver.fences.hopper import NOT_SPECIALISED, without_specialisation
from egg_triton.driver.loops.anatomy import WARP_SPECIALIZE
from egg_triton.frontends.parser import mlir
from egg_triton.ir.mma import WARP_GROUP_DOT
from egg_triton.ir.nodes import Module
from egg_triton.ir.printer import print_generic
from egg_triton.ir.recipes import MAXNREG, MisfitError, write_recipe

type Cure = Callable[[Any], Any]

_PRECISION, _TF32X3, _IEEE = "inputPrecision", "1 : i32", "2 : i32"
_HAZARD = "would misuse an MMA"


class HazardError(RuntimeError):
    """No way of building a kernel gives a binary that the guard passes."""

    def __str__(self) -> str:
        return str(self.args[0])


def build(plan: Plan, candidate: Candidate, *, strict: bool = False, module: Any = None) -> Binary:
    """If our form fails, the binary is a plainer one and says so, or `strict` raises.

    If stock fails too, the error is stock's own. `module` is the plan's TTIR, if the caller has it parsed.
    """
    limits = {step.kind: step.count for step in candidate.recipe if step.kind == MAXNREG}
    builder = _Builder(
        plan.with_options(num_warps=candidate.warps, num_stages=candidate.stages, **limits), module
    )
    binary = builder.as_written() if candidate.program is None else builder.with_rules(candidate)
    if strict and builder.error:
        raise RuntimeError(builder.failure) from builder.error
    return binary.noting(*builder.notes, failure=builder.failure)


def build_stock(plan: Plan) -> Binary:
    """Exactly what Triton gives without us, hazards and all."""
    if refusal := why_stock_refuses(plan):
        raise ValueError(refusal)
    return _Builder(plan, None, is_guarded=False).as_written()


def why_stock_refuses(plan: Plan) -> str:
    """The front end has let through the precisions that only our rules lower."""
    allowed = plan.backend().parse_options({}).allowed_dot_input_precisions
    asked = (each for each in re.findall(r"inputPrecision = (\w+)", plan.ttir) if each not in allowed)
    return next((f"input_precision must be one of {allowed}. Got {each}" for each in asked), "")


def is_failure(error: BaseException) -> bool:
    """False for Ctrl-C and for what the program's own signal handler raised, which must reach the program."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for interrupted, frame in pairwise(frames):
        # Python hands a signal's handler the frame that it interrupted.
        given = (value if isinstance(value, tuple) else (value,) for value in frame.f_locals.values())
        if any(each is interrupted for values in given for each in values):
            return False
    # A panic in egglog is no Exception.
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


class _Builder:
    def __init__(self, plan: Plan, module: Any, *, is_guarded: bool = True) -> None:
        self._plan, self._module, self._backend = plan, module, plan.backend()
        self._context = module.context if module else new_context(self._backend)
        self._is_guarded = is_guarded and plan.options.arch == HOPPER and "tt.dot" in plan.ttir
        self._is_exact_stock = not is_guarded
        self._stage, self._is_ours = "", False
        """Where the last lowering got to, and whether it worked on IR that we may have changed."""
        self.notes: list[str] = []
        self.failure = ""
        self.error: BaseException | None = None
        if is_guarded and WARP_SPECIALIZE in plan.ttir and plan.target.hardware.mma == "wgmma":
            self._edit(without_specialisation)
            self.notes.append(NOT_SPECIALISED)

    def _edit(self, edit: Callable[[Module], object]) -> None:
        edit(edited := self._plan.module())
        ttir = mlir.parse(print_generic(edited), self._context).str()
        self._plan, self._module = replace(self._plan, ttir=ttir, source=""), None

    def as_written(self) -> Binary:
        return self._guarded(self._plan, None)

    def with_rules(self, candidate: Candidate) -> Binary:
        if not (candidate.recipe or Compilation(self._plan).applies):
            return self.as_written()
        if self._plan.options.num_ctas > 1 and self._lowers_wrongly_on_several_ctas():
            self.notes.append(f"runs on one CTA, since on several {self._plan.stock_fault}")
            self._plan = self._plan.with_options(num_ctas=1)
        outcome = self._attempt(self._plan, candidate)
        if not isinstance(outcome, Binary):
            return self._give_way(outcome)
        if (
            _fits(outcome, self._plan)
            or not outcome.rules
            or candidate.program
            or candidate.recipe
            or self._plan.settings.constraints
        ):
            return outcome
        try:
            return self._give_way("the rules' form needs too much on-chip memory")
        except Exception as error:
            if not is_failure(error):
                raise
            # Nothing smaller compiles, so Triton will say at launch what ours lacks.
            return outcome

    def _lowers_wrongly_on_several_ctas(self) -> bool:
        """There our rules cannot add a dot, so they leave its lowering to Triton."""
        sets = self._plan.plainest().settings.named_sets
        lowering = (each for each in sets if each.leads and each.header.preempts)
        return any(each.may_match(self._plan.ttir) for each in lowering) and bool(self._plan.stock_fault)

    def _attempt(self, plan: Plan, candidate: Candidate) -> Binary | str | BaseException:
        """Our binary, or why there is none. Some of Triton's passes fail at random, so it tries twice."""
        for _ in range(2):
            try:
                return self._guarded(plan, Compilation(plan, candidate.program or (), candidate.recipe))
            except BaseException as error:
                if not self._is_ours or not is_failure(error) or isinstance(error, MisfitError):
                    raise
                if isinstance(error, HazardError):
                    return f"the rules' binary {error.args[1]}"
                failure = error
        return failure

    def _give_way(self, cause: str | BaseException) -> Binary:
        """To stock; or, where that is wrong, to the form of ours that is nearest to it."""
        stage, plan = self._stage, self._plan
        reason = cause if isinstance(cause, str) else ""
        if plan.stock_fault:
            binary = self._plainest(reason or "the others failed")
        else:
            binary = self.as_written().noting(*[f"left as stock: {reason}"] * bool(reason))
        if not isinstance(cause, str):
            self.error, self.failure = cause, describe_failure(plan, stage, cause)
        return binary

    def _plainest(self, reason: str) -> Binary:
        plan, notes = self._plan.plainest(), [f"has only the plainest rules: {reason}"]
        while isinstance(outcome := self._attempt(plan, plan.first_choice), Binary):
            if _fits(outcome, plan) or plan.options.num_stages <= 1:
                return outcome.noting(*notes)
            plan = plan.with_options(num_stages=plan.options.num_stages - 1)
            notes[1:] = [f"has {plan.options.num_stages} stages, to fit"]
        if isinstance(outcome, str):
            raise HazardError(f"{outcome}, and stock's is wrong too; try other tiles")
        # With no rules, a tf32x3 dot can still be done in full f32. Stock's other faults are errors.
        stage = self._stage
        self._edit(_in_full_f32)
        if fault := self._plan.stock_fault:
            described = describe_failure(plan, stage, outcome)
            raise RuntimeError(f"{described}. Stock cannot stand in: {fault}") from outcome
        return self.as_written().noting("in full f32, since the rules failed")

    def _guarded(self, plan: Plan, compilation: Compilation | None) -> Binary:
        """Stock's binary is cured only if it shows a hazard, so that any other keeps its assembly."""
        binary = self._lowered(plan, compilation)
        if not (found := self._is_guarded and WARP_GROUP_DOT in binary.asm["ttgir"] and hazards(binary.asm)):
            return binary
        problem = f"{_HAZARD} ({found[0]})"
        cures: dict[Cure, str] = {}
        if not binary.rules:
            cures[mended] = f"is mended, since stock's binary {problem}"
        elif REFILL in found:
            cures[cured] = f"is mended, since its faster binary {problem}"
        cures[serialized] = f"waits after each MMA, since its faster binary {problem}"
        for cure, note in cures.items():
            # In a loop that stays rolled, ptxas deletes only the MMAs whose sums nothing reads.
            other = self._lowered(plan, compilation, cure, copies=REFILL in found)
            if all(map(is_empty_group, hazards(other.asm))):
                return other.noting(note)
        raise HazardError(f"every binary of {binary.metadata['name']} {problem}; try other tiles", problem)

    def _lowered(
        self, plan: Plan, compilation: Compilation | None, cure: Cure | None = None, *, copies: bool = False
    ) -> Binary:
        module, self._module = self._module or mlir.parse(plan.ttir, self._context), None
        stages = stages_of(self._backend, plan.options)
        stages = stages if self._is_exact_stock else with_lanes_apart(stages)
        if copies:
            make_ttgir = stages["ttgir"]
            stages["ttgir"] = lambda ttir, told: make_ttgir(with_copies(ttir), told)
        metadata: Metadata = {"target": plan.gpu, **vars(plan.options), "egg_triton_rules": []}
        self._stage, self._is_ours = "ttgir", bool(compilation)
        if compilation:
            module = compilation.make_ttgir(self._backend, stages, module, metadata)
            metadata["egg_triton_rules"], self._is_ours = compilation.rules_used, bool(compilation.rules_used)
            metadata[MENDS] = [asdict(each) for each in compilation.mends]
            if compilation.recipe:
                metadata |= {RECIPE: write_recipe(compilation.recipe), WORKSPACE: compilation.workspace}
                metadata[VIEWS] = [view for done in compilation.stages.values() for view in done.views]
        else:
            module = stages["ttgir"](module, metadata)
        if compilation and compilation.reads_back:
            module = ordered(module)
        if cure := cure or (cured if self._is_ours else None):
            module = cure(module)
        # The next stage lowers a module in place.
        asm: dict[str, Any] = {"ttgir": str(module)}
        for self._stage in [*stages][[*stages].index("ttgir") + 1 :]:
            module = stages[self._stage](module, metadata)
            asm[self._stage] = module if isinstance(module, bytes) else str(module)
        return Binary(asm, metadata).noting(*(compilation.notes if compilation else ()))


def _in_full_f32(module: Module) -> None:
    for dot in (op for op in module.root.walk() if op.name == "tt.dot" and op.get(_PRECISION) == _TF32X3):
        dot.properties[_PRECISION] = _IEEE


def _fits(binary: Binary, plan: Plan) -> bool:
    chip = plan.target.hardware
    limit = math.inf if chip.shared_memory is None else chip.shared_memory
    columns = binary.metadata.get("tmem_size") or 0
    return bool(binary.metadata["shared"] <= limit and columns <= (chip.tensor_memory_columns or math.inf))
