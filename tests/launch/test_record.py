"""The tuning record's versions, and several processes at one record."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from corpus import ROOT

from egg_triton import InputError
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.launch.record import (
    LaunchWinner,
    Shape,
    Winner,
    keep_launch_winner,
    keep_winner,
    read_record,
    turn_to_tune,
)

RELEASED = ROOT / "tests/data/tuning/version-1.json"
"""Written by the first release's own code."""
WINNER = LaunchWinner("k", "cuda:90", ["a"], 1.5, {"ttir": Constraints(frozenset("a"))}, 3.0, Shape(8, 4))


def test_a_record_of_the_first_release_opens_whole_and_stays_whole(tmp_path):
    steering = Constraints(
        *(frozenset([name]) for name in ("round-by-ptx", "split-tf32x3", "transpose-tf32x3"))
    )
    held = read_record(RELEASED).kernels
    assert sorted(held.values(), key=lambda each: each.ms) == [
        Winner("matmul_f32", "cuda:90", ["round-by-ptx", "split-tf32x3"], 0.0464, {"ttir": steering}),
        Winner("matmul_mx", "cuda:90", ["decompose-scaled-dot"], 1.25, {}),
        Winner("attention", "hip:gfx942", [], 2, None),
    ]
    released = json.loads(RELEASED.read_text())
    shutil.copy(RELEASED, path := tmp_path / "tuning.json")
    keep_winner(path, *next(iter(held.items())))
    assert json.loads(path.read_text()) == released
    keep_launch_winner(path, "k", "card: programs 1-3", WINNER)
    assert json.loads(path.read_text()).items() >= {"version": 2, "kernels": released["kernels"]}.items()
    assert read_record(path).launches == {"k": {"card: programs 1-3": WINNER}}


def test_the_first_winner_of_a_class_stands(tmp_path):
    path, other = tmp_path / "tuning.json", replace(WINNER, options=None)
    kept = [
        keep_launch_winner(path, "k", sizes, each)
        for sizes, each in [("a", WINNER), ("a", other), ("b", other)]
    ]
    assert kept == [WINNER, WINNER, other]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"num_warps": 8', '"num_warps": 7', "launches.k.a.options.num_warps: Input should be 1, 2, 4"),
        ('"num_stages": 4', '"num_stages": "4"', "num_stages: Input should be a valid integer"),
        ('"ms": 1.5', '"ms": -1', "ms: Input should be greater than or equal to 0"),
        ('"ms": 1.5', '"ms": NaN', "ms: Input should be a finite number"),
        ('"forced"', '"froced"', "steering.ttir.froced: Unexpected"),
    ],
)
def test_a_bad_field_is_named(old, new, message, tmp_path):
    keep_launch_winner(path := tmp_path / "tuning.json", "k", "a", WINNER)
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
