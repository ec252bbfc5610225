"""Put small faults into kernels, and count how many `check` catches.

    python benchmarks/check_mutants.py [FILE...]    # by default, the TTIR files of tests/data/ir

A mutant that is not caught counts as missed unless z3 shows that it computes what its kernel does. Each
miss is listed. The exit status is 1 if under 99% are caught.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from kernel_mutants import mutants_of
from mutant_proofs import is_shown_equivalent

from egg_triton.frontends.parser.names import written_names
from egg_triton.frontends.parser.text import read_module
from egg_triton.verify.equivalence.comparison import compare
from egg_triton.verify.interpreter.running import load_program

KERNEL_IR = Path(__file__).parent.parent / "tests/data/ir"


def judge(options, job):
    module, mutant = job
    faulty, changed = mutant.applied_to(module)
    where = f"{module.place(changed)}: {mutant.name} {mutant.what}"
    is_caught = compare(module, faulty, seed=options.seed, shrinks=False).counterexample is not None
    programs = [load_program(x, allow_opaque=True) for x in (module, faulty)]
    if (options.audit or not is_caught) and is_shown_equivalent(*programs, changed):
        return "contradicted" if is_caught else "equivalent", mutant.kind, where
    if is_caught:
        return "caught", mutant.kind, where
    if options.retry and compare(module, faulty, effort=options.retry, shrinks=False).counterexample:
        where += f" (caught with effort {options.retry:g})"
    return "missed", mutant.kind, where


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(KERNEL_IR.glob("*.ttir")))
    parser.add_argument("--each", type=int, default=40, help="mutants of each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--retry", type=float, default=0, help="the effort of a second search for each miss")
    parser.add_argument("--audit", action="store_true", help="also try to prove the caught ones equivalent")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    modules = [read_module(path.read_text(), path.name) for path in options.files]
    names = [written_names(x, path.read_text()) for x, path in zip(modules, options.files, strict=True)]
    lists = [
        [(x, mutant) for mutant in mutants_of(x, own, options.seed)[: options.each]]
        for x, own in zip(modules, names, strict=True)
    ]
    jobs = [each[number] for number in range(options.each) for each in lists if number < len(each)]
    counts = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        for number, (outcome, kind, where) in enumerate(pool.map(partial(judge, options), jobs), 1):
            counts.update([outcome, (outcome, kind)])
            if outcome in ("missed", "contradicted"):
                print(f"[{number}/{len(jobs)}] {outcome}: {where}", flush=True)
    for kind in sorted({key[1] for key in counts if isinstance(key, tuple)}):
        print(f"{kind}: " + ", ".join(f"{counts[x, kind]} {x}" for x in ("caught", "missed", "equivalent")))
    share = counts["caught"] / (counts["caught"] + counts["missed"])
    print(
        f"{len(jobs)} mutants of {len(modules)} kernels: {counts['equivalent']} shown equivalent; "
        f"of the rest, {counts['caught']} caught and {counts['missed']} missed ({share:.1%})"
    )
    sys.exit(share < 0.99 or counts["contradicted"] > 0)


if __name__ == "__main__":
    main()
