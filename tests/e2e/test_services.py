"""watch on whole services: workers, long lives and restarts. test_systemd.py has the cgroups."""

import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import builds, graphs
from support.page_damage import PageDamage
from support.process import EXACT, read_line, wait_until
from support.profiles import Profile
from support.tools import MIB, PROGRAM, ROOT, SANITIZED, call, report, run
from support.watcher import Watch

FORKING_THREAD = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>
static void *work(void *unused) {
    int fd = epoll_create(1), interrupted = 0;
    getchar();
    for (int i = 0; i < 10; i++) {
        if (!fork()) { usleep(10000); _exit(0); }
        interrupted += epoll_wait(fd, &(struct epoll_event){0}, 1, 50) < 0;
        wait(NULL);
    }
    printf("%d ok\\n", interrupted);
    exit(0);
}
int main(void) { pthread_create(&(pthread_t){0}, NULL, work, NULL); for (;;) pause(); }
"""
PLUGINS = """
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) void *kept(void) { void *volatile p = malloc(3 << 20); return p; }
int main(int argc, char **argv) {
    for (int i = 0; i < 300; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d.so", argv[1], i);
        void *plugin = dlopen(path, RTLD_NOW);
        if (argc > 2 && i % 10) continue;
        if (argc > 2) { usleep(40000); dlclose(plugin); }
    }
    kept();
    usleep(700000);
    raise(SIGKILL);
}
"""

# A process in the middle of an exec looks as this one does for half a second: it has no 64-bit image.
SLOW_EXEC = r"""
__asm__(".globl _start; _start: push $500000000; push $0; mov $162, %eax; mov %esp, %ebx; xor %ecx, %ecx; int $0x80;"
        "mov 8(%esp), %eax; lea 16(%esp), %ecx; mov (%ecx), %ebx; lea 16(%esp, %eax, 4), %edx; mov $11, %eax; int $0x80");
"""


def tracer_of(pid):
    return int(re.search(r"TracerPid:\t(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def crowd(spawn, count, kib, conf=EXACT, preload=True):
    library = builds.library("debian") if preload else None
    server = spawn(graphs.program("daemon.c"), "crowd", count, kib, conf=conf, preload=library)
    pids = dict(map(int, read_line(server.popen.stdout).split()) for _ in range(count))
    return server, [pids[number] for number in sorted(pids)]


def await_line(watcher, words):
    while words not in (line := read_line(watcher.popen.stderr)):
        pass
    return line


def last_of(folder, pid):
    path = folder / f"heap.{pid}.final.pb.gz"
    wait_until(path.exists)
    return Profile(path.read_bytes())


def test_a_killed_worker_is_caught_or_else_pointed_out(spawn, tmp_path):
    server, workers = crowd(spawn, 2, 20 << 10)
    alone = Watch(spawn, tmp_path / "alone", "-p", server.pid, "--no-children", conf=None)
    assert "hold most of the memory" in await_line(alone, "--no-children")
    alone.popen.terminate()
    alone.popen.wait(30)
    watcher = Watch(spawn, tmp_path / "heaps", "-p", server.pid, conf=None)
    wait_until(lambda: all(map(tracer_of, workers)))
    os.kill(workers[1], signal.SIGKILL)
    assert last_of(watcher.folder, workers[1]).sites()["hoard_pages"] == (640, 40 * MIB)
    assert tracer_of(workers[0]) and server.popen.poll() is None


@pytest.mark.parametrize("is_child", [False, True], ids=["named", "child"])
@pytest.mark.matrix
def test_a_process_that_is_found_during_its_exec(spawn, tmp_path, is_child):
    slow = builds.from_text("slow", SLOW_EXEC, "-m32", "-nostdlib", "-static")
    try:
        call(slow, "/bin/true")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    command = (slow, builds.subject(), "spike=7", "sleep=60000")
    parent = ("sh", "-c", '"$@"; read line', "sh") if is_child else ()
    process = spawn(*parent, *command, preload=builds.library("debian"))
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, "--children", conf=None)
    process.answer()
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    pid = int(children.read_text()) if is_child else process.pid
    try:
        wait_until(lambda: list(watcher.folder.glob(f"heap.{pid}.*")))
    finally:
        os.kill(pid, signal.SIGKILL)
    assert last_of(watcher.folder, pid).sites()["site_spike"] == (7, 7 * MIB)


@pytest.mark.once
@pytest.mark.wild
def test_200_processes(spawn, tmp_path):
    server, workers = crowd(spawn, 200, 8)
    watcher = Watch(spawn, tmp_path / "heaps", "-p", server.pid, "--children", conf=None)
    wait_until(lambda: len({path.name.split(".")[1] for path in watcher.snapshots()}) == 201, 120)
    assert all(map(tracer_of, workers))
    ours = [watcher.process.pid]
    ours += Path(f"/proc/{ours[0]}/task/{ours[0]}/children").read_text().split()
    status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in ours)
    peak = sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status))) * 1024
    print(f"peak {peak / MIB:.0f} MiB")
    # docs/oom.md gives 68 MiB. A quarter more allows for other compilers and libraries.
    assert SANITIZED or peak < 85 * MIB
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    for _ in workers:
        await_line(watcher, "wrote")
    for number, pid in enumerate(workers, 1):
        assert last_of(watcher.folder, pid).sites().get("hoard_pages", (0,))[0] == number // 8


def test_brief_children_leave_no_file(spawn, tmp_path):
    script = "echo $$; for i in $(seq 100); do /bin/true; done; sleep 0.3; sleep 0.3; exit 0"
    watcher = Watch(spawn, tmp_path / "heaps", "--children", "--preload", "--", "sh", "-c", script)
    pid = read_line(watcher.popen.stdout).strip()
    watcher.finish()
    assert {path.name.split(".")[1] for path in watcher.folder.iterdir()} == {pid}


def test_exec_leaves_the_command_its_pid_and_its_death(spawn, tmp_path):
    watcher = Watch(spawn, tmp_path / "heaps", "--exec", "--preload", "--", builds.subject())
    watcher.process.send("spike=7")
    assert Path(f"/proc/{watcher.process.pid}/exe").resolve() == Path(builds.subject()).resolve()
    wait_until(watcher.snapshots)
    watcher.popen.terminate()
    assert watcher.popen.wait(30) == -signal.SIGTERM
    assert last_of(watcher.folder, watcher.process.pid).sites()["site_spike"] == (7, 7 * MIB)


def test_a_command_gets_its_own_pid_and_alone_holds_its_descriptors(spawn, tmp_path):
    inner = "echo $LISTEN_PID $WATCHDOG_PID $$; exec >&-; read line"
    outer = f"LISTEN_PID=$$ WATCHDOG_PID=$$ exec {PROGRAM} watch -d heaps -- sh -c '{inner}'"
    process = spawn("sh", "-c", outer, conf=None, stderr=subprocess.DEVNULL)
    pids = process.popen.stdout.read().split()
    assert len(pids) == 3 and len(set(pids)) == 1 and process.popen.poll() is None


def test_a_thread_that_forks_is_not_interrupted(spawn, tmp_path):
    program = builds.from_text("forking", FORKING_THREAD, "-pthread")
    process = spawn(program, preload=builds.library("debian"))
    wait_until(lambda: len(process.threads()) == 2)
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, conf=None)
    wait_until(watcher.snapshots)
    assert process.send("") == ["0"]
    watcher.finish()


@pytest.mark.parametrize("more", [[], ["unload"]], ids=["stay", "come and go"])
def test_more_libraries_than_descriptors(tmp_path, more):
    for number in range(300):
        (tmp_path / f"{number}.so").write_bytes(Path(graphs.plugin()).read_bytes())
    command = (PROGRAM, "watch", "-d", tmp_path / "heaps", "--interval", 0.05, "--preload", "--")
    call(
        *("prlimit", "--nofile=256", *command, builds.from_text("plugins", PLUGINS), tmp_path),
        *more,
        env={"MALLOC_CONF": EXACT},
        status=137,
    )
    (path,) = tmp_path.glob("heaps/*final*")
    assert Profile(path.read_bytes()).sites()["kept"] == (1, 3 * MIB)


def test_old_snapshots_are_thinned_and_the_first_stays(start, spawn, tmp_path):
    process = start("late=1")
    options = ("--interval", 0.01, "--keep", 3, "--keep-older", 4)
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, *options, conf=None)
    wait_until(lambda: any(int(path.name.split(".")[2]) > 40 for path in watcher.snapshots()))
    process.popen.kill()
    watcher.finish()
    numbers = [int(path.name.split(".")[2]) for path in watcher.snapshots()]
    assert numbers[0] == 1 and 6 <= len(numbers) <= 9
    assert max(b - a for a, b in zip(numbers, numbers[1:], strict=False)) <= numbers[-1] / 2


def test_the_folder_is_capped(start, spawn, tmp_path):
    process = start("known")
    options = ("--interval", 0.01, "--keep", 100, "--max-size", "32K")
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, *options, conf=None)
    wait_until(lambda: any(int(path.name.split(".")[2]) > 40 for path in watcher.snapshots()))
    process.popen.kill()
    watcher.finish()
    assert watcher.final().samples and watcher.snapshots()[0].name.split(".")[2] == "1"
    assert sum(path.stat().st_size for path in watcher.folder.iterdir()) <= 32 << 10


@pytest.mark.parametrize("conf", [EXACT, "", None], ids=["profiled", "census", "glibc"])
def test_core_handler_writes_holders(spawn, tmp_path, conf):
    _, (worker,) = crowd(spawn, 1, 8 << 10, conf=conf, preload=conf is not None)
    call("gcore", "-o", tmp_path / "core", worker)
    with open(tmp_path / f"core.{worker}", "rb") as core:
        run("core-handler", "-d", tmp_path / "crashes", "--holders", 4194305, stdin=core)
    holders = Profile((tmp_path / "crashes/holders.4194305.pb.gz").read_bytes())
    held = [row for row in holders.samples if row.frames[-1].name.startswith("hoard")]
    assert sum(row.values["inuse_objects"] for row in held) == 128
    assert (tmp_path / "crashes/heap.4194305.final.pb.gz").exists()


def test_trend_keeps_lives_with_one_pid_apart(root, spawn, tmp_path):
    folder = tmp_path / "heaps"
    watch = (PROGRAM, "watch", "-d", folder, "--interval", 0.1, "--keep", 500, "--preload", "--")
    for steps in (5, 3):
        life = spawn("unshare", "-pf", "--kill-child", "--mount-proc", *watch, builds.subject())
        for _ in range(steps):
            life.send("spike=4")
            count = len(list(folder.iterdir()))
            wait_until(lambda count=count: len(list(folder.iterdir())) > count)
        life.tell("exit=0")
        assert life.popen.wait(60) == 0
    assert len({path.name.split(".")[1] for path in folder.iterdir()}) == 1
    data = report("trend", folder)
    assert "several_processes" in data["warning_codes"]
    values = next(site for site in data["sites"] if site["name"] == "site_spike")["values"]
    assert values == sorted(values) and values[-1] in (12 * MIB, 20 * MIB)


def test_trend_prefers_the_profiles_to_the_censuses_before_them(start, spawn, tmp_path):
    process = start("late=1", conf=EXACT + ",prof_active:false")
    options = ("--interval", 0.1, "--keep", 100, "--holders")
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, *options, conf=None)
    wait_until(lambda: len(watcher.snapshots()) > 5)
    process.send("active=1", "spike=3")
    count = len(watcher.snapshots())
    wait_until(lambda: len(watcher.snapshots()) > count + 2)
    process.popen.kill()
    watcher.finish()
    data = report("trend", watcher.folder)
    assert data["sites"][0]["name"] == "site_spike"
    assert "before profiling began" in " ".join(data["warnings"])


@pytest.mark.once
@pytest.mark.matrix
def test_trend_keeps_a_census_that_lacks_little(start, tmp_path):
    core = start("sized=128", "spike=300", conf="").core()
    whole, other = tmp_path / "whole.pb.gz", tmp_path / "other.pb.gz"
    run("arenas", core, "-o", whole)
    damage, total, kept = PageDamage(core), Profile(whole.read_bytes()).total(), 0
    pages = damage.pages_in_use()
    for row, into in random.Random(1).sample(pages, len(pages)):
        undo = damage.zero(row, into)
        if run("arenas", core, "-o", other, status=(0, 3)).returncode:
            trend = run("trend", whole, other, status=(0, 1))
            if not trend.returncode:
                assert "lack up to 2%" in trend.stderr
                assert Profile(other.read_bytes()).total() >= 0.98 * total
                kept += 1
        undo()
        if kept == 3:
            break
    os.close(damage.fd)
    assert kept


def test_two_of_us_on_one_process(start, spawn, tmp_path):
    process = start("known")
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, conf=None)
    wait_until(watcher.snapshots)
    said = run("-p", process.pid, status=1).stderr
    assert "--no-stop" in said and "seccomp" not in said


def test_a_pause_that_cannot_be_kept_is_not_begun(start):
    process = start("idle=2000")
    wait_until(lambda: process.status("State") == "S")
    switches = process.status("voluntary_ctxt_switches")
    assert "--max-pause" in run("-p", process.pid, "--max-pause", 5, status=1).stderr
    assert process.status("voluntary_ctxt_switches") == switches


@pytest.mark.wild
def test_a_jemalloc_without_the_profiler_is_not_asked_for_it(tmp_path):
    prefix = call(ROOT / "fixtures/conda-program", "redis-server=8.8.0", timeout=900).stdout
    server = Path(prefix.strip()) / "bin/redis-server"
    command = ("watch", "-d", tmp_path, "--", server, "--version")
    conf = dict.fromkeys(("MALLOC_CONF", "JE_MALLOC_CONF"), "abort_conf:true")
    result = run(*command, env=conf)
    assert "v=8.8.0" in result.stdout and "<jemalloc>" not in result.stderr
