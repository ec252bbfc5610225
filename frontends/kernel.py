"""A `@triton.jit` kernel in a Python file, as Triton's source object and as TTIR. No GPU is needed."""

import ast
import importlib.util
import re
import sys
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from egg_triton.ir.errors import InputError, unknown_name

_NAMED_KERNEL = re.compile(r"(.+\.py):(\w+)")
_TYPE = re.compile(r"(\*?k?(?:[iu](?:1|8|16|32|64)|bf16|fp(?:16|32|64|8e\w+)))(?::(\d{1,6}))?")


def names_kernel(path: str) -> bool:
    return path.endswith(".py") or bool(_NAMED_KERNEL.fullmatch(path))


def load_kernel(name: str, signature: str, constants: Mapping[str, Any]) -> Any:
    """The ASTSource of `file.py:kernel`. The signature types each parameter that is not a constant."""
    import triton

    kernel = _find(name)
    for key in constants:
        if key not in kernel.arg_names:
            raise InputError(f"{name}: {unknown_name('parameter', key, kernel.arg_names)}")
    fixed = {p.name: p.default for p in kernel.params if p.is_constexpr and p.has_default} | dict(constants)
    if missing := [p.name for p in kernel.params if p.is_constexpr and p.name not in fixed]:
        raise InputError(f"{name}: give {', '.join(missing)} a value, as in --constant {missing[0]}=64")
    variables = [key for key in kernel.arg_names if key not in fixed]
    entries = signature.replace(",", " ").split()
    if len(entries) != len(variables):
        raise InputError(
            f"{name}: --signature has {len(entries)} types, and needs one for each of "
            f"{', '.join(variables)}, as in '*fp16:16, i32'"
        )
    types, hints = dict.fromkeys(kernel.arg_names, "constexpr"), {}
    for key, entry in zip(variables, entries, strict=True):
        if not (found := _TYPE.fullmatch(entry)):
            raise InputError(f"{name}: {entry!r} is no type for {key}; try i32, fp32 or *bf16:16")
        types[key] = found.group(1)
        if found.group(2):
            hints[kernel.arg_names.index(key),] = [["tt.divisibility", int(found.group(2))]]
    return triton.compiler.ASTSource(kernel, types, fixed, hints)


def parse_constant(text: str, option: str = "--constant") -> tuple[str, Any]:
    """Read `NAME=VALUE`, where VALUE is a Python literal, a Triton type such as `tl.float16`, or a word."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} {text}: expected NAME=VALUE")
    if value.startswith("tl."):
        import triton.language

        return key, getattr(triton.language, value.removeprefix("tl."), value)
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value


def _find(name: str) -> Any:
    import triton

    found = _NAMED_KERNEL.fullmatch(name)
    path, wanted = found.groups() if found else (name, "")
    kernels = {}
    for key, value in vars(_imported(path)).items():
        while isinstance(value, triton.runtime.KernelInterface) and not isinstance(value, triton.JITFunction):
            value = value.fn
        if isinstance(value, triton.JITFunction):
            kernels[key] = value
    if not kernels:
        raise InputError(f"{path}: there is no @triton.jit function here")
    if not wanted:
        raise InputError(f"{path}: name a kernel, as in {path}:{next(iter(kernels))}")
    if wanted not in kernels:
        raise InputError(f"{path}: {unknown_name('kernel', wanted, list(kernels))}")
    return kernels[wanted]


def _imported(path: str) -> Any:
    if not Path(path).is_file():
        raise InputError(f"{path}: No such file or directory")
    spec = importlib.util.spec_from_file_location(f"egg_triton_kernel_{Path(path).stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder := str(Path(path).resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise failure_in(path, spec.origin or path, "importing", error) from None
    finally:
        sys.path.remove(folder)
    return module


def failure_in(path: str, origin: str, doing: str, error: BaseException) -> InputError:
    """An error from a user's Python file, placed at the last line of it that ran."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == origin]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = f"{path}:{line}" if line else path
    return InputError(f"{place}: {doing} this raised {type(error).__name__}: {error}")


def gpu_target(chip: str, lanes: int) -> Any:
    """Triton's target for a `ttg.target`."""
    from triton.backends.compiler import GPUTarget

    backend, _, arch = chip.partition(":")
    return GPUTarget(backend, int(arch) if arch.isdigit() else arch, lanes)


def kernel_ttir(source: Any, target: Any, name: str) -> str:
    """The kernel after Triton's TTIR passes. tf32x3 is let through for any chip, as the rules lower it."""
    from triton._C.libtriton import ir
    from triton.compiler.compiler import make_backend

    backend = make_backend(target)
    precisions = {*backend.parse_options({}).allowed_dot_input_precisions, "tf32x3"}
    options = backend.parse_options({"allowed_dot_input_precisions": tuple(sorted(precisions))})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    try:
        functions = backend.get_codegen_implementation(options)
        module = source.make_ir(target, options, functions, backend.get_module_map(), context)
        return str(stages.get("ttir", lambda module, _: module)(module, {}).str())
    except Exception as error:
        cause = f"\n{error.__cause__}" if error.__cause__ else ""
        raise InputError(f"{name}: Triton cannot compile this kernel: {error}{cause}") from None
