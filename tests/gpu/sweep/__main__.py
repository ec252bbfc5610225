"""A differential sweep: generated kernels, compiled through the plug-in and run against float64.

It starts with kernels that are aimed at rare rules. Each later kernel is first compiled as the costs choose.
Then the rules that could have applied to it are forced, those that the fewest binaries hold first. The exit
status is 1 if one of our binaries has a fault, or if a rule that was aimed at is in none.
"""

import argparse
import json
import os
import random
import shlex
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, replace

from egg_triton.driver.settings import resolve
from sweep import cases
from sweep.aims import AIMS
from sweep.trials import trial
from sweep.workers import outcomes

_FORCED_FOR_EACH = 2


class Plan:
    """Which case comes next."""

    def __init__(self, options):
        self.options, self.random = options, random.Random(options.seed)
        self.rules = {rule.name for each in resolve().rule_sets for rule in each.rules if rule.rewrites}
        self.forced = set(options.force or self.rules)
        self.tries, self.uses, self.binaries = Counter(), Counter(), set()
        self.families = options.family or cases.FAMILIES
        self.waiting = [
            replace(cases.draw(self.random, [family], **fields), force=rule)
            for rule, family, fields in AIMS * options.aimed
            if rule in self.forced and family in self.families and not options.loop
        ]
        self.aimed = {case.force for case in self.waiting}

    def next_case(self):
        if self.options.binaries and len(self.binaries) >= self.options.binaries:
            return None
        return self.waiting.pop() if self.waiting else self.draw()

    def draw(self):
        while True:
            case = cases.draw(self.random, self.families)
            if not self.options.loop or getattr(case.program, "loop", "") in self.options.loop:
                return case

    def learn(self, case, outcome):
        if outcome.skipped:
            return
        if outcome.rules:
            self.binaries.add(outcome.binary)
            self.uses.update(outcome.rules)
        others = [] if case.force else sorted(self.forced.intersection(outcome.offered) - {*outcome.rules})
        for rule in sorted(others, key=lambda rule: self.tries[rule] + self.uses[rule])[:_FORCED_FOR_EACH]:
            self.tries[rule] += 1
            self.waiting.append(replace(case, force=rule))


def arguments():
    parser = argparse.ArgumentParser(prog="python -m sweep", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=300, help="stop after this long")
    add("--binaries", type=int, help="stop after this many of our binaries, and fail if there are fewer")
    add("--processes", type=int, default=min(os.cpu_count(), 16), help="each needs about 3 GB of GPU memory")
    add(
        "--runs",
        type=int,
        default=5,
        help="of each binary; with 0 no GPU is needed, and only hazards are found",
    )
    add("--aimed", type=int, default=4, help="how many kernels to draw for each aim at a rare rule")
    add("--seed", type=int, default=0)
    add("--family", action="append", choices=cases.FAMILIES, help="only these kernels")
    add("--loop", action="append", choices=cases.LOOPS, help="only matmuls with these loops")
    add("--force", action="append", metavar="RULE", help="force only these rules")
    add(
        "--unguarded",
        action="store_true",
        help="switch off the cure of the race and the guard, to find the race",
    )
    add("--case", type=cases.from_json, metavar="JSON", help="only this case, as a fault's line gives it")
    add(
        "--log",
        type=argparse.FileType("w"),
        metavar="FILE",
        help="write each case and outcome as a line of JSON",
    )
    options = parser.parse_args()
    if options.loop and options.family and not set(options.family) - {"attention", "rows"}:
        parser.error("--loop is for the families of matmuls")
    return options


def main():
    options = arguments()
    settings = {"runs": options.runs, "guarded": not options.unguarded}
    if options.case:
        print(outcome := trial(options.case, **settings))
        return bool(outcome.faults)
    plan, done = Plan(options), []
    for case, outcome in outcomes(plan.next_case, options.processes, options.seconds, **settings):
        plan.learn(case, outcome)
        done.append((case, outcome))
        if options.log:
            print(json.dumps(asdict(case) | asdict(outcome)), file=options.log, flush=True)
        for kind, fault in outcome.faults.items():
            print(f"{'stock: ' * is_stocks(outcome)}{kind}: {fault}", flush=True)
        if outcome.faults:
            print(
                f"    {', '.join(outcome.rules)}\n    --case {shlex.quote(cases.to_json(case))}", flush=True
            )
    report(plan, done)
    has_fault = any(outcome.faults and not is_stocks(outcome) for _, outcome in done)
    return has_fault or len(plan.binaries) < (options.binaries or 1) or not plan.aimed <= plan.uses.keys()


def is_stocks(outcome):
    return bool(outcome.binary) and not outcome.rules


def report(plan, done):
    ours = {each.binary: (case, each) for case, each in done if each.rules and not each.skipped}.values()
    faults = Counter(kind for _, each in done if not is_stocks(each) for kind in each.faults)
    lines = {
        "cases": len(done),
        "skipped": _counts(Counter(each.skipped for _, each in done if each.skipped)),
        "left as stock": sum(is_stocks(each) for _, each in done),
        "different binaries of ours": len(ours),
        "  by family": _counts(Counter(case.program.family for case, _ in ours)),
        "  with a forced rule": sum(bool(case.force) for case, _ in ours),
        "  that the guard slowed": sum("waits after each MMA" in str(each.notes) for _, each in ours),
        "  that ran": sum(each.has_run for _, each in ours),
        "rules in no binary": ", ".join(sorted(plan.rules - plan.uses.keys())) or "none",
        "  that were aimed at": ", ".join(sorted(plan.aimed - plan.uses.keys())) or "none",
        "faults": _counts(faults),
    }
    print(*(f"{label}: {value}" for label, value in lines.items()), sep="\n")


def _counts(counter):
    return ", ".join(f"{count} {name}" for name, count in counter.most_common()) or "none"


if __name__ == "__main__":
    # A binary from an earlier run would spare the compile that is under test.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        sys.exit(int(main()))
