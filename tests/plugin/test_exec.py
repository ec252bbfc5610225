"""`egg-triton exec`, and the import hook that lets it wait for Triton and torch."""

import json
import os
import subprocess
import sys
from importlib import import_module

import pytest
from corpus import ROOT, run_cli
from plugged import isolated, needs_plugin  # noqa: F401

from egg_triton.plugin.patches import Patch, Patches

COMPILES = f"""
import json, os, subprocess, sys
early = "triton" in sys.modules or "numpy" in sys.modules
if sys.argv[1:] != ["child"]:
    subprocess.run([sys.executable, os.path.abspath(__file__), "child"], cwd="/", check=True)
sys.path.append({str(ROOT / "tests")!r})
import plugged, triton
rules = plugged.rules_of(triton.compile(plugged.product_source(), plugged.SM80))
print(json.dumps([__name__, sys.argv[1:], early, rules]))
sys.exit(0 if sys.argv[1:] == ["child"] else 7)
"""


@needs_plugin
def test_a_script_and_its_children_compile_through_the_plugin(tmp_path):
    (tmp_path / "my script.py").write_text(COMPILES)
    (tmp_path / "own.toml").write_text('base = "sm80"')
    options = ["-v", "--target", "own.toml", "--force", "round-by-integers"]
    done = run_cli("exec", *options, "my script.py", "--help", "--force", "$HOME", cwd=tmp_path)
    child, parent = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 7
    assert parent[:3] == ["__main__", ["--help", "--force", "$HOME"], False]
    assert "round-by-integers" in child[3]
    assert parent[3] == child[3]
    assert done.stderr.count("egg-triton: product: ") == 2


@needs_plugin
def test_a_module_runs_and_the_users_sitecustomize_is_kept(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'theirs'")
    (tmp_path / "shown.py").write_text(
        "import sitecustomize, triton, egg_triton.plugin.switch as p\n"
        "print(sitecustomize.MARK, p.current().strict)"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = run_cli("exec", "--strict", "-m", "shown", env=os.environ | {"PYTHONPATH": path})
    assert (done.stdout, done.stderr) == ("theirs True\n", "")


@needs_plugin
@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["absent.py"], "absent.py: No such file"), (["--rules", "tf32", __file__], "unknown rule set 'tf32'")],
)
def test_bad_input_is_refused_before_the_script_starts(arguments, message):
    done = run_cli("exec", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


REPORTS = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
import egg_triton, plugged, triton
if "enable" in sys.argv:
    egg_triton.enable()
sys.exit(7 * bool(plugged.rules_of(triton.compile(plugged.product_source(), plugged.SM80))))
"""


@needs_plugin
def test_a_command_on_the_path_runs_and_reports():
    path = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    done = run_cli("exec", "--report", "env", os.path.basename(sys.executable), "-c", REPORTS, env=path)
    assert done.returncode == 7
    assert done.stderr.startswith("egg-triton: product: changed by ") and done.stderr.count("\n") == 1


@needs_plugin
@pytest.mark.parametrize(("value", "words", "status"), [("1", [], 7), ("0", ["enable"], 0), ("", [], 0)])
def test_the_environment_has_the_last_word(value, words, status):
    command = [sys.executable, "-c", REPORTS, *words]
    assert subprocess.run(command, env=os.environ | {"EGG_TRITON": value}, check=False).returncode == status


GUEST = f"""
import atexit, gc, logging, os, pathlib, sys, threading
sys.path += [{str(ROOT / "tests")!r}, pathlib.Path("no text")]
import egg_triton, plugged, triton
logging.basicConfig(level=logging.INFO)
gc.disable = sys.setswitchinterval = None
egg_triton.enable(strict=True)
kernel = {str(ROOT / "examples/mxfp4_matmul.ttir")!r}
atexit.register(lambda: print(bool(plugged.rules_of(triton.compile(kernel, plugged.SM80)))))
"""


@needs_plugin
def test_it_is_a_quiet_guest_even_as_python_shuts_down():
    done = subprocess.run([sys.executable, "-c", GUEST], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_a_patch_waits_for_its_module_and_says_if_its_attribute_is_gone(tmp_path, monkeypatch):
    (tmp_path / "patched_later.py").write_text("value = 1")
    monkeypatch.syspath_prepend(tmp_path)
    patches = Patches(
        Patch("patched_later", "patched_later", name, lambda stock: stock + 1) for name in ("value", "gone")
    )
    patches.install()
    try:
        assert "patched_later" not in sys.modules
        with pytest.warns(UserWarning, match=r"has no patched_later\.gone"):
            module = import_module("patched_later")
        assert module.value == 2
    finally:
        patches.remove()
        sys.modules.pop("patched_later", None)
    assert module.value == 1
