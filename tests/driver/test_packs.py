"""A pack is an installed package of rule files. It loads when it is named, and never otherwise."""

import shutil
import tomllib

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from plugged import SM80, isolated, needs_plugin, rules_of, source_of  # noqa: F401

import egg_triton
from egg_triton import InputError

EXAMPLE = ROOT / "examples/pack"
LENGTH = (EXAMPLE / "example_rules/magnitudes.egg").read_text(encoding="utf-8").split("// -----")[1]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip does. CI also installs the example with pip itself."""

    def run(name, package, files=()):
        (info := tmp_path / f"{package}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[egg_triton.rules]\n{name} = {package}\n")
        for path, text in dict(files).items():
            (tmp_path / package / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / package / path).write_text(text)
        monkeypatch.syspath_prepend(tmp_path)

    return run


@pytest.fixture
def example(install, tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    [(name, package)] = project["entry-points"]["egg_triton.rules"].items()
    shutil.copytree(EXAMPLE / package, tmp_path / package)
    install(name, package)
    return name


def test_a_pack_loads_only_when_asked_for(example):
    assert egg_triton.optimize(LENGTH).rules_used == []
    for packs in ([example], example, [example, example]):
        assert egg_triton.optimize(LENGTH, packs=packs).rules_used == ["drop-abs"]


@triton.jit
def needless_abs(X):
    x = tl.load(X + tl.arange(0, 128))
    tl.store(X + tl.arange(0, 128), tl.abs(x * x))


@needs_plugin
def test_a_pack_runs_in_a_compile(example):
    with egg_triton.enable(packs=[example], strict=True):
        assert rules_of(triton.compile(source_of(needless_abs, ["*fp32"]), SM80)) == ["drop-abs"]


def test_files_of_one_name_in_two_packs_and_two_folders_all_load_without_running_python(install):
    rule = "(rewrite (math.absf x) x)"
    install("one", "pack_one", {"__init__.py": "raise SystemExit", "rules.egg": rule, "more/rules.egg": rule})
    install("two", "pack_two", {"cleanup.egg": rule, "rules.egg": rule, "._rules.egg": "\0"})
    used = egg_triton.optimize(LENGTH, packs="one,two").rules_used
    assert used == ["one/more/rules:1", "one/rules:1", "two/cleanup:1", "two/rules:1"]


def test_a_pack_that_cannot_be_loaded_says_why(install):
    install("gone", "pack_gone")
    install("empty", "pack_empty", {"__init__.py": ""})
    install("faulty", "pack_faulty", {"typo.egg": "(rewrite (math.abs x) x)"})
    for name, message in {
        "emty": "did you mean 'empty'",
        "gone": "no installed package",
        "empty": "has no .egg file",
        "faulty": r"typo\.egg:1:11: unknown name",
    }.items():
        with pytest.raises(InputError, match=message):
            egg_triton.optimize(LENGTH, packs=[name])
