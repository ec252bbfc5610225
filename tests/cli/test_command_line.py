"""What every command shares: the version, completion, plain output and a quick start."""

import os
import subprocess
import sys

import pytest
import triton
from corpus import run_cli

import egg_triton


def test_the_version_names_tritons_too():
    assert run_cli("--version").stdout.startswith(
        f"egg-triton {egg_triton.__version__} (Triton {triton.__version__}, egglog 14."
    )


@pytest.mark.parametrize(
    ("line", "offered"), [("egg-triton tu", "tune"), ("egg-triton exec --stri", "--strict")]
)
def test_the_shell_is_offered_commands_and_options(line, offered):
    asked = {"_EGG_TRITON_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert run_cli(env=os.environ | asked).stdout.split() == [offered]


@pytest.mark.parametrize("arguments", [["--help"], ["rules", "--help"], ["opt", "--no-such-option"]])
def test_piped_help_and_errors_have_no_colours_or_boxes(arguments):
    done = run_cli(*arguments)
    assert "Usage: egg-triton" in (output := done.stdout + done.stderr)
    assert output.isascii()
    assert "\x1b" not in output


def test_starting_imports_no_compiler_or_solver():
    probe = "import sys, egg_triton.cli.commands; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert {"triton", "torch", "egglog", "highspy", "pygraphviz"}.isdisjoint(imported)
