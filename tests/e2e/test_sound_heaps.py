"""A heap without a leak has nothing lost, whatever its shape and whatever is at work on it."""

import random
import time

import pytest

from support import builds
from support.tools import SANITIZED, report, run

ALLOCATORS = pytest.mark.parametrize(
    "allocator", [builds.DEBIAN_JEMALLOC, None], ids=["jemalloc", "glibc"]
)
PRELUDE = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static void wait_here(void) { write(1, "ok\\n", 3); for (;;) pause(); }
"""


def assert_nothing_lost(data):
    assert (data["leaked_objects"], data["doubtful_objects"], data["warnings"]) == (0, 0, [])


@ALLOCATORS
@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_a_queue_with_the_shape_of_strings(ready, allocator, flags):
    source = """struct packet { struct packet *next; size_t done, size; void *payload; };
    void *waiting;
    int main(void) {
        for (int i = 0; i < 20000; i++) {
            struct packet *packet = malloc(sizeof *packet);
            size_t size = 16 + random() % 200;
            *packet = (struct packet){waiting, random() % 8, size, calloc(1, size)};
            waiting = packet;
        }
        wait_here();
    }"""
    program = builds.from_text("queue", PRELUDE + source, flags)
    assert_nothing_lost(report("leaks", ready(program, conf="", preload=allocator).core()))


@ALLOCATORS
@pytest.mark.parametrize(("length", "doubtful"), [(7, 0), (8, 1)])
def test_what_lies_beyond_a_likely_string_is_possibly_lost(ready, allocator, length, doubtful):
    source = """struct string { char *text; size_t length, capacity, unused[9]; } *name;
    static void make(size_t length) {
        name = calloc(1, sizeof *name);
        name->text = memset(calloc(1, 256), 'x', name->length = length);
        name->capacity = 255;
        ((void **)name->text)[8] = calloc(1, 5000);
    }
    static void wipe(void) { volatile char room[9999] = {0}; }
    int main(int count, char **words) {
        make(atoi(words[1]));
        free(calloc(1, 5000));
        wipe();
        wait_here();
    }"""
    program = builds.from_text("string", PRELUDE + source, "-g0")
    data = report("leaks", ready(program, length, conf="", preload=allocator).core())
    assert (data["leaked_objects"], data["doubtful_objects"]) == (0, doubtful)


@ALLOCATORS
def test_a_list_of_pairs_without_dwarf(ready, allocator):
    source = """#include <list>
    std::list<std::pair<long, long>> pairs;
    int main() {
        while (pairs.size() < 9000) pairs.emplace_back(random() % 9, random() % 64);
        wait_here();
    }"""
    program = builds.from_cxx("pairs", PRELUDE + source, "-g0")
    assert_nothing_lost(report("leaks", ready(program, conf="", preload=allocator).core()))


def test_pointers_in_a_buffer_of_text(ready):
    source = """#include <string>
    std::string bytes;
    int main() {
        for (int i = 0; i < 1000; i++) {
            void *kept = calloc(1, 100);
            bytes.append((char *)&kept, sizeof kept);
        }
        wait_here();
    }"""
    assert_nothing_lost(report("leaks", ready(builds.from_cxx("bytes", PRELUDE + source)).core()))


@pytest.mark.parametrize(("flags", "proved"), [("-g", True), ("-g0", False)])
def test_only_a_known_type_proves_spare_room_stale(ready, flags, proved):
    source = """#include <vector>
    struct Row { long cells[12]; };
    std::vector<Row *> rows;
    __attribute__((noinline)) void fill() {
        rows.reserve(500);
        for (int i = 0; i < 500; i++) rows.push_back(new Row());
        rows.resize(100);
    }
    struct Holder { std::vector<Row *> rows; } *holder;
    __attribute__((noinline)) void hand_over() { holder = new Holder{std::move(rows)}; }
    __attribute__((noinline)) void wipe() { volatile char room[9999] = {}; }
    int main() { fill(); hand_over(); wipe(); wait_here(); }"""
    core = ready(builds.from_cxx("rows", PRELUDE + source, flags), conf="").core()
    data = report("leaks", core, "--fail-above", 1, status=4 if proved else 0)
    expected = (400, 0) if proved else (0, 400)
    assert (data["leaked_objects"], data["doubtful_objects"]) == pytest.approx(expected, abs=2)


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [(), ("-Copt-level=0",)], ids=["optimized", "plain"])
@pytest.mark.parametrize("operation", ["drain", "ring", "extend", "collect", "waker"])
def test_rust_in_mid_operation(ready, operation, flags):
    program = builds.compile_once(
        "midway", "rustc", "--edition=2021", "-g", *(flags or ["-O"]), builds.FIXTURES / "midway.rs"
    )
    process = ready(program, operation, conf="")
    for data in (report("leaks", "-p", process.pid), report("leaks", process.core())):
        assert data["leaked_objects"] == 0
        assert operation == "waker" or data["doubtful_bytes"] < data["live_bytes"] / 100


@pytest.mark.threads
def test_lists_that_move_while_they_are_read(ready):
    source = """struct task { struct task *next; char state[200]; } *volatile lists[2];
    int main(void) {
        for (int i = 0; i < 50000; i++) {
            struct task *task = calloc(1, sizeof *task);
            task->next = lists[0];
            lists[0] = task;
        }
        write(1, "ok\\n", 3);
        for (int from = 0, moved = 0;; from ^= !lists[from]) {
            struct task *task = lists[from];
            lists[from] = task->next;
            task->next = lists[!from];
            lists[!from] = task;
            if (++moved % 100 == 0) usleep(1000);
        }
    }"""
    process = ready(builds.from_text("mover", PRELUDE + source), conf="")
    for _ in range(2 if SANITIZED else 5):
        data = report("leaks", "-p", process.pid, "--no-stop", "--fail-above", 1)
        assert data["leaked_objects"] == 0 and data["doubtful_objects"] < 500


def test_a_heap_that_grows_while_it_is_read_is_not_damaged(ready):
    source = """void **last;
    int main(void) {
        for (int i = 0; i < 60000; i++) {
            void **next = memset(malloc(4000), 1, 4000);
            *next = last;
            last = next;
            if (i == 10000) write(1, "ok\\n", 3);
            if (i > 10000 && i % 8 == 0) usleep(2000);
        }
        wait_here();
    }"""
    process = ready(builds.from_text("grower", PRELUDE + source), preload=None)
    for _ in range(4):
        said = run("holders", "-p", process.pid, "--no-stop", status=(0, 3)).stderr
        assert "overflowed" not in said and "damaged" not in said
        time.sleep(0.02)


@pytest.mark.parametrize("conf", ["", "retain:false"])
@pytest.mark.parametrize("seed", range(6))
def test_jemalloc_after_many_frees(ready, seed, conf):
    source = """void *blocks[100000];
    int main(int count, char **words) {
        long made = atol(words[1]), size = atol(words[2]), one_in = atol(words[3]);
        for (long i = 0; i < made; i++) blocks[i] = malloc(size);
        for (long i = 0; i < made; i++)
            if (!one_in || i % one_in) free(blocks[i]), blocks[i] = 0;
        wait_here();
    }"""
    choose = random.Random(seed).choice
    made, size = choose([(100000, 48), (20000, 4096), (5000, 20480), (12, 8 << 20)])
    one_in = choose([0, 2, 10, 1000])
    process = ready(builds.from_text("thinned", PRELUDE + source), made, size, one_in, conf=conf)
    data = report("leaks", process.core())
    assert_nothing_lost(data)
    # Debian's jemalloc loads libstdc++, which makes one object.
    assert data["live_objects"] == 1 + (len(range(0, made, one_in)) if one_in else 0)


@pytest.mark.parametrize("jemalloc", ["5.1.0", "5.3.0", "5.3.0-page64k", "5.3.1-vaddr57"])
@pytest.mark.parametrize(("made", "size", "kept"), [(1, 8, 1), (1, 8, 0), (50, 9 << 20, 0)])
def test_a_page_map_that_is_all_but_empty(ready, jemalloc, made, size, kept):
    source = """void *blocks[50];
    int main(int count, char **words) {
        for (int i = 0; i < atoi(words[1]); i++) blocks[i] = malloc(atoi(words[2]));
        for (int i = atoi(words[3]); i < 50; i++) free(blocks[i]), blocks[i] = 0;
        wait_here();
    }"""
    how = {
        "conf": "retain:false,tcache:false,dirty_decay_ms:0,muzzy_decay_ms:0",
        "preload": builds.library(jemalloc, "stripped"),
    }
    process = ready(builds.from_text("emptied", PRELUDE + source), made, size, kept, **how)
    data = report("leaks", process.core())
    assert_nothing_lost(data)
    assert data["live_objects"] == kept
