"""A compiled kernel that is about to be launched, and the other binaries that could stand in its place."""

import os
import tempfile
from collections import namedtuple
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

from egg_triton.backend.binaries import Binary, cache_key, code_of, kernel_of
from egg_triton.backend.builds import build, build_stock, is_failure, why_stock_refuses
from egg_triton.backend.plans import Candidate, Plan
from egg_triton.backend.stages import Compilation, new_context
from egg_triton.backend.workers import Failure, Workers, compiler
from egg_triton.driver.cliffs.mends import Fact
from egg_triton.ir.errors import InputError
from egg_triton.launch import outcomes
from egg_triton.launch.effects import Effects, effects_of
from egg_triton.launch.launches import Launch, is_aliased
from egg_triton.launch.policy import Policy
from egg_triton.launch.record import EVERY_LAUNCH
from egg_triton.launch.winners import Winners


def rules_of(kernel: Any) -> list[str]:
    return list(getattr(kernel.metadata, "egg_triton_rules", ()))


def noted(kernel: Any, *notes: str) -> Any:
    fields = kernel.metadata._asdict()
    if not set(notes) <= set(fields.get("egg_triton_notes", ())):
        fields["egg_triton_notes"] = list(dict.fromkeys([*fields["egg_triton_notes"], *notes]))
        kernel.metadata = namedtuple("KernelMetadata", fields)(**fields)
    return kernel


def build_apart(plan: Plan, candidate: Candidate) -> Binary:
    """A worker's job. A candidate that does not compile just drops out, and leaves no reproducer."""
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        os.environ["EGG_TRITON_HOME"] = folder
        return build(plan, candidate, strict=True)


class Subject:
    def __init__(self, own: Any, policy: Policy) -> None:
        """`own` is what the plug-in compiled."""
        self.own, self.policy, self.name = own, policy, own.name
        self.general = self
        """The subject whose binaries need no facts of a launch."""
        self.facts: tuple[Fact, ...] = ()
        options, key, sight = own.src.egg_triton_plan
        ttir = own.asm.get("ttir") or own.metadata.egg_triton_ttir
        source, settings = own.asm.get("source", ""), replace(policy.settings, sight=sight)
        self.plan = Plan(ttir, own.metadata.target, options, settings, key, source, policy.arguments)
        self.winners = Winners(own.name, self.plan, policy)

    def with_facts(self, facts: tuple[Fact, ...]) -> "Subject":
        """For the launches that have them. Its binaries also test what no launch can."""
        other, settings = Subject(self.own, self.policy), self.plan.settings
        assert settings.sight
        settings = replace(settings, sight=replace(settings.sight, facts=facts))
        other.plan = replace(self.plan, settings=settings, key=cache_key(self.plan.key, facts))
        other.general, other.facts, other.winners = self, facts, self.winners
        candidate = other.plan.first_choice
        if winner := self.winners.all().get(EVERY_LAUNCH):
            with suppress(InputError):
                candidate = winner.candidate(other.plan)
        other.own = other.kernel(candidate)
        return other

    def tell(self, sizes: str, text: str) -> None:
        """For `report`."""
        outcomes.note(self.name, self.general.own.hash, ", ".join([sizes, *map(str, self.facts)]), text)
        self.tell_of_cliffs()

    def tell_of_cliffs(self) -> None:
        outcomes.note_cliffs(self.name, self.own.metadata.egg_triton_notes)

    @cached_property
    def effects(self) -> Effects:
        if self.general is not self:
            return self.general.effects
        try:
            return effects_of(self.plan.ttir, self.own.src)
        except Exception as error:
            if not is_failure(error):
                raise
            return Effects(obstacle=f"its TTIR could not be read ({type(error).__name__}: {error})")

    @cached_property
    def obstacle(self) -> str:
        """Why it must not run more often than the program launches it, or ""."""
        if getattr(self.plan.options, "launch_cooperative_grid", False):
            return "it may wait on other programs"
        return self.effects.obstacle or "it is instrumented" * bool(self.plan.options.instrumentation_mode)

    def sizes(self, launch: Launch) -> list[str]:
        """The names of the integer arguments that say how long the kernel's loops run."""
        return [name for name in self.effects.sizes if isinstance(launch.arguments[name], Integral)]

    def is_aliased(self, launch: Launch) -> bool:
        written, read = self.effects.written, self.effects.read
        return is_aliased(
            *([launch.arguments.get(name) for name in each] for each in (written, read - written))
        )

    @cached_property
    def stands_in(self) -> bool:
        return Compilation(self.plan).stands_in

    @cached_property
    def first_choice(self) -> Any:
        """The cost model's binary. Under `bitwise` a compile gives stock's, since it has no launch to try."""
        return self.kernel(self.plan.first_choice) if self.policy.bitwise else self.own

    def kernel(self, candidate: Candidate, plan: Plan | None = None) -> Any:
        # It imports Triton, which must wait until the plug-in is there to see that.
        from egg_triton.launch.regridding import launchable

        plan = plan or self.plan
        make = partial(build, plan, candidate, strict=self.policy.strict)
        make = partial(self._safely, make, candidate.program is None)
        return launchable(kernel_of(plan, candidate, self.own.src, make))

    def exact_stock(self) -> Any:
        """With no guard. It raises if stock does not compile the kernel."""
        make = partial(build_stock, self.plan)
        return kernel_of(self.general.plan, "stock", self.own.src, partial(self._safely, make, True))

    def _safely(self, make: Callable[[], Binary], is_as_written: bool) -> Binary:
        """Stock crashes on some of the kernels that we lower, and prints whole modules when a pass fails."""
        if not (is_as_written and self.stands_in):
            return make()
        with Workers[int](compiler) as workers:
            [(_, result)] = workers.each({0: make})
        if isinstance(result, Failure):
            raise RuntimeError(result)
        assert isinstance(result, Binary)
        return result

    @cached_property
    def stock(self) -> Any:
        """The kernel as written, with the guard. None if it does not compile or cannot be loaded."""
        if self.general is not self:
            return self.general.stock
        if not rules_of(self.own):
            return _loaded(lambda: self.own)
        return None if why_stock_refuses(self.plan) else _loaded(partial(self.kernel, self.plan.as_written))

    @cached_property
    def plainest(self) -> Any:
        plan = self.general.plan.plainest()
        return (
            _loaded(partial(self.kernel, plan.first_choice, plan)) if self.stands_in or self.stock else None
        )

    @property
    def stock_fault(self) -> str:
        """Why stock is nothing to fall back on, or ""."""
        if self.policy.bitwise or not rules_of(self.own):
            return ""
        return self.plan.stock_fault or "stock does not compile it" * (self.stock is None)

    @property
    def untried(self) -> Any:
        """What a launch runs while nothing can be tried."""
        if not self.policy.trial or not rules_of(self.own) or self.stock_fault:
            return self.own
        return self.stock

    @property
    def fallback(self) -> Any:
        """What a launch runs once our binary is turned down."""
        return (self.plainest if self.stock_fault else None) or self.stock or self.own

    def code(self, kernel: Any) -> str:
        if not hasattr(kernel, "egg_triton_code"):
            kernel.egg_triton_code = code_of(kernel)[:32]
        return str(kernel.egg_triton_code)

    def reads_warps(self) -> bool:
        """Whether a parameter is named for warps, or another `num_warps` gives another program."""
        source, backend, texts = self.own.src, self.plan.backend(), set()
        if any("warp" in name.lower() for name in source.fn.arg_names):
            return True
        if source.fn.fn is None:
            # It came from one of Inductor's workers, as text.
            return "num_warps" in source.fn.src
        for warps in (self.plan.options.num_warps, self.plan.options.num_warps * 2):
            options = self.plan.with_options(num_warps=warps).options
            functions = backend.get_codegen_implementation(options), backend.get_module_map()
            try:
                texts.add(
                    source.make_ir(self.plan.gpu, options, *functions, new_context(backend)).str_nodebug()
                )
            except Exception as error:
                if not is_failure(error):
                    raise
                return True
        return len(texts) > 1


def _loaded(make: Callable[[], Any]) -> Any:
    try:
        (kernel := make())._init_handles()
    except OSError:
        # A full disk says nothing about the kernel.
        raise
    except Exception as error:
        if not is_failure(error):
            raise
        return None
    return kernel
