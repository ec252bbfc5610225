"""Fuzz kernels: PYTHONPATH=tests python -m fuzz. It exits with 1 if it finds a fault."""

import argparse
import itertools
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.shrinking import save, saved_job, shrunk
from fuzz.trials import FAULTS, trial
from fuzz.workers import Workers, machine_of

_PROGRESS = 500


def parsed(words):
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    add = parser.add_argument
    add(
        "--on",
        choices=("interpreter", "card", "compiler"),
        default="interpreter",
        help="what runs the kernels",
    )
    add("--chips", default="sm80,sm90,sm100,gfx942", help="which take turns, where no card runs them")
    add(
        "--seed",
        type=int,
        default=time.time_ns() // 1000 % 10**9,
        help="the first kernel's; the rest count on",
    )
    add("--kernels", type=int, default=10**9, help="stop after so many")
    add("--changed", type=int, default=10**9, help="stop once so many were changed by a rule")
    add("--seconds", type=float, default=float("inf"), help="start no kernel after this time")
    add("--choose", action="append", default=[], metavar="LABEL=OPTION", help="fix a choice of the grammar")
    add("--processes", type=int, default=len(os.sched_getaffinity(0)))
    add("--shrink-seconds", type=float, default=60, help="for each fault")
    add("--faults", type=Path, default=Path("fuzz-faults"), help="the folder for each fault's file")
    add("--again", type=Path, help="repeat a fault from its file, in this process")
    return parser.parse_args(words)


def _option(word):
    return int(word) if word.isdigit() else {"True": True, "False": False}.get(word, word)


def main(words):
    options = parsed(words)
    if options.again:
        choices, *machine = saved_job(options.again)
        print(outcome := trial(kernel_of(Choices(None, choices)), machine_of(*machine)))
        return outcome.verdict in FAULTS
    fixed = {label: _option(it) for label, _, it in (x.partition("=") for x in options.choose)}
    chips, deadline = options.chips.split(","), time.monotonic() + options.seconds
    verdicts, rules, skips, faults = Counter(), Counter(), Counter(), []

    def goes_on(_):
        return time.monotonic() < deadline and verdicts["right"] + verdicts["compiled"] < options.changed

    seeds = itertools.takewhile(goes_on, range(options.seed, options.seed + options.kernels))
    jobs = ((kernel_of(Choices(seed, fixed)).choices, options.on, chips[seed % len(chips)]) for seed in seeds)
    with Workers(options.processes) as workers:
        try:
            for job, outcome in workers.outcomes(jobs):
                verdicts[outcome.verdict] += 1
                rules.update(outcome.rules if outcome.verdict in ("right", "compiled") else ())
                skips.update([outcome.detail] if outcome.verdict == "skipped" else ())
                if outcome.verdict in FAULTS:
                    faults.append((options.faults / f"{options.seed}-{len(faults)}.py", job, outcome))
                    save(*faults[-1])
                    print(f"{faults[-1][0]}: {outcome.verdict}: {outcome.detail}", flush=True)
                if verdicts.total() % _PROGRESS == 0:
                    print(f"So far: {dict(verdicts.most_common())}", flush=True)
        finally:
            print(f"{verdicts.total()} kernels from seed {options.seed}: {dict(verdicts.most_common())}")
            print(f"Skipped: {dict(skips.most_common())}\nRules: {dict(rules.most_common())}", flush=True)
        for path, job, outcome in faults:
            save(path, *shrunk(job, outcome, workers, options.shrink_seconds))
    return bool(faults)


if __name__ == "__main__":
    # A run that is cut off still says what it found.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))
