"""The tuning record's versions, and several processes at one record."""

import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import triton
from corpus import ROOT
from plugged import SM80, isolated, needs_plugin, product_source, rules_of  # noqa: F401
from stock import IS_REFERENCE

import egg_triton
from egg_triton import InputError
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.launch import record
from egg_triton.launch.record import Shape, Winner, keep_winner, read_record, turn_to_tune

RELEASED = ROOT / "tests/data/tuning"
"""Written by the releases' own code."""
WINNER = Winner("k", "cuda:90", ["a"], 1.5, {"ttir": Constraints(frozenset("ab"))}, 3.0, Shape(8, 4))


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_record_opens_whole_and_stays_whole(version, tmp_path):
    released = json.loads((RELEASED / f"version-{version}.json").read_text())
    shutil.copy(RELEASED / f"version-{version}.json", path := tmp_path / "tuning.json")
    held = read_record(path).winners
    keep_winner(path, "k", "", WINNER)
    assert read_record(path).winners == held | {"k": {"": WINNER}}
    now = json.loads(path.read_text())["winners"]
    scopes = {key: {"": each} for key, each in released["kernels"].items()} | released.get("launches", {})
    assert len(scopes) == 3
    for key, scope, old in ((key, *item) for key, some in scopes.items() for item in some.items()):
        old["constraints"] = old.pop("steering")
        assert old.items() <= now[key][scope].items()


def test_a_record_of_format_3_opens_whole_and_stays_whole(tmp_path):
    released = json.loads((RELEASED / "version-3.json").read_text())["winners"]
    shutil.copy(RELEASED / "version-3.json", path := tmp_path / "tuning.json")
    keep_winner(path, "k", "", WINNER)
    now = json.loads(path.read_text())["winners"]
    held = [(key, *item) for key, some in released.items() for item in some.items()]
    assert len(held) == 2 and all(now[key][scope] == old | {"recipe": ""} for key, scope, old in held)


@pytest.mark.parametrize(
    ("scope", "recipe", "message"),
    [("", "merge:x=2", "needs a class of sizes"), ("any", "merge:x=3", "expected a form such as merge:x=2")],
)
def test_a_recipe_that_no_launch_could_follow_is_refused(scope, recipe, message, tmp_path):
    keep_winner(path := tmp_path / "tuning.json", "k", scope, replace(WINNER, recipe=recipe))
    with pytest.raises(InputError, match=f"damaged: .*{message}"):
        read_record(path)


@pytest.mark.skipif(not IS_REFERENCE, reason="a winner holds for one Triton")
def test_a_compile_follows_a_winner_of_release_0_1_unless_its_rule_is_gone(tmp_path):
    with egg_triton.enable(tuning=RELEASED / "version-2.json"):
        kernel = triton.compile(product_source(), SM80)
    assert "round-by-integers" in rules_of(kernel)
    assert kernel.metadata.egg_triton_notes == ["chosen by the tuning record"]
    (path := tmp_path / "tuning.json").write_text(
        (RELEASED / "version-2.json").read_text().replace("by-int", "by-x")
    )
    with (
        egg_triton.enable(tuning=path),
        pytest.warns(RuntimeWarning, match="needs the rule 'round-by-xegers'"),
    ):
        assert rules_of(triton.compile(product_source(), SM80))


def test_the_first_winner_of_a_scope_stands(tmp_path):
    path, other = tmp_path / "tuning.json", replace(WINNER, options=None)
    kept = [keep_winner(path, "k", *each) for each in [("a", WINNER), ("a", other), ("b", other)]]
    assert kept == [WINNER, WINNER, other]
    assert keep_winner(path, "k", "a", other, replaces=True) == other


@pytest.mark.filterwarnings("ignore:This process")
def test_a_child_that_is_forked_during_a_write_does_not_keep_the_lock(tmp_path, monkeypatch):
    reading, writing = os.pipe()

    def fork(path, text):
        if not os.fork():
            os._exit(len(os.read(reading, 1)))

    with monkeypatch.context() as patch:
        patch.setattr(record, "write_text", fork)
        keep_winner(path := tmp_path / "tuning.json", "k", "", WINNER)
    with open(f"{path}.lock") as lock:
        try:
            record.fcntl.flock(lock, record.fcntl.LOCK_EX | record.fcntl.LOCK_NB)
        finally:
            os.write(writing, b".")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"num_warps": 8', '"num_warps": 7', "winners.k.a.options.num_warps: Input should be 1, 2, 4"),
        ('"num_stages": 4', '"num_stages": "4"', "num_stages: Input should be a valid integer"),
        ('"ms": 1.5', '"ms": -1', "ms: Input should be greater than or equal to 0"),
        ('"ms": 1.5', '"ms": NaN', "ms: Input should be a finite number"),
        ('"forced"', '"froced"', "constraints.ttir.froced: Unexpected"),
    ],
)
def test_a_bad_field_is_named(old, new, message, tmp_path):
    keep_winner(path := tmp_path / "tuning.json", "k", "a", WINNER)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_record(path)


def test_a_process_waits_only_for_the_same_subject_and_never_for_ever(tmp_path):
    holds = (
        "import sys, pathlib; from egg_triton.launch.record import turn_to_tune\n"
        "with turn_to_tune(pathlib.Path(sys.argv[1]), 'same', 1): print(flush=True); input()"
    )
    path = tmp_path / "tuning.json"
    with subprocess.Popen(
        [sys.executable, "-c", holds, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        started = time.monotonic()
        with turn_to_tune(path, "same", 0.3):
            assert time.monotonic() - started >= 0.3
        with turn_to_tune(path, "another", 1e9):
            other.communicate(b"\n")
    with turn_to_tune(path, "same", 1e9):
        assert other.returncode == 0


def _write_many(path, writer):
    def write(number):
        keep_winner(path, f"{writer}-{number}", "", WINNER)
        assert f"{writer}-{number}" in read_record(path).winners

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(12)))


def test_writers_in_threads_and_processes_lose_nothing(tmp_path):
    path = tmp_path / "new folder" / "tuning.json"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        list(processes.map(partial(_write_many, path), range(4)))
    assert read_record(path).winners == {
        f"{writer}-{number}": {"": WINNER} for writer in range(4) for number in range(12)
    }


@needs_plugin
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"version": 1,\n "kernels": {', r"tuning.json:2:14: this tuning record is damaged"),
        (b"", "damaged"),
        (b"[" * 100_000, "too long or too deep"),
        (b'{"version": 5, "kernels": {}}', "tuning format 5 is unknown"),
        (b'{"version": 1, "kernels": {"x": {}}}', "steering: Field required"),
        (b"\xff\xfe", "not UTF-8"),
    ],
    ids=["cut", "empty", "deep", "newer", "entry", "bytes"],
)
def test_a_damaged_record_is_reported_and_left_alone(content, message, tmp_path):
    (path := tmp_path / "tuning.json").write_bytes(content)
    with pytest.warns(RuntimeWarning, match=message), egg_triton.enable(tuning=path):
        assert rules_of(triton.compile(product_source("ieee"), SM80)) == []
    for refusing in (
        partial(egg_triton.enable, tuning=path, strict=True),
        partial(egg_triton.tune, pytest.fail, tuning=path),
        partial(keep_winner, path, "k", "", WINNER),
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
    [scopes] = read_record(path).winners.values()
    assert [(each.chosen_by, each.options) for each in scopes.values()] == [
        ("tuning", Shape(8, 4)),
        ("trial", None),
    ]


def test_a_record_saved_on_windows_is_read(tmp_path):
    keep_winner(path := tmp_path / "tuning.json", "k", "", WINNER)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_record(path).winners == {"k": {"": WINNER}}


def _with_another_value(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _with_another_value(value[key], rng)
        return value
    return rng.choice([None, True, -1, 10**400, float("nan"), "", "\ud800", [], [[]], [1], {}, {"ttir": {}}])


def test_a_mutated_record_is_refused_or_survives_being_added_to(tmp_path):
    rng, refused = random.Random(0), 0
    keep_winner(path := tmp_path / "tuning.json", "k", "", WINNER)
    good = path.read_bytes()
    for trial in range(1000):
        at = rng.randrange(len(good))
        mutated = good[:at] + rng.randbytes(rng.randrange(2)) + good[at + rng.randrange(4) :]
        if trial % 2:
            mutated = json.dumps(_with_another_value(json.loads(good), rng)).encode()
        path.write_bytes(mutated)
        try:
            before = read_record(path).winners
        except egg_triton.InputError as error:
            refused += 1
            assert str(error).startswith(str(path))
            continue
        keep_winner(path, "new", "", WINNER)
        assert read_record(path).winners == before | {"new": {"": WINNER}}
    assert 500 < refused < 950
