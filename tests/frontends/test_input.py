"""IR as people have it gives the clean file's result, and anything else a message that says what to do."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from corpus import KERNEL_IR, ROOT, case, kernel_ir, run_cli

from egg_triton import InputError, analyze_uses, optimize
from egg_triton.frontends.files import modules_in, read_text
from egg_triton.frontends.parser import limits, worker
from egg_triton.frontends.parser.text import normalized, read_module, write_module
from egg_triton.ir.printer import print_generic

PLAIN, LOCATED = case("use_offset_also_stored"), kernel_ir("histogram.ttir")
BROKEN = PLAIN.replace("%lane, %shift", "%lane, %nothing")
COMPILE = """
import sys, kernels, triton
from triton.backends.compiler import GPUTarget
kernel = triton.compile(kernels.source("page_chain_sum"), target=GPUTarget("cuda", 90, 32))
sys.stdout.write(kernel.asm["ttgir"])
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with all that Triton writes while it compiles a kernel."""
    folder = tmp_path_factory.mktemp("compiled")
    settings = {
        "TRITON_CACHE_DIR": "cache", "TRITON_KERNEL_DUMP": "1", "TRITON_DUMP_DIR": "dump",
        "MLIR_ENABLE_DUMP": "1", "TRITON_REPRODUCER_PATH": "crash",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "examples"), os.environ.get("PYTHONPATH", "")]),
    }  # fmt: skip
    with open(folder / "asm", "w") as asm, open(folder / "log", "w") as log:
        command = [sys.executable, "-c", COMPILE]
        subprocess.run(command, cwd=folder, env=os.environ | settings, stdout=asm, stderr=log, check=True)
    return folder


def only(folder, pattern):
    return str(min(folder.glob(pattern)))


def refusal(text):
    with pytest.raises(InputError) as caught:
        read_module(text, "k.mlir")
    return str(caught.value)


def ops_of(text):
    return [(op.name, op.line) for op in read_module(text).functions()[0].walk()]


@pytest.mark.parametrize("pattern", ["cache/*/*.ttir", "cache/*/*.ttgir", "dump/*/*.ttgir", "asm"])
def test_what_triton_wrote_keeps_its_ops_and_locations(compiled, pattern):
    text = read_text(only(compiled, pattern))
    printed = write_module(read_module(text))
    assert printed == normalized(text)
    # Triton does not print the locations of an scf.while's arguments, which gave them their names.
    assert re.sub(r"%\w+", "%", printed).strip() == re.sub(r"%\w+", "%", text).strip()


def test_a_source_file_keeps_its_several_functions(compiled):
    text = read_text(only(compiled, "cache/*/*.source"))
    assert len(read_module(text).functions()) == text.count("tt.func ") > 1


def test_a_crash_reproducer_loses_only_its_resources(compiled):
    text = read_text(only(compiled, "crash*"))
    module, marker, _ = text.partition("{-#")
    assert marker
    assert normalized(text) == write_module(read_module(text)) == normalized(module)


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [("*.ptx", "PTX"), ("*.llir", "LLVM IR"), ("*.cubin", "a compiled binary"), ("page*.json", "JSON")],
)
def test_other_files_of_the_cache_are_named(compiled, pattern, kind):
    with pytest.raises(InputError, match=rf"this is {kind}, not Triton IR; pass the kernel's \.ttir"):
        read_module(read_text(only(compiled, f"cache/*/{pattern}")))


def test_a_log_lists_its_modules(compiled):
    message = refusal(read_text(str(compiled / "log")))
    assert re.search(r"holds \d+ modules; pick one with --module", message)
    assert re.search(r"\d+ +line \d+ +tritongpu-coalesce", message)


def test_a_module_is_picked_out_of_a_log(compiled):
    log = read_text(str(compiled / "log"))
    chatty = "compiling...\n" + log.replace("\n// -----//", "\nautotuning 3 configs\n// -----//")
    (picked,) = modules_in(chatty, "log", "convert-triton-to-tritongpu")
    assert normalized(picked) == normalized(read_text(only(compiled, "cache/*/*.ttir")))
    lines = chatty.split("\n")
    assert all(name in lines[line - 1] for name, line in ops_of(picked) if name.startswith("tt."))
    done = run_cli("opt", compiled / "log", "--module", "ConvertTritonToTritonGPU")
    assert (done.returncode, done.stdout) == (0, normalized(picked))


def banner(name):
    return f"// -----// IR Dump Before {name.title()} ({name}) ('builtin.module' operation) //----- //\n"


LOG = "".join(banner(name) + f"module @m{at} {{}}\n" for at, name in enumerate(["cse", "inline", "cse"], 1))


@pytest.mark.parametrize(
    ("choice", "number"), [("1", 1), ("last", 3), ("-2", 2), ("inline", 2), ("Inline", 2), ("cse:2", 3)]
)
def test_ways_to_pick(choice, number):
    assert [text.strip() for text in modules_in(LOG, "log", choice)] == [f"module @m{number} {{}}"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [("0", "from 1 to 3"), ("cse:3", "from 1 to 2"), ("cse", "--module cse:1"), ("inlin", "mean 'inline'")],
)
def test_a_bad_pick_says_what_there_is(choice, message):
    with pytest.raises(InputError, match=message):
        modules_in(LOG, "log", choice)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
    "run lines": lambda text: "// RUN: triton-opt %s | FileCheck %s\n// CHECK: loc({{.*}} é\n" + text,
    "one dump": lambda text: "hello\n" + banner("cse") + text + "goodbye\n",
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("clean", [PLAIN, LOCATED, case("use_extract_feeds_address")], ids=["a", "b", "c"])
def test_a_saved_form_gives_the_clean_result(form, clean, tmp_path):
    saved, path = SAVED[form](clean), tmp_path / "k.mlir"
    path.write_bytes(saved.encode())
    assert normalized(saved) == write_module(read_module(read_text(str(path)))) == normalized(clean)


def test_rule_and_target_files_may_be_saved_so_too(tmp_path):
    def saved(original):
        path = tmp_path / f"my {original.name}"
        path.write_bytes(("\ufeff" + original.read_text().replace("\n", "\r\n")).encode())
        return path

    text, rules, target = (
        case("tf32x3_inf"),
        ROOT / "rules/rewrites/tf32x3.egg",
        ROOT / "extract/targets/sm80.toml",
    )
    result = optimize(text, saved(target), "none", ["split-tf32x3"], [saved(rules)])
    assert result.rules_used
    assert result.text == optimize(text, "sm80", "tf32x3", ["split-tf32x3"]).text


def test_a_bare_function_is_a_module():
    bare = PLAIN[PLAIN.index("  tt.func") : PLAIN.rindex("}")]
    assert normalized(bare) == normalized(PLAIN)


@pytest.mark.parametrize("clean", [PLAIN, LOCATED], ids=["plain", "located"])
def test_generic_form_is_read_too(clean):
    generic = print_generic(read_module(clean))
    assert print_generic(read_module(generic), locations=False) == print_generic(
        read_module(clean), locations=False
    )


def test_text_in_locations_and_prints_is_kept():
    line = 'tt.print "größe 值 loc(" {hex = false, isSigned = array<i32>} loc("ядро (1).py":3:4)\n'
    text = PLAIN.replace("tt.return", line + "tt.return")
    again = read_module(analyze_uses(text).text)
    (printing,) = [op for op in again.root.walk() if op.name == "tt.print"]
    assert printing.string("prefix") == "größe 值 loc("
    assert r'"\D1\8F\D0\B4\D1\80\D0\BE (1).py":3:4' in again.location_aliases[printing.location[4:-1]]
    assert "/dev/fd" not in normalized(text)
    assert ops_of(text)[-2:] == [("tt.print", 11), ("tt.return", 12)]


@pytest.mark.parametrize("name", sorted(path.name for path in KERNEL_IR.glob("*.ttir")))
def test_every_op_knows_its_line(name):
    lines = kernel_ir(name).split("\n")
    assert all(op in lines[line - 1] for op, line in ops_of(kernel_ir(name)) if op != "scf.yield")


def test_spaces_in_paths_and_standard_input(tmp_path):
    path, output = tmp_path / "my kernel é.mlir", tmp_path / "the result.mlir"
    path.write_text(LOCATED)
    assert run_cli("opt", path, "--rules", "dots", "-o", output).returncode == 0
    assert (
        output.read_text()
        == run_cli("opt", "-", "--rules", "dots", input=LOCATED).stdout
        == normalized(LOCATED)
    )


@pytest.mark.parametrize("command", ["opt", "uses"])
def test_a_lit_test_is_split(command):
    text = f"// RUN: triton-opt %s -split-input-file\n// -----\n{PLAIN}\n// -----\n{LOCATED}// -----\n"
    each = normalized if command == "opt" else lambda part: analyze_uses(part).text
    done = run_cli(command, "-", "--split-input-file", *["--rules=dots"] * (command == "opt"), input=text)
    assert done.stdout == f"{each(PLAIN)}\n// -----\n\n{each(LOCATED)}"


def test_an_error_in_a_later_module_has_the_line_of_the_file():
    text = f"{PLAIN}// -----\n{BROKEN}"
    first, second = modules_in(text, "k.mlir", split=True)
    assert normalized(first) == normalized(PLAIN)
    assert refusal(second).startswith(f"k.mlir:{text[: text.index('%nothing')].count('\n') + 1}:30: ")


def test_modules_that_clash_suggest_splitting():
    assert "pass --split-input-file" in refusal(f"{LOCATED}// -----\n{LOCATED}")


def test_a_verifier_error_is_placed_in_the_text_not_the_kernel():
    at = LOCATED.index("end = 1024")
    message = refusal(LOCATED.replace("end = 1024", "end = 512"))
    assert message.startswith(f"k.mlir:{LOCATED[:at].count('\n') + 1}:")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no IR here"),
        ("// only a comment\n\n", "there is no IR here"),
        ("import triton\n", "this is Python"),
        ('\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n', "this is AMDGCN assembly"),
        ("#b = #triton_gpu.blocked<{order = [0]}>\nmodule {}", r"k.mlir:1:\d+: .*another Triton version"),
        (PLAIN.replace("tt.splat", "tt.splatter"), r"k.mlir:6:\d+: .*another Triton version"),
        (PLAIN.replace("tt.return", "%t = tensor.empty() : tensor<4xf32>"), "--mlir-print-op-generic"),
        (PLAIN.replace("tt.return", '"ascend.scope"() ({}) : () -> ()'), "k.mlir:11: .*generic form"),
        (PLAIN.replace("tt.return", "\x1b[31m"), r"k.mlir:11: .*U\+001B.*terminal colours"),
        (LOCATED.replace("tt.return ", "tt.return\xa0"), r"k.mlir:\d+:\d+: .*U\+00A0 NO-BREAK SPACE"),
        (PLAIN + "{-#\n dialect_resources: {}\n#-}", "k.mlir:15: dialect_resources"),
    ],
)
def test_what_is_not_read_gets_advice(text, message):
    assert re.search(message, refusal(text))


@pytest.mark.parametrize(
    ("data", "message"), [(b"ML\xefR\x0dMLIR", "MLIR bytecode"), (PLAIN.encode("utf-16"), "save it as UTF-8")]
)
def test_bytes_that_are_not_text(data, message, tmp_path):
    (tmp_path / "k").write_bytes(data)
    done = run_cli("opt", tmp_path / "k")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_parser_may_abort_and_the_next_read_works():
    bad = (
        "tt.func @f(%x: tensor<4xi32>) {\n%y = tt.expand_dims %x {axis = 99 : i32} : tensor<4xi32> -> i32\n}"
    )
    assert refusal(bad).startswith("k.mlir")
    assert "tt.store" in normalized(PLAIN)


def nested(depth):
    return "tt.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + "}\n" * depth + "tt.return\n}"


def test_the_deepest_nest_is_read_and_analysed():
    deepest = limits.MAX_NESTING - 2
    assert analyze_uses(nested(deepest)).text.count("scf.if") == deepest
    assert limits.TOO_DEEP in refusal(nested(deepest + 1))


TOO_MUCH = {
    limits.TOO_LONG: lambda: "x" * (limits.MAX_BYTES + 1),
    limits.TOO_MANY_OPS: lambda: "%x = arith.constant true\n" * (limits.MAX_OPS + 1),
    limits.TOO_DEEP: lambda: nested(100_000),
    limits.ALIAS_TOO_LONG: lambda: "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(64)),
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_too_much_is_refused_before_it_is_parsed(message, monkeypatch):
    monkeypatch.delattr(worker, "reprint")
    assert message in refusal(TOO_MUCH[message]())


def test_an_endless_file_is_refused():
    with pytest.raises(InputError, match=limits.TOO_LONG):
        read_text("/dev/zero")


def chain(length):
    links = "".join(f"%v{n + 1} = arith.addi %v{n}, %v0 : i32\n" for n in range(length))
    return f"tt.func @f(%v0: i32) -> i32 {{\n{links}tt.return %v{length} : i32\n}}"


def test_a_chain_far_longer_than_the_stack():
    length = 5 * sys.getrecursionlimit()
    found = analyze_uses(chain(length))
    assert found.text.count("DataUse") == length
    assert found.why(2).count("computes with it") == length - 1


def test_threads_share_the_parser():
    texts = [chain(length) for length in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(normalized, texts)) == [normalized(text) for text in texts]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_stopped_run_leaves_no_worker_and_no_file(stop, tmp_path):
    (tmp_path / "k.mlir").write_text(chain(100_000))
    command = [Path(sys.executable).with_name("egg-triton"), "uses", "k.mlir", "-o", "out.mlir"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:  # fmt: skip
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children")
        (child,) = wait_until(lambda: children.read_text().split())
        run.send_signal(stop)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode != 0
    wait_until(lambda: not is_running(child))
    assert os.listdir(tmp_path) == ["k.mlir"]
