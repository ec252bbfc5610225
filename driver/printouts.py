"""What `opt` prints: a module that is safe under plain Triton, or else the input as written."""

from egg_triton.driver.fences.unguarded import NoSafeForm, make_safe_unguarded
from egg_triton.driver.results import Result, verified_text
from egg_triton.driver.schedules import finish
from egg_triton.driver.settings import Settings
from egg_triton.extract.targets.target import Target
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.nodes import Module


def as_opt_prints(
    text: str, source: str, settings: Settings, module: Module, target: Target | None, rules: list[str]
) -> Result:
    """The `module` that rules have made of `text`, made safe under plain Triton. It is edited in place."""
    try:
        cures = make_safe_unguarded(module, target, is_changed=bool(rules))
    except NoSafeForm as refusal:
        return left_as_written(text, source, settings, refusal)
    return Result(verified_text(module, rules), rules, notes=cures)


def left_as_written(text: str, source: str, settings: Settings, refusal: NoSafeForm) -> Result:
    cures = make_safe_unguarded(module := read_module(text, source), refusal.target, is_changed=False)
    finish(module, settings)
    dropped = ["the recipe is not applied, so keep the kernel's own grid"] * bool(settings.recipe)
    notes = [*settings.notes, str(refusal), *dropped, *cures]
    return Result(verified_text(module, []), target=refusal.target.name, notes=notes)
