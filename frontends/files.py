"""Reading and writing users' files."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from egg_triton.frontends.parser.advice import PASS_TRITON_IR
from egg_triton.frontends.parser.limits import MAX_BYTES, TOO_LONG
from egg_triton.frontends.parser.sections import pick, sections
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


def modules_in(text: str, source: str, choice: str | None = None, *, split: bool = False) -> Iterator[str]:
    """The module that `choice` picks out of a log or a file parted by `// -----`; with `split`, each module.

    Each keeps the file's line numbers. With neither, the text is one module.
    """
    if choice is not None:
        return iter([pick(sections(text), choice, source).text])
    parts = sections(text) if split else []
    return (part.text for part in parts) if parts else iter([text])


def joined(texts: Iterable[str]) -> str:
    """The results for a split file, parted as it was."""
    return "\n// -----\n\n".join(texts)


def write_text(path: str | Path, text: str) -> None:
    """Write a file whole or not at all. One that exists keeps its permissions."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            Path(path).write_text(text, encoding="utf-8")
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".egg-triton-") as folder:
            draft = Path(folder, "draft")
            draft.write_text(text, encoding="utf-8")
            if target.exists():
                _take_permissions(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _take_permissions(old: Path, new: Path) -> None:
    # Renaming would get round a file that is read-only.
    if not os.access(old, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    status = old.stat()
    # Anyone may hand a file to one of their groups, but only root to another user.
    with suppress(PermissionError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    new.chmod(stat.S_IMODE(status.st_mode))
