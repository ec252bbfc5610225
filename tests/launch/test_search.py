"""The search for a winner, on made-up timings, and the judging of leads and of numbers."""

import math
import random
from dataclasses import replace

import pytest

from egg_triton.extract.solve.constraints import Constraints
from egg_triton.launch.check import Referee, is_clearly_faster
from egg_triton.launch.sizes import describe, size_class
from egg_triton.launch.tuning.candidates import Field, Rival, Standing, opening, proposals, ranking
from egg_triton.launch.verdicts import Declined, Distance

LAUNCHED = Rival((), 4, 3)
STOCK = replace(LAUNCHED, steering=None, is_stock=True)


def forcing(*rules):
    return (("ttir", Constraints(forced=frozenset(rules))),)


def rules_of(rival):
    return {rule for _, each in rival.steering or () for rule in each.forced}


def search(field, standing_of):
    standings = {rival: standing_of(rival) for rival in (STOCK, LAUNCHED, *opening(field, True))}
    while rivals := proposals(field, standings):
        standings |= {rival: standing_of(rival) for rival in rivals}
    return standings


def timed(ms, **more):
    return Standing(ms=ms, is_checked=True, **more)


def test_rules_that_help_are_combined_and_crossed_with_warps_and_stages():
    worth = {"a": 0.7, "b": 0.8, "c": 0.9, "harms": 1.4}

    def standing_of(rival):
        shape = 1 + abs(math.log2(rival.warps / 8)) / 5 + abs(rival.stages - 6) / 10
        return timed(shape * math.prod(worth[rule] for rule in rules_of(rival)))

    standings = search(Field(LAUNCHED, True, True, [*map(forcing, worth)]), standing_of)
    assert ranking(standings)[0] == Rival(forcing("a", "b", "c"), 8, 6)
    assert len(standings) < 2 ** len(worth) * 5 * 8 / 8, "an eighth of all that could be tried"
    assert sum("harms" in rules_of(rival) for rival in standings) == 1


def test_a_rule_that_helps_only_beside_another_is_found():
    times = {frozenset(): 1, frozenset("a"): 0.8, frozenset("b"): 1.05, frozenset("ab"): 0.5}
    field = Field(LAUNCHED, False, False, [forcing("a"), forcing("b")])
    standings = search(field, lambda rival: timed(times[frozenset(rules_of(rival))]))
    assert ranking(standings)[0] == Rival(forcing("a", "b"), 4, 3)
    assert {(rival.warps, rival.stages) for rival in standings} == {(4, 3)}


def test_a_rival_that_is_fast_but_wrong_neither_leads_nor_is_followed():
    def standing_of(rival):
        return timed(0.1, fault="wrong") if "a" in rules_of(rival) else timed(1.0)

    standings = search(Field(LAUNCHED, True, True, [forcing("a")]), standing_of)
    assert ranking(standings)[0] == STOCK
    assert sum("a" in rules_of(rival) for rival in standings) == 1


def test_static_figures_spare_compiles_that_cannot_win():
    field, leader = Field(LAUNCHED, True, True), Rival((), 8, 4)
    standings = {STOCK: timed(2), LAUNCHED: timed(2), leader: timed(1)}
    assert {Rival((), 8, 6), Rival((), 4, 4)} < set(proposals(field, standings))
    standings |= {Rival((), 8, 5): Standing(fault="large", is_too_large=True), leader: timed(1, spills=4096)}
    assert {Rival((), 8, 6), Rival((), 4, 4)}.isdisjoint(proposals(field, standings))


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

    def keep_reference(self, kernel):
        pass

    def distances(self, kernel):
        error = kernel.pop(0)
        return {"C": error if isinstance(error, Distance) else Distance(error, error)}

    def rounding(self, output):
        return 1e-3


@pytest.mark.parametrize(
    ("stock", "rival", "options", "fault"),
    [
        ([0, 0, 0], [1e-4] * 3, {}, ""),
        ([0, 0, 0], [0, 0, 2e-3], {}, "C is off by 2.0e-03"),
        ([0, 0, 0], [math.nan] * 3, {}, "C is off by nan"),
        ([0, 0, 0], [Distance(1e-4, 0.5)] * 3, {}, "5.0e-01 at worst"),
        ([0, 0, 0], [1e-6, 1e-6, 2e-6], {}, "differ from run to run"),
        ([0, 0, 0], [1e-6, 1e-6, 2e-6], {"has_atomics": True}, ""),
        ([0, 1e-3, 0], [2e-3, 3e-3, 2e-3], {}, ""),
        ([0, 0, 0], [2e-3] * 3, {"allowance": 2e-3}, ""),
    ],
)
def test_numbers_are_checked_over_several_runs(stock, rival, options, fault):
    found = Referee(Scripted(), stock, **{"allowance": 0, "has_atomics": False} | options).fault(rival)
    assert (fault in found, bool(found)) == (True, bool(fault))


@pytest.mark.parametrize(
    ("stock", "for_now"), [([Distance(0, 0, is_empty=True)] * 3, True), ([0, 1, 0], False)]
)
def test_a_reference_that_proves_nothing_is_declined(stock, for_now):
    with pytest.raises(Declined, match="no rival's numbers can be checked") as caught:
        Referee(Scripted(), stock, 0, False)
    assert caught.value.for_now == for_now


def test_sizes_within_a_factor_of_four_share_a_class():
    classes = [size_class(programs, ["x", 4096], [1]) for programs in (63, 64, 255, 256)]
    assert classes[0] != classes[1] == classes[2] != classes[3]
    assert describe(classes[1], ["K"]) == "programs 64-255, K 4096-16383"
