"""The plug-in turns itself on while torch or Triton is being imported, so it must import neither."""

import subprocess
import sys


def test_the_switch_imports_neither_triton_nor_torch():
    script = "import sys, egg_triton.plugin.switch; print(sorted({'triton', 'torch'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
