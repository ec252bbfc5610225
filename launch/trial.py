"""The trial: run stock's binary and ours on copies of a launch, and compare their numbers and their time."""

from dataclasses import replace
from statistics import median
from typing import Any

from egg_triton.backend.reproducers import save_reproducer
from egg_triton.launch.check import OTHER_BITS, Check, Standard
from egg_triton.launch.device import Bench
from egg_triton.launch.launches import CardLost, Declined, Launch, tensors_in
from egg_triton.launch.record import Winner
from egg_triton.launch.regridding import splits_sums
from egg_triton.launch.subjects import Subject, rules_of
from egg_triton.launch.timer import is_clearly_faster, runs_within

_TIMING = (15.0, 7, 21)
"""The milliseconds to spend on each side, and the fewest and the most runs."""


def examine(subject: Subject, kernel: Any, bench: Bench, standard: Standard) -> tuple[Check, str]:
    """What is wrong with a binary's numbers, or "", and a check that serves for others on this bench.

    Zeros and ones come out of a wrong binary too, so constant data is also replaced by random values.
    """
    check, fault = _against_references(subject, kernel, bench, standard)
    if fault or standard.expected or not bench.make_up_data("all" if standard.is_bitwise else "constant"):
        return _if_telling(check, fault)
    other, fault = _against_references(subject, kernel, bench, standard)
    if fault.startswith("wrong"):
        # Made-up values may be such as the kernel was never meant for.
        raise Declined("its data is constant, and on random data the results differ", for_now=True)
    if other.is_telling or not check.is_telling:
        return _if_telling(other, fault)
    bench.make_up_data("none")
    return _against_references(subject, kernel, bench, standard)


def _if_telling(check: Check, fault: str) -> tuple[Check, str]:
    if not (fault or check.is_telling):
        raise Declined("it writes only zeros or NaNs, or nothing, so no numbers can be checked", for_now=True)
    return check, fault


def _against_references(subject: Subject, kernel: Any, bench: Bench, standard: Standard) -> tuple[Check, str]:
    """Where stock is known to be wrong, our plainest form has the last word."""
    check = Check(bench, subject.stock or subject.plainest or kernel, subject.effects, standard)
    if (
        (fault := check.fault(check.runs(kernel), splits_sums=splits_sums(kernel)))
        and subject.stock
        and subject.stock_fault
        and subject.plainest
    ):
        check = Check(bench, subject.plainest, subject.effects, standard)
        fault = check.fault(check.runs(kernel), splits_sums=splits_sums(kernel))
    return check, fault


def trial(subject: Subject, kernel: Any, bench: Bench, launch: Launch) -> Winner:
    """Ours is kept unless its numbers differ or it is clearly slower, so a busy card does not condemn it."""
    kept = Winner(subject.name, subject.plan.chip, rules_of(kernel), 0.0, {}, chosen_by="trial")
    try:
        fault = examine(subject, kernel, bench, subject.policy.standard)[1]
        if not fault and subject.stock:
            pair = [kernel, subject.stock]
            slowest = max(each[0] for each in bench.time(pair, 1))
            ours, stock = bench.time(pair, runs_within(_TIMING[0], slowest, *_TIMING[1:]))
            kept = replace(kept, ms=round(median(ours), 5), stock_ms=round(median(stock), 5))
            fault = "slower" * (is_clearly_faster(stock, ours) and not subject.stock_fault)
    except Declined:
        raise
    except Exception as error:
        if not bench.survives(error):
            raise CardLost("it faulted on the GPU in its trial") from error
        raise
    if fault and fault not in ("slower", OTHER_BITS):
        details, ttgir = f"{fault}\n\n{_described(launch)}", kernel.asm.get("ttgir", "")
        fault += "; " + save_reproducer(subject.plan, ["check", "--compiled"], details, ttgir=ttgir)
    return replace(kept, constraints=None, reason=fault) if fault else kept


def _described(launch: Launch) -> str:
    """A launch without its tensors' values, which may be large and private."""
    lines = [f"grid {launch.grid}"]
    for name, value in launch.arguments.items():
        tensors = [
            f"{at}: {each.dtype}, shape {tuple(each.shape)}, strides {each.stride()}"
            for at, each in tensors_in(name, value)
        ]
        lines += tensors or [f"{name} = {value!r}"]
    return "\n".join(lines)
