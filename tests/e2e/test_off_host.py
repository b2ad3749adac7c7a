"""Cores that are compressed, piped, or read away from their binaries."""

import os
import pty
import shutil
import subprocess
import time

import pytest

from support import builds, known
from support.profiles import profile_of
from support.tools import MIB, PROGRAM, build_id, call, flat, peak_memory, refusal, report, run


@pytest.mark.parametrize("tool", ["zstd", "lz4", "xz -0", "gzip -1", "cat"])
@pytest.mark.parametrize("maker", ["core", "gcore"])
def test_compressed_and_piped(start, tmp_path, tool, maker):
    core, scratch = getattr(start("known"), maker)(), tmp_path / "scratch"
    scratch.mkdir()
    # Two frames, as systemd-coredump can write.
    call(
        "sh",
        "-c",
        f"(head -c 999999 {core} | {tool}; tail -c +1000000 {core} | {tool}) >packed",
        cwd=tmp_path,
    )
    known.assert_exact(flat(report(tmp_path / "packed")))
    piped = call(
        "sh", "-c", f"cat packed | {PROGRAM} - -f json", cwd=tmp_path, env={"TMPDIR": scratch}
    )
    assert piped.stdout == run(core, "-f", "json").stdout and not list(scratch.iterdir())


def test_a_cut_or_corrupt_stream(start, tmp_path):
    packed = call("zstd", "-c", start("known", "stacks=2000").core(), text=False).stdout
    result = run("-", input=packed[: len(packed) * 9 // 10], text=False, status=3)
    assert b"zstd data is cut" in result.stderr and b"site_stable" in result.stdout
    wrong_checksum = packed[:-1] + bytes([packed[-1] ^ 1])
    assert b"damaged" in run("-", input=wrong_checksum, text=False, status=1).stderr
    assert (
        b"TMPDIR"
        in run("-", input=packed, text=False, status=1, env={"TMPDIR": tmp_path / "none"}).stderr
    )


@pytest.mark.once
@pytest.mark.matrix
def test_memory_does_not_follow_the_cores_size(start, tmp_path):
    call("zstd", "-1", "--rm", start("known", "spike=1024").core(), "-o", tmp_path / "core.zst")
    result, peak = peak_memory(PROGRAM, tmp_path / "core.zst")
    assert "1.0 GiB" in result.stdout and peak < 128 * MIB


def test_a_long_read_shows_progress(start):
    data = start("known").core().read_bytes()
    leader, follower = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=follower
    ) as tool:
        tool.stdin.write(data[:MIB])
        time.sleep(1.2)
        tool.stdin.write(data[MIB:])
    os.close(follower)
    assert tool.returncode == 0 and b"reading the core" in os.read(leader, 4096)
    os.close(leader)


@pytest.mark.parametrize("start_of", ["core", "heap", "nothing"])
def test_a_decompression_bomb_is_refused(start, tmp_path, start_of):
    head = {
        "core": lambda: start().core().read_bytes()[:65536],
        "heap": lambda: b"heap_v2/1\n",
        "nothing": bytes,
    }[start_of]()
    frames = [
        call("zstd", "-c", input=data, text=False).stdout for data in (head, bytes(128 * MIB))
    ]
    (tmp_path / "bomb").write_bytes(frames[0] + frames[1] * 2000)
    assert ("bomb" if head else "not a core") in refusal(tmp_path / "bomb")


class Moved:
    """A core whose program and jemalloc are no longer where it says."""

    def __init__(self, start, folder, *commands, program=None, jemalloc="5.3.0", **how):
        self.home, self.away = folder / "home", folder / "away"
        self.program = builds.copy_to(self.home, program or builds.subject())
        library = (
            builds.copy_to(self.home, builds.library(jemalloc, "stripped")) if jemalloc else None
        )
        self.core = start(
            "known", *commands, program=self.program, jemalloc=None, preload=library, **how
        ).core()
        self.home.rename(self.away)
        self.home.mkdir()


@pytest.mark.parametrize("jemalloc", ["5.1.0", "5.2.1", "5.3.0", "5.3.1"])
def test_counts_need_no_binaries(start, tmp_path, jemalloc):
    known.assert_exact_without_names(
        profile_of(Moved(start, tmp_path, jemalloc=jemalloc).core).sites()
    )
    (tmp_path / "sampled").mkdir()
    moved = Moved(
        start,
        tmp_path / "sampled",
        "small=50",
        jemalloc=jemalloc,
        conf="prof:true,lg_prof_sample:16",
    )
    without, with_binaries = report(moved.core), report(moved.core, "--debug-dir", moved.away)
    assert (without["period"], without["total"]) == (1 << 16, with_binaries["total"])


@pytest.mark.parametrize("static", [None, "5.3.0"])
@pytest.mark.parametrize("flags", [[], ["-fuse-ld=lld"]], ids=str)
@pytest.mark.matrix
def test_names_are_added_later(start, tmp_path, static, flags):
    program = builds.subject(*flags, static=static)
    moved = Moved(start, tmp_path, program=program, jemalloc=None if static else "5.3.0")
    run(moved.core, "-o", tmp_path / "heap.pb.gz")
    unnamed = profile_of(tmp_path / "heap.pb.gz")
    assert (
        unnamed.build_ids[str(moved.program)] == build_id(program)
        and not unnamed.message.mapping[0].has_functions
    )
    known.assert_exact_without_names(flat(report(moved.core)))

    (tmp_path / "debug/deep").mkdir(parents=True)
    call("objcopy", "--only-keep-debug", program, tmp_path / "debug/deep/any-name")
    for source in (moved.core, tmp_path / "heap.pb.gz"):
        named = profile_of(source, "--debug-dir", tmp_path / "debug")
        known.assert_exact(named.sites())
        assert not any("warning" in comment for comment in named.comments)


def test_a_stripped_programs_profile_gains_names(start, tmp_path):
    run(
        start("known", program=builds.stripped(builds.subject(), "stripped")).core(),
        "-o",
        tmp_path / "heap.pb.gz",
    )
    named = profile_of(tmp_path / "heap.pb.gz", "--debug-dir", builds.subject().parent)
    known.assert_exact(named.sites())
    assert not any("warning" in comment for comment in named.comments)


@pytest.mark.matrix
def test_another_build_id_is_never_used(start, tmp_path):
    moved, other = Moved(start, tmp_path), builds.subject("-O1")
    known.assert_exact(profile_of(moved.core, "--exe", moved.away / "subject").sites())
    for options in (["--exe", other], []):
        data = report(moved.core, *options)
        known.assert_exact_without_names(flat(data))
        assert not known.own_sites(flat(data))
        assert (
            build_id(other) in data["warnings"][0]
            and build_id(builds.subject()) in data["warnings"][0]
        )
        shutil.copy(other, moved.program)


@pytest.mark.matrix
def test_without_a_build_id_names_are_unverified(start, tmp_path):
    moved = Moved(start, tmp_path, program=builds.subject("-Wl,--build-id=none"))
    data = report(moved.core, "--exe", moved.away / "subject")
    known.assert_exact(flat(data))
    assert "unverified" in data["warnings"][0]
    data = report(moved.core, "--exe", builds.subject("-O1", "-Wl,--build-id=none"))
    assert not known.own_sites(flat(data)) and "is not used" in data["warnings"][0]


@pytest.mark.matrix
def test_links_resolve_inside_a_sysroot(start, tmp_path):
    moved, root = Moved(start, tmp_path), tmp_path / "root"
    link = root / moved.program.relative_to("/")
    link.parent.mkdir(parents=True)
    link.symlink_to(moved.away / "subject")
    assert not known.own_sites(profile_of(moved.core, "--sysroot", root).sites())
    builds.copy_to(root / moved.away.relative_to("/"), builds.subject())
    known.assert_exact(profile_of(moved.core, "--sysroot", root).sites())


@pytest.mark.matrix
def test_only_regular_files_are_opened(start, tmp_path):
    moved = Moved(start, tmp_path)
    os.mkfifo(moved.program)
    (moved.home / "libjemalloc.so.2").symlink_to("/dev/zero")
    known.assert_exact_without_names(flat(report(moved.core, timeout=30)))


@pytest.mark.matrix
def test_debuginfod(start, tmp_path):
    moved = Moved(start, tmp_path)
    # This version listens on every interface, so it gets a network of its own.
    script = f"""ip link set lo up
DEBUGINFOD_URLS= debuginfod -p 8002 -d :memory: -F {moved.away} 2>/dev/null & trap 'kill $!' EXIT
for i in $(seq 100); do debuginfod-find debuginfo {build_id(builds.subject())} >/dev/null 2>&1 && break; rm -rf cache; sleep 0.2; done
rm -rf cache; {PROGRAM} {moved.core} -o named.pb.gz"""
    env = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}
    call("unshare", "-rn", "sh", "-c", script, cwd=tmp_path, env=env)
    known.assert_exact(flat(report(tmp_path / "named.pb.gz")))
