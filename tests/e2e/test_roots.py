"""Every root is read, and where one may be out of sight, no leak is stated as a fact."""

import os
from collections import Counter
from pathlib import Path

import pytest

from support import builds, glibcs, graphs
from support.process import wait_until
from support.tools import report, run

KEPT, LOST, THREADS = 64, 16, 6
ALLOCATORS = pytest.mark.parametrize(
    "allocator", [builds.DEBIAN_JEMALLOC, None], ids=["jemalloc", "glibc"]
)


@pytest.fixture
def hiding(ready):
    def start(*arguments, allocator=None, program=None):
        process = ready(
            program or graphs.program("hiding.c"), *arguments, conf="", preload=allocator
        )
        process.waiter = int(process.words[0])
        wait_until(lambda: ") S" in Path(f"/proc/{process.waiter}/stat").read_text())
        return process

    return start


def counts(data, key="groups"):
    """How many of the objects that the fixture keeps, and of those that it loses, are in a list."""
    found = Counter()
    for group in data[key]:
        found[group["size"] // 16 * 16] += group["objects"]
    return found[3072], found[640]


def assert_exact(data):
    """A stale register may keep one of the lost objects."""
    kept, lost = counts(data)
    assert kept == 0 and lost >= LOST - 1 and data["leaked_objects"] == lost
    assert data["doubtful_objects"] <= 1 and not data["warnings"]


def assert_in_doubt(data, reason):
    assert data["leaked_objects"] == data["leaked_bytes"] == 0 and not data["groups"]
    assert counts(data, "doubtful_groups")[1] >= LOST - 1 and reason in data["doubt"]
    assert data["doubtful_bytes"] == sum(group["bytes"] for group in data["doubtful_groups"])


@ALLOCATORS
@pytest.mark.parametrize(
    "place", ["in_file", "in_memfd", "in_undumped_mapping", "in_epoll", "in_timers"]
)
def test_a_running_process_shows_all(hiding, place, allocator):
    assert_exact(report("leaks", "-p", hiding(place, allocator=allocator).pid))


def test_shared_pages_that_a_child_has_not_touched_stay_untouched(hiding, root):
    process = hiding("in_untouched_pages")
    status = Path(f"/proc/{process.waiter}/status")
    before = status.read_text().split("RssShmem:")[1].split()[0]
    assert_exact(report("leaks", "-p", process.waiter))
    assert status.read_text().split("RssShmem:")[1].split()[0] == before


@ALLOCATORS
@pytest.mark.parametrize(
    "place", ["in_memfd", "in_shared_pages", "below_signal_stack", "below_fiber_stack"]
)
def test_a_core_shows_all(hiding, place, allocator):
    assert_exact(report("leaks", hiding(place, allocator=allocator).core()))


@ALLOCATORS
@pytest.mark.parametrize("place", ["in_file", "in_undumped_mapping", "in_undumped_object"])
def test_memory_that_a_core_leaves_out(hiding, kernel_cores, place, allocator):
    process = hiding(place, allocator=allocator)
    for core in (process.gcore(), process.core()):
        data = report("leaks", core, "--fail-above", 1, status=3)
        assert data["leaked_objects"] == 0 and data["partial"]


def test_shared_pages_that_the_filter_leaves_out(hiding, kernel_cores):
    process = hiding("in_shared_pages")
    Path(f"/proc/{process.pid}/coredump_filter").write_text("0x31")
    assert_in_doubt(report("leaks", process.core(), status=3), "missing")


@pytest.mark.parametrize(("kept", "status"), [(250, 3), (350, 0)])
def test_a_mapped_file_makes_a_core_partial_only_if_much_is_in_doubt(
    ready, kernel_cores, kept, status
):
    source = """#include <fcntl.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <unistd.h>
    void *kept[1000], *volatile lost;
    int main(int count, char **words) {
        mmap(0, 4096, 3, MAP_SHARED, open("file", O_RDWR | O_CREAT, 0600), 0);
        for (int i = 0; i < 100; i++) lost = calloc(1, 100);
        for (int i = 0; i < atoi(words[1]); i++) kept[i] = calloc(1, 100);
        write(1, "ok\\n", 3);
        pause();
    }"""
    core = ready(builds.from_text("mapper", source), kept, preload=None).core()
    data = report("leaks", core, status=status)
    assert data["leaked_objects"] == 0 and data["doubtful_objects"] >= 98


def test_a_core_cannot_show_what_epoll_keeps(hiding):
    core = hiding("in_epoll").core()
    data = report("leaks", core, "--fail-above", 1)
    assert_in_doubt(data, "epoll")
    assert data["warning_codes"] == ["leaks_unproved"]
    opening = report("report", core)["conclusions"][0]
    assert "possibly lost" in opening and "epoll" in opening
    assert "Possibly lost" in run("leaks", core).stdout
    trace = report("holders", core, "--address", data["doubtful_groups"][0]["examples"][0])
    assert trace["possibly_lost"] and not trace["lost"]


def test_a_ring_may_keep_anything(hiding):
    if Path("/proc/sys/kernel/io_uring_disabled").read_text() != "0\n":
        pytest.skip("the kernel has io_uring turned off")
    assert_in_doubt(report("leaks", "-p", hiding("beside_ring").pid), "io_uring")


def test_a_pointer_just_past_an_object(hiding):
    data = report("leaks", hiding("just_before_pointers", allocator=builds.DEBIAN_JEMALLOC).core())
    assert counts(data)[0] <= 2 and counts(data, "doubtful_groups")[0] >= KEPT - 4


@pytest.mark.parametrize("guard", [0, 4096, 65536])
@pytest.mark.parametrize("version", ["own", pytest.param("2.43", marks=pytest.mark.matrix)])
def test_stacks_of_ended_threads_are_no_roots(hiding, version, guard):
    process = hiding("on_ended_stacks", guard, program=glibcs.program("hiding.c", version))
    for data in (report("leaks", "-p", process.pid), report("leaks", process.core())):
        assert counts(data)[0] >= THREADS * (KEPT - 1)


@ALLOCATORS
@pytest.mark.parametrize("reuses_stacks", [0, 4096], ids=["stacks unused", "stacks used again"])
def test_caches_that_a_fork_left_behind_are_free(hiding, allocator, reuses_stacks):
    process = hiding("in_vanished_caches", reuses_stacks, allocator=allocator)
    data = report("leaks", "-p", process.waiter)
    assert LOST - 1 <= data["leaked_objects"] <= LOST
    # Nothing leads to jemalloc's cache once the TLS of its thread is overwritten.
    if not (allocator and reuses_stacks):
        assert data["live_objects"] < 2 * (LOST + THREADS) and data["doubtful_objects"] <= 1
    os.kill(process.waiter, 9)


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["2.41", "2.43"])
def test_the_page_of_getrandom_is_not_missed(hiding, version):
    process = hiding("beside_getrandom", program=glibcs.program("hiding.c", version))
    assert_exact(report("leaks", process.core()))
