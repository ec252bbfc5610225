"""Optimise IR text, and spare the work where no rule can match."""

import re

from egg_triton.driver.forcing import force_notes
from egg_triton.driver.results import Result, verified_text
from egg_triton.driver.settings import Settings
from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.names import write_with_names, written_names
from egg_triton.frontends.parser.text import normalized, read_module
from egg_triton.ir.errors import InputError

_OTHER_CHIP = re.compile(r'ttg\.target"? *= *"(?!cuda:|hip:)')


def optimize_text(text: str, source: str, settings: Settings, schedule: str | None = None) -> Result:
    if schedule is not None and settings.recipe:
        raise InputError("--recipe cannot be used with --schedule; run opt once for each")
    if schedule is None and _cannot_change(text, settings):
        # Ask again of the text as Triton prints it, which is how `@needs` spells things.
        plain = normalized(text, source)
        if _cannot_change(plain, settings):
            return Result(
                plain,
                target=settings.target.name if settings.target else "",
                notes=[*settings.notes, *force_notes(settings, None)],
            )
    worker.start()
    # Importing egglog takes about as long as the worker takes to import Triton.
    from egg_triton.driver.fences.unguarded import NoSafeForm
    from egg_triton.driver.printouts import left_as_written
    from egg_triton.driver.schedules import optimize_in_stages

    try:
        if schedule is not None:
            return optimize_in_stages(text, source, settings, schedule)
        return _saturated(text, source, settings)
    except NoSafeForm as refusal:
        return left_as_written(text, source, settings, refusal)


def _saturated(text: str, source: str, settings: Settings) -> Result:
    from egg_triton.driver.engine import rewrite
    from egg_triton.driver.fences.unguarded import make_safe_unguarded

    module = read_module(text, source)
    names = written_names(module, text) if _tags_uses(text, settings) else {}
    done = rewrite(module, settings)
    cures = make_safe_unguarded(module, done.target if done.functions else None, is_changed=done.changed)
    before = sum(found.cost_before() for found, _ in done.functions)
    return Result(
        write_with_names(module, names)
        if names and not done.changed
        else verified_text(module, done.rules_used),
        done.rules_used,
        before,
        done.cost if done.changed else before,
        done.target.name if done.target else "",
        [*done.notes, *force_notes(settings, done), *cures],
    )


def _tags_uses(text: str, settings: Settings) -> bool:
    erases_addresses = settings.target.erases_addresses if settings.target else _OTHER_CHIP.search(text)
    return bool(settings.use_analysis or (settings.use_analysis is None and erases_addresses))


def _cannot_change(text: str, settings: Settings) -> bool:
    if settings.recipe or _tags_uses(text, settings):
        return False
    return '"tt.dot"' not in text and not any(settings.may_match(each, text) for each in settings.rule_sets)
