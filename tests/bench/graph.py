"""The commands that read every object."""

import os
import statistics

from measure import compare, cost, race, verdict

from support import allocators, builds, glibcs, graphs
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


def core_of(folder, *command, **how):
    how = {"preload": builds.library("debian"), "conf": "", **how}
    with Process(*command, folder=folder, **how) as process:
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
    compare(
        "the page of the report",
        heapinspect=cost(PROGRAM, "report", core, "-o", folder / "page.html", runs=1),
    )
    verdict("MB", (folder / "page.html").stat().st_size / 1e6, at_most=10)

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


def other_allocators(folder):
    """The same heap on each. Its cores are kept side by side, so that the commands can take turns."""
    count = COUNT // 2
    cores = {"jemalloc": core_of(folder, graphs.program("web.c", "-g0"), count)}
    for name in ("gperftools-2.10", "mimalloc-2.0.9", "mimalloc-3.6.0"):
        build = allocators.shared(name)
        program = graphs.program("web.c", "-g0", *glibcs.loading(build.glibc))
        cores[name] = core_of(folder, program, count, preload=build.library, env=build.env)
    program = allocators.on_musl("musl-1.2.3", "web.c", False, "-g0")
    cores["musl"] = core_of(folder, program, count, preload=None)
    for command in ("leaks", "report"):
        costs = race(*([PROGRAM, command, core] for core in cores.values()), runs=5)
        compare(f"{command}, 5 million objects", **dict(zip(cores, costs, strict=True)))
        for name, measured in list(zip(cores, costs, strict=True))[1:]:
            verdict(f"{name}, times jemalloc's time", measured.wall / costs[0].wall, at_most=1.5)
            verdict(f"{name}, times its memory", measured.memory / costs[0].memory, at_most=1.5)


ORDERS = """import os, sys
class Order:
    def __init__(self, n): self.name, self.price, self.lines = f"order-{n}", n * 1.5, (n + 1000,)
orders = [Order(n) for n in range(int(sys.argv[1]) // 5)]
os.write(1, b"ok\\n"); os.read(0, 1)"""


def python(folder):
    """Each order is five objects. Its attributes lie in a sixth block, which is no object."""
    cores = [
        core_of(folder, "/usr/bin/python3", "-c", ORDERS, count, preload=None)
        for count in (COUNT // 10, COUNT)
    ]
    small, large = race(*([PROGRAM, "report", core] for core in cores), runs=3)
    compare("report on Python", of_a_million_objects=small, of_ten_million=large)
    verdict("seconds", large.wall, at_most=10)
    verdict("bytes an object", large.memory / COUNT, at_most=60)
    verdict("times the time of a million", large.wall / small.wall, at_most=12)
