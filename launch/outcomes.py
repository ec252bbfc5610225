"""What became of each kernel in this process."""

from collections.abc import Iterable, Sequence

from egg_triton.driver.cliffs.mends import CLIFF
from egg_triton.ir import recipes
from egg_triton.launch.record import Winner

outcomes: dict[str, dict[tuple[str, str], str]] = {}
"""By the kernel's name, and then by its binary and class of sizes."""
_NAMED = 3
_KEPT = "cliff"


def note(name: str, binary: str, sizes: str, text: str) -> None:
    """What its launches found replaces what its compile did."""
    own = outcomes.setdefault(name, {})
    if sizes:
        own.pop((binary, ""), None)
    if sizes or not any(key[0] == binary for key in own):
        own[binary, sizes] = text


def note_cliffs(name: str, notes: Iterable[str]) -> None:
    """They stay, whatever becomes of the binary."""
    outcomes.setdefault(name, {}).update({(each, _KEPT): each for each in notes if each.startswith(CLIFF)})


def report() -> str:
    """One line for each kernel that has gone through the plug-in: changed or not, why, and its measured gain.

    A kernel with several binaries, or launched at several sizes, has an entry for each that differs. After
    those come its cliffs, each with its source line, its cause, its gain, and the edit that would mend it.
    """

    def entries(own: dict[tuple[str, str], str]) -> Iterable[str]:
        return dict.fromkeys(sorted(own.values(), key=lambda text: text.startswith(CLIFF)))

    return "\n".join(f"{name}: {' | '.join(entries(own))}" for name, own in sorted(outcomes.items()))


def in_words(winner: Winner) -> str:
    ratio = f"{winner.stock_ms / winner.ms:.2f}x" if winner.ms and winner.stock_ms else ""
    if winner.reason:
        return (
            f"unchanged, since ours ran at {ratio} stock"
            if winner.reason == "slower"
            else f"unchanged: {winner.reason}"
        )
    if winner.constraints is None and not winner.options:
        return "unchanged, since no candidate beat stock in tuning"
    shape = [f"{key}={value}" for key, value in vars(winner.options).items()] if winner.options else []
    gain = f", {ratio} stock in {'tuning' if winner.chosen_by == 'tuning' else 'its trial'}" * bool(ratio)
    recipe = recipes.read_recipe(winner.recipe)
    steps, rules = recipes.in_words(recipe), some_of(recipes.besides(recipe, winner.rules))
    return f"changed by {', '.join(filter(None, [*steps, rules, *shape]))}{gain}"


def some_of(rules: Sequence[str]) -> str:
    """For a line that has other things to say."""
    rest = len(rules) - _NAMED
    return f"{', '.join(rules[:_NAMED])} and {rest} more rules" if rest > 1 else ", ".join(rules)
