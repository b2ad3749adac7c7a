"""tcmalloc, mimalloc and musl against their own figures, and when they are busy or broken.

test_random_heaps.py compares them with the truth, object for object.
"""

import json
import math
import os
import random
import re
import signal
import time
from collections import Counter

import pytest

from support import allocators, builds, glibcs, graphs
from support.page_damage import PageDamage
from support.process import wait_until
from support.profiles import profile_of
from support.tools import MIB, SANITIZED, report, run
from support.watcher import Watch

pytestmark = pytest.mark.matrix
GPERFTOOLS = ["gperftools-2.10", "gperftools-2.16", "gperftools-2.18"]
SAMPLING = {"TCMALLOC_SAMPLE_PARAMETER": 1 << 16}
SITES = ("fill_cache", "load_images")


@pytest.fixture
def on(spawn):
    """Starts a few lines of C on an allocator."""

    def start_on(name, source, *arguments, env=None):
        flags = ("-O1", "-w", "-fno-builtin", "-pthread")
        if name.startswith("musl"):
            return spawn(builds.from_text("own", source, *flags, compiler="musl-gcc"), *arguments)
        build = allocators.shared(name)
        program = builds.from_text("own", source, *flags, *glibcs.loading(build.glibc))
        return spawn(program, *arguments, preload=build.library, env={**build.env, **(env or {})})

    return start_on


def by_site(profile):
    return {site: profile.sites().get(site, (0, 0))[1] for site in SITES}


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
@pytest.mark.parametrize("name", GPERFTOOLS)
def test_gperftools_agrees_with_its_own_figures_and_profile(ready, name, static):
    process = ready(allocators.on_gperftools(name, static), preload=None, env=SAMPLING)
    figures = {key: int(value) for key, value in (word.split("=") for word in process.words[1:])}
    live = profile_of("-p", process.pid)
    core = process.core()
    assert report("arenas", core, "--no-types")["statistics"] == figures

    # The library's text has each sample's size and stack, and pprof scales it by the period.
    own, text = Counter(), (process.folder / "sample").read_text()
    assert "@ heap_v2/65536" in text
    for count, size, stack in re.findall(r"^ *(\d+): +(\d+) \[.*\] @ (0x.*)", text, re.M):
        chance = 1 - math.exp(-int(size) / int(count) / 65536)
        own[tuple(int(word, 16) for word in stack.split())] += int(size) / chance
    profile = profile_of(core)
    ours = Counter()
    for sample, (stack, size) in zip(profile.samples, profile.with_addresses(), strict=True):
        ours[stack] += size if sample.frames[0].name in SITES else 0
    assert len(+ours) == 2
    for stack, size in (+ours).items():
        expected = sum(value for whole, value in own.items() if whole[-len(stack) :] == stack)
        assert size == pytest.approx(expected, rel=1e-4)
    assert by_site(live) == by_site(profile)
    assert by_site(profile)["load_images"] == pytest.approx(30e6, rel=0.1)


def test_a_stripped_static_gperftools_has_its_period_and_its_frames_cut(ready):
    named = allocators.on_gperftools("gperftools-2.10", True)
    core = ready(builds.stripped(named, "stripped"), preload=None, env=SAMPLING).core()
    profile = profile_of(core)
    assert profile.message.period == 1 << 16
    assert by_site(profile_of(core, "--exe", named))["load_images"] > 25e6
    assert profile.by_addresses() == profile_of(core, "--exe", named).by_addresses()


def test_sampled_objects_have_their_sites_in_every_command(ready):
    process = ready(allocators.on_gperftools("gperftools-2.10", False), preload=None, env=SAMPLING)
    core = process.core()
    objects = report("objects", core, "--focus", "load_images", "--top", 0)["objects"]
    assert len(objects) > 90 and {row["requested_size"] for row in objects} == {300000}
    assert "load_images" in " ".join(report("report", core)["conclusions"])


def test_watch_switches_sampling_on_and_has_the_profile_of_a_kill(spawn, tmp_path):
    program = allocators.on_gperftools("gperftools-2.10", False)
    watcher = Watch(spawn, tmp_path / "heaps", "--interval", "0.2", "--", program, conf=None)
    watcher.process.answer()
    pid = int(wait_until(watcher.snapshots)[0].name.split(".")[1])
    wait_until(lambda: len(watcher.snapshots()) > 2)
    os.kill(pid, signal.SIGKILL)
    watcher.finish(137)
    assert by_site(watcher.final())["load_images"] == pytest.approx(30e6, rel=0.5)


VISITED = """#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void *mi_heap_get_default(void) __attribute__((weak)), *mi_heap_main(void) __attribute__((weak));
bool mi_heap_visit_blocks(void *, bool, void *, void *) __attribute__((weak));
void *kept[100000];
size_t objects, bytes;
bool visit(void *heap, void *area, void *block, size_t size, void *unused) {
    return objects += !!block, bytes += block ? size : 0, true;
}
int main(void) {
    for (int i = 0; i < 100000; i++) kept[i] = malloc(i % 5000 ? 8 + i % 700 : 40 * i);
    for (int i = 0; i < 100000; i += 1 + i % 3) free(kept[i]), kept[i] = 0;
    puts("ok"), fflush(stdout);
    read(0, &(char){0}, 1);
    mi_heap_visit_blocks(mi_heap_main ? mi_heap_main() : mi_heap_get_default(), true, visit, 0);
    printf("%zu %zu ok\\n", objects, bytes), fflush(stdout);
    pause();
}"""


@pytest.mark.parametrize("version", ["2.0.9", "3.4.1", "3.6.0"])
def test_mimalloc_agrees_with_a_visit_of_its_blocks(on, version):
    """The visit merges the free lists, so it comes after our reading."""
    process = on(f"mimalloc-{version}", VISITED)
    process.answer()
    census = report("arenas", "-p", process.pid, "--allocator", "mimalloc", "--no-types")
    assert [census["live_objects"], census["live"]] == list(map(int, process.send("")))


MIXED = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void **head, **volatile lost;
int main(void) {
    void *(*makers[])(size_t) = {malloc, dlsym(dlopen("libmimalloc.so.2", RTLD_NOW), "mi_malloc"),
                                 dlsym(dlopen("libtcmalloc_minimal.so.4", RTLD_NOW), "tc_malloc")};
    for (int i = 0; i < 30000; i++) {
        void **node = makers[i % 3](1024);
        *node = head, head = node;
    }
    for (int i = 0; i < 3000; i++) lost = makers[i % 3](4096);
    lost = 0;
    puts("ok"), fflush(stdout), pause();
}"""


def test_a_list_that_runs_through_three_allocators_is_one_holder(ready):
    program = builds.from_text("mixed", MIXED, "-O1", "-w")
    core = ready(program, preload=None).core()
    data = report("report", core)
    heaps = {heap["allocator"]: heap["live"] / MIB for heap in data["arenas"]["heaps"]}
    assert heaps == pytest.approx(dict.fromkeys(("tcmalloc", "mimalloc", "glibc"), 13.7), rel=0.03)
    assert graphs.held(report("holders", core))["head"] == pytest.approx(30.8e6, rel=0.01)
    assert 2990 <= data["leaks"]["leaked_objects"] <= 3001


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["shared", "static"])
def test_musls_threads_have_their_stacks_and_variables(ready, linking):
    source = """#include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        __thread void *volatile per_thread;
        pthread_key_t key;
        pthread_barrier_t started;
        __attribute__((noinline)) void lose_in_a_deep_frame(void) {
            void *volatile frame[512];
            frame[0] = malloc(7001);
        }
        void *work(void *unused) {
            lose_in_a_deep_frame();
            void *volatile batch = malloc(3001);
            per_thread = malloc(1001), pthread_setspecific(key, malloc(2001));
            pthread_barrier_wait(&started), pause();
        }
        int main(void) {
            free(per_thread = malloc(1)), per_thread = 0;
            pthread_key_create(&key, 0), pthread_barrier_init(&started, 0, 4);
            for (int i = 0; i < 3; i++) pthread_create(&(pthread_t){0}, 0, work, 0);
            pthread_barrier_wait(&started), usleep(50000), puts("ok"), fflush(stdout), pause();
        }"""
    flags = ("-O1", "-w", "-fno-builtin", "-Wl,--eh-frame-hdr", *linking)
    program = builds.from_text("threads", source, *flags, compiler="musl-gcc")
    core = ready(program, preload=None).core()
    held = graphs.held(report("holders", core))
    threads = run("threads", core)
    assert re.search(r"\bwork\b", threads.stdout) and re.search(r"\bmain\b", threads.stdout)
    assert "truncated" not in threads.stdout and "stack" not in threads.stderr
    assert held["batch in work (stack)"] == 3 * 3001
    assert held["per_thread (thread-local)"] == 3 * 1001
    assert held["pthread keys (thread-local)"] == 3 * 2001
    assert held["[unreachable]"] == 3 * 7001


MISUSE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *kept[1000];
int main(int count, char **words) {
    printf("- ");
    for (int i = 0; i < 1000; i++) kept[i] = malloc(200);
    if (*words[1] == 'o') memset(kept[500], 'x', 201);
    else free(kept[498]), free(kept[499]), free(kept[500]);
    if (*words[1] == 'w') memset(kept[500], 'x', 8);
    if (*words[1] == 't') free(kept[499]);
    printf("%p ok\\n", kept[*words[1] == 't' ? 499 : 500]), fflush(stdout), pause();
}"""


@pytest.mark.parametrize(
    ("name", "how", "kind"),
    [
        ("musl", "overflow", "overflow"),
        ("gperftools-2.10", "write", "write_after_free"),
        ("gperftools-2.10", "twice", "double_free"),
        ("mimalloc-2.0.9", "write", "write_after_free"),
        ("mimalloc-3.6.0", "twice", "double_free"),
    ],
)
def test_misuse_is_found_at_its_object(on, name, how, kind):
    process = on(name, MISUSE, how)
    address = process.answer()[1]
    (damage,) = report("report", process.core(), status=(0, 3))["damage"]
    assert (damage["kind"], damage["block"]["address"]) == (kind, address)


CHURN = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void *_Atomic shared[4096];
void *churn(void *start) {
    for (unsigned seed = (long)start;;) {
        size_t size = 8 + rand_r(&seed) % (rand_r(&seed) % 16 ? 200 : 40000), first = rand_r(&seed);
        for (int i = 0, keeps = rand_r(&seed) % 2; i < 300; i++)
            free(__atomic_exchange_n(&shared[(first + i) % 4096], keeps ? malloc(size) : 0, 5));
    }
}
int main(void) {
    for (long i = 1; i < 3; i++) pthread_create(&(pthread_t){0}, 0, churn, (void *)i);
    write(1, "ok\\n", 3);
    churn(0);
}"""
BUSY = ["gperftools-2.10", "mimalloc-2.0.9", "mimalloc-3.6.0", "musl"]


@pytest.mark.once
@pytest.mark.parametrize("name", BUSY)
def test_cores_under_churn_show_no_damage_and_no_leak(on, kernel_cores, name):
    rounds, whole = int(os.environ.get("BUSY_CORES", 10)), 0
    for turn in range(rounds):
        process = on(name, CHURN)
        process.answer()
        time.sleep(0.02 + turn % 10 / 500)
        core = process.core()
        data = report("report", core, status=(0, 3))
        # gperftools 2.10 loses 8 bytes of its own.
        assert not data["damage"] and data["leaks"]["leaked_bytes"] <= 8 * ("2.10" in name), turn
        assert data["partial"] or data["arenas"]["live_objects"] < 4096 + 300, turn
        whole += not data["partial"]
        core.unlink()
    assert whole >= rounds / 5


@pytest.mark.parametrize("name", BUSY)
def test_seeded_cores_with_a_page_zeroed_or_missing(on, name):
    """Zeros can cut a free list short unseen, so this asks only that no live object vanishes."""
    process = on(name, VISITED, env={"MIMALLOC_ARENA_RESERVE": "128M"})
    process.answer()
    core = process.core()
    whole, damage = report("arenas", core, "--no-types"), PageDamage(core)
    pages = damage.pages_in_use()
    for seed in range(int(os.environ.get("DAMAGED_CORES", 6 if SANITIZED else 20))):
        generator = random.Random(seed)
        undo = generator.choice([damage.zero, damage.remove])(*generator.choice(pages))
        result = run("report", core, "-f", "json", status=(0, 1, 3))
        if not result.returncode:
            assert json.loads(result.stdout)["arenas"]["live_objects"] >= whole["live_objects"]
        undo()
    os.close(damage.fd)
