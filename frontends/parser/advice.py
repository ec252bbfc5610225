"""What to tell someone whose text Triton refused."""

import re
import unicodedata

from egg_triton.frontends.parser.foreign import DIALECTS
from egg_triton.frontends.parser.locations import has_locations
from egg_triton.frontends.parser.sections import SEPARATOR
from egg_triton.ir.syntax import SKIPPED

PASS_TRITON_IR = "pass the kernel's .ttir or .ttgir file from Triton's cache, or kernel.asm['ttgir']"

_OTHER_LANGUAGES = {
    "PTX": r"^\.(?:version|target) ",
    "LLVM IR": r"^(?:; ModuleID|source_filename =|target triple =|define )",
    "AMDGCN assembly": r"^[ \t]*+\.amdgcn_target ",
    "SASS": r"^Function:|^[ \t]*+code for sm_",
    "Python": r"^(?:import \w|from [\w.]++ import |@triton\.|def \w++\()",
    "JSON": r'\A\s*+\{\s*+"',
}
_UNKNOWN_WORD = re.compile(
    r"Dialect `\w+' not found|is unknown|unknown (?:struct parameter|attribute|type)|unexpected key"
    r"|unregistered (?:dialect|operation)|unsupported MMA version|tensor descriptors must not wrap"
    r"|following enum values"
)
_NOT_ASCII = re.compile(rf"{SKIPPED}|([^\0-\x7f])")


def explained(message: str, text: str) -> str:
    """Triton's message with what to do about it, or a better one."""
    for language, sign in _OTHER_LANGUAGES.items():
        if re.search(sign, text, re.MULTILINE):
            return f"this is {language}, not Triton IR; {PASS_TRITON_IR}"
    if odd := next(filter(None, _NOT_ASCII.findall(text)), None):
        name = f"U+{ord(odd):04X} {unicodedata.name(odd, '')}".strip()
        return f"{message}; the text has a {name}, which may stand only in a string or a comment"
    if re.search(rf"\b(?:{DIALECTS})['.]", message):
        return f"{message}; Triton lacks this dialect, so print the module with --mlir-print-op-generic"
    if "redefinition" in message and SEPARATOR.search(text):
        return f"{message}; the file holds several modules, so pass --split-input-file or --module N"
    # A compiler wrote text that has locations, so some Triton accepted it.
    if _UNKNOWN_WORD.search(message) or has_locations(text):
        from importlib.metadata import version

        return (
            f"{message}; if another Triton version than this one ({version('triton')}) wrote the IR, "
            "install that version or dump the kernel again"
        )
    return message
