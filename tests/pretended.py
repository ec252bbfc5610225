"""A GPU that is only pretended: binaries are compiled for real, and NumPy stands in for running them."""

import math
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import triton.language as tl
from plugged import SM80
from triton.runtime import driver
from triton.runtime.cache import get_cache_manager

import egg_triton
from egg_triton.launch import device
from egg_triton.launch.launches import Distance


class Array(np.ndarray):
    """What Triton takes for a tensor of f32."""

    dtype = property(lambda self: tl.float32)

    def data_ptr(self):
        return 0

    def stride(self):
        return self.strides

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=partial(id, self), nbytes=lambda: 1)


def array(values):
    return np.array(values, np.float32).view(Array)


@dataclass
class Card:
    """`compute(metadata, *arguments)` is what a binary does, and `ms(metadata, programs)` its time."""

    compute: object = lambda metadata, *arguments: None
    ms: object = lambda metadata, programs: 1.0
    busy: str = ""
    is_alive: bool = True
    launched: list = field(default_factory=list)
    """The metadata of each binary that was run, by the program or by the tuner."""

    # Triton's driver.

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return SM80

    @property
    def utils(self):
        return SimpleNamespace(
            load_binary=lambda *binary: (1, 1, 32, 0, 1024),
            unload_module=lambda module: None,
            get_device_properties=lambda device: {"max_shared_mem": 163 << 10},
        )

    def launcher_cls(self, source, metadata):
        def launch(x, y, z, stream, function, packed, told, enter, leave, *arguments):
            self.launched.append(metadata)
            self.compute(metadata, *(np.asarray(a) if isinstance(a, Array) else a for a in arguments))

        return launch

    # The device of trials and tuning.

    def name(self):
        return "Pretended"

    def why_busy(self, launch):
        return self.busy

    def processors(self):
        return 4

    @contextmanager
    def workspace(self, size, stream):
        yield array(np.full(size // 4, np.nan))

    @contextmanager
    def bench(self, launch, effects):
        yield _Bench(self, launch, effects)


class InterpretingCard(Card):
    """It runs each binary's TTGIR, with the arguments that its launcher's signature names."""

    def launcher_cls(self, source, metadata):
        ttgir = Path(get_cache_manager(metadata.hash).get_file(f"{metadata.name}.ttgir")).read_text()
        kinds = list(source.signature.values())

        def launch(x, y, z, stream, function, packed, told, enter, leave, *arguments):
            self.launched.append((metadata, (x, y, z)))
            given = [value for kind, value in zip(kinds, arguments, strict=True) if kind != "constexpr"]
            egg_triton.interpret(
                ttgir, [np.asarray(a) if isinstance(a, Array) else a for a in given], (x, y, z)
            )

        return launch


class _Bench:
    def __init__(self, card, launch, effects):
        self._card, self._launch, self._effects, self._made = card, launch, effects, {}

    def _outputs(self, kernel):
        given = self._launch.arguments | self._made
        copies = {id(given[name]): given[name].copy() for name in self._effects.written}
        arguments = {name: copies.get(id(value), value) for name, value in given.items()}
        replace(self._launch, arguments=arguments).run(kernel)
        return {name: np.asarray(arguments[name], float) for name in self._effects.written}

    def keep_reference(self, kernel, expected):
        self._reference = expected or self._outputs(kernel)

    def distances(self, kernel):
        def distance(got, wanted):
            sizes = (np.linalg.norm(got - wanted, n) / (np.linalg.norm(wanted, n) or 1) for n in (2, np.inf))
            return Distance(*sizes, not np.any(wanted), np.array_equal(got, wanted))

        outputs = self._outputs(kernel)
        return {name: distance(outputs[name], wanted) for name, wanted in self._reference.items()}

    def rounding(self, output):
        return 1e-5

    def make_up_data(self, which):
        given = {name: self._launch.arguments[name] for name in self._effects.data if which != "none"}
        rng = np.random.default_rng(0)
        self._made = {
            name: array(rng.random(len(x))) for name, x in given.items() if which == "all" or not x.any()
        }
        return bool(self._made)

    def time(self, kernels, runs):
        programs = math.prod(self._launch.grid)
        return [[self._card.ms(kernel.metadata, programs) for _ in range(runs)] for kernel in kernels]

    def survives(self, error):
        return self._card.is_alive


@contextmanager
def installed(card):
    before = driver._active
    driver.set_active(card)
    try:
        with (
            mock.patch.object(device, "current", lambda: card),
            mock.patch("egg_triton.plugin.switch.has_gpu", lambda: True),
        ):
            yield card
    finally:
        driver.set_active(before)


@pytest.fixture
def card():
    with installed(Card()) as own:
        yield own
