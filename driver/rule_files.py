"""Users' rule files and packs: find them, link each to its imports, and load them with the built-in sets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from egg_triton.extract.targets.prices import op_problem
from egg_triton.frontends.files import read_text
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.rules.language import rulesets
from egg_triton.rules.language.rulesets import RuleSet, read_rule_set, with_imports

PACKS = "egg_triton.rules"
"""The entry-point group in which a package names itself."""


def pack_files(name: str) -> dict[str, str]:
    """Every rule file in an installed pack, with its name inside the pack."""
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    installed = entry_points(group=PACKS)
    if not (packages := sorted({each.module for each in installed.select(name=name)})):
        problem = (
            unknown_name("pack", name, sorted(installed.names)) if installed else f"unknown pack {name!r}"
        )
        raise InputError(f"--pack: {problem} (a pack is a package with an entry point in {PACKS!r})")
    if len(packages) > 1:
        raise InputError(f"--pack: both {' and '.join(packages)} call themselves {name!r}; uninstall one")
    try:
        spec = find_spec(packages[0])
    except ImportError:
        spec = None
    if not spec or not spec.submodule_search_locations:
        raise InputError(
            f"--pack {name}: its entry point names {packages[0]!r}, which is no installed package"
        )
    paths = {
        str(path): path.relative_to(folder).with_suffix("").as_posix()
        for folder in spec.submodule_search_locations
        for path in sorted(Path(folder).rglob("[!.]*.egg"))
        if path.is_file()
    }
    if not paths:
        raise InputError(f"--pack {name}: {packages[0]} has no .egg file; are they in its package data?")
    return paths


def read_rule_files(paths: Iterable[str]) -> list[RuleSet]:
    """`@imports NAME` means one of these files, or else NAME.egg beside the importer, or else a built-in."""
    given = {Path(path).resolve(): path for path in reversed(list(paths))}
    stems = Counter(Path(path).stem for path in given.values())
    by_name = {Path(path).stem: path for path in given.values() if stems[Path(path).stem] == 1}
    done: dict[Path, RuleSet] = {}

    def read(path: str, importers: tuple[Path, ...]) -> RuleSet:
        # Checking a file takes egglog, which a command that has none need not wait for.
        from egg_triton.rules.runner.diagnosis import admit

        if (file := Path(path).resolve()) in done:
            return done[file]
        written = read_rule_set(text := read_text(path), path)
        if file.is_relative_to(rulesets.FOLDER.resolve()) and written.name in rulesets.importable_names():
            return rulesets.builtin(admit(text, path).name)
        beside = []
        for name in written.header.imports:
            other = by_name.get(name, str(Path(path).with_name(f"{Path(name).name}.egg")))
            if Path(other).resolve() in importers:
                at = written.header.offsets["imports", name]
                raise InputError(
                    f"{written.place(at)}: {name} imports this file in turn; a cycle is not allowed"
                )
            if Path(other).is_file() and Path(other).resolve() != file:
                beside.append(read(other, (*importers, file)))
        admitted = admit(text, path, tuple(beside))
        _check_header(admitted)
        is_wanted = file in given and (
            any(rule.rewrites for rule in admitted.rules) or not admitted.header.exports
        )
        done[file] = admitted if is_wanted else replace(admitted, is_library=True)
        return done[file]

    return [read(path, ()) for path in reversed(given.values())]


def read_packs(names: Iterable[str], paths: Iterable[str]) -> list[RuleSet]:
    """The files at `paths`, and those of the packs.

    A pack's files cannot be renamed, so one whose name is taken is called PACK/NAME, or PACK/FOLDER/NAME.
    """
    packed = {path: f"{name}/{inside}" for name in names for path, inside in pack_files(name).items()}
    own = read_rule_files([*paths, *packed])
    taken = Counter([*(each.name for each in own), *rulesets.set_names()])
    return [_renamed(s, packed[s.source]) if s.source in packed and taken[s.name] > 1 else s for s in own]


def _renamed(rule_set: RuleSet, name: str) -> RuleSet:
    unnamed = f"{rule_set.name}:"
    rules = (
        replace(rule, name=f"{name}:{rule.name.removeprefix(unnamed)}")
        if rule.name.startswith(unnamed)
        else rule
        for rule in rule_set.rules
    )
    return replace(rule_set, name=name, rules=tuple(rules))


def _check_header(rule_set: RuleSet) -> None:
    """A misspelt op would keep its price. A misspelt pass would go on running, unseen beside its stand-in."""
    for name, _ in rule_set.header.costs:
        if problem := op_problem(name):
            raise InputError(f"{rule_set.place(rule_set.header.offsets['cost', name])}: {problem}")
    for keyword, names in (("replaces", rule_set.header.replaces), ("preempts", rule_set.header.preempts)):
        for name in names:
            if name not in _triton_passes():
                problem = unknown_name("pass", name, _triton_passes())
                raise InputError(f"{rule_set.place(rule_set.header.offsets[keyword, name])}: {problem}")


@cache
def _triton_passes() -> list[str]:
    from triton._C import libtriton

    owners = (libtriton.passes, libtriton.nvidia.passes, libtriton.amd.passes)
    names = (name for owner in owners for group in vars(owner).values() for name in dir(group))
    return sorted({name.removeprefix("add_") for name in names if name.startswith("add_")})


def together(builtin: Sequence[RuleSet], own: Sequence[RuleSet]) -> tuple[RuleSet, ...]:
    """A built-in set or rule gives way to a user's of its name, so that a new one breaks nobody's files."""
    theirs = [each for each in with_imports(own) if not each.is_builtin]
    files = {each.name for each in theirs}
    rules = {rule.name for each in theirs for rule in each.rules}
    kept = [each for each in builtin if each.name not in files]
    for each in theirs:
        if [other.name for other in (*kept, *theirs)].count(each.name) > 1:
            raise InputError(
                f"{each.source}: another loaded rule set is named {each.name!r}; rename the file"
            )
    return tuple(
        replace(each, rules=tuple(rule for rule in each.rules if rule.name not in rules))
        if each.is_builtin and any(rule.name in rules for rule in each.rules)
        else each
        for each in with_imports([*kept, *own])
    )
