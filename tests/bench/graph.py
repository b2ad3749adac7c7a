"""The commands that read every object."""

import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import compare, cost, race, verdict

from support import allocators, builds, glibcs, graphs
from support.process import Process, is_listening, wait_until
from support.redis import redis_options
from support.tools import MIB, PROGRAM, ROOT, call, peak_own_memory, report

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


def web(folder, count, *flags):
    return core_of(folder, graphs.program("web.c", *flags), count)


def reading(core):
    return ["dd", f"if={core}", "of=/dev/null", "bs=256K"]


def sanitizers_seconds(*flags):
    program = graphs.program("web.c", "-g0", "-fsanitize=leak", *flags)
    has_leaks, seconds, _ = call(program, COUNT, env={"LSAN_OPTIONS": "symbolize=0"}).stdout.split()
    assert has_leaks == "1"
    return float(seconds)


def graph(folder):
    for title, flags in (("to any object", ()), ("to an earlier object", ("-DEARLIER",))):
        cores = [web(folder, COUNT, level, *flags) for level in ("-g0", "-g")]
        assert 990 <= report("leaks", cores[0])["leaked_objects"] <= 1000
        scans = [sanitizers_seconds(*flags) for _ in range(2)]
        commands = [[PROGRAM, name, core] for name in ("report", "leaks") for core in cores]
        plain, typed, leaks, typed_leaks = race(*commands, runs=3, maps_core=True)
        scan = statistics.median([*scans, sanitizers_seconds(*flags)])
        compare(
            f"10 million objects, each with an edge {title}",
            report=plain,
            report_with_DWARF=typed,
            leaks=leaks,
            leaks_with_DWARF=typed_leaks,
        )
        print(f"         LeakSanitizer's scan: {scan:.3f} s")
        verdict("report, times the scan", plain.wall / scan, at_most=0.6)
        verdict("report with DWARF, times the scan", typed.wall / scan, at_most=1)
        verdict("report with DWARF, bytes an object", typed.memory / COUNT, at_most=60)
    page = cost(PROGRAM, "report", cores[0], "-o", folder / "page.html", runs=1, maps_core=True)
    compare("the page of the last report", heapinspect=page)
    verdict("MB", (folder / "page.html").stat().st_size / 1e6, at_most=10)


def processors(folder):
    """While the work is serial, all processors but one are idle."""
    allowed = os.sched_getaffinity(0)
    for level in ("-g0", "-g") if len(allowed) > 1 else ():
        command = [PROGRAM, "report", web(folder, COUNT, level, "-DEARLIER")]
        one, every = race(
            ["taskset", "-c", min(allowed), *command], command, runs=3, maps_core=True
        )
        assert one.output == every.output
        compare(f"report, 10 million objects, {level}", on_one_processor=one, on_all=every)
        serial = (len(allowed) * every.wall - every.cpu) / (len(allowed) - 1)
        print(f"         serial: {100 * serial / every.cpu:.0f}% of the work")


def scale(folder):
    for level in ("-g0", "-g"):
        cores = [web(folder, count, level, "-DEARLIER") for count in (COUNT, 10 * COUNT)]
        small, large = race(*([PROGRAM, "report", core] for core in cores), runs=1, maps_core=True)
        compare(f"report, {level}", of_10_million_objects=small, of_100_million=large)
        verdict("times the time", large.wall / small.wall, at_most=11)
        cores[1].unlink()


def beyond_memory(folder):
    for level in ("-g0", "-g"):
        command = [PROGRAM, "report", web(folder, 2 * COUNT, level, "-DEARLIER")]
        limited = ["prlimit", f"--data={200 * MIB}", *command]
        free, tight = race(command, limited, runs=1, maps_core=True)
        assert free.output == tight.output
        compare(f"report, 20 million objects, {level}", no_limit=free, in_200_MiB=tight)
        print(f"         disk: {peak_own_memory(*limited)[2] / 2 / COUNT:.0f} bytes an object")
        verdict("times the time, for the same answer", tight.wall / free.wall, at_most=3)


def dense(folder):
    count = COUNT // 5
    for level in ("-g0", "-g"):
        measured = cost(
            PROGRAM, "report", web(folder, count, level, "-DDENSE"), runs=1, maps_core=True
        )
        compare(f"2 million objects of 32 pointers, {level}", report=measured)
        verdict("times the heap's size in memory", measured.memory / (256 * count), at_most=1.5)


def beside_reading(title, core):
    ours, read = race([PROGRAM, "report", core], reading(core), runs=3, maps_core=True)
    size = core.stat().st_size / MIB
    verdict(
        f"{title}, {size:.0f} MiB, {ours.wall / read.wall:.1f} times the reading; seconds",
        ours.wall,
        at_most=10,
    )


def core_of_redis(folder, conf):
    """Debian's server with 5 million keys, in about 2 GiB."""
    server = shutil.copy("/usr/bin/redis-check-rdb", folder / "redis-server")
    with Process(server, *redis_options(folder / "s"), folder=folder, conf=conf) as process:
        wait_until(lambda: is_listening(folder / "s"))
        call("redis-cli", "-s", folder / "s", "debug", "populate", 5000000, "key", 300)
        return process.gcore()


def redis(folder):
    core = core_of_redis(folder, "")
    os.sync()
    print("\nreport, beside reading the core once")
    beside_reading("Redis with 5 million keys", core)


def incidents(folder):
    """Each script stages one incident, and leaves its core in the current folder."""
    scripts = sorted((ROOT.parent / "shared/incidents").glob("*.sh"))
    print(f"\nreport on each incident{'' if scripts else ': skipped, since ../shared is absent'}")
    folder.chmod(0o755)
    for script in scripts:
        with tempfile.TemporaryDirectory(dir=folder) as stage:
            os.chmod(stage, 0o777)  # Some servers give up root before they dump.
            env = {"ENVS": "/var/tmp/heapinspect-incidents", **os.environ}
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.run(["timeout", "200", "bash", script], cwd=stage, env=env, **quiet)
            if Path(stage, "core").exists():
                beside_reading(script.stem, Path(stage, "core"))
            else:
                print(f"         {script.stem}: skipped, since it could not be staged")


def buffers(folder):
    core = core_of(folder, builds.from_text("buffers", BUFFERS, "-O2"))
    leaks, read = race([PROGRAM, "leaks", core], reading(core), runs=5, maps_core=True)
    compare("8 GiB of random words in large buffers", leaks=leaks, reading_it=read)
    verdict("times the reading", leaks.wall / read.wall, at_most=1.5)
    verdict("MiB", leaks.memory / MIB, at_most=256)


def other_allocators(folder):
    """The same heap on each. Its cores are kept side by side, so that the commands can take turns."""
    count = COUNT // 2
    cores = {"jemalloc": core_of(folder, graphs.program("web.c", "-g0"), count)}
    cores["glibc"] = core_of(folder, graphs.program("web.c", "-g0"), count, preload=None)
    for name in ("gperftools-2.10", "mimalloc-2.0.9", "mimalloc-3.6.0"):
        build = allocators.shared(name)
        program = graphs.program("web.c", "-g0", *glibcs.loading(build.glibc))
        cores[name] = core_of(folder, program, count, preload=build.library, env=build.env)
    program = allocators.on_musl("musl-1.2.3", "web.c", False, "-g0")
    cores["musl"] = core_of(folder, program, count, preload=None)
    for command in ("leaks", "report"):
        costs = race(*([PROGRAM, command, core] for core in cores.values()), runs=3, maps_core=True)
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
    small, large = race(*([PROGRAM, "report", core] for core in cores), runs=3, maps_core=True)
    compare("report on Python", of_a_million_objects=small, of_ten_million=large)
    verdict("seconds", large.wall, at_most=10)
    verdict("bytes an object", large.memory / COUNT, at_most=60)
    verdict("times the time of a million", large.wall / small.wall, at_most=12)
