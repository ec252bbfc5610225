"""The format of a target file, and what is said of a file that breaks it."""

import re
import tomllib
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from egg_triton.extract.targets.chips import FEATURES
from egg_triton.extract.targets.prices import FORMAT_VERSION, Prices, read_prices
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.ops import FORMATS

_CHIP = re.compile(r"(cuda:\d{2,3}|hip:gfx\w+(-\w+)?)?")

type _Count = Annotated[int, Field(ge=1, le=4096)]


class Header(BaseModel):
    """What stands before a file's tables. None is for what the base or the chip decides."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    version: int = 1
    base: str | None = None
    chip: str | None = None
    aliases: list[str] = []
    calibrated: bool = False
    erases_addresses: bool | None = None
    lanes: _Count | None = None
    registers: _Count | None = None
    native_scaled: list[str] | None = None
    lacks: list[str] = []

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if not 1 <= version <= FORMAT_VERSION:
            reads = f"this egg-triton reads up to {FORMAT_VERSION}, so upgrade it"
            raise ValueError(f"target format {version} is unknown; {reads}")
        return version

    @field_validator("chip")
    @classmethod
    def _is_a_chip(cls, chip: str) -> str:
        if not _CHIP.fullmatch(chip):
            raise ValueError('chip must be as in ttg.target, such as "cuda:90" or "hip:gfx942"')
        return chip

    @field_validator("base", "native_scaled", "lacks")
    @classmethod
    def _names_exist(cls, value: str | list[str], info: ValidationInfo) -> str | list[str]:
        key = str(info.field_name)
        known = {"base": info.context, "native_scaled": FORMATS, "lacks": FEATURES}[key] or ()
        for name in [value] if isinstance(value, str) else value:
            if name not in known:
                raise ValueError(unknown_name(key, name, list(known)))
        return value


def parse(text: str, source: str, bases: list[str]) -> tuple[Header, Prices]:
    """A file's header and its prices."""
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: this is not valid TOML: {error}") from None
    tables = {
        key: content.pop(key)
        for key in list(content)
        if isinstance(content[key], dict) and key not in Header.model_fields
    }
    try:
        header = Header.model_validate(content, context=bases)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(text, source, str(first["loc"][0]), _in_words(first)) from None
    if header.base is None and not tables:
        raise InputError(f'{source}: a target needs a [costs] table, or a base such as base = "sm90"')
    try:
        return header, read_prices(tables, header.version)
    except ValueError as error:
        raise _refusal(text, source, *error.args) from None


def _in_words(error: ErrorDetails) -> str:
    key = str(error["loc"][0])
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "extra_forbidden" if key == "costs":
            return "costs must be a table, headed [costs]"
        case "extra_forbidden":
            return unknown_name("setting", key, [*Header.model_fields, "costs"])
        case "int_type":
            return f"{key} must be a whole number, with no quotes"
        case _:
            return error["msg"].replace("Input should", f"{key}{' entries' * (len(error['loc']) > 1)} must")


def _refusal(text: str, source: str, key: str, message: str) -> InputError:
    found = re.search(rf"^[ \t\[\"']*{re.escape(key)}(?![\w-])", text, re.MULTILINE)
    line = f":{text.count('\n', 0, found.start()) + 1}" if found else ""
    return InputError(f"{source}{line}: {message}")
