"""Services under a real systemd, inside QEMU."""

import re

import pytest

from support import builds, graphs
from support.guest import run_guest, with_libraries
from support.profiles import Profile
from support.tools import MIB, PROGRAM, ROOT, flat, report

pytestmark = pytest.mark.guests

JEMALLOC = "Environment=LD_PRELOAD=/lib/libjemalloc.so.2 MALLOC_CONF=prof:true,lg_prof_sample:0"
PRELUDE = """
await() { for i in $(seq 600); do eval "$1" >/dev/null 2>&1 && return; sleep 0.1; done; echo "timed out: $1"; }
show() { systemctl show --value -p $2 $1; }
keep() { systemctl stop heapinspect-watch@$1; cp -r /var/lib/heapinspect/$1 .; journalctl -o cat -u heapinspect-watch@$1 >$1.log; }
"""


def boot(folder, script, units):
    library = builds.library("debian")
    files = {
        "/bin/heapinspect": PROGRAM,
        "/bin/daemon": graphs.program("daemon.c"),
        "/lib/libjemalloc.so.2": library,
        **with_libraries(PROGRAM, library),
    }
    template = (ROOT / "scripts/heapinspect-watch@.service").read_text().replace("@PREFIX@", "")
    units = {**units, "heapinspect-watch@.service": template}
    out = run_guest(folder, PRELUDE + script, files, memory=1024, units=units)
    assert "timed out" not in (out / "log").read_text(), (out / "log").read_text()
    return out


def finals(folder):
    return [Profile(path.read_bytes()) for path in folder.glob("heap.*.final*.pb.gz")]


def hoarded(profile):
    return profile.sites().get("hoard_pages", (0, 0))[1]


def test_a_notifying_service_behaves_as_it_does_unwatched_and_its_crash_is_kept_twice(tmp_path):
    starts = {
        "plain": "",
        "wrapped": "/bin/heapinspect watch -d /out/wrapped --exec --",
        "beside": "",
    }
    units = {}
    for port, (name, start) in enumerate(starts.items(), 7001):
        units[f"{name}.socket"] = f"[Socket]\nListenStream=127.0.0.1:{port}\n"
        units[f"{name}.service"] = f"""[Service]
Type=notify
WatchdogSec=6
Restart=on-abnormal
LimitCORE=0
{JEMALLOC}
ExecStart={start} /bin/daemon notify
"""
    (wrapper,) = re.findall(r"(?s)#!/bin/sh\n.*?(?=  ```)", (ROOT / "docs/cores.md").read_text())
    wrapper = wrapper.replace("/usr/local/bin", "/bin").replace("/var/crash/heaps", "/out/crashes")
    (follower,) = re.findall(r"(?s)```ini\n(.*?)```", (ROOT / "docs/cores.md").read_text())
    units["follower.service"] = follower.replace("/usr/local/bin", "/bin").replace(
        "/var/crash/heaps", "/out/followed"
    )
    script = f"""
systemctl enable --now heapinspect-watch@beside follower
life() {{
    systemctl start $1.socket; nc 127.0.0.1 $2; sleep 7; show $1 NRestarts
    kill -9 $(show $1 MainPID); await "[ \\$(show $1 NRestarts) = 1 ]"; nc 127.0.0.1 $2; sleep 1
    systemctl stop $1.socket $1; show $1 Result
}}
life plain 7001 >plain.life & life wrapped 7002 >wrapped.life & life beside 7003 >beside.life; wait
keep beside

cat >/bin/on-crash <<'END'
{wrapper}
END
chmod +x /bin/on-crash
sed -n 's,^kernel.core_pattern=|[^ ]*,|/bin/on-crash,p' /usr/lib/sysctl.d/50-coredump.conf >/proc/sys/kernel/core_pattern
systemctl start plain.socket plain; kill -SEGV $(show plain MainPID)
await "ls /var/lib/systemd/coredump/core.*.zst"; await "ls followed/report.*.json"; await "! pidof heapinspect"; cp /var/lib/systemd/coredump/core.*.zst kept.zst
"""
    out = boot(tmp_path, script, units)
    answer = "socket 1 watchdog 1 parent 1 descriptors 4 blocked 0 children 0\n"
    for name in starts:
        assert (out / f"{name}.life").read_text() == f"{answer}0\n{answer}success\n", name
    for name in ("wrapped", "beside"):
        killed = [last for last in finals(out / name) if "SIGKILL" in " ".join(last.comments)]
        assert [hoarded(last) for last in killed] == [10 * MIB], name
    assert [hoarded(last) for last in finals(out / "crashes")] == [10 * MIB]
    assert [hoarded(last) for last in finals(out / "followed")] == [10 * MIB]
    kept = report(out / "kept.zst", "--sysroot", tmp_path / "root")
    assert flat(kept)["hoard_pages"] == (160, 10 * MIB)


def test_workers_that_are_killed_one_by_one_or_all_at_once(tmp_path):
    units = {
        "prefork.service": f"[Service]\nType=oneshot\n{JEMALLOC}\nMemoryMax=40M\nOOMPolicy=continue\nExecStart=/bin/daemon prefork 20\n",
        "group.service": f"[Service]\n{JEMALLOC}\nMemoryMax=80M\nOOMPolicy=kill\nExecStart=/bin/daemon crowd 4 4096\nStandardOutput=file:/out/workers\n",
    }
    script = """
systemctl start heapinspect-watch@prefork; sleep 1; systemctl start prefork; sleep 2; keep prefork
systemctl start heapinspect-watch@group group; await "ls /var/lib/heapinspect/group | grep -c heap | grep 5"
kill -USR1 $(sed -n 's/^4 //p' workers)
await "systemctl is-failed group"; sleep 2; keep group
"""
    out = boot(tmp_path, script, units)
    killed = [last for last in finals(out / "prefork") if "OOM-killed" in " ".join(last.comments)]
    assert len(killed) == 20, (out / "prefork.log").read_text()
    sizes = sorted(hoarded(last) / MIB for last in killed)
    assert sizes[0] > 25 and sizes[-1] < 41, sizes

    log = (out / "group.log").read_text()
    written = re.findall(r"wrote \S+/(heap.\d+.final.pb.gz)", log)
    sizes = sorted(
        (hoarded(Profile((out / "group" / name).read_bytes())) for name in written), reverse=True
    )
    assert sizes[0] > 16 * MIB and sizes[1:] == [12 * MIB, 8 * MIB, 4 * MIB, 0], log
