"""Stock Triton's binary of a kernel beside ours."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from egg_triton.backend.workers import Failure, Workers, compiler
from egg_triton.driver.settings import DEFAULT_TARGET, PathLike
from egg_triton.extract.targets.target import builtin, named_target
from egg_triton.frontends import kernel as kernels
from egg_triton.frontends.files import read_text
from egg_triton.frontends.parser.text import normalized
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.launch.check import Standard
from egg_triton.launch.compare.builds import Build, built, measure
from egg_triton.launch.compare.comparisons import Comparison, with_shares
from egg_triton.launch.compare.folders import ENTRY, Origin, kernels_in, origin_of
from egg_triton.launch.observer import Launches, Visit
from egg_triton.launch.timer import has_gpu
from egg_triton.plugin.activation import Activation, activation_for
from egg_triton.plugin.switch import observe, require_triton, using


@dataclass(frozen=True)
class Unlaunched:
    name: str
    chip: str
    compile: Callable[[], Any]

    def built(self, activation: Activation | None) -> tuple[Build, Any]:
        """None is stock."""
        with using(activation and replace(activation, strict=True, verbose=False)):
            return built(self.compile)

    def compared(self, activation: Activation) -> Comparison:
        return Comparison(self.name, self.chip, self.built(None)[0], self.built(activation)[0])


def compare(
    subject: Callable[[], object] | str | PathLike | Any,
    *,
    kernel: str | None = None,
    expected: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    triton_options: Mapping[str, Any] | None = None,
    source: str = "<input>",
    profile: bool = False,
    **options: Any,
) -> list[Comparison]:
    """Compile kernels as stock and as `enable(**options)` would, and measure both.

    Args:
        subject: A function that launches kernels, such as `lambda: matmul(a, b)`. Each binary is checked
            and timed on the arguments of its first launch in each class of sizes. Or, with no GPU and for
            static figures only, a `triton.compiler.ASTSource` or TTIR text, which is compiled for `target`,
            or the `pathlib.Path` of a folder of TTIR files, such as Triton's cache.
        kernel: Only the kernel of this name, among launches or in a folder.
        expected: The right values of output tensors, by parameter name. By default, stock's.
        tolerance: The relative error beyond which a result is wrong. By default, what rounding explains.
        triton_options: `num_warps` and the like, for a subject that is not launched.
        source: Names TTIR text in messages.
        profile: Make each `share` one of all the GPU's work, and not only of the kernels compared.

    Raises:
        InputError: For a bad argument, or if kernels are to be launched and there is no GPU.
    """
    require_triton()
    from triton.compiler import ASTSource

    activation = activation_for(**options)
    standard = replace(activation.standard, expected=expected, tolerance=tolerance)
    if not isinstance(subject, str | os.PathLike | ASTSource):
        if triton_options:
            raise InputError("--option is for a kernel that is not launched; a launch names its own options")
        return _launched(subject, activation, kernel, standard, profile)
    is_folder, given = isinstance(subject, os.PathLike) and os.path.isdir(subject), dict(triton_options or {})
    if (kernel and not is_folder) or expected or tolerance is not None or activation.budget:
        raise InputError(
            "--kernel, --tolerance, --tune and expected tensors are for kernels that a script launches"
        )
    if is_folder:
        return _folder(Path(subject), activation, kernel, given)
    if isinstance(subject, os.PathLike):
        subject = read_text(source := os.fspath(subject))
    if isinstance(subject, str):
        return [_text(subject, source, activation, given)]
    return [_unlaunched(subject.name, subject, activation, given, Origin()).compared(activation)]


def _launched(
    function: Callable[[], object],
    activation: Activation,
    only: str | None,
    standard: Standard,
    profile: bool,
) -> list[Comparison]:
    names: set[str] = set()

    def visit(at: Visit) -> Comparison:
        stock, ours = measure(at, [at.subject.exact_stock, lambda: at.ours], standard)
        names.update([at.subject.name] if stock.ms or ours.ms else [])
        return Comparison(at.subject.own.src.name, at.subject.plan.chip, stock, ours, sizes=at.sizes)

    clock = None
    if profile and has_gpu():
        from egg_triton.plugin.gpu_time import GpuTime

        clock = GpuTime()
    # Expected tensors are those of one launch.
    observer = Launches(
        visit, only, by_size=not standard.expected, aside=clock.paused if clock else nullcontext
    )
    with clock or nullcontext():
        counted = observe(function, activation, observer)
    others = sum(ms for name, ms in clock.ms.items() if name not in names) if clock else 0.0
    return with_shares([replace(each, launches=count) for each, count in counted], others)


def _folder(
    folder: Path, activation: Activation, only: str | None, options: dict[str, Any]
) -> list[Comparison]:
    """Each in a worker. A file that cannot be compared gets its reason."""
    names, found = kernels_in(folder, only), {}
    console = Console(stderr=True)
    with Workers[Path](compiler) as workers:
        results = workers.each({path: partial(_file, path, activation, options) for path in names})
        for path, result in track(
            results, "Compiling", len(names), console=console, transient=True, disable=not console.is_terminal
        ):
            if isinstance(result, Failure):
                result = Comparison(names[path], "-", Build(failure=str(result)), Build(failure=str(result)))
            found[path] = replace(result, source=str(path))
    return [found[path] for path in names]


def _file(path: Path, activation: Activation, options: dict[str, Any]) -> Comparison:
    """A worker's job. It has a cache of its own, as the user's may be the folder that is being read."""
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        return _text(read_text(str(path)), str(path), activation, options)


def _text(text: str, source: str, activation: Activation, options: Mapping[str, Any]) -> Comparison:
    with subject_in(text, source, activation, options) as subject:
        return subject.compared(activation)


@contextmanager
def subject_in(
    text: str, source: str, activation: Activation, options: Mapping[str, Any]
) -> Iterator[Unlaunched]:
    """The one kernel of some TTIR, ready to be compiled."""
    origin = origin_of(Path(source), text)
    name, text = _kernel_in(text, source)
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        (path := Path(folder, "kernel.ttir")).write_text(text, encoding="utf-8")
        yield _unlaunched(name, str(path), activation, options, origin)


def _kernel_in(text: str, source: str) -> tuple[str, str]:
    text = normalized(text, source)
    if re.search(r'^module attributes .*"ttg\.num-warps"', text, re.MULTILINE):
        raise InputError(
            f"{source}: Triton's pipeline cannot resume from TTGIR; pass the kernel's .ttir file"
        )
    if len(names := ENTRY.findall(text)) != 1:
        raise InputError(f"{source}: expected one 'tt.func public' to compile, and found {len(names)}")
    return names[0], text


def _unlaunched(
    name: str, source: Any, activation: Activation, options: Mapping[str, Any], origin: Origin
) -> Unlaunched:
    import triton

    target = activation.settings.target
    target = target or (named_target(origin.chip)[0] if origin.chip else builtin(DEFAULT_TARGET))
    if not re.fullmatch(r"cuda:\d+|hip:gfx\w+", target.chip):
        raise InputError(f"Triton has no back end for {target.name}, so there is no binary to compare")
    gpu = kernels.gpu_target(target.chip, target.lanes)
    known = vars(triton.compiler.make_backend(gpu).parse_options({}))
    for key, value in options.items():
        if key not in known:
            raise InputError(f"--option: {unknown_name('option of Triton', key, list(known))}")
        if isinstance(known[key], int) and not isinstance(value, int):
            raise InputError(f"--option {key}={value}: expected a value like {known[key]}")
    options = origin.options_on(target.chip, set(known)) | dict(options)
    return Unlaunched(name, target.chip, partial(triton.compile, source, gpu, options))


def parse_options(entries: Iterable[str]) -> dict[str, Any]:
    """Read each `--option NAME=VALUE`."""
    return dict(kernels.parse_constant(entry, "--option") for entry in entries)


def python_kernel(name: str, signature: str, constants: Iterable[str]) -> Any:
    """The ASTSource of `file.py:kernel`, or None for a file of IR."""
    if not kernels.names_kernel(name):
        return None
    return kernels.load_kernel(name, signature, dict(map(kernels.parse_constant, constants)))
