"""With no options and no profiler, a kill or a crash leaves a report that names the holder."""

import json
import os
import re
import signal
import time

import pytest

from support import graphs
from support.process import read_line, wait_until
from support.profiles import Profile
from support.tools import DEBIAN_JEMALLOC, MIB, PROGRAM, call, report, run
from support.watcher import Watch

on_each_allocator = pytest.mark.parametrize(
    "preload", [None, DEBIAN_JEMALLOC], ids=["glibc", "jemalloc"]
)


def tell(process, command):
    process.tell(command)
    return int(read_line(process.popen.stdout).split()[1])


@pytest.fixture
def watched(spawn, tmp_path):
    """Returns a grower of 40 MiB, the PID that has them, and a watch that has seen it."""

    def start(*options, threads=0, workers=0, preload=None):
        process = spawn(graphs.program("grower.c"), threads, workers, preload=preload, conf=None)
        read_line(process.popen.stdout)
        pid = tell(process, "grow 1 0")
        watcher = Watch(
            spawn, tmp_path / "heaps", "-p", process.pid, "--step", "8M", *options, conf=None
        )
        for _ in range(39):
            tell(process, "grow 1 5")
        wait_until(lambda: has_snapshot(watcher, process, pid))
        return process, pid, watcher

    return start


def has_snapshot(watcher, process, pid):
    tell(process, "grow 1 50")
    return list(watcher.folder.glob(f"heap.{pid}.*"))


def report_of(watcher, pid):
    return json.loads((watcher.folder / f"report.{pid}.json").read_text())


def assert_names_sessions(data):
    assert graphs.held(data["holders"])["sessions"] >= 40 * MIB * 0.99
    assert any(line.startswith("The global `sessions` holds") for line in data["conclusions"][:2])


@pytest.mark.threads
@on_each_allocator
@pytest.mark.parametrize("threads", [0, 6])
def test_a_kill(watched, preload, threads):
    process, pid, watcher = watched(threads=threads, preload=preload)
    process.popen.kill()
    printed = watcher.finish()
    data = report_of(watcher, pid)
    assert_names_sessions(data)
    assert not data["partial"] and data["death"] is None and data["leaks"]["leaked_bytes"] == 0
    assert (
        data["conclusions"][0] in printed and "died: killed by SIGKILL (signal 9)" in data["facts"]
    )
    assert len(data["threads"]["threads"]) == threads + 1
    holders = Profile((watcher.folder / f"holders.{pid}.pb.gz").read_bytes())
    held = [row for row in holders.samples if row.frames[-1].name == "sessions"]
    assert (
        sum(row.values["inuse_space"] for row in held) == graphs.held(data["holders"])["sessions"]
    )
    assert "sessions" in (watcher.folder / f"report.{pid}.html").read_text()
    for path in watcher.folder.iterdir():
        assert path.name.split(".")[0] in ("heap", "holders", "report")
        assert b"bbbbbbbbbbbbbbbb" not in path.read_bytes()


def test_a_worker_is_followed_by_default(watched):
    process, pid, watcher = watched(workers=1)
    os.kill(pid, signal.SIGKILL)
    wait_until((watcher.folder / f"report.{pid}.json").exists)
    assert_names_sessions(report_of(watcher, pid))
    assert pid != process.pid and process.popen.poll() is None


@pytest.mark.parametrize(
    ("option", "ending"), [("--no-holders", signal.SIGKILL), ("--holders", signal.SIGTERM)]
)
def test_no_report_where_none_is_due(watched, option, ending):
    process, _, watcher = watched(option)
    process.popen.send_signal(ending)
    watcher.finish()
    assert watcher.final().samples and not list(watcher.folder.glob("report.*"))


def test_a_crash_is_explained(watched):
    process, pid, watcher = watched()
    process.tell("crash")
    assert "null pointer" in watcher.finish()
    data = report_of(watcher, pid)
    assert (data["death"]["kind"], data["death"]["frame"]) == ("null_pointer", "follow_null")
    assert graphs.held(data["holders"])["sessions"] > 39 * MIB


def test_a_crash_in_an_untraced_thread_blames_no_other(watched):
    process, pid, watcher = watched("--keep-core", threads=3)
    process.tell("crash-thread")
    watcher.finish()
    for data in (report_of(watcher, pid), report("report", watcher.folder / f"core.{pid}.zst")):
        death = data["death"]
        assert (death["signal"], death["kind"], death["frame"]) == ("SIGSEGV", "signal", None)
        assert "not traced" in death["sentence"]


def ask_gdb(core, *commands):
    plain = core.with_suffix("")
    call("zstd", "-dq", core, "-o", plain)
    arguments = (part for command in commands for part in ("-ex", command))
    return call("gdb", "-batch", *arguments, graphs.program("grower.c"), plain).stdout


@on_each_allocator
@pytest.mark.matrix
def test_a_kept_core_opens_here_and_in_gdb(watched, preload):
    process, pid, watcher = watched("--keep-core", preload=preload)
    process.tell("crash")
    watcher.finish()
    core, first = watcher.folder / f"core.{pid}.zst", report_of(watcher, pid)
    assert core.stat().st_mode & 0o777 == 0o600
    again = report("report", core)
    assert graphs.held(again["holders"]) == graphs.held(first["holders"])
    assert again["death"] == first["death"] and first["findings"][0]["command"].endswith(str(core))
    said = ask_gdb(core, "bt", "print sessions->next->data[9]", "info sharedlibrary")
    assert re.search(r"#0 .*follow_null.*\n(.*\n)*#\d .*main", said), said
    assert re.search(r"\$1 = \d+ '[a-z]'", said) and "libc.so.6" in said


def test_a_running_process_leaves_a_core_only_when_asked(spawn, tmp_path):
    process = spawn(graphs.program("grower.c"), 2, conf=None)
    read_line(process.popen.stdout)
    tell(process, "grow 80 0")
    folder = tmp_path / "here"
    folder.mkdir()
    how = {"cwd": folder, "env": {"TMPDIR": folder}}
    live = report("holders", "-p", process.pid, **how)
    assert not list(folder.iterdir())
    run("report", "-p", process.pid, "--keep-core", **how)
    (core,) = folder.iterdir()
    assert graphs.held(report("holders", core))["sessions"] == graphs.held(live)["sessions"]
    assert ask_gdb(core, "thread apply all bt").count("in wait_for_events") == 2


def test_a_process_is_found_by_its_name_in_each_life(spawn, tmp_path):
    program = tmp_path / f"grower-{os.getpid()}-long"
    program.symlink_to(graphs.program("grower.c"))
    watcher = Watch(spawn, tmp_path / "heaps", "--name", program.name, "--step", "1M", conf=None)
    for _ in range(2):
        process = spawn(program, conf=None)
        read_line(process.popen.stdout)
        tell(process, "grow 40 0")
        wait_until(process.is_traced)
        process.popen.kill()
        wait_until((watcher.folder / f"report.{process.pid}.json").exists)
        assert_names_sessions(report_of(watcher, process.pid))
    assert watcher.popen.poll() is None


@on_each_allocator
def test_core_handler_writes_the_same_files(spawn, tmp_path, preload):
    process = spawn(graphs.program("grower.c"), preload=preload, conf=None)
    read_line(process.popen.stdout)
    tell(process, "grow 40 0")
    with open(process.core(), "rb") as core:
        said = run("core-handler", "-d", tmp_path / "out", 4194305, stdin=core).stderr
        core.seek(0)
        run("core-handler", "-d", tmp_path / "less", "--no-holders", 4194305, stdin=core)
    assert "The global `sessions` holds" in said
    assert_names_sessions(json.loads((tmp_path / "out/report.4194305.json").read_text()))
    names = {path.name.replace("4194305.", "") for path in (tmp_path / "out").iterdir()}
    assert names == {"heap.final.pb.gz", "holders.pb.gz", "report.html", "report.json"}
    assert len(list((tmp_path / "less").iterdir())) == 1


def test_the_systems_unit_goes_before_a_users(root, tmp_path):
    script = """mount --make-rprivate / && mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup
    for unit in a.slice/demo system.slice/deeper/demo z.slice/demo; do
        mkdir -p $unit && : >$unit/cgroup.procs
    done
    exec timeout 0.5 "$0" watch -d "$1" --cgroup demo"""
    said = call("unshare", "-m", "sh", "-c", script, PROGRAM, tmp_path, status=124).stderr
    assert "system.slice/deeper/demo" in said


@pytest.mark.threads
@pytest.mark.matrix
def test_all_threads_are_traced_only_near_the_limit(root, spawn, tmp_path):
    """No limit is set. The watcher alone sees a file of ours in place of /proc/meminfo."""

    def set_use(percent):
        with open(tmp_path / "meminfo", "r+") as file:
            # The holders may take half of what is available, and under ASan they need 45 MB.
            file.write(f"MemTotal: 1000000 kB\nMemAvailable: {10000 * (100 - percent):7} kB\n")

    def traced():
        return sum(process.status("TracerPid", thread) != "0" for thread in process.threads())

    def stays(expected):
        time.sleep(0.7)
        return expected(traced())

    (tmp_path / "meminfo").touch()
    set_use(79)
    process = spawn(graphs.program("grower.c"), 6, conf=None)
    read_line(process.popen.stdout)
    pid = tell(process, "grow 60 0")
    script = 'mount --bind "$0" /proc/meminfo && exec "$@"'
    command = (PROGRAM, "watch", "-d", tmp_path / "heaps", "-p", pid)
    watcher = spawn("unshare", "-m", "sh", "-c", script, tmp_path / "meminfo", *command, conf=None)
    wait_until((tmp_path / f"heaps/holders.{pid}.pb.gz").exists)
    assert stays(lambda count: count <= 3)
    set_use(81)
    wait_until(lambda: traced() == 7)
    set_use(71)
    assert stays(lambda count: count == 7)
    set_use(69)
    wait_until(lambda: traced() <= 3)
    set_use(81)
    wait_until(lambda: traced() == 7)
    process.tell("grow 5 0")
    assert read_line(process.popen.stdout).split()[2] == "0", "no epoll_wait was interrupted"
    process.popen.kill()
    assert watcher.popen.wait(60) == 0
    data = json.loads((tmp_path / f"heaps/report.{pid}.json").read_text())
    assert graphs.held(data["holders"])["sessions"] == pytest.approx(65 * MIB, rel=0.005)
    assert sum("wait_for_events" in row["stack"] for row in data["threads"]["threads"]) == 6
