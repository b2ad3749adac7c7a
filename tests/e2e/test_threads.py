"""`threads` says where each thread was, as gdb does."""

import re
import resource

import pytest

from support import builds, graphs
from support.process import wait_until
from support.tools import PROGRAM, call, report, run

CRASHES = """#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define OWN __attribute__((noinline))
void (*volatile nothing)(void);
volatile int sink;
OWN void on_fault(int signal) { abort(); }
OWN void recurse(int depth) { volatile char room[64]; room[0] = depth; recurse(depth + 1); sink = room[0]; }
static inline __attribute__((always_inline)) void poke(void) { *(volatile int *)nothing = 1; }
OWN void *crash(void *how) {
    static char room[65536];
    char byte;
    sigaltstack(&(stack_t){room, 0, sizeof room}, 0);
    if (!strcmp(how, "handler"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, 0);
    write(1, "ok\\n", 3);
    read(0, &byte, 1);
    if (!strcmp(how, "wild call")) nothing();
    if (!strcmp(how, "overflow")) recurse(0);
    if (!strcmp(how, "vdso")) clock_gettime(CLOCK_MONOTONIC, (void *)8);
    poke();
    return (void *)(long)sink;
}
int main(int count, char **words) {
    pthread_t thread;
    free(malloc(1));
    if (count > 2) return crash(words[1]) != 0;
    pthread_create(&thread, 0, crash, words[1]);
    pause();
}"""


def crasher(*flags):
    return builds.from_text("crashes", CRASHES, "-O2", "-fno-builtin", "-w", "-pthread", *flags)


def crash(ready, how, *flags):
    process = ready(crasher(*flags), how, conf=None, preload=None)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    process.tell("")
    process.popen.wait(60)
    return process, next(process.folder.glob("core*"))


def test_equal_to_gdbs(ready):
    program = graphs.program("held.c")
    process = ready(program, 10, conf="")
    live = {row["tid"]: row for row in report("threads", "-p", process.pid)["threads"]}
    assert sorted(row["name"] for row in live.values()) == ["held", "worker", "worker", "worker"]
    core = process.gcore()
    steps = ["-ex=set backtrace past-main", "-ex=thread apply all bt"]
    text = call("gdb", "-nx", "-batch", *steps, program, core).stdout
    for row in report("threads", core)["threads"]:
        part = re.search(rf"^Thread .*LWP {row['tid']}\).*\n((#.*\n)+)", text, re.M).group(1)
        theirs = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+)", part, re.M)
        assert len(row["stack"]) == len(theirs) and row["stack"] == live[row["tid"]]["stack"]
        assert [name for name in row["stack"] if name[0] != "_"] == [
            name for name in theirs if name[0] != "_" and name != "clone3"
        ]
        assert not row["crashed"]
    assert re.search(
        r"Threads \d+ \(worker\), \d+ .*wait_forever \(inlined\)",
        run("threads", "-p", process.pid).stdout,
        re.S,
    )
    blind = report("threads", "-p", process.pid, "--no-stop")["threads"]
    assert [row["stack"] for row in blind] == [row["stack"] for row in live.values()]


@pytest.mark.parametrize(
    ("how", "flags", "calls"),
    [
        ("plain", (), ["poke", "crash", "start_thread"]),
        ("plain", ("-fno-asynchronous-unwind-tables",), ["poke", "crash", "start_thread"]),
        ("handler", (), ["on_fault", "poke", "crash", "start_thread"]),
        ("wild call", (), ["crash", "start_thread"]),
        ("vdso", (), ["[vdso]", "crash", "start_thread"]),
    ],
)
def test_the_crashed_thread_comes_first(ready, kernel_cores, how, flags, calls):
    process, core = crash(ready, how, *flags)
    data = report("threads", core)
    first, second = data["threads"]
    assert first["crashed"] and not second["crashed"] and second["tid"] == process.pid
    assert [name for name in first["stack"] if name in calls] == calls
    assert "main" in second["stack"] and not data["warnings"]


def test_a_stack_that_overflowed(ready, kernel_cores):
    _, core = crash(ready, "overflow")
    stack = report("threads", core)["threads"][0]["stack"]
    assert stack[0] == "recurse" and "crash" in stack[-4:]
    assert len(run("threads", core).stdout.splitlines()) < 30


def test_without_its_binary(ready, kernel_cores, tmp_path):
    program = builds.copy_to(tmp_path / "gone", crasher())
    process = ready(program, "plain", conf=None, preload=None)
    core = process.core()
    program.unlink()
    codes = report("threads", core)["warning_codes"]
    assert "binary_missing" in codes and "stack_unfinished" in codes


def test_the_final_profile_says_where(ready, spawn, kernel_cores, tmp_path):
    process = ready(crasher(), "plain", "alone", conf="prof:true")
    watcher = spawn(PROGRAM, "watch", "-d", tmp_path, "-p", process.pid, conf=None)
    wait_until(lambda: process.is_traced() and list(tmp_path.glob("heap.*.pb.gz")))
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    process.tell("")
    watcher.popen.wait(60)
    with open(next(process.folder.glob("core*"))) as core:
        run("core-handler", "-d", tmp_path / "crashes", process.pid, stdin=core)
    for folder in (tmp_path, tmp_path / "crashes"):
        facts = report(folder / f"heap.{process.pid}.final.pb.gz")["facts"]
        assert any(
            fact.startswith(f"where: thread {process.pid} was in poke < crash < main")
            for fact in facts
        )
