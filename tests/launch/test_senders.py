"""A sender hands the C part of Triton's launcher just what the Python part would."""

from unittest import mock

import pytest
from triton.backends.nvidia.driver import CudaLauncher
from triton.runtime import _allocation

from egg_triton.launch.senders import sender


def launcher_with(**scratch):
    launcher = object.__new__(CudaLauncher)
    vars(launcher).update(
        launch=mock.Mock(), num_ctas=1, launch_cooperative_grid="cooperative", launch_pdl="pdl",
        arg_annotations="annotations", kernel_signature="signature", gsan_enabled=False,
        global_scratch_size=0, global_scratch_align=1, profile_scratch_size=0, profile_scratch_align=1,
    )  # fmt: skip
    vars(launcher).update(scratch)
    return launcher


@pytest.mark.parametrize("scratch", [{}, {"global_scratch_size": 8}, {"profile_scratch_size": 8}])
def test_a_launch_is_the_same_as_tritons(scratch, monkeypatch):
    for name in ("_allocator", "_profile_allocator"):
        monkeypatch.setattr(_allocation, name, mock.Mock(get=lambda: lambda size, *_: f"{size} bytes"))
    monkeypatch.setattr(_allocation, "has_profile_allocator", lambda: True, raising=False)
    monkeypatch.setattr("triton.runtime.driver", mock.Mock())
    launcher = launcher_with(**scratch)
    launcher(2, 3, 4, "stream", "function", "packed", "told", "enter", "leave", "a", "b", "further")
    send = sender(launcher, "function", "packed", (2, 3, 4), ("further",))
    send("stream", "told", "enter", "leave", ("a", "b"))
    stock, ours = launcher.launch.call_args_list
    assert ours == stock and ("192 bytes" in ours.args) == bool(scratch)
