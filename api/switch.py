"""Switch Triton to compiling through egg-triton, and back."""

from collections.abc import Iterable

from egg_triton.driver.settings import Names, PathLike, Range
from egg_triton.plugin.activation import activation_for
from egg_triton.plugin.switch import Switch, switched_on


def enable(
    target: PathLike | None = None,
    rules: Names | None = None,
    force: Names = (),
    rule_files: Iterable[PathLike] = (),
    *,
    max_error: float | None = None,
    assume_range: Range | None = None,
    max_nodes: int | None = None,
    max_iterations: int | None = None,
    packs: Names = (),
    fast_math: bool = False,
    only: Names | None = None,
    exclude: Names = (),
    trial: bool = True,
    bitwise: bool = False,
    tune: bool = False,
    tune_budget: float | None = None,
    regrid: bool = True,
    tuning: PathLike | None = None,
    strict: bool = False,
    verbose: bool = False,
) -> Switch:
    """Compile Triton kernels through egg-triton from now on, or for the length of a `with` block.

    It holds for the whole process, `@triton.autotune` and `torch.compile` included. A kernel that has
    already run is compiled again at its next launch; stock binaries and ours are cached apart. A function
    that `torch.compile` has already compiled keeps its kernels until `torch.compiler.reset()`.

    A changed kernel's first launch tries our binary against stock's, on copies of its tensors. If their
    numbers differ, or egg-triton fails on a kernel, it saves a reproducer, warns once, and runs stock.
    Each compiled kernel's `metadata.egg_triton_rules` lists the rules that built it.

    Args:
        target: The costs to choose by, as a name or a `.toml` file. By default, those of the kernel's GPU.
        rules: Only these rule sets.
        force: Take these rules, or these rule sets' reference forms, whatever they cost.
        rule_files: Also load these `.egg` files.
        max_error: Admit approximations within this relative error.
        assume_range: Promise that nonzero magnitudes lie within `(low, high)`.
        max_nodes: Stop saturating a function past this size.
        max_iterations: Stop saturating after this many iterations.
        packs: Also load the rules of these installed packs.
        fast_math: Admit reassociation, reciprocals and `exp2` for `exp`.
        only: Glob patterns of kernel names. A kernel that matches none is compiled as stock.
        exclude: Glob patterns too. A kernel that matches one is compiled as stock, whatever `only` says.
        trial: False takes the cost model's binary untried.
        bitwise: Keep a binary only if it gives stock's bits in its trial.
        tune: At a kernel's first launch in each class of sizes, time other programs, warps and stages
            too, and keep the fastest right one in the tuning record.
        tune_budget: The seconds after which that stops compiling candidates; 25 by default.
        regrid: With False, tuning keeps the grid, takes no argument as known, and adds no descriptor.
        tuning: The tuning record, or "none". By default, `~/.egg-triton/tuning.json`.
        strict: Raise `RuntimeError` instead of falling back to stock, and `InputError` for a bad record.
        verbose: Say on standard error what was done to each kernel.

    Raises:
        InputError: For a bad argument; and under `strict`, for a Triton other than 3.6 to 3.9.
    """
    return switched_on(
        activation_for(
            target=target, rules=rules, force=force, rule_files=rule_files, max_error=max_error,
            assume_range=assume_range, max_nodes=max_nodes, max_iterations=max_iterations,
            packs=packs or None, fast_math=fast_math or None, only=only, exclude=exclude, trial=trial,
            bitwise=bitwise, tune=tune, tune_budget=tune_budget, regrid=regrid, tuning=tuning,
            strict=strict, verbose=verbose,
        )
    )  # fmt: skip


def disable() -> Switch:
    """Compile as stock Triton from now on, or for the length of a `with` block.

    Triton is left as it was before `enable`, and each kernel goes back to its stock binary.
    """
    return Switch(None)
