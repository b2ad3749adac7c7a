"""run.py [NAME...]: heapinspect beside its peers, on the same data in one run."""

import gzip
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from copies import kill, live
from graph import (
    beyond_memory,
    buffers,
    core_of_redis,
    dense,
    graph,
    incidents,
    other_allocators,
    processors,
    python,
    redis,
    scale,
)
from measure import compare, cost, race, verdict

from support import builds
from support.process import Process, wait_until
from support.profiles import Profile, profile_of, schema
from support.symbolizer import compare_with_llvm
from support.tools import MIB, PPROF_TOOLS, PROGRAM, ROOT, build_id, call, report, run

HERE = Path(__file__).parent


def subject(folder, *commands, jemalloc="debian", **how):
    process = Process(builds.subject(), folder=folder, preload=builds.library(jemalloc), **how)
    process.send(*commands)
    return process


def core_of(folder, *commands, **how):
    with subject(folder, *commands, **how) as process:
        core = process.core()
    os.sync()  # Writing the core back would compete with what is timed.
    return core


def stacks(folder):
    core = core_of(folder, "stacks=100000")
    with subject(folder, "stacks=1000000") as process:
        running = cost(PROGRAM, "-p", process.pid, "-o", folder / "out.pb.gz", runs=1)
        larger_core = process.core()
    os.sync()
    walker = builds.compile_once("bare_walk", "gcc", "-O2", HERE / "bare_walk.c")
    table = report("info", "--layout", core)["heaps"][0]["roots"]["bt2gctx"]
    larger, bare, ours = race(
        [PROGRAM, larger_core, "-o", folder / "out.pb.gz"],
        [walker, core, table],
        [PROGRAM, core, "-o", folder / "out.pb.gz"],
        runs=11,
    )
    assert int(bare.output) == report(folder / "out.pb.gz", "--top", 1)["total"]
    compare("core to pprof, 100,000 stacks", heapinspect=ours, bare_walk=bare)
    verdict("times the bare walk's time", ours.wall / bare.wall, at_most=1)
    compare("a million stacks", of_a_core=larger, of_a_process=running)
    verdict("times the time of 100,000", larger.wall / ours.wall, at_most=11)
    verdict("MiB for the core", larger.memory / MIB, at_most=250)
    verdict("MiB for the process", running.memory / MIB, at_most=500)


def peers(folder):
    with subject(folder, "stacks=20000", jemalloc="5.3.0") as process:
        dump, core = process.dump(), process.core()
    ours, gdb = race(
        [PROGRAM, core, "-f", "pprof"],
        ["gdb", "-q", "-nx", "-batch", "-x", HERE / "gdb_walk.py", builds.subject(), core],
    )
    assert f"total {report(core, '--top', 1)['total']}".encode() in gdb.output
    compare("core to pprof, 20,000 stacks", heapinspect=ours, GDB_script=gdb)
    verdict("times faster", gdb.wall / ours.wall, at_least=100)

    ours, jeprof = cost(PROGRAM, dump), cost("jeprof", "--text", builds.subject(), dump, runs=3)
    compare(".heap to a table, 20,000 stacks", heapinspect=ours, jeprof=jeprof)
    verdict("times faster", jeprof.wall / ours.wall, at_least=50)


def compressed(folder):
    core = core_of_redis(folder, "prof:true")
    size = core.stat().st_size
    call("zstd", "-q", "--rm", core, "-o", folder / "core.zst")
    os.sync()
    ours, zstd = race(
        [PROGRAM, folder / "core.zst", "-o", folder / "out.pb.gz"],
        ["zstd", "-t", folder / "core.zst"],
    )
    compare(
        f"Redis's core of {size / 2**30:.1f} GiB in zstd, to pprof", heapinspect=ours, zstd=zstd
    )
    verdict("times the time of zstd -t", ours.wall / zstd.wall, at_most=1.2)


def heap_size(folder):
    cores = [
        core_of(folder, "stacks=1000", f"small={size}", conf="prof:true") for size in (1024, 10240)
    ]
    small, large = race(*([PROGRAM, core, "-o", folder / "out.pb.gz"] for core in cores), runs=31)
    compare("ten times the heap", of_1_GiB=small, of_10_GiB=large)
    verdict("times the time", large.wall / small.wall, at_most=1.3)
    verdict("times the memory", large.memory / small.memory, at_most=1.3)

    arenas, objects = (
        cost(PROGRAM, command, cores[1], runs=3) for command in ("arenas", "objects")
    )
    compare("a heap of 10 GiB in 2.6 million extents", arenas=arenas, objects=objects)
    verdict("seconds of CPU", max(arenas.cpu, objects.cpu), at_most=2)


def pause(folder):
    for count in (3000, 100000):
        with subject(folder, f"stacks={count}") as process:
            dump = statistics.median(float(process.send("dump=dump.heap")[0]) for _ in range(5))
            messages = (
                run("-p", process.pid, "-o", folder / "out.pb.gz").stderr for _ in range(15)
            )
            paused = statistics.median(
                float(re.search(r"([\d.]+) ms", text).group(1)) for text in messages
            )
        print(
            f"\nthe live pause, {count:,} stacks\n         heapinspect: {paused:.2f} ms\n         prof.dump: {dump * 1e3:.0f} ms"
        )
        if count == 3000:
            verdict("milliseconds", paused, at_most=5)
        else:
            verdict("times shorter than prof.dump", 1e3 * dump / paused, at_least=50)


def throughput(process, heaps=None):
    command = [PROGRAM, "watch", "-d", heaps, "-p", str(process.pid)]
    watcher = subprocess.Popen(command, stderr=subprocess.DEVNULL) if heaps else None
    if watcher:
        wait_until(lambda: list(heaps.glob("*.pb.gz")))
    time.sleep(0.1)
    seconds = [float(process.send("throughput=100000")[0]) for _ in range(5)]
    if watcher:
        watcher.terminate()
        watcher.wait()
    return sum(seconds)


def watching(folder):
    """Many short pairs of one process, in random order, so that drift cancels and chance shows."""
    chance, slowdowns = random.Random(1), []
    with subject(folder, "known", conf="prof:true") as process:
        for pair in range(300):
            sides = chance.sample([None, folder / str(pair)], 2)
            seconds = {heaps is not None: throughput(process, heaps) for heaps in sides}
            slowdowns.append(100 * (seconds[True] / seconds[False] - 1))
    medians = [statistics.median(chance.choices(slowdowns, k=len(slowdowns))) for _ in range(2000)]
    low, *_, high = statistics.quantiles(medians, n=40)
    print(f"\nthroughput under watch, between snapshots, over {len(slowdowns)} pairs")
    print(
        f"         {statistics.median(slowdowns):.2f}% slower, from {low:.2f} to {high:.2f} at 95%"
    )
    verdict("percent slower, at the interval's upper end", high, at_most=1)


def race_symbolizers(title, folder, binary, code, addresses, debug_file=None):
    """`code` is the start, the end and the file offset of the mapping."""
    message = schema.Profile(
        string_table=["", "inuse_space", "bytes", str(binary), build_id(binary)]
    )
    message.sample_type.add(type=1, unit=2)
    message.mapping.add(
        id=1,
        memory_start=code[0],
        memory_limit=code[1],
        file_offset=code[2],
        filename=3,
        build_id=4,
    )
    for number, address in enumerate(addresses, 1):
        message.location.add(id=number, mapping_id=1, address=address)
        message.sample.add(location_id=[number], value=[1])
    unnamed = folder / "unnamed.pb.gz"
    unnamed.write_bytes(gzip.compress(message.SerializeToString()))

    ours, theirs = race(
        [PROGRAM, unnamed, "-o", folder / "out.pb.gz"],
        [PPROF_TOOLS / "pprof", "-proto", "-symbolize=local", unnamed],
        runs=5,
        has_helpers=True,
    )
    assert any(len(frames) for frames in Profile(theirs.output).locations.values())
    count, differences = compare_with_llvm(profile_of(unnamed), binary, debug_file)
    compare(f"symbolizing {count:,} addresses of {title}", heapinspect=ours, pprof=theirs)
    verdict("times faster", theirs.wall / ours.wall, at_least=10)
    verdict("times its memory", ours.memory / theirs.memory, at_most=1)
    verdict(
        "percent with llvm-symbolizer's frames", 100 - 100 * len(differences) / count, at_least=99.9
    )
    for difference in differences[:3]:
        print("        ", str(difference)[:900])


def call_sites(binary, count):
    """The mapping of a binary's code at its link-time place, and a seeded sample of its calls."""
    segment = re.search(
        r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", call("readelf", "-lW", binary).stdout
    )
    offset, start, size = (int(number, 16) for number in segment.groups())
    listing = call("objdump", "-d", "--no-show-raw-insn", "-j", ".text", binary).stdout
    calls = re.findall(r"\tcall .*\n +(\w+):", listing)
    return (start, (start + size + 4095) & ~4095, offset), [
        int(at, 16) - 1 for at in random.Random(1).sample(calls, count)
    ]


def symbols(folder):
    python = Path("/usr/bin/python3.11-dbg").resolve()
    race_symbolizers("python3.11-dbg", folder, python, *call_sites(python, 5000))
    ceph = Path(call(ROOT / "tests/bench/fetch-ceph", timeout=1800).stdout.strip())
    (debug_file,) = ceph.glob("*.debug")
    race_symbolizers(
        "ceph-mon", folder, ceph / "ceph-mon", *call_sites(ceph / "ceph-mon", 5000), debug_file
    )


if __name__ == "__main__":
    for benchmark in (
        stacks,
        peers,
        symbols,
        heap_size,
        compressed,
        graph,
        processors,
        scale,
        beyond_memory,
        dense,
        redis,
        incidents,
        buffers,
        other_allocators,
        python,
        pause,
        live,
        kill,
        watching,
    ):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
                benchmark(Path(scratch))
