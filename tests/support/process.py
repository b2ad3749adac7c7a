"""A running fixture, and the cores that are made of it."""

import os
import resource
import select
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support.tools import PROGRAM, call

EXACT = "prof:true,lg_prof_sample:0"


def kernel_writes_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    unlimited = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return pattern.startswith("core") and "/" not in pattern and unlimited


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def is_listening(path):
    """A socket's file is there a moment before that."""
    with socket.socket(socket.AF_UNIX) as client:
        return not client.connect_ex(str(path))


def read_line(pipe, seconds=60):
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], seconds)[0], f"no answer after {line!r}"
        byte = os.read(pipe.fileno(), 1)
        assert byte, f"the pipe ended after {line!r}"
        line += byte
    return line.decode(errors="replace")


class Process:
    """A child that takes commands on its input. Leaving `with` ends it."""

    def __init__(self, *command, folder, preload=None, conf=EXACT, env=None, **options):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        variables = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
        if conf is not None:
            variables.update({f"{prefix}MALLOC_CONF": conf for prefix in ("", "JE_", "_RJEM_")})
        if preload:
            variables["LD_PRELOAD"] = str(preload)
        self.popen = subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=variables,
            bufsize=0,
            **options,
        )
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.popen.kill()
        self.popen.wait()
        if self.popen.args[0] == str(PROGRAM):
            wait_until(lambda: not self.end_helpers())
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()

    def end_helpers(self):
        """`watch` forks helpers, which may still be writing to a folder that is about to go. They
        are known by their program and by this process's own folder. Returns whether any was left."""
        found = False
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "cwd").readlink() == self.folder and (
                    entry / "exe"
                ).readlink() == PROGRAM:
                    os.kill(int(entry.name), signal.SIGKILL)
                    found = True
        return found

    def tell(self, command):
        self.popen.stdin.write(os.fsencode(command) + b"\n")

    def answer(self):
        return read_line(self.popen.stdout).split()[:-1]

    def send(self, *commands):
        """Returns the words of the last answer."""
        for command in commands:
            self.tell(command)
            words = self.answer()
        return words

    def dump(self, name="dump.heap"):
        self.send(f"dump={name}")
        return self.folder / name

    def status(self, key, thread=None):
        text = Path(f"/proc/{self.pid}/task/{thread or self.pid}/status").read_text()
        return text.split(f"\n{key}:")[1].split()[0]

    def threads(self):
        return os.listdir(f"/proc/{self.pid}/task")

    def is_traced(self):
        try:
            return any(self.status("TracerPid", thread) != "0" for thread in self.threads())
        except (FileNotFoundError, ProcessLookupError):
            return self.is_traced()

    def gcore(self):
        call("gcore", "-o", self.folder / "gcore", self.pid)
        return self.folder / f"gcore.{self.pid}"

    def core(self, limit=resource.RLIM_INFINITY, how=signal.SIGABRT):
        """Crashes it. Where the kernel would send the core elsewhere, gcore stands in."""
        if not kernel_writes_cores():
            return self.gcore()
        resource.prlimit(self.pid, resource.RLIMIT_CORE, (limit, resource.RLIM_INFINITY))
        os.kill(self.pid, how)
        self.popen.wait(120)
        return next(self.folder.glob("core*"))


def crash(folder, *command, preload=None, env=None, limits=None):
    """Runs a program to its end, and returns the kernel's core of it, or None if it left none."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    limits = {"core": "unlimited", "stack": 8 << 20, **(limits or {})}
    variables = {**(env or {}), **({"LD_PRELOAD": preload} if preload else {})}
    subprocess.run(
        [
            "prlimit",
            *(f"--{name}={value}" for name, value in limits.items()),
            "env",
            *(f"{name}={value}" for name, value in variables.items()),
            *(str(part) for part in command),
        ],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )
    return next(folder.glob("core*"), None)
