"""TTIR does not say how it is launched, so a benchmark's file may: `// num_warps=8 num_stages=3`."""

import re


def launch_options(path):
    first = path.read_text(encoding="utf-8").partition("\n")[0]
    return {name: int(value) for name, value in re.findall(r"\b(num_warps|num_stages)=(\d+)", first)}
