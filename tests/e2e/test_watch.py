"""watch: a profile at any death, and a process that behaves as it would unwatched."""

import os
import signal
import subprocess
import time

import pytest

from support import allocators, builds, known
from support.process import read_line, wait_until
from support.profiles import Profile
from support.tools import MIB, PROGRAM, call, flat, report, run
from support.watcher import Watch


@pytest.fixture
def watch(spawn, tmp_path):
    def attach(process, *options):
        watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, *options, conf=None)
        wait_until(watcher.snapshots)
        return watcher

    return attach


@pytest.fixture
def launch(spawn, tmp_path):
    def start_command(*options, conf="lg_prof_sample:0", **how):
        watcher = Watch(
            spawn,
            tmp_path / "heaps",
            "--preload",
            *options,
            "--",
            builds.subject(),
            conf=conf,
            **how,
        )
        watcher.process.send("sleep=0")
        return watcher

    return start_command


@pytest.mark.parametrize("threads", [[], ["known"]], ids=["one thread", "several"])
@pytest.mark.parametrize(
    ("death", "words"),
    [
        (signal.SIGKILL, "killed by SIGKILL"),
        (signal.SIGTERM, "killed by SIGTERM"),
        ("abort", "crashed with SIGABRT"),
        ("exit=0", "exited with status 0"),
        ("exit=3", "exited with status 3"),
    ],
)
def test_any_death(start, watch, threads, death, words):
    process = start(*threads)
    watcher = watch(process)
    process.send("spike=9")
    process.tell(death) if isinstance(death, str) else os.kill(process.pid, death)
    text = watcher.finish()
    assert words in text and "+9.0 MiB" in text.partition("What grew")[2]
    assert any(words in comment for comment in watcher.final().comments)
    assert known.own_sites(watcher.final().sites()) == {
        **(known.SITES if threads else {}),
        "site_spike": (9, 9 * MIB),
    }
    assert process.popen.wait(10) == {"abort": -6, "exit=0": 0, "exit=3": 3}.get(
        death, -death if isinstance(death, int) else 0
    )


@pytest.mark.once
@pytest.mark.matrix
def test_100000_stacks_are_caught_whole(start, watch):
    process = start()
    watcher = watch(process, "--step", "100G")
    process.send("stacks=100000")
    process.popen.kill()
    watcher.finish()
    assert flat(report(next(watcher.folder.glob("*final*"))))["site_stable"] == (100000, 6400000)


@pytest.mark.parametrize("busy", ["storm", "churn=4", "brief=2"])
def test_a_busy_process_is_caught(start, spawn, tmp_path, busy):
    for attempt in range(5):
        process = start("late=5", busy)
        watcher = Watch(spawn, tmp_path / str(attempt), "-p", process.pid, conf=None)
        wait_until(watcher.snapshots)
        process.popen.kill()
        assert watcher.popen.wait(60) in (0, 3)
        sites = watcher.final().sites()
        assert sites["site_late"] == (5, 5 * 4096)
        assert (
            watcher.popen.returncode == 3
            or not busy.startswith("churn")
            or sites["site_stable"][0] == 100
        )


def test_a_kill_while_the_tables_grow(start, watch):
    process = start("late=1")
    watcher = watch(process, "--interval", "0.05")
    process.send("endless-stacks")
    wait_until(lambda: len(watcher.snapshots()) > 2)
    process.popen.kill()
    watcher.finish()
    last = Profile(watcher.snapshots()[-1].read_bytes())
    assert watcher.final().sites()["site_stable"][0] >= last.sites()["site_stable"][0] > 0


@pytest.mark.once
def test_the_reserve_follows_the_tables(start, watch):
    """30,000 stacks take some 16 MiB, and twice that is kept ready."""
    watcher = watch(start("stacks=30000"))
    wait_until(lambda: int(watcher.process.status("RssAnon")) * 1024 > 32 * MIB)


def test_the_newest_and_the_peak_are_kept(start, watch):
    process = start("spike=20")
    watcher = watch(process, "--interval", "0.1", "--keep", 2, "--keep-older", 1)
    process.send("reset", "late=1")
    wait_until(lambda: int(watcher.snapshots()[-1].name.split(".")[2]) > 8)
    process.popen.kill()
    watcher.finish()
    peak, *newest = (Profile(path.read_bytes()) for path in watcher.snapshots())
    assert peak.total() >= 20 * MIB and len(newest) in (2, 3) and newest[-1].total() < MIB


def test_a_climb_in_memory_takes_a_snapshot(start, watch):
    process = start("late=1")
    watcher = watch(process)
    process.send("spike=80")
    wait_until(lambda: len(watcher.snapshots()) > 1)
    assert Profile(watcher.snapshots()[-1].read_bytes()).sites()["site_spike"][1] >= 30 * MIB


def test_a_full_disk_costs_a_snapshot(root, start, spawn, tmp_path):
    process, folder = start("known"), tmp_path / "small"
    folder.mkdir()
    script = f"mount -t tmpfs -o size=64k none {folder}; cat /dev/zero >{folder}/fill 2>/dev/null; exec {PROGRAM} watch -d {folder} -p {process.pid}"
    watcher = spawn("unshare", "-m", "sh", "-c", script, conf=None, stderr=subprocess.PIPE)
    while "No space" not in read_line(watcher.popen.stderr):
        pass
    os.unlink(f"/proc/{watcher.pid}/root{folder}/fill")
    process.popen.kill()
    assert watcher.popen.wait(60) == 0 and b"wrote" in watcher.popen.stderr.read()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_target_outlives_the_watcher(start, watch, ending):
    process = start("known", "storm")
    watcher = watch(process)
    watcher.popen.send_signal(ending)
    watcher.finish(0 if ending == signal.SIGINT else -ending)
    process.send("late=1")
    assert not process.is_traced()


@pytest.mark.parametrize("threads", [[], ["idle=3"]], ids=["one thread", "several"])
def test_signals_forks_and_job_control(start, watch, threads):
    process = start("count-signals", *threads)
    watcher = watch(process, "--no-children")
    for _ in range(500):
        os.kill(process.pid, signal.SIGRTMIN + 3)
    wait_until(lambda: process.send("signals") == [f"{signal.SIGRTMIN + 3}:500"])
    assert process.send("fork") == ["7"]

    os.kill(process.pid, signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.tell("late=2")
    time.sleep(0.3)
    assert "site_late" not in flat(report("-p", process.pid, "--no-stop"))
    os.kill(process.pid, signal.SIGCONT)
    process.answer()
    process.popen.kill()
    watcher.finish()
    assert watcher.final().sites()["site_late"] == (2, 8192)


def test_ignored_signals_interrupt_no_threaded_process(start, watch):
    process = start("idle=2")
    watch(process, "--interval", "0.05")
    process.tell("epoll=600")
    time.sleep(0.2)
    os.kill(process.pid, signal.SIGWINCH)
    assert process.answer() == ["undisturbed"]


@pytest.mark.parametrize(
    "commands", [["exec"], ["known", "exec"], ["exec=thread"], ["known", "exec=thread"]], ids=str
)
def test_exec(start, watch, commands):
    process = start("spike=2", *commands[:-1])
    watcher = watch(process)
    process.send(commands[-1], "sleep=200")
    process.popen.kill()
    watcher.finish()
    assert known.own_sites(watcher.final().sites()) == {"site_late": (77, 77 * 4096)}


def test_the_watched_thread_exits_first(start, watch):
    process = start("late=1")
    watcher = watch(process)
    process.send("leave-main", "sleep=200", "spike=2")
    assert watcher.popen.poll() is None
    process.tell("exit=0")
    watcher.finish()
    assert watcher.final().sites()["site_spike"] == (2, 2 * MIB)


@pytest.mark.parametrize(("death", "status"), [("exit=0", 0), ("exit=42", 42), ("abort", 134)])
def test_a_command_exits_as_it_would(launch, death, status):
    watcher = launch()
    assert watcher.process.send("known", "env=_RJEM_MALLOC_CONF") == ["prof:true,lg_prof_sample:0"]
    watcher.process.tell(death)
    watcher.popen.wait(60)
    assert watcher.popen.stdout.read() == b""
    assert "site_large" in watcher.finish(status)
    known.assert_exact(watcher.final().sites())


def test_a_command_that_ends_at_once(tmp_path):
    command = ("watch", "-d", tmp_path, "--preload", "--", builds.subject(), "spike=4", "exit=5")
    assert "site_spike" in run(*command, env={"MALLOC_CONF": "lg_prof_sample:0"}, status=5).stderr
    assert "No such file" in run("watch", "-d", tmp_path, "--", "/no/such", status=127).stderr
    assert (
        "no jemalloc" in run("watch", "-d", tmp_path, "--", "sh", "-c", "exit 6", status=6).stderr
    )


def test_signals_are_passed_on(launch):
    watcher = launch(process_group=0)
    watcher.process.send("count-signals")
    for number in (signal.SIGHUP, signal.SIGUSR2, signal.SIGTERM):
        watcher.popen.send_signal(number)
    wait_until(lambda: watcher.process.send("signals") == ["1:1", "12:1", "15:1"])
    watcher.popen.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(watcher.process.pid, os.WUNTRACED)[1])
    os.kill(watcher.process.pid, signal.SIGCONT)
    watcher.process.send("late=1")
    watcher.popen.send_signal(signal.SIGABRT)
    watcher.finish(134)


def test_no_profiler_is_said_at_the_start_and_gives_a_census(launch):
    watcher = launch(conf="prof:false")
    assert "profiling is off" in read_line(watcher.popen.stderr)
    watcher.process.send("small=8")
    watcher.process.tell("abort")
    watcher.finish(134)
    assert watcher.final().sites()["allocated: size class 4096"][0] >= 2048


def test_no_heap_that_can_be_read_ends_the_watch(start, tmp_path):
    process = start(jemalloc=None, preload=allocators.unreadable())
    result = run("watch", "-d", tmp_path, "-p", process.pid, status=1, timeout=30)
    assert "no jemalloc" in result.stderr


@pytest.mark.once
def test_as_a_containers_entry_point_twice(root, tmp_path):
    """Both runs have the same PID, and the first one's files stay."""
    command = (
        PROGRAM,
        "watch",
        "-d",
        tmp_path,
        "--preload",
        "--",
        builds.subject(),
        "spike=30",
        "sleep=300",
        "abort",
    )
    for _ in range(2):
        call("unshare", "-pf", "--mount-proc", *command, status=134)
    assert len(list(tmp_path.glob("heap.2.final*.pb.gz"))) == 2
    assert len(list(tmp_path.glob("heap.2.[0-9].pb.gz"))) >= 2
