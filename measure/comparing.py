"""Stock Triton's binary of a kernel beside ours."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.driver.settings import DEFAULT_TARGET
from egg_triton.extract.targets.target import builtin
from egg_triton.frontends import kernel as kernels
from egg_triton.frontends.parser.text import normalized
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.measure.builds import Build, Standard, measure
from egg_triton.measure.launches import Subject, for_each_launch
from egg_triton.measure.tables import table_of
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.switching import activation_for, require_triton


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns for one kernel. It prints as a table."""

    kernel: str
    chip: str
    stock: Build
    ours: Build

    def __str__(self) -> str:
        table = table_of(f"{self.kernel} on {self.chip}", {"stock": self.stock, "ours": self.ours})
        return (
            table if self.ours.rules or self.ours.failure else f"{table}\nours: no rule changes this kernel"
        )


def compare(
    subject: Callable[[], object] | str | Any,
    *,
    kernel: str | None = None,
    expected: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    triton_options: Mapping[str, Any] | None = None,
    source: str = "<input>",
    **options: Any,
) -> list[Comparison]:
    """Compile kernels as stock and as `enable(**options)` would, and measure both.

    Args:
        subject: A function that launches kernels, such as `lambda: matmul(a, b)`. Each binary is checked
            and timed on the arguments of its first launch. Or, with no GPU and for static figures only,
            a `triton.compiler.ASTSource` or TTIR text, which is compiled for `target`.
        kernel: Only the launches of the kernel of this name.
        expected: The right values of output tensors, by parameter name. By default, stock's.
        tolerance: The relative error beyond which a result is wrong. By default, what rounding explains.
        triton_options: `num_warps` and the like, for a subject that is not launched.
        source: Names TTIR text in messages.

    Raises:
        InputError: For a bad argument, or if kernels are to be launched and there is no GPU.
    """
    require_triton()
    from triton.compiler import ASTSource

    activation = activation_for(**options)
    standard = Standard(expected, tolerance, activation.settings.tolerance.max_error or 0.0)

    def visit(each: Subject) -> Comparison:
        ways = [None, replace(activation, strict=True, verbose=False)]
        return Comparison(each.name, each.chip, *measure(each, ways, standard))

    if not isinstance(subject, str | ASTSource):
        if triton_options:
            raise InputError("--option is for a kernel that is not launched; a launch names its own options")
        return for_each_launch(subject, activation, kernel, visit)
    if kernel or expected or tolerance is not None:
        raise InputError("--kernel, --tolerance and expected tensors are for kernels that a script launches")
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        if isinstance(subject, str):
            name, text = _kernel_in(subject, source)
            (path := Path(folder, "kernel.ttir")).write_text(text, encoding="utf-8")
            return [visit(_unlaunched(name, str(path), activation, triton_options or {}))]
        return [visit(_unlaunched(subject.name, subject, activation, triton_options or {}))]


def _kernel_in(text: str, source: str) -> tuple[str, str]:
    text = normalized(text, source)
    if re.search(r'^module attributes .*"ttg\.num-warps"', text, re.MULTILINE):
        raise InputError(
            f"{source}: Triton's pipeline cannot resume from TTGIR; pass the kernel's .ttir file"
        )
    names = re.findall(r"^ +tt\.func public @([\w$.]+)\(", text, re.MULTILINE)
    if len(names) != 1:
        raise InputError(f"{source}: expected one 'tt.func public' to compile, and found {len(names)}")
    return names[0], text


def _unlaunched(name: str, source: Any, activation: Activation, options: Mapping[str, Any]) -> Subject:
    import triton

    target = activation.settings.target or builtin(DEFAULT_TARGET)
    if not re.fullmatch(r"cuda:\d+|hip:gfx\w+", target.chip):
        raise InputError(f"Triton has no back end for {target.name}, so there is no binary to compare")
    gpu = kernels.gpu_target(target.chip, target.lanes)
    known = vars(triton.compiler.make_backend(gpu).parse_options({}))
    for key, value in options.items():
        if key not in known:
            raise InputError(f"--option: {unknown_name('option of Triton', key, list(known))}")
        if isinstance(known[key], int) and not isinstance(value, int):
            raise InputError(f"--option {key}={value}: expected a value like {known[key]}")
    return Subject(name, target.chip, partial(triton.compile, source, gpu, dict(options)))


def parse_options(entries: Iterable[str]) -> dict[str, Any]:
    """Read each `--option NAME=VALUE`."""
    return dict(kernels.parse_constant(entry, "--option") for entry in entries)


def python_kernel(name: str, signature: str, constants: Iterable[str]) -> Any:
    """The ASTSource of `file.py:kernel`, or None for a file of IR."""
    if not kernels.names_kernel(name):
        return None
    return kernels.load_kernel(name, signature, dict(map(kernels.parse_constant, constants)))
