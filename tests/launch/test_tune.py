"""`tune` short of the GPU: its candidates, its choice, and its record."""

import json
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import triton
from corpus import ROOT
from plugged import SM80, SM90, isolated, needs_plugin, product_source, rules_of  # noqa: F401

import egg_triton
from egg_triton.api.tune import candidates, fastest
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.launch.compare.builds import Build
from egg_triton.launch.launches import Subject
from egg_triton.launch.record import Winner, keep_winner, read_record, record_path
from egg_triton.plugin import switch as plugin

WINNER = Winner("k", "cuda:90", ["a"], 1.5, {"ttir": Constraints(frozenset("ab"), avoided=frozenset("c"))})


def candidates_of(source, limit=3, **options):
    subject = Subject("product", "cuda:80", partial(triton.compile, source, SM80))
    return candidates(subject, plugin.activation_for(**options), limit)


@needs_plugin
def test_each_candidate_is_another_binary_and_the_record_brings_it_back():
    identity, steerings = candidates_of(product_source(), target="a100")
    assert len(steerings) == 3
    binaries = []
    for constraints in steerings:
        with plugin.using(replace(plugin.activation_for(), constraints=constraints)):
            binaries.append(triton.compile(product_source(), SM80).asm["ptx"])
    assert len(set(binaries)) == 3
    binaries.append(triton.compile(product_source(), SM80).asm["ptx"])
    egg_triton.enable()
    for constraints, binary in zip([*steerings, None], binaries, strict=True):
        keep_winner(record_path(None), identity, replace(WINNER, steering=constraints))
        plugin.reread_record(record_path(None))
        assert triton.compile(product_source(), SM80).asm["ptx"] == binary


@needs_plugin
@pytest.mark.parametrize(
    ("options", "target", "launch"),
    [
        ({"tuning": "none"}, SM80, {}),
        ({"max_error": 1e-9}, SM80, {}),
        ({}, SM90, {}),
        ({}, SM80, {"num_warps": 2}),
    ],
)
def test_a_winner_holds_only_for_what_was_tuned(options, target, launch):
    keep_winner(record_path(None), candidates_of(product_source(), 1)[0], replace(WINNER, steering=None))
    with egg_triton.enable(**options):
        assert rules_of(triton.compile(product_source(), target, launch))


@needs_plugin
def test_what_is_forced_is_not_varied():
    assert candidates_of(product_source(), force="tf32x3")[1] == [{}]


@needs_plugin
def test_a_kernel_that_no_rule_changes_has_no_candidates():
    assert candidates_of(product_source("ieee"))[1] == []


@pytest.mark.parametrize(
    ("times", "wrong", "winner"),
    [
        ((3, 2, 1), "", "2"),
        ((3, 2, 1), "2", "1"),
        ((1, 2, 3), "", "stock"),
        ((1, 2, 3), "stock", "1"),
        ((1.995, 2, 1.99), "", "1"),
        ((3, 2, 1), "1 2", None),
    ],
)
def test_the_fastest_right_build_wins(times, wrong, winner):
    labels = ["stock", "1", "2"]
    builds = {
        label: Build(ms=ms, is_right=label not in wrong) for label, ms in zip(labels, times, strict=True)
    }
    assert fastest(builds | {"3": Build(failure="too large"), "4": Build(ms=0.1)}) == winner


def _write_many(path, writer):
    def write(number):
        keep_winner(path, f"{writer}-{number}", WINNER)
        assert f"{writer}-{number}" in read_record(path).kernels

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(12)))


def test_writers_in_threads_and_processes_lose_nothing(tmp_path):
    path = tmp_path / "new folder" / "tuning.json"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        list(processes.map(partial(_write_many, path), range(4)))
    assert read_record(path).kernels == {
        f"{writer}-{number}": WINNER for writer in range(4) for number in range(12)
    }


@needs_plugin
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"version": 1,\n "kernels": {', r"tuning.json:2:14: this tuning record is damaged"),
        (b"", "damaged"),
        (b"[" * 100_000, "too long or too deep"),
        (b'{"version": 3, "kernels": {}}', "tuning format 3 is unknown"),
        (b'{"version": 1, "kernels": {"x": {}}}', "kernels.x.kernel: Field required"),
        (b"\xff\xfe", "not UTF-8"),
    ],
    ids=["cut", "empty", "deep", "newer", "entry", "bytes"],
)
def test_a_damaged_record_is_reported_and_left_alone(content, message, tmp_path):
    (path := tmp_path / "tuning.json").write_bytes(content)
    with pytest.warns(RuntimeWarning, match=message), egg_triton.enable(tuning=path):
        assert plugin.current().winners == {}
    for refusing in (
        partial(egg_triton.enable, tuning=path, strict=True),
        partial(egg_triton.tune, pytest.fail, tuning=path),
        partial(keep_winner, path, "k", WINNER),
    ):
        with pytest.raises(egg_triton.InputError, match=message):
            refusing()
    assert path.read_bytes() == content


@needs_plugin
def test_a_record_that_is_named_and_missing_is_reported(tmp_path):
    with pytest.warns(RuntimeWarning, match="no such tuning record"):
        egg_triton.enable(tuning=tmp_path / "typo.json")


def test_the_manuals_record_is_read(tmp_path):
    manual = (ROOT / "docs/tuning.md").read_text(encoding="utf-8")
    (path := tmp_path / "tuning.json").write_text(manual.split("```json")[1].split("```")[0])
    [winner] = read_record(path).kernels.values()
    assert winner.steering == {"ttir": Constraints(avoided=frozenset({"transpose-tf32x3"}))}
    [classes] = read_record(path).launches.values()
    assert [each.options.num_warps for each in classes.values()] == [8]


def test_a_record_saved_on_windows_is_read(tmp_path):
    keep_winner(path := tmp_path / "tuning.json", "k", WINNER)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_record(path).kernels == {"k": WINNER}


def _with_another_value(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _with_another_value(value[key], rng)
        return value
    return rng.choice([None, True, -1, 10**400, float("nan"), "", "\ud800", [], [[]], [1], {}, {"ttir": {}}])


def test_a_mutated_record_is_refused_or_survives_being_added_to(tmp_path):
    rng, refused = random.Random(0), 0
    keep_winner(path := tmp_path / "tuning.json", "k", WINNER)
    good = path.read_bytes()
    for trial in range(1000):
        at = rng.randrange(len(good))
        mutated = good[:at] + rng.randbytes(rng.randrange(2)) + good[at + rng.randrange(4) :]
        if trial % 2:
            mutated = json.dumps(_with_another_value(json.loads(good), rng)).encode()
        path.write_bytes(mutated)
        try:
            before = read_record(path).kernels
        except egg_triton.InputError as error:
            refused += 1
            assert str(error).startswith(str(path))
            continue
        keep_winner(path, "new", WINNER)
        assert read_record(path).kernels == before | {"new": WINNER}
    assert 500 < refused < 950
