"""-p PID: an exact profile, and no harm to the process."""

import os
import random
import re
import signal
import subprocess
import time

import pytest

from support import builds, known
from support.memory import Memory
from support.process import wait_until
from support.profiles import profile_of
from support.tools import PROGRAM, ROOT, SANITIZED, call, flat, refusal, report, run

MODES = pytest.mark.parametrize("mode", [[], ["--no-stop"]], ids=["stop", "no-stop"])
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@MODES
@pytest.mark.parametrize("jemalloc", ["debian", "5.1.0", "5.3.1"])
def test_known_heap(start, jemalloc, mode):
    process = start("known", jemalloc=jemalloc)
    profile = profile_of("-p", process.pid, *mode)
    known.assert_exact(profile.sites())
    assert {sample.labels["thread"] for sample in profile.at("site_worker")} == {
        "worker one",
        "kernel-name",
    }
    assert profile.at("site_small")[0].labels["thread"] == "subject"
    assert bool(re.search(r"paused for [\d.]+ ms", run("-p", process.pid, *mode).stderr)) == (
        not mode
    )
    assert not process.is_traced()
    assert profile.by_addresses() == profile_of(process.core()).by_addresses()


@pytest.mark.parametrize(
    ("mode", "count"), [([], 500), (["--no-stop"], 100)], ids=["stop", "no-stop"]
)
@pytest.mark.matrix
def test_churn_loses_no_stack(start, mode, count):
    process = start("stacks=100", "churn=4", program=builds.stripped(builds.subject(), "symbols"))
    for thread in process.threads():
        os.setpriority(os.PRIO_PROCESS, int(thread), 10)
    for _ in range(count // 20 if SANITIZED else count):
        sites = flat(report("-p", process.pid, *mode, "--max-pause", 20000, "--top", 5))
        assert sites["site_stable"] == (200, 200 * 64)
        assert sites.get("site_churned", (0, 0))[0] <= 2400


@pytest.mark.threads
@pytest.mark.parametrize("jemalloc", ["debian", "5.1.0", "5.3.1"])
def test_many_stacks_are_read_ahead_of_the_pause(start, jemalloc):
    process = start("known", "stacks=12000", jemalloc=jemalloc)
    live = profile_of("-p", process.pid)
    assert live.sites()["site_stable"] == (12000, 12000 * 64)
    assert live.by_addresses() == profile_of(process.core()).by_addresses()


@pytest.mark.matrix
def test_stacks_that_change_after_they_were_read_ahead(start):
    """Records are freed and made again at the same addresses, for other stacks."""
    process = start("stacks=12000", "churn=2")
    for thread in process.threads():
        os.setpriority(os.PRIO_PROCESS, int(thread), 10)
    for _ in range(3 if SANITIZED else 30):
        sites = flat(report("-p", process.pid, "--max-pause", 20000, "--top", 5))
        assert sites["site_stable"] == (12050, 12050 * 64)
        objects, size = sites.get("site_churned", (0, 0))
        assert objects <= 1200 and size == 32 * objects


@MODES
def test_a_late_start_is_warned_of(start, mode):
    process = start("active=1", "late=1", conf="prof:true,lg_prof_sample:0,prof_active:false")
    assert "after the start" in run("-p", process.pid, *mode).stderr
    process.send("active=0")
    assert "sampling is paused" in run("-p", process.pid, *mode).stderr


@pytest.mark.matrix
def test_threads_that_come_and_go(start):
    process = start("known", "brief=4")
    for _ in range(30):
        known.assert_exact(flat(report("-p", process.pid, "--max-pause", 20000)))
    assert not process.is_traced()


@MODES
def test_after_the_main_thread_has_exited(start, mode):
    process = start("known", "leave-main")
    wait_until(lambda: process.status("State") == "Z")
    known.assert_exact(flat(report("-p", process.pid, *mode)))


@MODES
@pytest.mark.matrix
def test_deadlock_inside_the_profiler(start, mode):
    process = start("known", jemalloc="5.3.0")
    memory = Memory(process.pid)
    memory.lock_thread(memory.threads()[0])
    process.tell("late=1")
    known.assert_exact(flat(report("-p", process.pid, *mode)))
    memory.lock_stacks(memory.threads()[1])
    data = report("-p", process.pid, *mode, status=3)
    known.assert_exact(flat(data))
    assert "cannot be ruled out" in data["warnings"][0]


def test_max_pause(start, tmp_path):
    process = start("stacks=20000")
    assert "--max-pause" in refusal(
        "-p", process.pid, "--max-pause", "0.01", "-o", tmp_path / "heap.pb.gz"
    )
    assert not (tmp_path / "heap.pb.gz").exists()
    process.send("late=1")


def test_a_thread_stuck_in_the_kernel_times_out(start):
    process = start("known")
    process.send("vfork=4000")
    wait_until(lambda: process.status("State") == "D")
    assert "stuck in the kernel" in refusal("-p", process.pid, "--max-pause", 100)
    assert not process.is_traced()
    known.assert_exact(flat(report("-p", process.pid, "--no-stop")))
    process.answer()


def test_a_stopped_process_stays_stopped(start):
    process = start("known")
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: process.status("State") == "T")
    known.assert_exact(flat(report("-p", process.pid)))
    time.sleep(0.1)
    assert {process.status("State", thread) for thread in process.threads()} == {"T"}
    os.kill(process.pid, signal.SIGCONT)
    assert process.send("signals") == []


@pytest.mark.parametrize("ending", [None, signal.SIGKILL, signal.SIGINT])
def test_no_signal_is_lost_or_invented(start, ending):
    """Real-time signals queue, so each must arrive, even if we die at any point."""
    process = start("count-signals", "stacks=8000", "idle=8")
    generator, sent, interrupted = random.Random(1), 0, 0
    for _ in range(25):
        with subprocess.Popen(
            [PROGRAM, "-p", str(process.pid), "-o", "/dev/null"], stderr=subprocess.DEVNULL
        ) as tool:
            while tool.poll() is None:
                os.kill(process.pid, signal.SIGRTMIN + 3)
                sent += 1
                if ending and process.status("TracerPid") != "0":
                    time.sleep(generator.random() / 500)
                    tool.send_signal(ending)
                    interrupted += 1
                time.sleep(1e-4)
    wait_until(lambda: process.send("signals") == [f"{signal.SIGRTMIN + 3}:{sent}"], 10)
    assert not process.is_traced() and (interrupted or not ending)


def test_already_traced(start, spawn):
    process = start("known")
    debugger = spawn("gdb", "-q", "-p", process.pid, conf=None, stderr=subprocess.DEVNULL)
    wait_until(lambda: process.status("State") == "t")
    message = refusal("-p", process.pid)
    assert f"already traced by process {debugger.pid} (gdb)" in message and "--no-stop" in message
    known.assert_exact(flat(report("-p", process.pid, "--no-stop")))


def test_no_such_process():
    assert "no such process" in refusal("-p", 4194305)


@pytest.mark.once
def test_permissions(root, start, tmp_path):
    tool = builds.copy_to(tmp_path, PROGRAM)
    message = call(tool, "-p", start().pid, status=1, **NOBODY).stderr
    assert "another user" in message and "CAP_SYS_PTRACE" in message

    program = builds.copy_to(tmp_path, builds.subject())
    process = start("known", program=program, **NOBODY)
    program.unlink()
    assert "site_large" in call(tool, "-p", process.pid, **NOBODY).stdout
    without_capability = ("setpriv", "--bounding-set=-sys_ptrace", tool)
    assert (
        "CAP_SYS_PTRACE is missing" in call(*without_capability, "-p", process.pid, status=1).stderr
    )


def test_a_replaced_binary_keeps_its_names(start, tmp_path):
    program = builds.copy_to(tmp_path, builds.subject())
    process = start("known", program=program)
    program.unlink()
    builds.copy_to(tmp_path, builds.subject("-O0"))
    known.assert_exact(profile_of("-p", process.pid).sites())


@pytest.mark.parametrize(
    "rights", [[], ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]]
)
def test_another_mount_namespace(root, spawn, tmp_path, rights):
    """The code is in a library, which only map_files or the target's root can lead to."""
    inside = tmp_path / "inside"
    builds.copy_to(inside, builds.subject("-shared", "-fPIC", "-O0"))
    library = builds.subject("-shared", "-fPIC")
    launcher = builds.compile_once("launcher", "gcc", f"-L{library.parent}", "-l:subject")
    script = f"mount -t tmpfs none {inside} && cp {library} {inside} && LD_PRELOAD=libjemalloc.so.2 exec {launcher}"
    process = spawn("unshare", "-m", "sh", "-c", script, env={"LD_LIBRARY_PATH": inside})
    process.send("known")
    text = call(*rights, PROGRAM, "-p", process.pid).stdout
    assert re.search(r"62.5 KiB .* 1,000 +site_small", text)


def gdb(*arguments):
    script = ROOT / "scripts/heapinspect-gdb.py"
    return call(
        "gdb",
        "-q",
        "-nx",
        "-batch",
        "-x",
        script,
        *arguments,
        env={"HEAPINSPECT": PROGRAM},
        status=(0, 1),
    )


def test_gdb_command(start, tmp_path):
    process = start("known")
    attached = gdb("-p", process.pid, "-ex", "heapinspect --top 1", "-ex", "heapinspect arenas")
    assert (
        "site_large" in attached.stdout
        and "site_small" not in attached.stdout
        and "size class" in attached.stdout
    )

    core = process.core().rename(tmp_path / "a core")
    gdb(builds.subject(), core, "-ex", f"heapinspect -o '{tmp_path}/a b.pb.gz'")
    known.assert_exact(flat(report(tmp_path / "a b.pb.gz")))
    assert "open a core" in gdb("-ex", "heapinspect").stderr
