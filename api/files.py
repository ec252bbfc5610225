"""Reading and writing users' files."""

import os
import sys
import tempfile
from pathlib import Path

from egg_triton.ir.errors import InputError


def source_name(path: str) -> str:
    """The name that messages give a FILE argument."""
    return "<stdin>" if path == "-" else path


def read_text(path: str) -> str:
    """The text of a file, or of standard input for `-`."""
    try:
        with open(
            sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-"
        ) as file:
            return file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{source_name(path)}: byte {error.start} is not UTF-8; save it as UTF-8") from None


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
