"""Prove every built-in rule, and print each verdict and its time. `--record` keeps them for `rules list`."""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from egg_triton.rules.language import rulesets
from egg_triton.verify.proof import record
from egg_triton.verify.proof.claims.vocabulary import Vocabulary
from egg_triton.verify.proof.files import claiming, proofs_of
from egg_triton.verify.proof.verdicts import WORDS


def timed(name):
    found, start = [], time.process_time()
    for proof in proofs_of(rulesets.builtin(name)):
        found.append((proof, time.process_time() - start))
        start = time.process_time()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    names, results = rulesets.importable_names(), []
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for name, found in zip(names, pool.map(timed, names), strict=True):
            rule_set = rulesets.builtin(name)
            for rule, (proof, seconds) in zip(claiming(rule_set, Vocabulary(rule_set)), found, strict=True):
                print(f"{seconds:6.2f} s  {name}  {rule.name} ({rule.exactness}): {proof}", flush=True)
                results.append((rule, proof, seconds))
    for kind, count in sorted(Counter((x.exactness, WORDS[y.status]) for x, y, _ in results).items()):
        print(f"{count:4}  {', '.join(kind)}")
    seconds = sorted(each for _, _, each in results)
    print(
        f"{sum(seconds):.0f} s of CPU; median {seconds[len(seconds) // 2]:.2f} s, longest {seconds[-1]:.1f} s"
    )
    if options.record:
        record.write((rule, proof) for rule, proof, _ in results)


if __name__ == "__main__":
    main()
