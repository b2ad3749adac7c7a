"""`leaks` finds what is lost, and nothing that is not."""

import json
import os
import random

import pytest

from support import builds, graphs, recorder
from support.graphs import LOST_IN_C, lost
from support.page_damage import PageDamage
from support.process import EXACT
from support.tools import (
    MIB,
    SANITIZED,
    call,
    pprof_top,
    report,
    run,
)

CONFS = pytest.mark.parametrize("conf", ["", "prof:true", EXACT], ids=["off", "sampled", "exact"])


@CONFS
@pytest.mark.threads
def test_c_live_and_from_cores(ready, conf):
    process = ready(graphs.program("held.c"), 2000, conf=conf, env={"PLUGIN": graphs.plugin()})
    reports = [report("leaks", "-p", process.pid), report("leaks", process.gcore())]
    reports.append(report("leaks", process.core()))
    for data in reports:
        assert lost(data) == LOST_IN_C
        assert data["live_objects"] == reports[0]["live_objects"]
        assert any("lower bound" in fact and "disguised" in fact for fact in data["facts"])


@pytest.mark.once
@pytest.mark.parametrize(
    "source", ["held.c", "held.cpp", pytest.param("held.rs", marks=pytest.mark.matrix)]
)
def test_equal_to_valgrinds(ready, source):
    expected = graphs.valgrind_finds(graphs.program(source), 2000)
    for conf in ("", "prof:true"):
        process = ready(graphs.program(source), 2000, conf=conf)
        for data in (report("leaks", "-p", process.pid), report("leaks", process.core())):
            assert (data["direct_objects"], data["leaked_objects"]) == expected


@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.parametrize("conf", ["", EXACT])
@pytest.mark.parametrize("jemalloc", ["5.1.0", "5.2.1", "5.3.1", "5.3.0-page64k"])
def test_other_jemallocs(ready, jemalloc, conf, level):
    library = builds.library(jemalloc, level)
    process = ready(graphs.program("held.c"), 500, conf=conf, preload=library)
    assert lost(report("leaks", process.core())) == LOST_IN_C


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_jemalloc_linked_in(ready, flags):
    program = graphs.program("held.c", builds.archive("debian"), "-lm", *flags)
    core = ready(program, conf="", preload=None).core()
    assert lost(report("leaks", core)) == LOST_IN_C
    graphs.assert_holds(report("holders", core), graphs.HELD_IN_C)


def test_jemallocs_own_objects_are_not_live(ready):
    def count(conf):
        data = report("leaks", ready(graphs.program("held.c"), 100, conf=conf).core())
        return data["live_objects"], data["live_bytes"], data["leaked_objects"]

    confs = ["tcache:false", EXACT, EXACT + ",prof_recent_alloc_max:50,prof_sys_thread_name:true"]
    assert [count(conf) for conf in confs] == [count("")] * 3


@pytest.mark.parametrize("jemalloc", ["debian", "5.1.0", "5.3.1-vaddr57"])
def test_the_keys_of_jemallocs_page_map_hold_nothing(ready, jemalloc):
    """A thread's cache of the map has each whole GiB as a key, or with 57 bits each eighth of one."""
    source = """void *malloc(), *volatile lost;
void wipe() { volatile char room[65536]; for (int i = 0; i < 65536; i++) room[i] = 0; }
int main() { for (int i = 0; i < 40; i++) lost = malloc(64L << 20);
    lost = malloc(1); wipe(); write(1, "ok\\n", 3); pause(); }"""
    process = ready(
        builds.from_text("across", source, "-w"), conf="", preload=builds.library(jemalloc)
    )
    holders = graphs.held(report("holders", "-p", process.pid, "--max-pause", 20000))
    assert holders["[unreachable]"] > 2000 * MIB
    assert sum(holders[name] for name in holders if name.endswith("(thread-local)")) < MIB


def test_stacks_cycles_and_views(ready, tmp_path):
    core = ready(graphs.program("held.c"), 100, conf=EXACT).core()
    groups = report("leaks", core)["groups"]
    (cycles,) = (group for group in groups if group["cycles"])
    assert "lose_cycles" in cycles["stack"] and cycles["cycles"] == 50
    assert cycles["indirect_bytes"] == 50 * (2 * 192 + 224)
    assert report("holders", core, "--address", cycles["examples"][0])["lost"]
    assert report("leaks", core, "--focus", "lose_buffers")["leaked_bytes"] == MIB
    run("leaks", core, "-o", tmp_path / "leaks.pb.gz")
    assert sum(pprof_top(tmp_path / "leaks.pb.gz").values()) == sum(g["bytes"] for g in groups)
    assert "lose_buffers" in run("leaks", core).stdout


def test_fail_above_and_compressed_cores(ready):
    core = ready(graphs.program("held.c"), 100, conf="").core()
    total = sum(size * count for (size, _), count in LOST_IN_C.items())
    run("leaks", core, "--fail-above", total)
    assert (
        "above the --fail-above" in run("leaks", core, "--fail-above", total - 1, status=4).stderr
    )
    packed = call("zstd", "-1", "-c", core, text=False).stdout
    data = json.loads(run("leaks", "-", "-f", "json", input=packed, text=False).stdout)
    assert lost(data) == LOST_IN_C and all(group["stack"] is None for group in data["groups"])


@pytest.mark.matrix
@pytest.mark.parametrize("conf", ["", "prof:true", None], ids=["jemalloc", "profiling", "glibc"])
@pytest.mark.parametrize(("source", "proved"), [("churn.cpp", 0.95), ("churn.py", 0.9)])
@pytest.mark.once
def test_planted_leaks(ready, source, proved, conf):
    library = None if conf is None else builds.DEBIAN_JEMALLOC
    is_python = source.endswith(".py")
    command = (
        ["/usr/bin/python3", builds.FIXTURES / source] if is_python else [graphs.program(source)]
    )
    how = {"conf": conf, "preload": recorder.preload(library)}
    sound = ready(*command, env={"PYTHONMALLOC": "malloc"}, **how)
    assert report("leaks", sound.core())["leaked_objects"] == 0
    process = ready(*command, env={"PYTHONMALLOC": "malloc", "RECORDER_DROP": 200}, **how)
    for take in (lambda: process.pid, process.core):
        target = take()
        found, planted = recorder.found_in(target), recorder.truth_of(target).dropped
        either = (found.lost | found.possibly_lost) & planted
        print(f"{source}: of {len(planted)}, {len(found.lost)} lost and {len(either)} in all")
        assert found.lost <= planted
        assert len(either) >= 0.95 * len(planted) and len(found.lost) >= proved * len(planted) > 0


@pytest.mark.threads
@pytest.mark.parametrize("mode", [("--max-pause", 20000), ("--no-stop",)], ids=["stop", "no stop"])
@pytest.mark.matrix
def test_no_false_leak_under_churn(ready, mode):
    process = ready(graphs.program("web.c"), 20000, "churn", conf="")
    for thread in process.threads():
        os.setpriority(os.PRIO_PROCESS, int(thread), 10)
    for _ in range(3 if SANITIZED else 12):
        data = report("leaks", "-p", process.pid, *mode, status=(0, 3))
        if "--no-stop" in mode or data["partial"]:
            assert data["leaked_objects"] == 0
        groups = data["groups"] + data["doubtful_groups"]
        # A thread that stays inside jemalloc for all tries may leave its own objects in doubt.
        if "unreconciled" in data["warning_codes"]:
            groups = [group for group in groups if group["size"] != 48]
        kinds = {(group["size"], group["direct"]) for group in groups}
        assert kinds == {(32, True)}, data["warnings"]
        assert 990 <= sum(group["objects"] for group in groups) <= 1000
        assert ("approximate" in data["warning_codes"]) == ("--no-stop" in mode)


@pytest.mark.matrix
@pytest.mark.parametrize("function", ["je_emap_register_interior", "je_bitmap_init"])
def test_a_slab_that_is_being_made_has_no_leak(tmp_path, function):
    """Until its map of free regions is filled in, a new slab looks full."""
    source = """#include <stdlib.h>
    void *volatile kept[1001];
    __attribute__((noipa)) void make_slab(void) { kept[1000] = malloc(224); }
    int main(void) { for (int i = 0; i < 1000; i++) kept[i] = malloc(4096); make_slab(); }"""
    steps = [f"set exec-wrapper env LD_PRELOAD={builds.library('5.3.0')}", "break make_slab"]
    steps += ["run", f"break {function}", "continue", f"gcore {tmp_path}/core"]
    program = builds.from_text("new_slab", source, "-g")
    options = (f"-ex={step}" for step in steps)
    said = call("prlimit", f"--fsize={256 * MIB}", "gdb", "-nx", "-batch", *options, program).stdout
    assert f"Breakpoint 2, {function}" in said
    data = report("leaks", tmp_path / "core", status=(0, 3))
    assert (data["leaked_objects"], data["doubtful_objects"]) == (0, 0)


def test_memory_that_the_program_keeps_out_of_cores(ready, kernel_cores):
    source = """#include <stdlib.h>
    #include <sys/mman.h>
    #include <unistd.h>
    int main(void) {
        void **hidden = mmap(0, 65536, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(hidden, 65536, MADV_DONTDUMP);
        for (int i = 0; i < 100; i++) hidden[i] = malloc(64);
        write(1, "ok\\n", 3);
        pause();
    }"""
    process = ready(builds.from_text("hidden", source), conf="")
    assert report("leaks", "-p", process.pid)["leaked_objects"] == 0
    data = report("leaks", process.core(), status=3)
    assert data["warning_codes"] == ["roots_missing", "leaks_in_doubt"]


def test_a_cut_core_is_partial(ready):
    core = ready(graphs.program("held.c"), 100, conf="").core()
    os.truncate(core, core.stat().st_size - 40000)
    assert "leaks_in_doubt" in report("leaks", core, status=3)["warning_codes"]


@pytest.mark.parametrize("conf", ["", "prof:true"])
@pytest.mark.matrix
def test_seeded_cores_with_a_page_missing_or_zeroed(ready, conf):
    """A missing page never fakes a leak, and a result that is called whole is the right one.

    Nothing shows that a page of pointers was zeroed. That can add leaks. It hides some only if the
    page had the descriptor of an ended thread, whose stack then passes for other memory."""

    def lost_by_size(groups):
        return {
            size: groups.get((size, True), 0) + groups.get((size, False), 0) for size, _ in groups
        }

    core = ready(graphs.program("held.c"), 100, conf=conf).core()
    truth, holders = lost_by_size(LOST_IN_C), graphs.held(report("holders", core))
    threads = report("threads", core)["threads"]
    damage = PageDamage(core)
    pages, statuses = damage.pages_in_use(), set()
    for seed in range(12 if SANITIZED else 40):
        is_missing = seed % 2
        undo = (damage.remove if is_missing else damage.zero)(*random.Random(seed).choice(pages))
        leaks, held, stacks = (
            report(command, core, status=(0, 3)) for command in ("leaks", "holders", "threads")
        )
        found = lost_by_size(lost(leaks))
        if is_missing:
            assert all(count <= truth.get(size, 0) for size, count in found.items()), seed
            assert leaks["partial"] or lost(leaks) == LOST_IN_C, seed
            assert held["partial"] or graphs.held(held) == holders, seed
            assert stacks["partial"] or stacks["threads"] == threads, seed
        elif not leaks["partial"] and "[anonymous memory]" not in graphs.held(held):
            assert all(found.get(size, 0) >= count for size, count in truth.items()), seed
        assert sum(graphs.held(held).values()) == leaks["live_bytes"], seed
        statuses.add(3 if leaks["partial"] else 0)
        undo()
    os.close(damage.fd)
    assert 3 in statuses
