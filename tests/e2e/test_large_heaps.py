"""Heaps that need all processors, or more memory than there is."""

import json
import os
import re

import pytest

from support import builds, graphs
from support.guest import run_guest, with_libraries
from support.tools import MIB, PROGRAM, call, peak_own_memory, report, run

# Every level is wide enough for the processors to share it. One in ten of the `cargo` pointers leads
# to something larger than a box, and one in ten to words that are no pointers.
TRAINS = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct box { struct box *left, *right; char *label; long weight; };
struct car { struct car *next, *other; struct box *cargo; long number; };
enum { TRAINS = 20000, CARS = 10 * TRAINS };
struct car *trains[TRAINS];
int main(int count, char **arguments) {
    static struct car *all[CARS];
    srandom(atoi(arguments[count - 1]));
    for (int i = 0; i < CARS; i++) {
        struct car *car = all[i] = calloc(1, sizeof *car);
        *car = (struct car){trains[i % TRAINS], all[random() % (i + 1)]};
        trains[i % TRAINS] = car;
    }
    for (int i = 0; i < CARS; i++) {
        all[i]->cargo = calloc(1, i % 10 == 3 ? 200 : sizeof(struct box));
        if (i % 10 == 7)
            memset(all[i]->cargo, 0xa5, sizeof(struct box));
    }
    explicit_bzero(all, sizeof all);
    return write(1, "ok\\n", 3) + pause();
}"""


def under_limit(mib, *limits):
    return ("prlimit", f"--data={mib * MIB}", *limits, PROGRAM)


def stated_disk(said):
    return float(re.findall(r"take about ([\d.]+) MiB of disk", said)[-1]) * MIB


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2])
def test_only_clear_cases_are_typed_side_by_side(ready, seed):
    core = ready(builds.from_text("trains", TRAINS, "-g"), seed, conf="").core()
    rows = report("types", core)["types"]
    declared = {row["name"]: row["objects"] - row["guessed_objects"] for row in rows}
    assert (declared["car"], declared["box"]) == (200000, 160000)


@pytest.mark.threads
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_the_result_does_not_depend_on_the_processors(ready, debug):
    processors = os.sched_getaffinity(0)
    if len(processors) < 2:
        pytest.skip("this machine has one processor")
    core = ready(graphs.program("web.c", debug), 300000, conf="").core()
    alone = call("taskset", "-c", min(processors), PROGRAM, "report", core, "-f", "json")
    assert alone.stdout == run("report", core, "-f", "json").stdout


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "count"), [((), 1500000), (("-DDENSE",), 400000)], ids=["objects", "pointers"]
)
def test_a_graph_that_does_not_fit_goes_to_the_disk(ready, tmp_path, flags, count):
    core = ready(graphs.program("web.c", "-g0", *flags), count, conf="").core()
    (tmp_path / "scratch").mkdir()
    env = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    command = ("holders", core, "-f", "json")
    tight, _, disk = peak_own_memory(*under_limit(64), *command, env=env)
    ample, _, no_disk = peak_own_memory(*under_limit(256), *command, env=env)
    assert tight.stdout == ample.stdout
    assert stated_disk(tight.stderr) / 4 < disk < stated_disk(tight.stderr) * 1.25
    assert ample.stderr == "" and no_disk < MIB and not list((tmp_path / "scratch").iterdir())


@pytest.mark.guests
def test_a_graph_that_does_not_fit_its_cgroup(ready, tmp_path):
    program = graphs.program("web.c", "-g0", "-DEARLIER")
    core = ready(program, 1200000, conf="").core()
    script = """mkdir /disk; mke2fs -q /dev/nvme0n1 >/dev/null; mount -t ext4 /dev/nvme0n1 /disk
group=/sys/fs/cgroup/small; mkdir $group; echo 44M >$group/memory.max
(echo 0 >$group/cgroup.procs; TMPDIR=/disk exec heapinspect holders /core -o holders.json)
cp $group/memory.events events
"""
    files = {
        "/bin/heapinspect": PROGRAM,
        "/core": core,
        str(program): program,
        **with_libraries(PROGRAM),
    }
    (tmp_path / "guest").mkdir()
    out = run_guest(tmp_path / "guest", script, files, disks=(256,))
    assert "goes into temporary files" in (out / "log").read_text()
    assert graphs.held(json.loads((out / "holders.json").read_text()))["heads"] == 32 * 1200000
    events = dict(map(str.split, (out / "events").read_text().splitlines()))
    assert int(events["max"]) > 0 and events["oom_kill"] == "0"


@pytest.mark.once
def test_neither_memory_nor_disk(ready):
    core = ready(graphs.program("web.c"), 2000000, conf="").core()
    small_files = call(*under_limit(48, f"--fsize={MIB}"), "holders", core, status=1)
    in_memory = call(*under_limit(48), "holders", core, status=1, env={"TMPDIR": "/dev/shm"})
    for result in (small_files, in_memory):
        assert result.stdout == "" and result.stderr.count("\n") == 1
        assert re.search("objects needs about 1.* set TMPDIR to a folder on a disk", result.stderr)


def run_with_mishap(function, mishap, *command, mib=4096):
    """Runs us under GDB, which carries out the mishap when we first come to the function."""
    setup = (f"set exec-wrapper prlimit --data={mib * MIB}", "handle SIGBUS nostop noprint")
    steps = (*setup, f"tbreak {function}", "run", mishap, "continue")
    options = [word for step in steps for word in ("-ex", step)]
    result = call("gdb", "-batch", "-return-child-result", *options, "--args", *command, status=1)
    assert re.search("Temporary breakpoint 1.*, ", result.stdout)
    return [line for line in result.stderr.splitlines() if line.startswith("heapinspect: ")]


@pytest.mark.once
def test_a_core_that_shrinks_while_it_is_read(ready, tmp_path):
    core = ready(graphs.program("web.c"), 200000, conf="").core()
    command = (PROGRAM, "holders", core, "-o", tmp_path / "out.json")
    said = run_with_mishap("read_cache_open", f"shell truncate -s 1M {core}", *command)
    assert len(said) == 1 and "has shrunk" in said[0]
    assert not (tmp_path / "out.json").exists()


@pytest.mark.once
def test_a_disk_that_runs_out_midway(ready, tmp_path):
    core = ready(graphs.program("web.c", "-g0"), 3000000, conf="").core()
    command = (PROGRAM, "holders", core, "-o", tmp_path / "out.json")
    limit = f"prlimit(gdb.selected_inferior().pid, RLIMIT_FSIZE, ({MIB}, {MIB}))"
    said = run_with_mishap(
        "owners_assign", f"python from resource import *; {limit}", *command, mib=48
    )
    assert len(said) == 2 and "goes into temporary files" in said[0] and "more room" in said[1]
    assert not (tmp_path / "out.json").exists()


@pytest.mark.once
def test_the_graph_of_a_running_process_goes_to_the_disk_too(ready):
    subject = ready(graphs.program("web.c", "-g0"), 1500000, conf="")
    result = call(
        *under_limit(64), "holders", "-p", subject.pid, "--max-pause", 60000, "-f", "json"
    )
    assert "goes into temporary files" in result.stderr
    assert graphs.held(json.loads(result.stdout))["heads"] == 32 * 1500000


@pytest.mark.once
@pytest.mark.matrix
def test_ten_million_objects(ready):
    core = ready(graphs.program("web.c"), 10**7, conf="").core()
    result, peak, _ = peak_own_memory(PROGRAM, "holders", core, "-f", "json")
    assert graphs.held(json.loads(result.stdout))["heads"] == 32 * 10**7
    assert 20 * 10**7 < peak <= 60 * 10**7
