"""Real OOM kills inside QEMU, with no options and no profiler."""

import json
import re

import pytest

from support import builds, graphs
from support.guest import run_guest, with_libraries
from support.tools import MIB, PROGRAM

pytestmark = pytest.mark.guests

PRELUDE = """
mkdir /disk; mke2fs -q /dev/nvme0n1 >/dev/null; mount -t ext4 /dev/nvme0n1 /disk
await() { for i in $(seq 900); do eval "$1" >/dev/null 2>&1 && return; sleep 0.1; done; echo "timed out: $1"; }
enter() { echo 0 >/sys/fs/cgroup/$1/cgroup.procs; }
traced() { cat /proc/$pid/task/*/status | grep -c 'TracerPid:.[1-9]'; }
ask() { : >/tmp/said; echo "$1" >&3; await "[ -s /tmp/said ]"; }
# begin NAME LIMIT GROUP_KILL WORKERS: starts a grower of 4 threads, a bystander and a watch.
begin() {
    name=$1; group=/sys/fs/cgroup/$1; rm -f /tmp/in /tmp/said; mkfifo /tmp/in; mkdir $group
    echo $2 >$group/memory.max; echo $3 >$group/memory.oom.group; echo ${swap:-0} >$group/memory.swap.max
    (enter $name; exec sleep 999) & bystander=$!
    (enter $name; LD_PRELOAD=$preload exec grower 4 $4 </tmp/in >>/tmp/said) & named=$!
    exec 3>/tmp/in; await "[ -s /tmp/said ]"; read ok pid rest </tmp/said
    heapinspect watch -d /disk/$name -p $named >$name.log 2>&1 3>&- & watch=$!
    ask "grow 4 0"; await '[ $(traced) != 0 ]'; sleep 1
}
end() {
    echo "grow 4000 $1" >&3; await "grep -q 'process $pid was' $name.log"; exec 3>&-
    dmesg -c | grep -e oom-killer -e 'Killed process' >$name.kernel
    sed -n 's/^oom_kill //p' $group/memory.events >$name.kills
    kill $bystander && echo alive >$name.bystander
    kill $(cat $group/cgroup.procs); wait $watch; cp /disk/$name/report.$pid.json $name.json; rm -r /disk/$name
} 2>/dev/null
near() {
    until [ $(cat $group/memory.current) -gt 20500000 ]; do ask "grow 1 0"; done
    await '[ $(traced) = 5 ]'; sleep 2
}
"""


def boot(folder, script, **how):
    library = builds.library("debian")
    files = {
        "/bin/heapinspect": PROGRAM,
        "/bin/grower": graphs.program("grower.c"),
        "/bin/daemon": graphs.program("daemon.c"),
        "/lib/libjemalloc.so.2": library,
        **with_libraries(PROGRAM, library),
    }
    out = run_guest(folder, PRELUDE + script, files, disks=(128, 32), **how)
    assert "timed out" not in (out / "log").read_text(), (out / "log").read_text()
    return out


def assert_named(out, name, least_mib, is_group=False):
    log = (out / f"{name}.log").read_text()
    assert "OOM-killed" in log and "heapinspect: The global `sessions` holds" in log, log
    if not is_group:
        assert (out / f"{name}.kills").read_text() == "1\n" and (out / f"{name}.bystander").exists()
    data = json.loads((out / f"{name}.json").read_text())
    assert graphs.held(data["holders"])["sessions"] > least_mib * MIB, log
    assert not data["partial"] and not data["leaks"]["leaked_bytes"], log
    return data


@pytest.mark.parametrize("preload", ["", "/lib/libjemalloc.so.2"], ids=["glibc", "jemalloc"])
def test_a_leak_and_a_spike_in_a_worker_and_in_a_group(tmp_path, preload):
    script = f"""preload={preload}
begin slow-worker 24M 0 2; near; end 400000
begin spike-worker 24M 0 2; end 0
begin slow-group 24M 1 2; near; end 400000
begin spike-group 24M 1 2; end 0
"""
    out = boot(tmp_path, script)
    for name in ("slow-worker", "spike-worker", "slow-group", "spike-group"):
        data = assert_named(out, name, 16, "group" in name)
        waiting = [row for row in data["threads"]["threads"] if "wait_for_events" in row["stack"]]
        assert len(waiting) == 4 or "spike" in name


def test_threads_are_let_go_and_page_cache_is_free(tmp_path):
    script = """begin calm 24M 0 0
(enter calm; dd if=/dev/zero of=/disk/cached bs=1M count=30 conv=fsync 2>/dev/null); sleep 2; traced >cached
rm /disk/cached; near; ask free; await '[ $(traced) -le 3 ]'; ask "grow 1 0"; cp /tmp/said interrupted
kill $named $bystander; wait
"""
    out = boot(tmp_path, script)
    assert int((out / "cached").read_text()) <= 3
    assert (out / "interrupted").read_text().split()[2] == "0"


def test_swap_a_full_disk_and_a_full_machine(tmp_path):
    script = """mkswap /dev/nvme1n1 >/dev/null; swapon /dev/nvme1n1
swap=8M; begin swap 24M 0 0; near; end 400000
begin swap-spike 24M 0 0; end 0
swap=0; swapoff /dev/nvme1n1
# An emulated watcher is slow, so a file in memory leaves the machine little to fill.
left() { sed -n 's/^MemAvailable: *\\([0-9]*\\).*/\\1/p' /proc/meminfo; }
begin machine max 0 0; ask "grow 24 0"; mkdir /held; mount -t tmpfs -o size=1G none /held
dd if=/dev/zero of=/held/filler bs=1M count=$(($(left) / 1024 - 26)) 2>/dev/null
await '[ $(traced) = 5 ]'; sleep 6; end 2000000; umount /held
begin disk 24M 0 0; cat /dev/zero >/disk/filler 2>/dev/null; end 0
"""
    out = boot(tmp_path, script, memory=256)
    logs = {path.stem: path.read_text() for path in out.glob("*.log")}
    for name in ("swap", "swap-spike", "machine", "disk"):
        assert (out / f"{name}.bystander").exists(), (out / f"{name}.kernel").read_text()
        assert (
            "OOM-killed" in logs[name] and "heapinspect: The global `sessions` holds" in logs[name]
        ), logs[name]
    assert re.search("it was in swap|took the memory back first", logs["swap-spike"])
    assert "global OOM" in logs["machine"] and "No space left" in logs["disk"]


def test_a_watcher_that_is_short_of_processor_time_gets_no_parent_killed(tmp_path):
    """Its copies run into their deadline, and its threads are put aside in the middle of a read.
    The parent forks as soon as a victim is gone, and dies if that one's memory is still charged."""
    script = """cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir watcher service
echo 60M >service/memory.max; cd /out
(enter watcher; exec heapinspect watch -d /disk/heaps --cgroup /service >watch.log 2>&1) & watch=$!
await "grep -q watching watch.log"; echo 25000 100000 >/sys/fs/cgroup/watcher/cpu.max
(enter service; LD_PRELOAD=/lib/libjemalloc.so.2 MALLOC_CONF=prof:true exec daemon prefork 12)
echo $? >status; sed -n 's/^oom_kill //p' /sys/fs/cgroup/service/memory.events >kills
dmesg | grep -e oom-killer -e 'Killed process' >kernel; kill -9 $watch
"""
    out = boot(tmp_path, script, memory=1024)
    ending = (out / "status").read_text(), (out / "kills").read_text()
    assert ending == ("0\n", "12\n"), (out / "kernel").read_text()
    assert "OOM-killed" in (out / "watch.log").read_text()
