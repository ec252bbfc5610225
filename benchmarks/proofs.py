"""Prove the built-in rules, and print each verdict and its time.

`--record` proves only those that have changed, and keeps the verdicts for `rules list` and the tests.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

from egg_triton.rules.language import rulesets
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import claiming
from egg_triton.verify.proof.prover import prove
from egg_triton.verify.proof.verdicts import WORDS


@cache
def rules_of(name):
    known = Vocabulary(rule_set := rulesets.builtin(name))
    return known, claiming(rule_set, known)


def timed(place):
    name, at = place
    (known, rules), start = rules_of(name), time.process_time()
    proof = prove(rules[at], rulesets.builtin(name), known)
    return proof.status, proof.passed, str(proof), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    rules = {
        (name, at): (rule, rules_of(name)[0])
        for name in rulesets.importable_names()
        for at, rule in enumerate(rules_of(name)[1])
    }
    statuses = {place: record.recorded(*each) if options.record else None for place, each in rules.items()}
    open_, times, failed = [place for place, status in statuses.items() if not status], [], set()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for place, (status, passed, text, seconds) in zip(
            open_, pool.map(timed, open_, chunksize=4), strict=True
        ):
            rule = rules[place][0]
            print(f"{seconds:6.2f} s  {place[0]}  {rule.name} ({rule.exactness}): {text}", flush=True)
            statuses[place] = status
            times.append(seconds)
            failed |= set() if passed else {place}
    for kind, count in sorted(
        Counter((rules[x][0].exactness, WORDS[y]) for x, y in statuses.items()).items()
    ):
        print(f"{count:4}  {', '.join(kind)}")
    if times := sorted(times):
        print(f"{sum(times):.0f} s of CPU; median {times[len(times) // 2]:.2f} s, longest {times[-1]:.1f} s")
    if options.record:
        record.write((*rules[place], status) for place, status in statuses.items() if place not in failed)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
