"""Make a failing kernel small, and save it as a file that repeats the failure."""

import json
import time

from fuzz.drafts import Choices
from fuzz.grammar import kernel_of


def shrunk(job, outcome, workers, seconds):
    """Set choices to their simplest while the verdict stays: large groups of them first."""
    (choices, *machine), deadline = job, time.monotonic() + seconds
    size = len(choices) // 2
    while size and time.monotonic() < deadline:
        labels = sorted(choices)
        for at in range(0, len(labels), size):
            kept = {label: it for label, it in choices.items() if label not in labels[at : at + size]}
            if (kept := kernel_of(Choices(None, kept)).choices) == choices or time.monotonic() > deadline:
                continue
            [(_, again)] = workers.outcomes([(kept, *machine)])
            if again.verdict == outcome.verdict:
                choices, outcome = kept, again
        size //= 2
    return (choices, *machine), outcome


def save(path, job, outcome):
    kernel = kernel_of(Choices(None, job[0]))
    lines = [
        json.dumps(job),
        f"{outcome.verdict}: {' '.join(outcome.detail.split())}",
        f"Through {kernel.route}({kernel.settings}), by {', '.join(outcome.rules) or 'no rule'}.",
        f"{kernel.programs} programs, {kernel.options}, {kernel.scalars}, {kernel.steps}",
        ", ".join(f"{name}: {each.data.size} of {each.element}" for name, each in kernel.pointers.items()),
        f"Repeat it with: python -m fuzz --again {path.name}",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"# {line}\n" for line in lines) + kernel.source)


def saved_job(path):
    return json.loads(path.read_text().partition("\n")[0].removeprefix("#"))
