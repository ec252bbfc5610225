"""Compare the MetaUse ops that we find with those that triton-ascend 3.2.0 finds.

    python benchmarks/uses_against_ascend.py PATH/TO/triton-adapter-opt [--record]

The oracle canonicalises before it analyses. So its answer is taken, its tags and clones are undone, and our
analysis runs on what is left: both see the very same ops. The exit status is 1 if a difference has no
recorded cause. `--record` rewrites tests/data/uses, which holds the agreed tags for the tests.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from egg_triton.frontends.kernel import gpu_target, kernel_ttir
from egg_triton.frontends.parser.foreign import has_foreign_ops
from egg_triton.frontends.parser.generic import parse_generic
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.printer import print_generic
from egg_triton.rules.uses.analysis import META, MIX, USE_TYPES
from egg_triton.rules.uses.edits import split_and_tag

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "examples"))
import kernels  # noqa: E402
import use_kernels  # noqa: E402

FLAGS = (
    "--triton-to-linalg --debug-only=triton-use-analysis "
    "--mlir-print-op-generic --mlir-print-debuginfo --mlir-print-local-scope"
)
RECORD = ROOT / "tests/data/uses"
# The lines on which the two differ, under the causes that docs/rewrites.md describes.
CAUSES = {
    "embedding_bag": {"pointers": [46, 47, 49]},
    "histogram": {"walk": [4, 9, 10, 11, 12, 13, 17, 19, 25], "atomic": [28], "pointers": [29]},
    "gather": {"pointers": [13, 14]},
    "scatter": {"pointers": [11]},
    "double_gather": {"walk": [3], "pointers": [10, 11, 14]},
    "index_also_stored": {"load": [3, 10, 12]},
    "resample": {"pointers": [11]},
    "carried_iota": {"yield": [11]},
    "branch_on_offsets": {"effect": [8]},
    "clamped_iota": {"select": [6]},
    "atomic_sum": {"atomic": [7]},
    "varying_fallback": {"fallback": [8]},
}


def ask_oracle(oracle, ttir):
    """The function as the oracle left it. Its later stages may fail, after the analysis is printed."""
    ours = read_module(ttir)
    # Triton 3.2's tt.dot_scaled has other names for two of its properties, and drops the rest.
    text = (
        print_generic(ours, locations=False)
        .replace("a_elem_type", "lhs_type")
        .replace("b_elem_type", "rhs_type")
    )
    log = subprocess.run([oracle, *FLAGS.split()], input=text, capture_output=True, text=True).stderr
    found = re.search(r"After post-process, funcOp is (.*?^\}.*?$)", log, re.DOTALL | re.MULTILINE)
    if not found:
        sys.exit(f"the oracle gave no answer:\n{log[:2000]}")
    answer = parse_generic(found[1])
    for before, after in zip(scaled_dots(ours), scaled_dots(answer), strict=True):
        after.properties = before.properties
    return answer


def scaled_dots(module):
    return [op for op in module.root.walk() if op.name == "tt.dot_scaled"]


def undo(module):
    """Take out the clones and tags. Returns the ops that were MetaUse or had a MetaUse clone."""
    meta, merged = set(), {}
    for block in [block for op in module.root.walk() for block in op.blocks()]:
        kept = []
        for op, following in zip(block.ops, [*block.ops[1:], None], strict=True):
            is_clone = following and MIX in following.attributes and op.results and same(op, following)
            if is_clone:
                merged.update(zip(op.results, following.results, strict=True))
            else:
                kept.append(op)
            if META in op.attributes:
                meta.add(following if is_clone else op)
        block.ops = kept
    for op in module.root.walk():
        op.operands = [merged.get(value, value) for value in op.operands]
        op.attributes = {key: text for key, text in op.attributes.items() if key not in USE_TYPES}
    return meta


def same(a, b):
    def key(op):
        return op.name, op.location, op.operands, op.properties, [value.type for value in op.results]

    return key(a) == key(b)


def compare(oracle, source, name):
    """The function as both analyses saw it, and the lines of the ops that each found MetaUse."""
    module = ask_oracle(oracle, kernel_ttir(source, gpu_target("cuda:90", 32), name))
    theirs = undo(module)
    for op in module.root.walk():
        op.location = ""
        for block in op.blocks():
            for argument in block.arguments:
                argument.location = ""
    module.has_locations, module.verified = False, not has_foreign_ops(print_generic(module))
    text = write_module(module)
    reread = read_module(text)
    lines = {old: new.line for old, new in zip(module.root.walk(), reread.root.walk(), strict=True)}
    tags = split_and_tag(reread.functions()).tags
    return text, {op.line for op, tag in tags.items() if tag == META}, {lines[op] for op in theirs}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("oracle")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    sources = {name: kernels.source(name) for name in kernels.CASES} | use_kernels.KERNELS
    answers, untraced = [], 0
    print("| kernel | ours | oracle | both | causes |\n|---|--:|--:|--:|---|")
    for name, source in sources.items():
        text, ours, theirs = compare(options.oracle, source, name)
        causes = CAUSES.get(name, {})
        print(f"| `{name}` | {len(ours)} | {len(theirs)} | {len(ours & theirs)} | {', '.join(causes)} |")
        for line in sorted(ours ^ theirs ^ {line for lines in causes.values() for line in lines}):
            print(f"{name}:{line} is not as recorded: {text.splitlines()[line - 1]}", file=sys.stderr)
            untraced += 1
        answer = {"agreed": sorted(ours & theirs), "differ": sorted(ours ^ theirs)}
        answers.append(f'  "{name}": {json.dumps(answer)}')
        if options.record:
            (RECORD / f"{name}.mlir").write_text(text)
    if options.record:
        (RECORD / "oracle.json").write_text("{\n" + ",\n".join(answers) + "\n}\n")
    sys.exit(1 if untraced else 0)


if __name__ == "__main__":
    main()
