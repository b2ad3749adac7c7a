"""Adds the command `heapinspect [OPTIONS]` to GDB. Load it with `source heapinspect-gdb.py`."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

import gdb

SUBCOMMANDS = ("report", "info", "arenas", "objects", "holders", "leaks", "types", "threads")
PARTIAL = 3
# GDB defines __file__ only while it reads the script.
HERE = Path(__file__).resolve().parent


def find_program() -> str:
    """HEAPINSPECT, the program that belongs with this script, or the one on PATH."""
    beside = (HERE.parent / "build/heapinspect", HERE.parent.parent / "bin/heapinspect")
    for candidate in (os.environ.get("HEAPINSPECT"), *map(str, beside), "heapinspect"):
        found = shutil.which(candidate) if candidate else None
        if found:
            return found
    raise gdb.GdbError("heapinspect is not installed; put it on PATH, or set HEAPINSPECT to it")


def describe_core() -> list[str]:
    """The arguments for the core that GDB has open, with what GDB knows of its binaries."""
    targets = gdb.execute("info target", to_string=True) or ""
    core = re.search(r"core dump file:\s*[`'\"](.*)['\"],\s*file type", targets)
    if not core:
        raise gdb.GdbError("GDB does not say which core it has open; run heapinspect from a shell")
    arguments = [core.group(1)]
    program = gdb.current_progspace().filename
    if program and os.path.isfile(program):
        arguments += ["--exe", program]
    sysroot = str(gdb.parameter("sysroot") or "")
    if os.path.isdir(sysroot) and sysroot != "/":
        arguments += ["--sysroot", sysroot]
    for folder in str(gdb.parameter("debug-file-directory") or "").split(os.pathsep):
        if os.path.isdir(folder) and folder != "/usr/lib/debug":
            arguments += ["--debug-dir", folder]
    return arguments


def describe_target() -> list[str]:
    inferior = gdb.selected_inferior()
    kind = inferior.connection.type if inferior.connection else None
    if kind == "core":
        return describe_core()
    if kind == "native" and inferior.pid:
        # GDB is the tracer, and holds the process still.
        return ["-p", str(inferior.pid), "--no-stop"]
    if kind in (None, "native"):
        raise gdb.GdbError(
            "there is nothing to inspect; open a core, or run or attach to a program"
        )
    raise gdb.GdbError(f"a {kind} target cannot be read; save a core with gcore, and open that")


def evaluate(text: str) -> str:
    """The address that an expression stands for: a pointer's or an integer's value, or else where
    the value lies. What GDB cannot evaluate is left for heapinspect, which knows more names."""
    if re.fullmatch(r"(0x)?[0-9][0-9a-f]*", text, re.IGNORECASE):
        return text
    # To evaluate must not run code in the target.
    try:
        with gdb.with_parameter("may-call-functions", False):
            value = gdb.parse_and_eval(text)
            if value.type.strip_typedefs().code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
                return hex(int(value) % 2**64)
            return hex(int(value.address)) if value.address else text
    except gdb.error:
        return text


def with_addresses(options: list[str]) -> list[str]:
    evaluated = []
    for index, option in enumerate(options):
        before = options[index - 1] if index else ""
        if option.startswith("--address="):
            evaluated += ["--address", evaluate(option.partition("=")[2])]
        else:
            evaluated.append(evaluate(option) if before == "--address" else option)
    return evaluated


class Heapinspect(gdb.Command):
    """Show what fills the jemalloc heap of the current core or stopped process.

    Usage: heapinspect [report | info | arenas | objects | holders | leaks | types | threads] ...

    The options are those of the heapinspect program; `heapinspect --help` lists them.
    --address takes an expression. For example:

      heapinspect -o heap.pb.gz
      heapinspect holders --address client->reply"""

    def __init__(self) -> None:
        super().__init__("heapinspect", gdb.COMMAND_DATA, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        options = [os.path.expanduser(option) for option in gdb.string_to_argv(argument)]
        subcommand = [options.pop(0)] if options and options[0] in SUBCOMMANDS else []
        target = [] if {"-h", "--help", "--version"} & set(options) else describe_target()
        result = subprocess.run(
            [find_program(), *subcommand, *target, *with_addresses(options)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if result.stdout.startswith(b"\x1f\x8b"):
            raise gdb.GdbError("pprof output is binary; add -o FILE")
        gdb.write(result.stdout.decode(errors="replace"))
        messages = result.stderr.decode(errors="replace")
        if result.returncode not in (0, PARTIAL):
            raise gdb.GdbError(messages.strip() or f"heapinspect ended with {result.returncode}")
        gdb.write(messages, gdb.STDERR)


Heapinspect()
