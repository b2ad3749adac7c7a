"""Seeded heaps equal the recorder's, and nothing in them is called lost that is not.

RANDOM_HEAPS=1000 runs that many seeds on each allocator, in place of the usual number.
"""

import os
import resource
import signal
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import builds, glibcs, recorder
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


def check_seed(folder, seed, allocator, glibc):
    """Returns how many leaks were planted, and what was made of them and of the other objects."""
    how = {"preload": recorder.preload(allocator, glibc), "conf": CONFS[seed % len(CONFS)]}
    with Process(
        glibcs.program("random_heap.c", glibc), seed, "lost", folder=folder, **how
    ) as process:
        pid = int(process.answer()[0])
        wait_until(lambda: is_idle(pid))
        target = crash(process, pid) if seed % 5 and kernel_writes_cores() else pid
        found, truth = recorder.found_in(target), recorder.truth_of(target)
        words = struct.iter_unpack("Q", (process.folder / "lost").read_bytes())
        planted = {word ^ recorder.ALL_BITS for (word,) in words}
        recorder.assert_same_blocks(found, truth)
        assert not found.lost - planted
        if isinstance(target, Path):
            data = report("report", target)
            assert not data["arenas"]["partial"] and not data["damage"] and not data["death"]
            target.unlink()
    return Counter(
        planted=len(planted),
        lost=len(found.lost),
        possibly_lost=len(found.possibly_lost & planted),
        kept=len(truth.sizes) - len(planted),
        kept_but_doubted=len(found.possibly_lost - planted),
    )


def check_seeds(folder, seeds, allocator, glibc="own"):
    totals = Counter()
    for seed in seeds:
        try:
            totals += check_seed(folder, seed, allocator, glibc)
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}: {failure}") from failure
    print(dict(totals))
    assert totals["kept_but_doubted"] <= 0.01 * totals["kept"]
    return totals


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_few_seeds(tmp_path, allocator):
    totals = check_seeds(tmp_path, range(4 if SANITIZED else QUICK_SEEDS), ALLOCATORS[allocator])
    # A stale word hides one leak in a hundred, so among so few this cannot test the rate of 95%.
    assert totals["lost"] + totals["possibly_lost"] >= 0.75 * totals["planted"] > 0


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize("first", range(QUICK_SEEDS, QUICK_SEEDS + MANY_SEEDS, BATCH))
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_many_seeds(tmp_path, allocator, first):
    totals = check_seeds(tmp_path, range(first, first + BATCH), ALLOCATORS[allocator])
    assert totals["lost"] + totals["possibly_lost"] >= 0.95 * totals["planted"] > 0


JEMALLOCS = ["5.1.0", "5.2.1", "5.3.0", "5.3.1", "5.2.1-redis", "5.2.1-vaddr57", "5.3.1-vaddr57"]
JEMALLOCS += [f"5.3.0-{variant}" for variant in ("noprof", "clang", "lto", "page64k")]


@pytest.mark.once
@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.parametrize("jemalloc", JEMALLOCS)
def test_every_jemalloc(tmp_path, jemalloc, level):
    first = 2000 + MATRIX_SEEDS * (2 * JEMALLOCS.index(jemalloc) + (level == "dwarf"))
    check_seeds(tmp_path, range(first, first + MATRIX_SEEDS), builds.library(jemalloc, level))


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize("version", ["2.28", "2.31", "2.41", "2.43"])
def test_every_glibc(tmp_path, version):
    first = 100 * int(version[2:])
    seeds = range(first, first + 2 * MATRIX_SEEDS)
    check_seeds(tmp_path, seeds, None, version)
