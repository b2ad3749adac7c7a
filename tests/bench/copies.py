"""Copies of a whole process: while it runs, and at its death."""

import json
import re
import signal
import subprocess
import time
from pathlib import Path

from measure import verdict

from support import graphs
from support.process import Process, wait_until
from support.tools import DEBIAN_JEMALLOC, MIB, PROGRAM, peak_own_memory

ALLOCATORS = {"jemalloc": DEBIAN_JEMALLOC, "glibc": None}
HOLDERS = ("sessions", "queue", "recent")


def busy(folder, mib, preload):
    process = Process(
        graphs.program("busy.c"), mib, 1024, folder=folder, preload=preload, conf=None
    )
    process.answer()
    return process


def read(process, *options):
    start = time.monotonic()
    result, peak, _ = peak_own_memory(PROGRAM, "report", "-p", process.pid, "-f", "json", *options)
    pause = float(re.search(r"paused for ([\d.]+) ms", result.stderr).group(1))
    return json.loads(result.stdout), pause, peak, time.monotonic() - start


def live(folder):
    for name, preload in ALLOCATORS.items():
        with busy(folder, 500, preload) as process:
            data, pause, _, _ = read(process)
        print(f"\nreport -p, a busy process of 500 MiB on {name}")
        verdict("milliseconds of pause", pause, at_most=200)
        verdict("approximate results", data["warning_codes"].count("approximate"), at_most=0)
        with busy(folder, 4096, preload) as process:
            data, pause, peak, seconds = read(process)
            exact, exact_pause, _, _ = read(process, "--max-pause", 60000)
        rough, true = (graphs.held(each["holders"]) for each in (data, exact))
        print(
            f"\nthe same at 4 GiB: {seconds:.0f} s; the exact copy paused for {exact_pause:.0f} ms"
        )
        verdict("milliseconds of pause", pause, at_most=100)
        verdict("MiB of our own", peak / MIB, at_most=600)
        error = max(abs(rough[holder] / true[holder] - 1) for holder in HOLDERS)
        verdict("percent by which the worst of three holders is off", 100 * error, at_most=2)


def seconds_held(folder, mib, is_near):
    """A plain kill has no reaper, so the copy takes what it takes. The watcher alone is told that a
    limit is near: in a mount namespace of its own, a file stands in for /proc/meminfo."""
    (folder / "meminfo").write_text(f"MemTotal: {5 * mib << 8} kB\nMemAvailable: {mib << 7} kB\n")
    script = 'mount --bind "$0" /proc/meminfo && exec "$@"'
    deceive = ("unshare", "-m", "sh", "-c", script, folder / "meminfo") if is_near else ()
    with busy(folder, mib, DEBIAN_JEMALLOC) as process:
        command = (*deceive, PROGRAM, "watch", "-d", folder / "heaps", "-p", process.pid)
        with Process(
            *command, "--no-holders", "--keep-core", folder=folder, stderr=subprocess.DEVNULL
        ) as watcher:
            written = Path(f"/proc/{watcher.pid}/io")
            wait_until(process.is_traced)
            if is_near:
                wait_until(lambda: int(written.read_text().split()[3]) > mib * MIB, 300)
            time.sleep(3)
            start = time.monotonic()
            process.popen.send_signal(signal.SIGKILL)
            wait_until(lambda: not process.is_traced(), 120)
            seconds = time.monotonic() - start
            watcher.popen.wait(300)
    return seconds


def kill(folder):
    print("\nfrom a kill to the end of the copy, which an OOM kill cuts off at 1.8 s")
    for mib in (512, 1024, 2048, 4096):
        spike, climb = (seconds_held(folder, mib, is_near) for is_near in (False, True))
        print(f"         {mib} MiB: {spike:.2f} s after a spike, {climb:.2f} s after a slow climb")
    verdict("seconds for 4 GiB after a slow climb", climb, at_most=1.8)
