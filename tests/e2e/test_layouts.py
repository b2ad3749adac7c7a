"""The census is right on builds whose layout has to be learned, or else says that it is partial."""

import json
import os
import random
import struct

import pytest

from support import builds, known
from support.memory import Memory, segments
from support.page_damage import PageDamage
from support.process import EXACT
from support.tools import MIB, SANITIZED, flat, heaps_of, refusal, report, run

QUIET = "dirty_decay_ms:-1,muzzy_decay_ms:-1"
LOAD = ("known", "mixed=3000", "odd=2", "fragment=1")


def assert_equals_the_statistics(process):
    process.send("stats")
    allocated, active, metadata, retained = map(int, process.send("stats")[:4])
    expected = dict(allocated=allocated, active=active, metadata=metadata, retained=retained)
    for census in (report("arenas", "-p", process.pid), report("arenas", core := process.core())):
        assert {key: census[key] for key in expected} == expected
    return core


def layout_of(*target):
    (found,) = heaps_of("jemalloc", "--layout", *target)
    return found


@pytest.mark.parametrize("conf", [QUIET, f"{EXACT},{QUIET}"])
@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.parametrize(
    ("jemalloc", "build"),
    [
        ("5.3.1-vaddr57", {"address_bits": 57}),
        ("5.2.1-vaddr57", {"address_bits": 57}),
        ("5.3.0-page64k", {"page": 65536, "large_padding": 65536}),
        ("5.2.1-redis", {"quantum": 8, "large_padding": 0}),
    ],
)
def test_options_of_the_build(start, jemalloc, build, level, conf):
    core = assert_equals_the_statistics(start(*LOAD, jemalloc=jemalloc, level=level, conf=conf))
    usual = {"page": 4096, "address_bits": 48, "quantum": 16, "large_padding": 4096}
    assert layout_of(core)["build"] == {**usual, **build}


@pytest.mark.parametrize(
    "jemalloc", ["5.3.1-vaddr57", "5.2.1-vaddr57", "5.3.0-page64k", "5.2.1-redis"]
)
def test_the_learned_offsets_equal_the_dwarf(start, jemalloc):
    learned, described = (
        layout_of("-p", start("known", jemalloc=jemalloc, level=level).pid)["offsets"]
        for level in ("stripped", "dwarf")
    )
    assert learned == described


@pytest.mark.parametrize("conf", ["", EXACT + ","])
@pytest.mark.parametrize(
    "option", ["cache_oblivious:false", "tcache_max:4194304", "tcache:false", "retain:false"]
)
@pytest.mark.parametrize("jemalloc", ["debian", "5.3.1"])
def test_options_of_the_run(start, jemalloc, option, conf):
    process = start(*LOAD, jemalloc=jemalloc, level="stripped", conf=f"{conf}{option},{QUIET}")
    assert_equals_the_statistics(process)


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1-vaddr57", "5.3.1-vaddr57"])
@pytest.mark.parametrize(("count", "size"), [(1, 3 << 30), (300, 16 * MIB)])
def test_leaves_of_the_page_map_that_are_nearly_empty(ready, jemalloc, count, size):
    """An extent has an entry at each end, and freed ones are merged. The last object stays."""
    source = f"""void *malloc(), *volatile kept[{count}];
    int main() {{ for (int i = 0; i < {count}; i++) kept[i] = malloc({size}L);
    for (int i = 1; i < {count}; i++) free(kept[i - 1]); write(1, "ok\\n", 3); pause(); }}"""
    library = builds.library(jemalloc, "stripped")
    process = ready(builds.from_text("huge", source, "-w"), conf="prof:true", preload=library)
    assert report("arenas", "-p", process.pid)["live"] // MIB == size // MIB


def test_a_large_object_in_a_cache_is_not_live(start):
    process = start(conf="tcache_max:4194304")
    before = report("arenas", "-p", process.pid)
    process.send(f"cached={2 * MIB}")
    after = report("arenas", "-p", process.pid)
    assert after["live"] == before["live"]
    assert after["thread_caches"] - before["thread_caches"] == 2 * MIB


@pytest.mark.parametrize("jemalloc", ["debian", "5.3.1"])
def test_the_largest_small_class_when_sampled(start, jemalloc):
    process = start("sized=14336", jemalloc=jemalloc, level="stripped", conf=f"{EXACT},{QUIET}")
    assert_equals_the_statistics(process)


def test_huge_pages_are_warned_of(start):
    process = start("small=64", "fragment=64", conf="hpa:true")
    census = report("arenas", "-p", process.pid, status=3)
    assert census["warning_codes"] == ["huge_pages"] and census["live"] > 64 * MIB
    assert len(census["conclusions"]) == 1 and "partial" in census["conclusions"][0]


def test_4000_arenas(start):
    process = start("arenas=4000", conf=f"prof:true,lg_prof_sample:12,{QUIET}")
    data = report("-p", process.pid)
    assert "low_coverage" not in data["warning_codes"]
    allocated = int(process.send("stats", "stats")[0])
    census = report("arenas", "-p", process.pid, "--max-pause", 20000)
    assert census["allocated"] == allocated and len(census["arenas"]) > 4000


@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.parametrize("jemalloc", ["debian", "5.3.0"])
def test_a_program_that_looks_like_jemalloc(start, jemalloc, level):
    """It has an arena.c with a struct arena_s, and an array of pointers that lie far apart."""
    program = builds.subject(builds.FIXTURES / "arena.c", static=jemalloc)
    process = start(
        "known", program=builds.stripped(program, level), jemalloc=None, conf=f"{EXACT},{QUIET}"
    )
    core = assert_equals_the_statistics(process)
    known.assert_exact_without_names(flat(report(core)))
    assert layout_of(core)["offsets"]["arena_s.base"] > 4096


def test_a_core_with_4_mib_of_zeros_is_damaged(start):
    for conf in ("", EXACT):
        core = start("known", conf=conf).core()
        memory = Memory(core)
        around = memory.roots["arenas"]
        for address, at, size in segments(core):
            start_at, end_at = max(address, around - MIB), min(address + size, around + 3 * MIB)
            if start_at < end_at:
                os.pwrite(memory.fd, bytes(end_at - start_at), at + start_at - address)
        if conf:
            known.assert_exact(flat(report(core, status=3)))
        else:
            assert "overwritten" in refusal(core) and "overwritten" in refusal("arenas", core)


def test_a_headline_stands_only_if_the_missing_part_cannot_overturn_it(start):
    def zero_leaf_pages(core, count):
        memory = Memory(core)
        leaves = struct.unpack("262144Q", memory.read(memory.roots["page_map"], 2 * MIB))
        pages = [leaf + at for leaf in leaves if leaf for at in range(0, 2 * MIB, 4096)]
        full = [page for page in pages if all(struct.unpack("512Q", memory.read(page, 4096)))]
        for page in full[:count]:
            memory.write(page, bytes(4096))
        return report("arenas", core, status=3)

    core = start("small=64", conf="").core()
    census = zero_leaf_pages(core, 1)
    assert census["warning_codes"][-1] == "unreconciled" and "2.0 MiB" in census["warnings"][-1]
    assert census["conclusions"][0].startswith("Live objects take 62")
    (sentence,) = zero_leaf_pages(core, 20)["conclusions"]
    assert "partial" in sentence and "42.0 MiB" in sentence


@pytest.mark.parametrize(
    ("jemalloc", "count"),
    [("debian", 500), ("5.3.1", 150), ("5.2.1-redis", 150), ("5.1.0", 100), ("5.3.1-vaddr57", 100)],
)
@pytest.mark.matrix
def test_seeded_cores_with_a_page_zeroed_or_missing(start, jemalloc, count):
    """The objects are never written, so that most pages in use are jemalloc's or the threads'."""
    core = start(
        "known", "arenas=2", "sized=128", "mixed=2000", jemalloc=jemalloc, level="stripped", conf=""
    ).core()
    keys = ("allocated", "active", "live", "dirty", "retained")
    whole, damage = report("arenas", core), PageDamage(core)
    pages, statuses = damage.pages_in_use(), set()
    for seed in range(count // 10 if SANITIZED else count):
        generator = random.Random(seed)
        row, into = generator.choice(pages)
        undo = generator.choice([damage.zero, damage.remove])(row, into)
        result = run("arenas", core, "-f", "json", status=(0, 3))
        census = json.loads(result.stdout)
        assert result.returncode or all(census[key] == whole[key] for key in keys), (
            seed,
            hex(row[3] + into),
        )
        statuses.add(result.returncode)
        undo()
    os.close(damage.fd)
    assert statuses == {0, 3}
