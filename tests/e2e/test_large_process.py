"""A running process gets a report whatever its size, within the pause that is allowed."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import builds, graphs
from support.process import wait_until
from support.tools import DEBIAN_JEMALLOC, MIB, PROGRAM, call, run

on_each_allocator = pytest.mark.parametrize(
    "preload", [None, DEBIAN_JEMALLOC], ids=["glibc", "jemalloc"]
)
RESERVER = """#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
    char *space = mmap(0, 1UL << 37, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (int i = 0; i < 60; i++) ((void **)(space + (1UL << 36)))[i] = malloc(5000);
    write(1, "ok\\n", 3);
    pause();
}"""


def read(process, *options):
    result = run("report", "-p", process.pid, "-f", "json", *options)
    return json.loads(result.stdout), result.stderr


@pytest.mark.threads
@on_each_allocator
@pytest.mark.matrix
def test_a_short_stop_is_approximate_and_a_long_one_exact(ready, preload):
    process = ready(graphs.program("busy.c"), 200, 1024, 1, preload=preload, conf=None)
    exact, _ = read(process, "--max-pause", 20000)
    assert "approximate" not in exact["warning_codes"] and exact["leaks"]["leaked_objects"] >= 99
    rough, said = read(process, "--max-pause", 30)
    assert re.search(r"approximate.* [\d,]+ of its [\d,]+ pages are uncertain", said)
    assert not rough["partial"] and not rough["damage"] and not rough["leaks"]["leaked_objects"]
    # The sessions and the queue keep taking over each other's memory, and no short stop can tell
    # whether a block went over before the stop or after it. What does not move is exact.
    held, truth = graphs.held(rough["holders"]), graphs.held(exact["holders"])
    assert held["recent"] == pytest.approx(truth["recent"], rel=0.02)
    assert held["sessions"] + held.get("queue", 0) == pytest.approx(
        truth["sessions"] + truth["queue"], rel=0.15
    )


@pytest.mark.matrix
def test_an_idle_process_loses_nothing_by_a_short_stop(ready):
    process = ready(graphs.program("busy.c"), 200, 1024, 0, preload=None, conf=None)
    (exact, _), (rough, _) = (read(process, "--max-pause", limit) for limit in (20000, 30))
    assert graphs.held(rough["holders"]) == graphs.held(exact["holders"])


def test_a_page_in_the_middle_of_a_reservation_is_found(ready):
    data, _ = read(ready(builds.from_text("reserver", RESERVER), preload=None, conf=None))
    assert graphs.held(data["holders"])["[anonymous memory]"] >= 50 * 5000


@pytest.mark.once
def test_no_room_is_said_before_any_stop(ready):
    process = ready(graphs.program("busy.c"), 200, 1024, 0, preload=None, conf=None)
    switches = process.status("voluntary_ctxt_switches")
    limits = ("prlimit", f"--fsize={MIB}", f"--data={100 * MIB}")
    said = call(*limits, PROGRAM, "holders", "-p", process.pid, status=1).stderr
    assert "not stopped" in said and "TMPDIR" in said
    assert process.status("voluntary_ctxt_switches") == switches


def test_an_interrupted_copy_leaves_no_trace(ready, spawn, tmp_path):
    process = ready(graphs.program("busy.c"), 200, 1024, 1, preload=None, conf=None)
    folder = tmp_path / "scratch"
    folder.mkdir()
    command = (PROGRAM, "report", "-p", process.pid, "-o", folder / "report.json")
    reader = spawn(*command, env={"TMPDIR": folder}, conf=None, stderr=subprocess.DEVNULL)
    written = Path(f"/proc/{reader.pid}/io")
    wait_until(lambda: int(written.read_text().split()[3]) > MIB or reader.popen.poll() is not None)
    reader.popen.send_signal(signal.SIGINT)
    if reader.popen.wait(60):
        assert not list(folder.iterdir())
    assert not process.is_traced() and process.status("State") != "T"


FORKER = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *blocks[8192];
int main(void) {
    for (int i = 0; i < 8192; i++) blocks[i] = memset(malloc(4000), 1, 4000);
    if (fork()) write(1, "ok\\n", 3);
    return read(0, &(char){0}, 1);
}"""


@pytest.mark.parametrize("command", [["report"], ["arenas", "--no-stop"]], ids=["copy", "no stop"])
def test_reading_leaves_pages_shared_with_a_child(ready, command):
    process = ready(builds.from_text("forker", FORKER), preload=None, conf=None)
    run(*command, "-p", process.pid)
    sums = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
    assert int(re.search(r"Shared_Dirty: +(\d+)", sums).group(1)) > 30 << 10
