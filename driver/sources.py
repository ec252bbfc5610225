"""The IR that a command's FILE argument stands for: a file of IR, or a Python kernel."""

from collections.abc import Iterable

from egg_triton.driver.settings import DEFAULT_TARGET
from egg_triton.extract.targets.target import Target, builtin
from egg_triton.frontends import kernel
from egg_triton.frontends.files import read_text


def read_source(path: str, signature: str, constants: Iterable[str], target: Target | None) -> str:
    if not kernel.names_kernel(path):
        return read_text(path)
    source = kernel.load_kernel(path, signature, dict(map(kernel.parse_constant, constants)))
    # TTIR hardly depends on the chip, so one that Triton does not have borrows the default's front end.
    front = target if target and target.chip else builtin(DEFAULT_TARGET)
    return kernel.kernel_ttir(source, kernel.gpu_target(front.chip, front.lanes), path)
