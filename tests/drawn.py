"""Kernels of the fuzzer's grammar, with their choices named."""

import triton
from fuzz.drafts import Choices
from fuzz.grammar import kernel_of
from fuzz.machines import source_of

_OF_THE_KERNEL = ("walk", "warps", "stages", "force", "first part", "tiles")


class Drawn:
    """A keyword is a label of the grammar, with `_` for a space and `__` for a dot."""

    def __init__(self, family="plain", m=128, n=128, k=64, **more):
        self.name = "-".join(map(str, (family, m, n, k, *more.values())))
        first = {"first part": family} if family == "attention" else {"family": family, "k": k}
        named = {"m": m, "n": n, "loop.trips": 9} | first
        named |= {key.replace("__", ".").replace("_", " "): value for key, value in more.items()}
        fixed = {self._label(key): value for key, value in named.items()}
        self.kernel = kernel_of(choices := Choices(None, fixed))
        if unknown := fixed.items() - choices.asked.items():
            raise LookupError(f"the grammar has no choice {unknown}")

    @staticmethod
    def _label(key):
        return key if key in _OF_THE_KERNEL else f"0.dot 0.{key}" if key[:2] in ("a.", "b.") else f"0.{key}"

    def compile(self, target):
        with source_of(self.kernel) as source:
            return triton.compile(source, target, self.kernel.options)

    def settings(self):
        """For `enable`."""
        return {"strict": True, "tuning": "none", **self.kernel.settings}
