"""Tuning records of formats 1 and 2, as format 3, to which format 4 only adds a field.

Their keys hash the text of every built-in rule and target of the release that wrote them.
`release-0.1.json.xz` holds those texts as of commit 066883f, so that the keys can still be worked out.
"""

import hashlib
import json
import lzma
from functools import cache
from pathlib import Path
from typing import Any

from egg_triton.backend.plans import Plan
from egg_triton.driver.settings import names_in
from egg_triton.ir.errors import InputError


def migrated(table: dict[str, Any]) -> dict[str, Any]:
    """`kernels` held one winner for each key, and `launches` one for each scope."""
    try:
        keyed = {key: {"": winner} for key, winner in table.pop("kernels").items()} | table.pop(
            "launches", {}
        )
        for winner in (winner for scopes in keyed.values() for winner in scopes.values()):
            winner["constraints"] = winner.pop("steering")
    except KeyError as error:
        raise InputError(f"{error.args[0]}: Field required") from None
    except (AttributeError, TypeError):
        raise InputError("a table is not an object") from None
    return table | {"winners": keyed}


def earlier_identities(plan: Plan, text: str) -> list[str]:
    """The keys that release 0.1 gave a kernel under `kernels` and under `launches`."""
    from triton import __version__

    settings, release = plan.settings, _release()
    wanted = names_in(plan.arguments.get("rules", list(release["sets"])))
    places = (place for name, files in release["sets"].items() if name in wanted for place in files)
    texts = [release["files"][place] for place in dict.fromkeys(places)]
    texts += [each.text for each in settings.rule_sets if not each.is_builtin]
    constraints = [sorted(names) for names in vars(settings.constraints).values()]

    def fingerprint(target: object, use_analysis: bool | None) -> str:
        limits = settings.tolerance, settings.budget, settings.fast_math
        return _hash(target, texts, use_analysis, constraints, *limits, release["files"])

    options = dict(sorted(item for item in vars(plan.options).items() if not isinstance(item[1], tuple)))
    return [
        _hash(text, list(options.items()), __version__, fingerprint(plan.target, False)),
        _hash(text, options, plan.gpu, __version__, fingerprint(settings.target, settings.use_analysis)),
    ]


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _release() -> dict[str, Any]:
    return dict(json.loads(lzma.decompress(Path(__file__).with_name("release-0.1.json.xz").read_bytes())))
