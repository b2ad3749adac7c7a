"""The commands that read every object."""

import os
import statistics

from measure import compare, cost, race, verdict

from support import builds, graphs
from support.process import Process
from support.tools import MIB, PROGRAM, call, report

COUNT = 10**7
BUFFERS = """#include <stdlib.h>
#include <unistd.h>
unsigned long *buffers[1024];
int main(void) {
    for (unsigned long i = 0, noise = 1; i < 1024; i++) {
        buffers[i] = malloc(8 << 20);
        for (long j = 0; j < 1 << 20; j++) buffers[i][j] = noise = noise * 6364136223846793005 + 1;
    }
    return write(1, "ok\\n", 3) + pause();
}
"""


def core_of(folder, *command):
    with Process(*command, folder=folder, preload=builds.library("debian"), conf="") as process:
        process.answer()
        core = process.core()
    os.sync()
    return core


def sanitizers_seconds():
    program = graphs.program("web.c", "-g0", "-fsanitize=leak")
    has_leaks, seconds, _ = call(program, COUNT, env={"LSAN_OPTIONS": "symbolize=0"}).stdout.split()
    assert has_leaks == "1"
    return float(seconds)


def graph(folder):
    plain, typed = (graphs.program("web.c", level) for level in ("-g0", "-g"))
    core, typed_core = core_of(folder, plain, COUNT), core_of(folder, typed, COUNT)
    assert 990 <= report("leaks", core)["leaked_objects"] <= 1000
    scan = statistics.median(sanitizers_seconds() for _ in range(3))
    leaks, holders, typed_leaks, typed_holders, everything = race(
        *([PROGRAM, command, core] for command in ("leaks", "holders")),
        *([PROGRAM, command, typed_core] for command in ("leaks", "holders", "report")),
        runs=3,
    )
    for title, of_leaks, of_holders in (
        ("no", leaks, holders),
        ("with", typed_leaks, typed_holders),
    ):
        compare(f"10 million objects, {title} DWARF", leaks=of_leaks, holders=of_holders)
        print(f"         LeakSanitizer's scan: {scan:.3f} s")
        verdict("leaks, times the scan", of_leaks.wall / scan, at_most=1)
        verdict("holders, times the scan", of_holders.wall / scan, at_most=1.5)
        verdict("holders, bytes an object", of_holders.memory / COUNT, at_most=60)
    compare("the same with DWARF", report=everything)
    verdict("times holders of that core", everything.wall / typed_holders.wall, at_most=2)
    verdict("times holders without DWARF", everything.wall / holders.wall, at_most=2)

    core = core_of(folder, plain, 10 * COUNT)
    for command, small in (("leaks", leaks), ("holders", holders)):
        large = cost(PROGRAM, command, core, runs=3)
        compare("100 million objects", **{command: large})
        verdict("times the time of 10 million", large.wall / small.wall, at_most=12)
        verdict("GiB", large.memory / 2**30, at_most=6)


def buffers(folder):
    core = core_of(folder, builds.from_text("buffers", BUFFERS, "-O2"))
    leaks, reading = race(
        [PROGRAM, "leaks", core], ["dd", f"if={core}", "of=/dev/null", "bs=256K"], runs=5
    )
    compare("8 GiB of random words in large buffers", leaks=leaks, reading_it=reading)
    verdict("times the reading", leaks.wall / reading.wall, at_most=1.5)
    verdict("MiB", leaks.memory / MIB, at_most=256)
