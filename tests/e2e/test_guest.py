"""Real OOM kills, a real core_pattern, Yama, and arm64 kernels: all inside QEMU."""

import pytest

from support import builds, glibcs, graphs, known
from support.guest import run_guest, with_libraries
from support.process import EXACT
from support.profiles import Profile, profile_of
from support.tools import MIB, PROGRAM, ROOT, call, report

pytestmark = pytest.mark.guests

CROSS = "aarch64-linux-gnu-gcc"
ARM_LIBRARIES = {
    f"/lib/{name}": f"/usr/aarch64-linux-gnu/lib/{name}"
    for name in ("ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1")
}
PRELUDE = """
export MALLOC_CONF=prof:true
subject() { LD_PRELOAD=/lib/libjemalloc.so.2 exec /bin/subject "$@"; }
await() { until ls $1 >/dev/null 2>&1; do sleep 0.05; done; }
limit() {
    mkdir /sys/fs/cgroup/$1
    echo 48M >/sys/fs/cgroup/$1/memory.max
    echo $2 >/sys/fs/cgroup/$1/memory.oom.group
}
mkfifo /tmp/commands
# oom NAME [CGROUP [OPTION]]: watches from outside, and then lets the process eat all.
oom() {
    ( [ -z "$2" ] || echo 0 >/sys/fs/cgroup/$2/cgroup.procs; subject late=500 </tmp/commands >/dev/null ) &
    pid=$!
    exec 3>/tmp/commands
    heapinspect watch -d $1 -p $pid --step 1G $3 >$1.log 2>&1 3>&- &
    await "$1/heap.*"
    echo oom >&3
    wait $!
    echo "status $?" >>$1.log
    exec 3>&-
    wait
}
"""


def boot(folder, script, **how):
    library = builds.library("debian")
    files = {
        "/bin/heapinspect": PROGRAM,
        "/bin/subject": builds.subject(),
        "/lib/libjemalloc.so.2": library,
    }
    return run_guest(folder, PRELUDE + script, {**files, **with_libraries(PROGRAM, library)}, **how)


def assert_caught(out, name, cause, status=0):
    log = (out / f"{name}.log").read_text()
    (path,) = (out / name).glob("heap.*.final.pb.gz")
    profile = Profile(path.read_bytes())
    top, (_, size) = max(profile.sites().items(), key=lambda site: site[1][1])
    assert top == "site_spike" and size > 20 * MIB, log
    assert cause in log and f"status {status}" in log, log
    assert any("OOM-killed" in comment for comment in profile.comments)


@pytest.mark.parametrize("group", [0, 1], ids=["alone", "oom.group"])
def test_20_of_20_cgroup_kills(tmp_path, group):
    out = boot(
        tmp_path,
        f"""for i in $(seq 20); do
    limit g$i {group}; oom run$i g$i $([ $i -le 2 ] || echo --no-holders)
done""",
    )
    for i in range(1, 21):
        assert_caught(out, f"run{i}", "its cgroup's memory limit")


def test_global_kill_and_a_watcher_inside_the_cgroup(tmp_path):
    script = """
oom global
for group in 0 1; do
    limit inside$group $group
    echo 96M >/sys/fs/cgroup/inside$group/memory.max
    (echo 0 >/sys/fs/cgroup/inside$group/cgroup.procs
     exec heapinspect watch -d inside$group --preload=/lib/libjemalloc.so.2 -- subject sleep=3000 oom) >inside$group.log 2>&1
    echo "status $?" >>inside$group.log
done
# The watcher is too late: the reaper has been there.
limit late 0
(echo 0 >/sys/fs/cgroup/late/cgroup.procs; subject late=500 sleep=4000 oom) &
heapinspect watch -d late -p $! --step 1G >late.log 2>&1 &
await "late/heap.*"
kill -STOP $!; until grep -q "oom_kill 1" /sys/fs/cgroup/late/memory.events; do sleep 0.1; done
sleep 4; kill -CONT $!; wait $!; echo "status $?" >>late.log
"""
    out = boot(tmp_path, script, memory=256)
    assert_caught(out, "global", "global OOM")
    for group in (0, 1):
        assert_caught(out, f"inside{group}", "its cgroup's memory limit", status=137)
    late = (out / "late.log").read_text()
    assert "the last snapshot is late/heap." in late and " s old" in late and "status 1" in late
    assert not list((out / "late").glob("*final*"))


def test_core_pattern_and_yama(tmp_path):
    script = f"""
export MALLOC_CONF={EXACT}
printf '#!/bin/sh\\nwc -c >/out/next\\n' >/bin/next; chmod +x /bin/next
crash() {{
    echo "|/bin/heapinspect core-handler $1" >/proc/sys/kernel/core_pattern
    (shift; "$@") >/dev/null
    while pidof heapinspect >/dev/null; do sleep 0.1; done
}}
crash "-d /out/plain %P" subject known abort
crash "-d /out/kept --keep-core %P --then /bin/next" subject known abort
crash "-d /out/other %P" /bin/subject abort
crash "-d /proc/none %P" subject abort
dmesg >dmesg

mkdir /etc; echo 'user:x:1000:1000::/:/bin/sh' >/etc/passwd
echo 1 >/proc/sys/kernel/yama/ptrace_scope
su user -c 'LD_PRELOAD=/lib/libjemalloc.so.2 subject sleep=9000 & sleep 1; heapinspect -p $!; kill $!
    (until ls /out/child/heap.* >/dev/null 2>&1; do sleep 0.2; done; echo exit=0) |
    heapinspect watch -d /out/child --interval 2 --preload=/lib/libjemalloc.so.2 -- subject known' >yama 2>&1
"""
    out = boot(tmp_path, script)
    for name in ("plain", "kept", "child"):
        (path,) = (out / name).glob("heap.*.final.pb.gz")
        known.assert_exact(Profile(path.read_bytes()).sites())
    (plain,) = (out / "plain").glob("heap.*")
    assert len(list((out / "plain").glob("report.*"))) == 2
    comments = " ".join(Profile(plain.read_bytes()).comments)
    assert (
        "died: crashed" in comments and "cause: The process crashed with SIGABRT in `" in comments
    )
    assert any(fact.startswith("where: ") and " < main" in fact for fact in report(plain)["facts"])
    (core,) = (out / "kept").glob("core.*.zst")
    known.assert_exact(profile_of(core, "--sysroot", tmp_path / "root").sites())
    assert int((out / "next").read_text()) == len(call("zstd", "-dc", core, text=False).stdout)
    assert len(list((out / "other").glob("heap.*.final.pb.gz"))) == 1, "a census of glibc's heap"
    assert "heapinspect: cannot write into /proc/none" in (out / "dmesg").read_text()
    assert "Yama" in (out / "yama").read_text() and len(list((out / "child").iterdir())) > 1


@pytest.mark.parametrize(
    ("kernel", "builds_run"), [("arm64", ["arm4k", "arm64k"]), ("arm64-64k", ["arm64k"])]
)
def test_aarch64_cores(tmp_path, kernel, builds_run):
    files = dict(ARM_LIBRARIES)
    script, cases = f"ulimit -c unlimited; export MALLOC_CONF={EXACT}\n", []
    for build in builds_run:
        for level in ("dwarf", "stripped"):
            name = f"{build}-{level}"
            files[f"/{name}/libjemalloc.so.2"] = builds.library(f"5.3.0-{build}", level)
            files[f"/{name}/shared"] = builds.subject(compiler=CROSS)
            files[f"/{name}/static"] = builds.stripped(
                builds.subject(compiler=CROSS, static=f"5.3.0-{build}"), level
            )
            script += f"LD_PRELOAD=/{name}/libjemalloc.so.2 /{name}/shared known stats abort >{name}.stats\n"
            script += f"mv core {name}.shared.core; /{name}/static known abort; mv core {name}.static.core\n"
            cases.append(name)
    out = run_guest(tmp_path, script, files, kernel=kernel, memory=2048)
    root = ("--sysroot", tmp_path / "root")
    for name in cases:
        known.assert_exact(profile_of(out / f"{name}.shared.core", *root).sites())
        known.assert_exact_without_names(profile_of(out / f"{name}.static.core", *root).sites())
        allocated, active = map(int, (out / f"{name}.stats").read_text().split()[1:3])
        census = report("arenas", out / f"{name}.shared.core", *root, "--allocator", "jemalloc")
        assert (census["allocated"], census["active"]) == (allocated, active)
    for build in builds_run:
        dwarf, stripped = (
            report("info", "--layout", out / f"{build}-{level}.shared.core", *root)
            for level in ("dwarf", "stripped")
        )
        assert dwarf["heaps"][0]["offsets"] == stripped["heaps"][0]["offsets"]
        assert (
            f"machine: aarch64, with {64 if '64k' in kernel else 4}.0 KiB pages" in dwarf["facts"]
        )


def test_aarch64_holders_leaks_and_threads(tmp_path):
    files = {
        **ARM_LIBRARIES,
        "/lib/libjemalloc.so.2": builds.library("5.3.0-arm4k", "stripped"),
        "/bin/held": graphs.program("held.c", compiler=CROSS),
    }
    script = """
ulimit -c unlimited; mkfifo /tmp/in
LD_PRELOAD=/lib/libjemalloc.so.2 /bin/held <>/tmp/in >/tmp/said &
until [ -s /tmp/said ]; do sleep 0.1; done; sleep 0.5; kill -ABRT $!; wait
"""
    core = (
        run_guest(tmp_path, "mkdir -p /tmp" + script, files, kernel="arm64", memory=1024) / "core"
    )
    root = ("--sysroot", tmp_path / "root")
    assert graphs.lost(report("leaks", core, *root)) == graphs.LOST_IN_C
    graphs.assert_holds(report("holders", core, *root), graphs.HELD_IN_C)
    data = report("threads", core, *root)
    assert data["death"] is None and "main" in data["threads"][0]["stack"]
    assert [row["stack"][1:3] for row in data["threads"][1:]] == [
        ["wait_forever", "parked_worker"]
    ] * 3
    assert "stack_unfinished" not in data["warning_codes"]


ARM_CRASHES = """#include <signal.h>
#include <stdlib.h>
#include <string.h>
struct peer { long *ticks; char name[32]; } *peers[9];
long ticks;
void on_fault(int number) { abort(); }
__attribute__((noipa)) void touch(struct peer *peer) { ++*peer->ticks; }
__attribute__((noipa)) void dive(long depth) { dive(depth + 1); ticks++; }
int main(int count, char **words) {
    for (int i = 0; i < 9; i++) (peers[i] = malloc(sizeof **peers))->ticks = &ticks;
    if (count > 2) signal(SIGSEGV, on_fault);
    if (*words[1] == 'f') free(peers[4]);
    if (*words[1] == 'o') memset(peers[3]->name, 'x', 56 + ticks);
    if (*words[1] == 'd') dive(0);
    touch(peers[4]);
}"""


def test_aarch64_crashes(tmp_path):
    (tmp_path / "crashes.c").write_text(ARM_CRASHES)
    call(CROSS, "-g", "-O2", "-w", "crashes.c", "-o", "crashes", cwd=tmp_path)
    kinds = {
        "f": "use_after_free",
        "f handled": "use_after_free",
        "o": "overflow",
        "d": "stack_overflow",
    }
    script = "ulimit -c unlimited; ulimit -s 256\n"
    script += "".join(f"/bin/crashes {how}; mv core '{how}'\n" for how in kinds)
    files = {**ARM_LIBRARIES, "/bin/crashes": tmp_path / "crashes"}
    out = run_guest(tmp_path, script, files, kernel="arm64")
    for how, kind in kinds.items():
        death = report("report", out / how, "--sysroot", tmp_path / "root", status=(0, 3))["death"]
        assert (death["kind"], death["signal"], death["certain"]) == (kind, "SIGSEGV", True)


@pytest.mark.parametrize("kernel", ["arm64", "arm64-64k"])
def test_aarch64_glibc(tmp_path, kernel):
    files = {
        **ARM_LIBRARIES,
        "/bin/shared": glibcs.program("chunks.c", compiler=CROSS),
        "/bin/static": builds.stripped(
            glibcs.program("chunks.c", static=True, compiler=CROSS), "stripped"
        ),
    }
    script = """
mkdir -p /tmp; ulimit -c unlimited; mkfifo /tmp/in
for name in shared static; do
    /bin/$name known <>/tmp/in >$name.said &
    until [ -s $name.said ]; do sleep 0.1; done; sleep 0.5; kill -ABRT $!; wait
    mv core $name.core; mv objects $name.objects
done
"""
    out = run_guest(tmp_path, script, files, kernel=kernel, memory=2048)
    for name in ("shared", "static"):
        words = (out / f"{name}.said").read_text().split()
        glibcs.assert_exact(
            words, out / f"{name}.objects", out / f"{name}.core", "--sysroot", tmp_path / "root"
        )


def test_more_than_65535_segments(tmp_path):
    script = f"""
echo 200000 >/proc/sys/vm/max_map_count; ulimit -c unlimited
(export MALLOC_CONF={EXACT}; subject known mappings=66000 abort); mv core many.core
"""
    boot(tmp_path, script, memory=1024)
    core, root = tmp_path / "out/many.core", ("--sysroot", tmp_path / "root")
    with open(core, "r+b") as file:
        assert file.read(58)[56:] == b"\xff\xff"
        known.assert_exact(profile_of(core, *root).sites())
        # The true count of segments is in the last bytes.
        file.truncate(core.stat().st_size - 8192)
    known.assert_exact(profile_of(core, *root, status=3).sites())


def test_the_program_itself_on_aarch64(tmp_path):
    libraries = call(ROOT / "fixtures/static-libraries", "arm64").stdout.strip()
    flags = (
        f"CPPFLAGS=-isystem {libraries}/include -isystem {libraries}/include/aarch64-linux-gnu",
        f"LDFLAGS=-L{libraries}/lib/aarch64-linux-gnu",
    )
    call(
        "make",
        "-s",
        "static",
        "BUILD=build/arm64",
        f"CC={CROSS}",
        "CFLAGS=-O0",
        *flags,
        cwd=ROOT,
        env={"MAKEFLAGS": ""},
    )
    files = {
        "/bin/heapinspect": ROOT / "build/arm64/heapinspect-static",
        "/bin/subject": builds.subject(compiler=CROSS, static="5.3.0-arm4k"),
        **ARM_LIBRARIES,
    }
    script = f"""
export MALLOC_CONF={EXACT}
subject known sleep=60000 >ready &
until [ -s ready ]; do sleep 0.1; done
heapinspect -p $! -o live.pb.gz; kill $!
heapinspect watch -d . -- subject known exit=0
"""
    out = run_guest(tmp_path, script, files, kernel="arm64")
    live, final = (Profile(next(out.glob(name)).read_bytes()) for name in ("live.*", "*.final.*"))
    known.assert_exact(live.sites())
    known.assert_exact(final.sites())
    assert "kernel-name" in live.strings
