"""However a command ends, it says one true thing and has the right status. Status 1 means "different"."""

import os
import signal
import stat
import subprocess
import sys

import pytest
from corpus import KERNEL_IR, run_cli

import egg_triton
from egg_triton.frontends import files
from egg_triton.frontends.parser import worker

KERNEL = KERNEL_IR / "histogram.ttir"
MAIN = "from egg_triton.cli.main import main; main()"


def run(*arguments, before="", redirection="", **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "-", sys.executable, "-c", f"{before}\n{MAIN}"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*command, *map(str, arguments)], text=True, check=False, **options)


@pytest.mark.parametrize(
    ("arguments", "redirection", "cause"),
    [
        (["opt", KERNEL, "-q", "--rules", "none"], ">/dev/full", "No space left on device"),
        (["--help"], ">/dev/full", "No space left on device"),
        (["rules", "list"], ">/dev/full", "No space left on device"),
        (["--help"], ">&-", "Bad file descriptor"),
    ],
)
def test_output_that_cannot_be_written_is_one_line_and_status_2(arguments, redirection, cause):
    done = run(*arguments, redirection=redirection)
    assert (done.returncode, done.stderr) == (2, f"error: cannot write to standard output: {cause}\n")


def test_a_reader_that_has_left_ends_the_command_as_it_does_cat():
    reading, writing = os.pipe()
    os.close(reading)
    done = run("--help", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_messages_that_cannot_be_written_change_neither_result_nor_status(redirection):
    done = run("opt", KERNEL, "--rules", "none", redirection=redirection)
    assert (done.returncode, "tt.atomic_rmw" in done.stdout) == (0, True)


IMPORTING = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finder:
    def find_spec(self, name, *_):
        if name == {!r}:
            try:
                {}
            except KeyboardInterrupt as error:
                raise {}
sys.meta_path.insert(0, Finder())
"""


@pytest.mark.parametrize("raised", ["error", "ImportError('initialization failed')"])
@pytest.mark.parametrize("library", ["typer", "triton"])
def test_ctrl_c_while_importing_ends_quietly(library, raised):
    done = run("--version", before=IMPORTING.format(library, "signal.raise_signal(signal.SIGINT)", raised))
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_a_fault_of_our_own_does_not_look_like_a_difference():
    done = run("--version", before=IMPORTING.format("typer", "1 / 0", "error"))
    assert (done.returncode, done.stderr.splitlines()[-1]) == (70, "ZeroDivisionError: division by zero")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_parser_is_not_blamed_on_the_input_or_on_triton(number, monkeypatch):
    ask = worker._Worker.ask

    def killed_first(self, *arguments):
        self.process.send_signal(number)
        return ask(self, *arguments)

    with monkeypatch.context() as patches:
        patches.setattr(worker._Worker, "ask", killed_first)
        with pytest.raises(
            egg_triton.InputError, match=f"^the process .* killed by {number.name}.*try again$"
        ):
            egg_triton.optimize(KERNEL.read_text(), rules="none")
    assert "tt.atomic_rmw" in egg_triton.optimize(KERNEL.read_text(), rules="none").text


def test_an_output_file_keeps_its_mode_through_a_link(tmp_path):
    (path := tmp_path / "private.ttir").write_text("old")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    assert run_cli("opt", KERNEL, "--rules", "none", "-o", link).returncode == 0
    assert "tt.atomic_rmw" in path.read_text()
    assert (stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == (0o600, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_output_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "theirs").write_text("old")
    os.chown(path, 1234, 5678)
    files.write_text(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 5678, "new")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    path.chmod(0o444)
    with pytest.raises(egg_triton.InputError, match="Permission denied"):
        files.write_text(path, "new")
    assert path.read_text() == "old"
