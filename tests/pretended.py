"""A GPU that is only pretended: binaries are compiled for real, and NumPy stands in for running them."""

import math
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
import triton.language as tl
from plugged import SM80
from triton.runtime import driver

from egg_triton.launch import chooser as choosing
from egg_triton.launch.verdicts import Distance


class Array(np.ndarray):
    """What Triton takes for a tensor of f32."""

    dtype = property(lambda self: tl.float32)

    def data_ptr(self):
        return 0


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

        return launch if self.compute else lambda *arguments: None

    # The tuner's device.

    def name(self):
        return "Pretended"

    def why_busy(self, launch):
        return self.busy

    @contextmanager
    def bench(self, launch, effects):
        bench = _Bench(self, launch, effects)
        try:
            yield bench
        finally:
            bench.restore()


class _Bench:
    def __init__(self, card, launch, effects):
        self._card, self._launch = card, launch
        self._live = {name: np.asarray(launch.arguments[name]) for name in effects.written}
        self._saved = {name: live.copy() for name, live in self._live.items()}
        self.reads_its_output = bool(effects.written & effects.loaded)

    def restore(self):
        for name, live in self._live.items():
            live[...] = self._saved[name]

    def _outputs(self, kernel):
        self.restore()
        self._launch.run(kernel)
        return {name: live.astype(float) for name, live in self._live.items()}

    def keep_reference(self, kernel):
        self._reference = self._outputs(kernel)

    def distances(self, kernel):
        def distance(got, wanted):
            if not wanted.any():
                return Distance(0, 0, is_empty=True)
            sizes = (
                np.linalg.norm(got - wanted, order) / np.linalg.norm(wanted, order) for order in (2, np.inf)
            )
            return Distance(*sizes)

        return {name: distance(got, self._reference[name]) for name, got in self._outputs(kernel).items()}

    def rounding(self, output):
        return 1e-5

    def time(self, kernels, runs):
        programs = math.prod(self._launch.grid)
        return [[self._card.ms(kernel.metadata, programs) for _ in range(runs)] for kernel in kernels]

    def survives(self, error):
        return self._card.is_alive


@contextmanager
def installed(card):
    before, device = driver._active, choosing.current_device
    driver.set_active(card)
    choosing.current_device = lambda: card
    try:
        yield card
    finally:
        driver.set_active(before)
        choosing.current_device = device


@pytest.fixture
def card():
    with installed(Card()) as own:
        yield own
