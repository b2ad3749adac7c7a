"""Timing, and the rows of the report."""

import os
import statistics
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from support.tools import peak_own_memory

Cost = namedtuple("Cost", "wall cpu memory output")


def peaks_of(pid, peaks):
    with suppress(OSError, IndexError):
        peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks_of(child, peaks)


def memory_of(command, has_helpers):
    """GNU time gives it, since a child of ours would start with our own peak."""
    with tempfile.NamedTemporaryFile("r") as memory:
        full = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *map(str, command)]
        child, peaks = (
            subprocess.Popen(full, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            {},
        )
        # pprof does not wait for its symbolizer, so that one's memory is read from /proc.
        while has_helpers and child.poll() is None:
            peaks_of(child.pid, peaks)
            time.sleep(0.02)
        assert child.wait() == 0, command
        return max(int(memory.read().split()[-1]), sum(peaks.values())) * 1024


def run_once(command, memory):
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(map(str, command), stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - start
        assert child.returncode in (0, 3), command
        output.seek(0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, memory, output.read())


def median_of(costs):
    return Cost(*(statistics.median(each[i] for each in costs) for i in range(3)), costs[0].output)


def race(*commands, runs=7, has_helpers=False, maps_core=False):
    """Runs each once for its memory, and then by turns, so that drift falls on all. Commands that
    map the core are not charged for the pages of files."""
    memories = [
        peak_own_memory(*command)[1] if maps_core else memory_of(command, has_helpers)
        for command in commands
    ]
    turns = [list(map(run_once, commands, memories)) for _ in range(runs)]
    return [median_of(costs) for costs in zip(*turns, strict=True)]


def cost(*command, **how):
    return race(command, **how)[0]


def show(measured):
    return f"{measured.wall:.3f} s ({measured.cpu:.3f} s CPU), {measured.memory / 2**20:.0f} MiB"


def verdict(name, value, *, at_most=None, at_least=None):
    met = value <= at_most if at_least is None else value >= at_least
    target = f"at most {at_most}" if at_least is None else f"at least {at_least}"
    print(f"  {'ok    ' if met else 'MISSED'} {name}: {value:.4g} ({target})", flush=True)


def compare(title, **costs):
    print(f"\n{title}")
    for name, measured in costs.items():
        print(f"         {name.replace('_', ' ')}: {show(measured)}")
