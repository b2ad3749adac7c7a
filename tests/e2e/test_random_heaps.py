"""Seeded heaps equal the recorder's, and nothing in them is called lost that is not.

RANDOM_HEAPS=1000 runs that many seeds on each allocator, in place of the usual number.
"""

import os
import resource
import signal
import struct
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support import allocators, builds, glibcs, recorder
from support.process import Process, kernel_writes_cores, wait_until
from support.tools import SANITIZED, report

QUICK_SEEDS, MATRIX_SEEDS, BATCH = 12, 8, 50
MANY_SEEDS = int(os.environ.get("RANDOM_HEAPS", 200))
ALLOCATORS = {"jemalloc": builds.DEBIAN_JEMALLOC, "glibc": None}
# Options that change what jemalloc's page map holds.
CONFS = ["", "", "", "retain:false", "dirty_decay_ms:0", "tcache:false", "prof:true", "narenas:1"]


def is_idle(pid):
    stats = (task / "stat" for task in Path(f"/proc/{pid}/task").iterdir())
    return all(stat.read_text().rpartition(") ")[2][0] == "S" for stat in stats)


def crash(process, pid):
    """The core of the process, or of its child. A parent that waits leaves the child a zombie."""
    if pid == process.pid:
        return process.core()
    resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    os.kill(pid, signal.SIGABRT)
    wait_until(lambda: ") Z" in Path(f"/proc/{pid}/stat").read_text())
    return next(process.folder.glob("core*"))


@dataclass
class Recorded:
    """The fixture on a shared allocator, or on glibc's. The recorder knows the truth."""

    library: Path | None
    glibc: str = "own"
    env: dict = field(default_factory=dict)
    own_leaks: tuple = ([],)  # the sizes of what the allocator itself may lose

    def start(self, folder, seed):
        return Process(
            glibcs.program("random_heap.c", self.glibc),
            *(seed, "lost"),
            folder=folder,
            preload=recorder.preload(self.library, self.glibc),
            conf=CONFS[seed % len(CONFS)],
            env=self.env,
        )

    def compare(self, process, target, found):
        """Returns the sizes of all objects, by the addresses that the program has for them."""
        truth = recorder.truth_of(target)
        recorder.assert_same_blocks(found, truth)
        return truth.sizes


class RecordedMimalloc(Recorded):
    def compare(self, process, target, found):
        """For a large alignment, mimalloc returns an address inside a block."""
        truth = recorder.truth_of(target)
        given = {address + size: address for address, size in truth.sizes.items()}
        found.rename({start: given.get(start + size, start) for start, size in found.sizes.items()})
        recorder.assert_same_blocks(found, truth)
        return truth.sizes


@dataclass
class OnMusl:
    """The fixture lists its own objects. musl has a few more, for its loader and its threads."""

    program: Path
    own_leaks = ([],)

    def start(self, folder, seed):
        return Process(self.program, seed, "lost", "table", folder=folder)

    def compare(self, process, target, found):
        rows = struct.iter_unpack("QI12x", (process.folder / "table").read_bytes())
        known = {inverted ^ recorder.ALL_BITS: size for inverted, size in rows}
        assert {address: found.sizes.get(address) for address in known} == known
        assert len(found.sizes) - len(known) <= 3
        return known


def check_seed(folder, seed, build):
    """Returns how many leaks were planted, and what was made of them and of the other objects."""
    with build.start(folder, seed) as process:
        pid = int(process.answer()[0])
        wait_until(lambda: is_idle(pid))
        target = crash(process, pid) if seed % 5 and kernel_writes_cores() else pid
        found = recorder.found_in(target)
        words = struct.iter_unpack("Q", (process.folder / "lost").read_bytes())
        planted = {word ^ recorder.ALL_BITS for (word,) in words}
        live_bytes, objects = sum(found.sizes.values()), build.compare(process, target, found)
        assert [found.sizes[address] for address in found.lost - planted] in build.own_leaks
        if isinstance(target, Path):
            data = report("report", target)
            assert not data["arenas"]["partial"] and not data["damage"] and not data["death"]
            # jemalloc's census also counts the records of its profiler.
            if data["arenas"]["allocator"] != "jemalloc":
                assert data["arenas"]["live"] == live_bytes
            target.unlink()
    return Counter(
        planted=len(planted),
        lost=len(found.lost),
        possibly_lost=len(found.possibly_lost & planted),
        kept=len(objects) - len(planted),
        kept_but_doubted=len(found.possibly_lost - planted),
    )


def check_seeds(folder, seeds, build):
    totals = Counter()
    for seed in seeds:
        try:
            totals += check_seed(folder, seed, build)
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}: {failure}") from failure
    print(dict(totals))
    assert totals["kept_but_doubted"] <= 0.01 * totals["kept"]
    return totals


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_few_seeds(tmp_path, allocator):
    totals = check_seeds(
        tmp_path, range(4 if SANITIZED else QUICK_SEEDS), Recorded(ALLOCATORS[allocator])
    )
    # A stale word hides one leak in a hundred, so among so few this cannot test the rate of 95%.
    assert totals["lost"] + totals["possibly_lost"] >= 0.75 * totals["planted"] > 0


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize("first", range(QUICK_SEEDS, QUICK_SEEDS + MANY_SEEDS, BATCH))
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_many_seeds(tmp_path, allocator, first):
    totals = check_seeds(tmp_path, range(first, first + BATCH), Recorded(ALLOCATORS[allocator]))
    assert totals["lost"] + totals["possibly_lost"] >= 0.95 * totals["planted"] > 0


JEMALLOCS = ["5.1.0", "5.2.1", "5.3.0", "5.3.1", "5.2.1-redis", "5.2.1-vaddr57", "5.3.1-vaddr57"]
JEMALLOCS += [f"5.3.0-{variant}" for variant in ("noprof", "clang", "lto", "page64k")]


@pytest.mark.once
@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.parametrize("jemalloc", JEMALLOCS)
def test_every_jemalloc(tmp_path, jemalloc, level):
    first = 2000 + MATRIX_SEEDS * (2 * JEMALLOCS.index(jemalloc) + (level == "dwarf"))
    check_seeds(
        tmp_path, range(first, first + MATRIX_SEEDS), Recorded(builds.library(jemalloc, level))
    )


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize("version", ["2.17", "2.28", "2.31", "2.41", "2.43"])
def test_every_glibc(tmp_path, version):
    first = 100 * int(version[2:])
    seeds = range(first, first + 2 * MATRIX_SEEDS)
    check_seeds(tmp_path, seeds, Recorded(None, version))


def seeds_for(*parameters):
    first = zlib.crc32(repr(parameters).encode()) % 1000 * 1000
    return range(first, first + int(os.environ.get("RANDOM_HEAPS", 2 if SANITIZED else 6)))


def assert_most_leaks_are_found(totals):
    assert totals["lost"] + totals["possibly_lost"] >= 0.75 * totals["planted"]


@pytest.mark.matrix
@pytest.mark.parametrize("period", [0, 1 << 16])
@pytest.mark.parametrize("name", ["gperftools-2.10", "gperftools-2.16", "gperftools-2.18"])
def test_every_gperftools(tmp_path, name, period):
    build = allocators.shared(name, minimal=not period)
    env = {**build.env, "TCMALLOC_SAMPLE_PARAMETER": period}
    # 2.10 makes a default MallocExtension, and then drops it for its own.
    recorded = Recorded(build.library, build.glibc, env, ([], [8]) if "2.10" in name else ([],))
    assert_most_leaks_are_found(check_seeds(tmp_path, seeds_for(name, period), recorded))


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["2.0.9", "3.0.1", "3.1.5", "3.4.1", "3.6.0"])
def test_every_mimalloc(tmp_path, version):
    build = RecordedMimalloc(**vars(allocators.shared(f"mimalloc-{version}")))
    assert_most_leaks_are_found(check_seeds(tmp_path, seeds_for(version), build))


@pytest.mark.matrix
@pytest.mark.parametrize("linking", ["static", "shared"])
@pytest.mark.parametrize("name", ["musl-1.2.3", "musl-1.2.5", "musl-1.2.6"])
def test_every_musl(tmp_path, name, linking):
    program = allocators.on_musl(name, "random_heap.c", linking == "static", "-s")
    assert_most_leaks_are_found(check_seeds(tmp_path, seeds_for(name, linking), OnMusl(program)))
