"""Timing, and the rows of the report."""

import os
import statistics
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

Cost = namedtuple("Cost", "wall cpu memory output")


def peaks_of(pid, peaks):
    with suppress(OSError, IndexError):
        peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks_of(child, peaks)


def run_once(command, env, has_helpers):
    """GNU time gives the memory, since a child of ours would start with our own peak."""
    with tempfile.NamedTemporaryFile("r") as memory, tempfile.TemporaryFile() as output:
        full = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *map(str, command)]
        start, peaks = time.perf_counter(), {}
        child = subprocess.Popen(
            full, stdout=output, stderr=subprocess.DEVNULL, env={**os.environ, **env}
        )
        # pprof does not wait for its symbolizer, so that one's memory is read from /proc.
        while not (ended := os.wait4(child.pid, os.WNOHANG if has_helpers else 0))[0]:
            peaks_of(child.pid, peaks)
            time.sleep(0.02)
        wall = time.perf_counter() - start
        child.returncode = ended[1]
        assert ended[1] == 0, command
        output.seek(0)
        peak = max(int(memory.read().split()[-1]), sum(peaks.values())) * 1024
        return Cost(wall, ended[2].ru_utime + ended[2].ru_stime, peak, output.read())


def median_of(costs):
    return Cost(*(statistics.median(each[i] for each in costs) for i in range(3)), costs[0].output)


def cost(*command, runs=7, env=None, has_helpers=False):
    return median_of([run_once(command, env or {}, has_helpers) for _ in range(runs)])


def race(*commands, runs=7):
    """Runs them by turns, so that drift falls on all."""
    turns = [[run_once(command, {}, False) for command in commands] for _ in range(runs)]
    return [median_of(costs) for costs in zip(*turns, strict=True)]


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
