"""run.py FOLDER SECONDS [NAME...]: seeds the fuzzers in FOLDER from the fixtures, and runs them."""

import base64
import bz2
import gzip
import io
import json
import re
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

from support import allocators, bugs, builds, glibcs
from support.heap_text import raw_heap
from support.memory import Memory, segments
from support.process import Process, crash
from support.profiles import schema
from support.tools import run

FINDINGS = Path(__file__).with_name("findings")


def pack_core(core):
    """Keeps the headers and jemalloc's records, in the form that core.c unpacks."""
    memory, data = Memory(core), core.read_bytes()
    keep = [(0, min(at for _, at, _ in segments(core)))] + [
        (at, 1024) for _, at, size in segments(core) if size
    ]
    tables = [memory.roots["bt2gctx"], *map(memory.thread_table, memory.threads())]
    spans = [(address, 256) for address in (*memory.roots.values(), *memory.threads())]
    spans += [memory.table(table) for table in tables]
    spans += [(record, 320) for table in tables for record in memory.entries(table)]
    keep += [(memory.offset(address), size) for address, size in spans]
    # The page map, the arena and the extents' records all lie in .bss or in the first block.
    arena = memory.word(memory.roots["arenas"])
    keep += [
        (memory.offset(memory.roots["arenas"]), 2300 << 10),
        (memory.offset(arena & ~0x1FFFFF), 2 << 20),
    ]
    keep += [
        (at, size)
        for _, at, size in segments(core)
        if size >= 2 << 20 and data[at : at + size].count(0) > size * 0.99
    ]
    # The graph and the unwinder need the stack, the thread's descriptor and some objects.
    keep += [
        (at + size - 16384, 16384) for _, at, size in segments(core) if 16384 <= size < 1 << 20
    ]
    return pack(data, keep)


def pack(data, keep):
    runs = {len(data) - 1: data[-1:]}
    for start, size in keep:
        for match in re.finditer(rb"(?:[^\0]\0{0,15}){1,2000}", data[start : start + size]):
            runs[start + match.start()] = match.group().rstrip(b"\0")
    return b"".join(struct.pack("<IH", at, len(part)) + part for at, part in sorted(runs.items()))


SMALL_HEAP = """#include <stdlib.h>
#include <unistd.h>
void **kept[300];
int main(void) {
    for (int i = 0; i < 300; i++) *(kept[i] = malloc(i % 100 ? 16 << i % 5 : 300000)) = kept[i / 2];
    for (int i = 0; i < 300; i += 3) free(kept[i]);
    write(1, "ok\\n", 3), pause();
}"""


SMALL_SCRIPT = """import posix
from _collections import deque
class Order:
    def __init__(self): self.lines, self.me = deque([{1: {2}}, (3.0, b"4")]), self
def produce(order): yield lambda: order
kept = [produce(Order()) for _ in range(20)]
[next(each) for each in kept], Order(), posix.write(1, b"ok\\n"), posix.read(0, 1)"""


def cores_of_other_allocators():
    """A small heap on each, packed whole. mimalloc would reserve more than core.c takes."""
    musl = builds.from_text("small", SMALL_HEAP, "-w", compiler="musl-gcc")
    runs = [([musl], None, {}), (["/usr/bin/python3.11", "-ISc", SMALL_SCRIPT], None, {})]
    for name in ("gperftools-2.10", "mimalloc-2.0.9", "mimalloc-3.6.0"):
        build = allocators.shared(name)
        program = builds.from_text("small", SMALL_HEAP, "-w", *glibcs.loading(build.glibc))
        settings = {"TCMALLOC_SAMPLE_PARAMETER": 4096, "MIMALLOC_ARENA_RESERVE": "32M"}
        runs.append(([program], build.library, build.env | settings))
    for command, library, env in runs:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Process(*command, folder=scratch, preload=library, env=env) as process,
        ):
            process.answer()
            data = process.core().read_bytes()
        assert len(data) < 256 << 20, library
        yield pack(data, [(0, len(data))])


def wrapped(dump):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("a.heap")).size = len(dump)
        archive.addfile(member, io.BytesIO(dump))
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.heap", dump)
    dropping = schema.Profile(
        string_table=["", "inuse_space", "bytes", r"(?:a\w|[b-d]+)?\.x", "ab.x"], drop_frames=3
    )
    dropping.sample_type.add(type=1, unit=2)
    dropping.function.add(id=1, name=4)
    dropping.location.add(id=1).line.add(function_id=1)
    dropping.sample.add(location_id=[1, 1], value=[8])
    return [
        tar.getvalue()[:2048],
        zipped.getvalue(),
        bz2.compress(dump),
        base64.encodebytes(dump),
        json.dumps({"log": dump.decode()}).encode(),
        b"HTTP/1.1 200 OK\r\n\r\n" + gzip.compress(dump),
        b"main;fill[inline];malloc 2048\nmain;build 10.5\n",
        dropping.SerializeToString(),
    ]


def write_seeds(folder):
    seeds = {"tables": [bytes([i]) for i in range(4)], "pprof": []}
    seeds["core"] = list(cores_of_other_allocators())
    seeds["heap"] = [raw_heap({("a--b", "main"): (3, 4096)}, 512, "worker")]
    for name, option in (("debian", ""), ("5.2.1", ",prof_accum:true")):
        conf = (
            "prof:true,narenas:1,retain:false,lg_prof_sample:" + ("0" if option else "8") + option
        )
        with (
            tempfile.TemporaryDirectory() as scratch,
            Process(
                builds.subject(), folder=scratch, preload=builds.library(name), conf=conf
            ) as process,
        ):
            process.send("stacks=3", "late=2", "deep=2")
            dump = process.dump().read_bytes()
            core = process.core()
            seeds["heap"] += [dump, dump.decode().encode("utf-16")]
            seeds["pprof"].append(gzip.decompress(run(core, "-o", "-", text=False).stdout))
            seeds["core"].append(pack_core(core))
    for bug in ("reused", "overflow", "twice"):
        with tempfile.TemporaryDirectory() as scratch:
            # To free a sampled object twice can hang the profiler.
            period = 40 if bug == "twice" else 8
            conf = {"MALLOC_CONF": f"prof:true,narenas:1,retain:false,lg_prof_sample:{period}"}
            core = crash(
                scratch, bugs.program(0), bug, 0, preload=builds.library("debian"), env=conf
            )
            seeds["core"] += [pack_core(core)] if core else []
    seeds["heap"].append(
        b"> heap profile: 2: 64 [3: 96] @ heap/16\n> 2: 64 [3: 96] @ 0x11\n> # 0x10 f+0x1 a.go:2\n"
    )
    seeds["input"] = [*wrapped(seeds["heap"][0]), *seeds["heap"], *seeds["pprof"]]
    for name, inputs in seeds.items():
        (folder / f"{name}.corpus").mkdir(exist_ok=True)
        for i, data in enumerate(inputs):
            (folder / f"{name}.corpus/seed-{i}").write_bytes(data)


def fuzz(folder, name, seconds):
    limits = [
        "-timeout=10",
        *([f"-max_len={8 << 20}"] if name == "core" else []),
        "-rss_limit_mb=2048",
        f"-max_total_time={seconds}" if seconds else "-runs=0",
    ]
    known = [FINDINGS / name] if (FINDINGS / name).is_dir() else []
    command = [
        folder / name,
        *limits,
        f"-artifact_prefix={folder}/{name}-",
        folder / f"{name}.corpus",
        *known,
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = result.stderr.splitlines()
    print(f"{name}:", "\n".join(lines[-60:] if result.returncode else lines[-2:]), flush=True)
    return result.returncode


def main():
    folder, seconds = Path(sys.argv[1]), int(sys.argv[2])
    write_seeds(folder)
    with ThreadPoolExecutor(cpu_count()) as pool:
        return any(
            list(
                pool.map(
                    lambda name: fuzz(folder, name, seconds),
                    sys.argv[3:] or ["core", "tables", "heap", "pprof", "input"],
                )
            )
        )


if __name__ == "__main__":
    sys.exit(main())
