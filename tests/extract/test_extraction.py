"""The extractors, on graphs small enough to search whole; and emission's respect for scope."""

import itertools
import random
from graphlib import CycleError, TopologicalSorter

import pytest
from corpus import kernel_ir

import egg_triton
from egg_triton import optimize
from egg_triton.driver.engine import rewrite
from egg_triton.driver.settings import resolve
from egg_triton.extract.solve.checker import validate
from egg_triton.extract.solve.greedy import greedy
from egg_triton.extract.solve.ilp import improve
from egg_triton.extract.solve.problem import Candidate, Problem, needed
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.terms import CARRIED, Node

KERNEL = "matmul_tf32x3.sm90.f32_dot_tc.mlir"


def random_problem(seed, size=7):
    """Each e-class has a node on earlier ones, so a program exists; its other nodes may make cycles."""
    rng = random.Random(seed)

    def candidate(index, pool, name):
        children = tuple(rng.sample(pool, min(rng.randrange(3), len(pool))))
        head = CARRIED if len(children) == 2 and rng.random() < 0.2 else "op"
        return Candidate(Node(head, children, (index, name)), rng.randrange(1, 20))

    candidates = {
        index: [candidate(index, range(index), 0)]
        + [
            candidate(index, [i for i in range(size) if i != index], name)
            for name in range(1, rng.randrange(4))
        ]
        for index in range(size)
    }
    return Problem(candidates, [size - 1, size - 2])


def cost_of(problem, choice):
    """Infinite if it has a cycle."""
    live = needed(choice, problem.roots)
    try:
        TopologicalSorter({index: node.earlier for index, node in live.items()}).prepare()
    except CycleError:
        return float("inf")
    return sum(c.cost for index, node in live.items() for c in problem.candidates[index] if c.node == node)


def test_the_ilp_finds_the_cheapest_dag_where_greed_does_not():
    improved = 0
    for seed in range(120):
        problem = random_problem(seed)
        every = itertools.product(*([c.node for c in found] for found in problem.candidates.values()))
        best = min(cost_of(problem, dict(enumerate(nodes))) for nodes in every)
        start, possible = greedy(problem)
        assert best == cost_of(problem, improve(possible, start)) <= cost_of(problem, start) < float("inf"), (
            seed
        )
        improved += best < cost_of(problem, start)
    assert improved


def test_the_checker_refuses_a_hole_a_stranger_and_a_cycle():
    [(search, extraction)] = rewrite(read_module(kernel_ir(KERNEL)), resolve("sm90")).functions
    graph, choice = search.model.graph, extraction.choice
    validate(graph, choice)
    with pytest.raises(ValueError, match="has no node"):
        validate(graph, {index: node for index, node in choice.items() if index != graph.roots[0]})
    with pytest.raises(ValueError, match="is not in"):
        validate(graph, choice | {graph.roots[0]: Node("arith.addi")})
    nodes = [(index, node) for index, e_class in enumerate(graph.classes) for node in e_class.nodes]
    loops = {index: node for index, node in nodes if index in node.earlier}
    with pytest.raises(CycleError):
        validate(graph, dict(nodes[::-1]) | loops)


def with_rule(tmp_path, rule, text):
    (path := tmp_path / "mine.egg").write_text(rule)
    result = optimize(text, "sm90", rules="none", force="mine", rule_files=[path])
    assert egg_triton.check(text, result.text, effort=0.3)
    return result


def depth_of(text, name):
    """How many regions deep each op of that name is."""
    return [(len(line) - len(line.lstrip())) // 2 - 2 for line in text.splitlines() if f" {name} " in line]


GUARDED = """
tt.func @f(%x: i32, %y: i32, %n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> i32 : i32 {
    %r = arith.remui %x, %y : i32
    %d = arith.subi %x, %y : i32
    %t = arith.addi %s, %r : i32
    %u = arith.addi %t, %d : i32
    scf.yield %u : i32
  }
  tt.return %sum : i32
}"""


def test_what_is_invariant_leaves_its_loop_unless_it_can_trap(tmp_path):
    rules = """
    (rewrite (arith.remui x y) (arith.subi x (arith.muli (arith.divui x y) y)) :when ((written x)) :name "a")
    (rewrite (arith.subi x y) (arith.addi x (arith.muli y (Bits -1 y))) :when ((written y)) :name "b")"""
    text = with_rule(tmp_path, rules, GUARDED).text
    assert depth_of(text, "arith.divui") == [1]
    assert sorted(depth_of(text, "arith.muli")) == [0, 1]


def test_a_value_in_one_branch_is_not_used_in_the_other(tmp_path):
    text = """
    tt.func @f(%x: i32, %p: i1) -> i32 {
      %c2 = arith.constant 2 : i32
      %r = scf.if %p -> i32 {
        %a = arith.addi %x, %x : i32
        scf.yield %a : i32
      } else {
        %b = arith.muli %x, %c2 : i32
        %c = arith.xori %b, %x : i32
        scf.yield %c : i32
      }
      tt.return %r : i32
    }"""
    result = with_rule(tmp_path, "(rewrite (arith.muli x (Bits 2 x)) (arith.addi x x))", text)
    assert depth_of(result.text, "arith.addi") == [1, 1]


def test_two_loads_of_one_pointer_stay_apart(tmp_path):
    text = """
    tt.func @f(%p: !tt.ptr<i32>, %x: i32) -> i32 {
      %a = tt.load %p : !tt.ptr<i32>
      tt.store %p, %x : !tt.ptr<i32>
      %b = tt.load %p : !tt.ptr<i32>
      %d = arith.subi %a, %b : i32
      tt.return %d : i32
    }"""
    assert with_rule(tmp_path, "(rewrite (arith.subi x x) (Bits 0 x))", text).rules_used == []


def test_a_while_loops_body_is_rewritten():
    text = """
    !t = tensor<16x16xf32>
    tt.func @f(%a: !t, %b: !t, %n: i32) -> !t {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %r:2 = scf.while (%c = %b, %i = %c0) : (!t, i32) -> (!t, i32) {
        %more = arith.cmpi slt, %i, %n : i32
        scf.condition(%more) %c, %i : !t, i32
      } do {
      ^bb0(%c: !t, %i: i32):
        %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
        %j = arith.addi %i, %c1 : i32
        scf.yield %d, %j : !t, i32
      }
      tt.return %r#0 : !t
    }"""
    result = optimize(text, "sm90")
    assert "tf32x3" not in result.text
    assert egg_triton.check(text, result.text, effort=0.3)
