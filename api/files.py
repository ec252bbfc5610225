"""Reading and writing users' files."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from egg_triton.frontends import worker
from egg_triton.frontends.advice import PASS_TRITON_IR
from egg_triton.frontends.limits import MAX_BYTES, TOO_LONG
from egg_triton.frontends.sections import pick, sections
from egg_triton.ir.errors import InputError

_BINARIES = {
    b"ML\xefR": "this is MLIR bytecode, not text; print it with triton-opt first",
    b"BC\xc0\xde": f"this is LLVM bitcode, not Triton IR; {PASS_TRITON_IR}",
    b"\x7fELF": f"this is a compiled binary, not Triton IR; {PASS_TRITON_IR}",
}


def source_name(path: str) -> str:
    """The name that messages give a FILE argument."""
    return "<stdin>" if path == "-" else path


def read_text(path: str) -> str:
    """The text of a file, or of standard input for `-`."""
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{source_name(path)}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        advice = next((text for magic, text in _BINARIES.items() if error.object.startswith(magic)), None)
        raise InputError(
            f"{source_name(path)}: {advice or 'this is not UTF-8 text; save it as UTF-8'}"
        ) from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{source_name(path)}: {TOO_LONG}")
    return text


def read_ir(path: str, module: str | None = None) -> str:
    """The IR in a FILE argument. `module` picks one out of a log, or out of a file parted by `// -----`."""
    worker.start()
    text = read_text(path)
    return text if module is None else pick(sections(text), module, source_name(path)).text


def read_irs(path: str, module: str | None = None, *, split: bool = False) -> Iterator[str]:
    """With `split`, each module of a file, its lines numbered as in the file. Otherwise, what `read_ir` gives."""
    text = read_ir(path, module)
    if split and module is None and (parts := sections(text)):
        return (part.text for part in parts)
    return iter([text])


def joined(texts: Iterable[str]) -> str:
    """The results for a split file, parted as it was."""
    return "\n// -----\n\n".join(texts)


def write_text(path: str | Path, text: str) -> None:
    """Write a file whole or not at all."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            Path(path).write_text(text, encoding="utf-8")
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".egg-triton-") as folder:
            draft = Path(folder, "draft")
            draft.write_text(text, encoding="utf-8")
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
