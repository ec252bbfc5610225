"""`egg-triton explore`, and `opt --schedule`."""

import json
import math
from functools import partial
from itertools import permutations
from pathlib import Path

import pytest
import triton
from corpus import KERNEL_IR, ROOT, kernel_ir, run_cli
from plugged import IS_TOO_OLD, isolated, needs_plugin, pretended_gpu, product, warm  # noqa: F401
from pretended import array, card  # noqa: F401
from triton.runtime.cache import get_cache_manager

import egg_triton
from egg_triton import InputError
from egg_triton.cli.scripts import run_script
from egg_triton.driver.settings import resolve
from egg_triton.frontends.parser.text import read_module
from egg_triton.launch.compare.tables import table_of
from egg_triton.launch.timer import has_gpu
from egg_triton.workbench.explore import measuring
from egg_triton.workbench.explore.conclusions import conclusion, grouped
from egg_triton.workbench.explore.exploring import DistinctResult, Exploration, Run, explore
from egg_triton.workbench.explore.identity import identity

ORDER_MATTERS = ROOT / "examples/order_matters.mlir"
CHAIN = """tt.func @f(%x: tensor<64xf32>) -> tensor<64xf32> {
  %a = math.exp %x : tensor<64xf32>
  %b = math.log %x : tensor<64xf32>
  %c = arith.subf %a, %b : tensor<64xf32>
  tt.return %c : tensor<64xf32>
}"""


def costs(found, *kinds):
    return [found.programs[run.program].cost for run in found.runs if run.kind in kinds]


@pytest.fixture(scope="module")
def example():
    return explore(ORDER_MATTERS.read_text(), "k.ttir", resolve("sm90"), ["all+cleanup"])


def test_on_the_example_saturation_beats_tritons_order(example):
    (saturation,), orders = costs(example, "saturation"), costs(example, "order")
    assert saturation <= min(orders) and saturation < costs(example, "triton")[0] < math.inf
    assert costs(example, "schedule") == [saturation]
    assert math.inf in costs(example, "budget")


def test_opt_gives_each_rows_program_from_its_options(example):
    for run in example.runs:
        pairs = zip(run.options[::2], run.options[1::2], strict=True)
        options = {
            key[2:].replace("-", "_"): int(value) if value.isdigit() else value for key, value in pairs
        }
        result = egg_triton.optimize(ORDER_MATTERS.read_text(), "sm90", **options)
        assert identity(read_module(result.text)) == identity(read_module(example.programs[run.program].text))
        assert tuple(result.rules_used) == run.rules_used


def test_every_order_keeps_the_values(example):
    for letter in {run.program for run in example.runs if run.kind in ("order", "triton")}:
        assert egg_triton.check(ORDER_MATTERS.read_text(), example.programs[letter].text, effort=0.1)


@pytest.mark.parametrize(
    "path", [*sorted(KERNEL_IR.iterdir()), ROOT / "examples/mxfp4_matmul.ttir"], ids=lambda path: path.name
)
def test_saturation_is_never_dearer_than_an_order(path):
    if IS_TOO_OLD and "colStride" in path.read_text():
        pytest.skip("tensor memory in Triton 3.6's syntax")
    found = explore(path.read_text(), path.name, resolve())
    assert costs(found, "saturation")[0] <= min(costs(found, "order", "triton")) * (1 + 1e-9)


def test_a_set_that_acts_only_after_another_is_among_the_orders(tmp_path):
    """The second set matches what the first builds, and the third nothing."""
    sets = {
        "first": "(rewrite (math.exp x) (math.floor x))",
        "second": "(rewrite (math.floor x) (math.absf x))",
    }
    for name, rule in (sets | {"third": "(rewrite (math.sin x) x)"}).items():
        (tmp_path / f"{name}.egg").write_text(rule)
    found = explore(CHAIN, "k", resolve("sm90", "none", rule_files=sorted(tmp_path.glob("*.egg"))))
    programs = {run.options[-1]: run.program for run in found.runs if run.kind == "order"}
    assert programs.keys() == {"first,second", "second,first"} and found.idle == ["third"]
    assert programs["first,second"] == found.runs[0].program != programs["second,first"]


def test_too_many_orders_are_refused(tmp_path):
    for index in range(7):
        (tmp_path / f"s{index}.egg").write_text(f"(rewrite (math.exp x) (Number {index}.0 x))")
    with pytest.raises(InputError, match="too many orders"):
        explore(CHAIN, "k", resolve("sm90", "none", rule_files=sorted(tmp_path.glob("*.egg"))))


def test_programs_are_the_same_but_for_names_and_the_order_of_pure_ops():
    head, first, second, *rest = CHAIN.splitlines()
    reordered = "\n".join([head, second, first, *rest]).replace("%a", "%other")
    assert identity(read_module(reordered)) == identity(read_module(CHAIN))
    assert identity(read_module(CHAIN.replace("%a, %b", "%b, %a"))) != identity(read_module(CHAIN))
    stores = "tt.func @f(%p: !tt.ptr<f32>, %x: f32, %y: f32) {{ {} {} tt.return }}"
    both = [f"tt.store %p, %{name} : !tt.ptr<f32>\n" for name in "xy"]
    assert identity(read_module(stores.format(*both))) != identity(read_module(stores.format(*both[::-1])))


@pytest.mark.skipif(IS_TOO_OLD, reason="tensor memory in Triton 3.6's syntax")
def test_tritons_order_gives_an_accumulator_a_flag_only_where_triton_does():
    for target, expected in (("sm90", False), ("sm100", True)):
        text = kernel_ir(f"matmul_f16.{target}.optimize_accumulator_init.mlir")
        assert ("use-accumulator-flag" in egg_triton.optimize(text, schedule="triton").rules_used) == expected


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("cleanpu", "did you mean 'cleanup'"),
        ("cleanup,", "unknown rule set ''"),
        ("tf32x3", "--rules leaves out"),
        ("use-analysis", "not a stage"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message):
    with pytest.raises(InputError, match=message):
        egg_triton.optimize(CHAIN, rules="cleanup", schedule=schedule)


@needs_plugin
def test_the_command_writes_and_compiles_each_program(tmp_path):
    text = warm_ttir()
    done = run_cli(
        "explore", "-", "--target", "sm80", "--json", "--measure", "-o", tmp_path / "all", input=text
    )
    report = json.loads(done.stdout)
    assert {run["kind"] for run in report["runs"]} == {"saturation", "triton", "order", "budget"}
    assert None in [run["estimated_cost"] for run in report["runs"]]
    for letter, program in report["programs"].items():
        assert (tmp_path / f"all/{letter}.mlir").read_text() == program["text"]
        assert program["figures"]["registers"] > 0 and program["ms"] is None


def warm_ttir():
    with pretended_gpu():
        return warm(product, N=16).asm["ttir"]


@needs_plugin
def test_ttgir_is_compiled_too_and_a_target_without_a_back_end_is_refused():
    found = explore(kernel_ir("matmul_f16.sm90.optimize_accumulator_init.mlir"), "k", resolve(rules="none"))
    assert measuring.compile_each(found)["A"].figures.loop_matrix_instructions > 0
    with pytest.raises(InputError, match="no back end for ascend"):
        measuring.compile_each(explore(CHAIN, "k", resolve("ascend")))


@needs_plugin
def test_each_timed_launch_runs_its_own_program(card):  # noqa: F811
    """With no GPU, a binary's 'time' says how many dots it has."""
    card.ms = lambda metadata, programs: (
        next(Path(get_cache_manager(metadata.hash).cache_dir).glob("*.ttir")).read_text().count("tt.dot")
    )
    launch = partial(triton.jit(product.fn)[1,], *(array([1]) for _ in range(3)), N=16)
    found, builds = measuring.explore_launch(launch, None, ())
    dots = {letter: program.text.count("tt.dot") for letter, program in found.programs.items()}
    assert {letter: build.ms for letter, build in builds.items()} == dots
    assert len(set(dots.values())) > 1


@needs_plugin
@pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
def test_a_scripts_kernel_is_explored_and_timed_on_a_gpu():
    script = partial(run_script, str(ROOT / "examples/launch.py"), ())
    found, builds = measuring.explore_launch(script, None, ())
    print(table_of("Timed", builds))
    assert len(builds) == len(found.programs) > 1
    assert all(build.ms > 0 for build in builds.values() if not build.failure) and not builds["A"].failure


@pytest.mark.parametrize(
    ("is_best", "advice"),
    [
        (lambda order: True, "Every order costs the same"),
        (
            lambda order: order.index("b") < order.index("a"),
            "Run b before a; the worst order costs 50.0% more.",
        ),
        (lambda order: order == ("c", "a", "b"), "Run c before a, and a before b;"),
        (lambda order: order[-1] != "a", "Run a before c;"),
    ],
)
def test_the_conclusion_asks_no_more_of_an_order_than_it_must(is_best, advice):
    orders = [("order", ("--schedule", ",".join(x)), "BA"[is_best(x)]) for x in permutations("abc")]
    runs = [Run(*each, 0, 0.0, ()) for each in [("saturation", (), "A"), *orders]]
    found = Exploration(None, runs, {"A": DistinctResult("", 2.0), "B": DistinctResult("", 3.0)}, [], [])
    assert conclusion(found).startswith(advice)
    assert len(grouped(runs)) == 1 + len({run.program for run in runs[1:]})
