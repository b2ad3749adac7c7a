"""glibc's malloc: alone, beside jemalloc, and damaged."""

import json
import os
import random
import re
import time

import pytest

from support import allocators, builds, glibcs, graphs
from support.page_damage import PageDamage
from support.process import wait_until
from support.tools import MIB, PROGRAM, SANITIZED, heaps_of, lack_of_stacks, report, run

matrix = pytest.mark.matrix
OTHERS = [
    pytest.param(version, marks=matrix) for version in ("2.17", "2.28", "2.31", "2.41", "2.43")
]
VERSIONS = ["own", *OTHERS]


@pytest.fixture
def plain(ready):
    return lambda *command, **how: ready(*command, preload=None, conf=None, **how)


@pytest.fixture
def chunks(plain):
    return lambda *steps, version="own", static=False, **how: plain(
        glibcs.program("chunks.c", version, static), *steps, **how
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_a_threaded_heap_is_exact_and_agrees_with_mallinfo(chunks, version):
    process = chunks("known", version=version)
    table = process.folder / "objects"
    live = glibcs.assert_exact(process.words, table, "-p", process.pid, "--max-pause", 20000)
    census = glibcs.assert_exact(process.words, table, process.core())
    mallinfo = glibcs.figures(process.words)
    assert census["allocated"] == live["allocated"] == mallinfo["uordblks"] + mallinfo["hblkhd"]
    assert census["slab_waste"] + census["dirty"] == mallinfo["fordblks"]
    assert (census["allocator"], len(census["arenas"])) == ("glibc", 5)
    assert bool(census["thread_caches"]) == (version != "2.17")
    assert live["mappings"]["glibc"]["resident"] > 10 * MIB


@pytest.mark.parametrize("version", ["own", OTHERS[0], *OTHERS[2:]])
def test_a_static_and_stripped_program(plain, version):
    program = builds.stripped(glibcs.program("chunks.c", version, static=True), "stripped")
    process = plain(program, "known")
    glibcs.assert_exact(process.words, process.folder / "objects", process.core())


@pytest.mark.parametrize(
    ("steps", "tunables"),
    [
        (("begin", "foreign"), ""),
        (("begin", "blocked"), ""),
        (("decoy",), ""),
        pytest.param((), "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=2", marks=matrix),
        pytest.param((), "glibc.malloc.mmap_max=0:glibc.malloc.tcache_max=200", marks=matrix),
        pytest.param((), "glibc.malloc.hugetlb=2", marks=matrix),
    ],
)
@pytest.mark.parametrize("version", ["own", OTHERS[-1]])
def test_a_break_that_was_moved_or_blocked_a_false_header_and_tunables(
    chunks, version, steps, tunables
):
    process = chunks(*steps, "known", version=version, env={"GLIBC_TUNABLES": tunables})
    glibcs.assert_exact(process.words, process.folder / "objects", process.core())


@pytest.mark.parametrize("version", ["own", *OTHERS[1:]])
def test_leaks_equal_valgrinds(plain, version):
    core = plain(glibcs.program("held.c", version)).core()
    data = report("leaks", core)
    expected = graphs.valgrind_finds(graphs.program("held.c"))
    assert (data["direct_objects"], data["leaked_objects"]) == expected
    assert graphs.held(report("holders", core))["list"] == 100000 * 40


@matrix
def test_a_core_whose_stacks_gcore_could_not_read_is_right_or_partial(plain):
    data = report("leaks", plain(glibcs.program("held.c", "2.43")).gcore(), status=(0, 3))
    assert "roots_missing" in data["warning_codes"] or data["leaked_objects"] == 968


def test_types_and_addresses(plain):
    core = plain(graphs.program("held.cpp")).core()
    peers = next(row for row in report("types", core)["types"] if row["name"] == "shop::Peer")
    assert peers["objects"] == 1000 and report("types", core)["typed_share"] > 0.95
    start = int(peers["examples"][0], 16)
    allocation = report("objects", core, "--address", hex(start + 9))["allocation"]
    assert (allocation["state"], allocation["offset"]) == ("live", 9)
    assert (allocation["allocator"], allocation["type"]) == ("glibc", "shop::Peer")
    assert report("objects", core, "--address", hex(start - 8))["allocation"]["state"] == "metadata"


@pytest.mark.parametrize(
    ("steps", "said", "not_said"),
    [
        (["pinned"], ["pinned below the top", "malloc_trim"], ["ARENA_MAX", "THRESHOLD"]),
        (["threshold", "pinned"], ["MALLOC_MMAP_THRESHOLD_"], ["ARENA_MAX"]),
        (["riddled"], ["pinned below the top", "smaller than a page"], ["malloc_trim"]),
        (["sparse"], ["5 of glibc's 5 arenas are sparse", "MALLOC_ARENA_MAX"], []),
        (["pinned", "trim"], [], ["pinned", "malloc_trim"]),
    ],
)
def test_a_cure_is_named_only_where_the_figures_support_it(chunks, steps, said, not_said):
    sentences = report("arenas", "-p", chunks(*steps).pid)["conclusions"]
    assert all(words in sentences[0] for words in said), sentences
    assert not any(words in " ".join(sentences) for words in not_said), sentences


@pytest.mark.parametrize("how", ["text", "zero", "size", "top", "link"])
@pytest.mark.parametrize("version", ["own", OTHERS[-1]])
def test_damage_is_located_and_passed(chunks, version, how):
    process = chunks(f"damage={how}", version=version)
    culprit, core = glibcs.figures(process.words)["culprit"], process.core()
    census, leaks = report("arenas", core, status=3), report("leaks", core, status=3)
    assert census["warning_codes"] == ["chunks_damaged"] and hex(culprit) in census["warnings"][0]
    assert how == "link" or f"broke at the chunk {culprit + 256:#x}," in census["warnings"][0]
    assert census["live_objects"] == {"top": 1000}.get(how, 999)
    assert leaks["leaked_objects"] <= (how == "link") and "41414141" not in str(leaks)


def test_seeded_cores_with_a_page_zeroed_or_missing(chunks):
    core = chunks("riddled", "sparse").core()
    whole, damage = report("arenas", core), PageDamage(core)
    pages, statuses = damage.pages_in_use(), set()
    for seed in range(10 if SANITIZED else 60):
        generator = random.Random(seed)
        undo = generator.choice([damage.zero, damage.remove])(*generator.choice(pages))
        result = run("arenas", core, "--no-types", "-f", "json", status=(0, 3))
        assert result.returncode or json.loads(result.stdout)["statistics"] == whole["statistics"]
        statuses.add(result.returncode)
        undo()
    os.close(damage.fd)
    assert 3 in statuses


@pytest.mark.once
@matrix
@pytest.mark.parametrize("step", ["churn", "churn-alone"])
@pytest.mark.parametrize("version", ["own", "2.31", "2.41", "2.43"])
def test_cores_under_churn_are_right_or_partial(spawn, version, step):
    """It takes at least 25 cores, and goes on until 10 of them were whole."""
    whole = 0
    for turn in range(200):
        process = spawn(glibcs.program("chunks.c", version), step, conf=None)
        process.answer()
        time.sleep(0.02 + turn % 25 / 500)
        core = process.core()
        result = run("leaks", core, "-f", "json", status=(0, 3))
        data = json.loads(result.stdout)
        assert data["leaked_objects"] == 0, turn
        if result.returncode:
            # A thread inside malloc can hide a part of a heap, or a list of freed chunks.
            assert {"tables_in_flux", "chunks_damaged"} & set(data["warning_codes"]), turn
        else:
            assert 2000 <= data["live_objects"] <= 2012, turn
        whole += not result.returncode
        core.unlink()
        if turn >= 24 and whole >= 10:
            break
    assert whole >= 10


def test_there_are_no_stacks_so_watch_keeps_a_census(chunks, spawn, tmp_path):
    process = chunks("pinned")
    live = report("arenas", "-p", process.pid)["live"]
    spawn(PROGRAM, "watch", "-d", tmp_path / "w", "-p", process.pid, preload=None, conf=None)
    wait_until(lambda: list(tmp_path.glob("w/heap.*.pb.gz")))
    snapshot = report(min(tmp_path.glob("w/heap.*.pb.gz")))
    assert snapshot["total"] >= live > 0
    assert heaps_of("glibc", "-p", process.pid)[0]["module"].endswith("libc.so.6")
    assert "'heapinspect report'" in lack_of_stacks(process.core())


@matrix
def test_rust_on_a_prefixed_jemalloc_with_a_library_on_glibc(plain):
    library = f"-Clink-arg={builds.archive('5.3.0-rjem')}"
    process = plain(graphs.program("crossing.rs", library))
    for target in (("-p", process.pid), None):
        target = target or (process.core(),)
        census = report("arenas", *target)
        jemalloc, glibc = census["heaps"]
        assert (jemalloc["allocator"], glibc["allocator"]) == ("jemalloc", "glibc")
        assert 1000 * 1024 <= jemalloc["live"] < 2 * MIB < 1000 * 20008 <= glibc["live"]
        assert census["live"] == jemalloc["live"] + glibc["live"]
        assert "free_chunks" in glibc and "slab_waste" not in glibc, "each has its own words"
        assert census["mappings"]["anonymous"]["mapped"] < census["mappings"]["glibc"]["mapped"]
        assert "glibc" in census["conclusions"][0]
        assert report("arenas", *target, "--allocator", "glibc")["live"] == glibc["live"]

        totals = {row["name"]: row for row in report("leaks", *target)["allocators"]}
        assert (totals["jemalloc"]["leaked_objects"], totals["glibc"]["leaked_objects"]) == (30, 30)
        assert graphs.held(report("holders", *target))["crossing::HANDLES"] >= 1000 * (20008 + 1024)
        largest = glibc["largest_extents"][0]["address"]
        assert (
            report("objects", *target, "--address", largest)["allocation"]["allocator"] == "glibc"
        )


TWO_MAPPINGS = """#include <stdio.h>
#include <string.h>
#include <stdlib.h>
#include <sys/mman.h>
void *volatile kept;
int main(void) {
    kept = malloc(100);
    for (int mib = 60; mib > 0; mib -= 40) {
        char *start = (char *)mmap(0, (mib + 12) << 20, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 20);
        mprotect(start, (mib + 10) << 20, 3);
        printf("%p ", memset(start, 1, mib << 20));
    }
    puts("ok"), fflush(stdout);
    return getchar();
}"""


@pytest.mark.parametrize(
    ("library", "name"),
    [
        (None, "glibc"),
        (builds.DEBIAN_JEMALLOC, "jemalloc"),
        ("libtcmalloc_minimal.so.4", "tcmalloc"),
        ("libmimalloc.so.2", "mimalloc"),
        ("unreadable", "mimalloc"),
    ],
)
def test_the_largest_other_mappings(ready, library, name):
    preload = allocators.unreadable() if library == "unreadable" else library
    process = ready(builds.from_text("mapper", TWO_MAPPINGS), preload=preload, conf="")
    status = 3 if library == "unreadable" else 0
    census = report("arenas", "-p", process.pid, "--top", 1, status=status)
    assert census["allocator"] == name and (census["live"] is None) == bool(status)
    for row, start, size in zip(census["other_mappings"], process.words, (60, 20), strict=False):
        assert 0 <= int(start, 16) - int(row["address"], 16) < row["size"]
        assert row["resident"] == pytest.approx(size * MIB, abs=2 * MIB)
    assert re.search(
        r"0x\w+ +7\d\.\d MiB +\[anonymous\]", run("arenas", process.core(), status=status).stdout
    )


def test_an_allocator_that_is_bundled_under_a_prefix_is_named(plain):
    source = """#include <dlfcn.h>
        #include <stdio.h>
        int main(int count, char **paths) {
            dlopen(paths[1], RTLD_NOW | RTLD_LOCAL), puts("ok"), fflush(stdout);
            return getchar();
        }"""
    bundle = builds.from_text(
        "libengine.so", 'const char *engine_mi_prefix = "mimalloc: ";', "-shared", "-fPIC"
    )
    process = plain(builds.from_text("loader", source), bundle)
    census = report("arenas", process.core())
    assert census["allocator"] == "glibc"
    assert any(fact.startswith("also: mimalloc, in libengine.so") for fact in census["facts"])
