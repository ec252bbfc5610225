"""The kernels of a folder, such as Triton's cache, each with the chip and options of its compile."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from egg_triton.frontends.files import read_text
from egg_triton.ir.errors import InputError, unknown_name

ENTRY = re.compile(r"^ *tt\.func public @([\w$.]+)\(", re.MULTILINE)
_SHAPE = ("num_warps", "num_stages")
_OF_THE_MACHINE = ("arch", "ir_override", "ptx_version")


@dataclass(frozen=True)
class Origin:
    """How a file of TTIR was compiled, as far as that is known."""

    chip: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    def options_on(self, chip: str, known: set[str]) -> dict[str, Any]:
        """Of those that a back end has. Another chip keeps only the warps and stages."""
        names = known.difference(_OF_THE_MACHINE) if chip == self.chip else _SHAPE
        return {name: value for name, value in self.options.items() if name in names}


def kernels_in(folder: Path, only: str | None) -> dict[Path, str]:
    """Its files of TTIR with their kernels' names, each once: a cache has a copy for stock and for ours."""
    found: dict[object, tuple[Path, str]] = {}
    for path in sorted(path for path in folder.rglob("*.ttir") if not path.name.startswith("._")):
        try:
            text = read_text(str(path))
        except InputError:
            found[path] = path, path.stem
            continue
        if _is_a_candidate(path):
            continue
        origin, name = origin_of(path, text), next(iter(ENTRY.findall(text)), path.stem)
        found.setdefault((hash(text), origin.chip, *map(origin.options.get, _SHAPE)), (path, name))
    if not (names := dict(found.values())):
        raise InputError(f"{folder}: there is no .ttir file in this folder, or below it")
    if only and only not in names.values():
        raise InputError(f"--kernel: {unknown_name('kernel', only, sorted(set(names.values())))}")
    return {path: name for path, name in names.items() if only in (None, name)}


def _is_a_candidate(path: Path) -> bool:
    """Of those that trials and tuning leave in a cache, at options that the program never asked for."""
    with suppress(InputError):
        return '"egg_triton_candidate"' in read_text(str(path.with_suffix(".json")))
    return False


def origin_of(path: Path, text: str) -> Origin:
    """From the metadata that Triton's cache keeps beside it, or a first line like `// num_warps=8`."""
    with suppress(InputError, ValueError, KeyError, TypeError, RecursionError):
        metadata = json.loads(read_text(str(path.with_suffix(".json"))))
        chip = f"{metadata['target']['backend']}:{metadata['target']['arch']}"
        options = {name: value for name, value in metadata.items() if isinstance(value, int | str)}
        # With warp specialisation, the metadata counts the added warps too.
        with suppress(InputError):
            for warps in re.findall(r'"ttg\.num-warps" = (\d+)', read_text(str(path.with_suffix(".ttgir")))):
                options["num_warps"] = int(warps)
        return Origin(chip, options)
    comment = text.partition("\n")[0] if text.startswith("//") else ""
    return Origin(
        "", {name: int(n) for name, n in re.findall(r"\b(num_warps|num_stages)=(\d{1,2})\b", comment)}
    )
