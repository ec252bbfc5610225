"""The search for a winner, on made-up timings, and the judging of leads and of numbers."""

import math
import random

import pytest

from egg_triton.backend.plans import Candidate
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.ir.recipes import read_recipe
from egg_triton.launch.check import Check, Standard
from egg_triton.launch.effects import Effects
from egg_triton.launch.launches import Declined, Distance, describe, size_class
from egg_triton.launch.timer import is_clearly_faster
from egg_triton.launch.tuning.candidates import Space, Standing, opening, proposals, ranking

LAUNCHED = Candidate((), 4, 3)
STOCK = LAUNCHED.running(None)


def forcing(*rules):
    return (("ttir", Constraints(forced=frozenset(rules))),)


def rules_of(candidate):
    return {rule for _, each in candidate.program or () for rule in each.forced}


def search(space, standing_of):
    standings = {candidate: standing_of(candidate) for candidate in (STOCK, LAUNCHED, *opening(space, True))}
    while candidates := proposals(space, standings):
        standings |= {candidate: standing_of(candidate) for candidate in candidates}
    return standings


def timed(ms, **more):
    return Standing(ms=ms, is_checked=True, **more)


def test_rules_that_help_are_combined_and_crossed_with_warps_and_stages():
    worth = {"a": 0.7, "b": 0.8, "c": 0.9, "harms": 1.4}

    def standing_of(candidate):
        shape = 1 + abs(math.log2(candidate.warps / 8)) / 5 + abs(candidate.stages - 6) / 10
        return timed(shape * math.prod(worth[rule] for rule in rules_of(candidate)))

    standings = search(Space(LAUNCHED, True, True, [*map(forcing, worth)]), standing_of)
    assert ranking(standings)[0] == Candidate(forcing("a", "b", "c"), 8, 6)
    assert len(standings) < 2 ** len(worth) * 5 * 8 / 8, "an eighth of all that could be tried"
    assert sum("harms" in rules_of(candidate) for candidate in standings) == 1


def test_a_larger_tile_finds_its_own_warps_and_the_descriptors_that_pay_only_beside_it():
    offers = ["merge:x=2,along=0", "split=2,along=1", "known:K=64", "known:K=64 tma:A", "reverse:x"]

    def standing_of(candidate):
        steps = {step.kind: step.count for step in candidate.recipe}
        tile = steps.get("merge", 1) / steps.get("split", 1)
        ms = 1 + abs(math.log2(tile / 4)) / 4 + abs(math.log2(candidate.warps / tile / 4)) / 2
        return timed(
            ms * (0.9 if "known" in steps else 1) * ((0.8 if tile > 2 else 1.3) if "tma" in steps else 1)
        )

    standings = search(Space(LAUNCHED, True, False, recipes=[*map(read_recipe, offers)]), standing_of)
    assert ranking(standings)[0] == Candidate((), 16, 3, read_recipe("known:K=64 merge:x=4,along=0 tma:A"))
    assert len(standings) < 60


def test_a_tile_that_loses_by_little_is_tried_with_descriptors():
    times = {(): 1, ("merge",): 1.1, ("known", "tma"): 1.3, ("known", "merge", "tma"): 0.7}
    space = Space(LAUNCHED, False, False, recipes=[*map(read_recipe, ["merge:x=2", "known:K=64 tma:A"])])
    standings = search(space, lambda each: timed(times.get(tuple(x.kind for x in each.recipe), 2)))
    assert standings[ranking(standings)[0]].ms == 0.7


def test_a_loops_own_stages_are_varied_in_place_of_the_launchs():
    space = Space(LAUNCHED, False, True, recipes=[read_recipe("stages=3")])
    standings = search(space, lambda each: timed(1 + abs(each.recipe[0].count - 7) if each.recipe else 9))
    assert ranking(standings)[0] == Candidate((), 4, 3, read_recipe("stages=7"))


@pytest.mark.parametrize(("ms", "is_split"), [(0.02, False), (0.2, True)])
def test_a_sum_is_not_split_where_the_second_launch_would_take_longer_than_the_kernel(ms, is_split):
    space = Space(LAUNCHED, False, False, recipes=[read_recipe("split-k=2")])
    standings = search(space, lambda each: timed(ms / (1 + len(each.recipe))))
    assert any(each.recipe for each in standings) == is_split
    standings[LAUNCHED.taking(*space.recipes[0])] = timed(ms / 2)
    assert bool(ranking(standings)[0].recipe) == is_split


def test_a_move_that_is_being_compiled_is_not_begun_again_on_a_new_leader():
    space, leader = Space(LAUNCHED, False, False, [forcing("a"), forcing("b")]), Candidate((), 8, 3)
    found = proposals(space, {LAUNCHED: timed(2), leader: timed(1)}, [LAUNCHED.running(forcing("a"))])
    assert found == [leader.running(forcing("b"))]


def test_a_rule_that_helps_only_beside_another_is_found():
    times = {frozenset(): 1, frozenset("a"): 0.8, frozenset("b"): 1.05, frozenset("ab"): 0.5}
    space = Space(LAUNCHED, False, False, [forcing("a"), forcing("b")])
    standings = search(space, lambda candidate: timed(times[frozenset(rules_of(candidate))]))
    assert ranking(standings)[0] == Candidate(forcing("a", "b"), 4, 3)
    assert {(candidate.warps, candidate.stages) for candidate in standings} == {(4, 3)}


def test_a_candidate_that_is_fast_but_wrong_neither_leads_nor_is_followed():
    def standing_of(candidate):
        return timed(0.1, fault="wrong") if "a" in rules_of(candidate) else timed(1.0)

    standings = search(Space(LAUNCHED, True, True, [forcing("a")]), standing_of)
    assert ranking(standings)[0] == STOCK
    assert sum("a" in rules_of(candidate) for candidate in standings) == 1


def test_static_figures_spare_compiles_that_cannot_win():
    space, leader = Space(LAUNCHED, True, True), Candidate((), 8, 4)
    standings = {STOCK: timed(2), LAUNCHED: timed(2), leader: timed(1)}
    assert {Candidate((), 8, 6), Candidate((), 4, 4)} < set(proposals(space, standings))
    standings |= {
        Candidate((), 8, 5): Standing(fault="large", is_too_large=True),
        leader: timed(1, spills=4096),
    }
    assert {Candidate((), 8, 6), Candidate((), 4, 4)}.isdisjoint(proposals(space, standings))


def test_noise_does_not_change_the_leader():
    assert ranking({STOCK: timed(1), LAUNCHED: timed(0.99)})[0] == STOCK
    assert ranking({STOCK: timed(1), LAUNCHED: timed(0.97)})[0] == LAUNCHED


def test_a_lead_counts_only_if_it_beats_the_noise():
    rng = random.Random(0)

    def wins(ratio, noise):
        def times(scale):
            return [scale * rng.gauss(1, noise) for _ in range(21)]

        return sum(is_clearly_faster(times(ratio), times(1)) for _ in range(200))

    assert wins(0.99, 0.001) == 0
    assert wins(1, 0.1) < 15
    assert wins(0.95, 0.01) == 200


class Scripted:
    """A bench on which a kernel is the list of its runs' errors."""

    def __init__(self, rounding=1e-3):
        self.rounding = lambda output: rounding

    def keep_reference(self, kernel, expected):
        pass

    def distances(self, kernel):
        error = kernel.pop(0)
        return {"C": error if isinstance(error, Distance) else Distance(error, error)}


@pytest.mark.parametrize(
    ("stock", "ours", "effects", "standard", "fault"),
    [
        ([0, 0], [1e-4] * 3, {}, {}, ""),
        ([0, 0], [0, 0, 2e-3], {}, {}, "C is off by 2.0e-03"),
        ([0, 0], [math.nan] * 3, {}, {}, "C is off by nan"),
        ([0, 0], [Distance(1e-4, 0.5)] * 3, {}, {}, "5.0e-01 at worst"),
        ([0, 0], [1e-6, 1e-6, 2e-6], {}, {}, "differ from run to run"),
        ([0, 0], [1e-6, 1e-6, 2e-6], {"updated": {"C"}}, {}, ""),
        ([0, 1e-3], [2e-3, 3e-3, 2e-3], {}, {}, ""),
        ([0, 0], [2e-3] * 3, {}, {"max_error": 2e-3}, ""),
        ([0, 0], [Distance(1.4e-3, 1e-2)] * 3, {"rounds_sums": 2**-7}, {}, ""),
        ([0, 0], [Distance(2e-3, 1e-2)] * 3, {"rounds_sums": 2**-7}, {}, "off by"),
        ([0, 0], [1e-9] * 3, {}, {"is_bitwise": True}, "low bits"),
        ([0, 0], [0.1] * 3, {}, {"tolerance": 0.2}, ""),
    ],
)
def test_numbers_are_checked_over_several_runs(stock, ours, effects, standard, fault):
    check = Check(Scripted(), stock, Effects(**effects), Standard(**standard))
    found = check.fault(check.runs(ours))
    assert (fault in found, bool(found)) == (True, bool(fault))


def test_a_split_sum_may_differ_by_a_long_sums_drift_but_not_by_a_lost_trip():
    check = Check(Scripted(1e-5), [0, 0], Effects(), Standard())
    drifted, lost = check.runs([4e-5] * 3), check.runs([1e-2] * 3)
    assert check.fault(drifted) and not check.fault(drifted, splits_sums=True)
    assert check.fault(lost, splits_sums=True)


@pytest.mark.parametrize(
    ("share", "is_tipped", "passes"), [(1e-9, False, False), (1e-4, True, True), (0.1, True, False)]
)
def test_integers_must_be_equal_unless_a_sum_can_tip_a_few(share, is_tipped, passes):
    check = Check(Scripted(None), [0, 0], Effects(decides_by_sums=is_tipped), Standard())
    assert (not check.fault(check.runs([share] * 3))) == passes


def test_a_reference_that_wavers_is_declined():
    with pytest.raises(Declined, match="differ from run to run"):
        Check(Scripted(), [0, 1], Effects(), Standard())


def test_sizes_within_a_factor_of_four_share_a_class():
    classes = [size_class(programs, ["x", 4096], [1]) for programs in (63, 64, 255, 256)]
    assert classes[0] != classes[1] == classes[2] != classes[3]
    assert describe(classes[1], ["K"]) == "programs 64-255, K 4096-16383"
