"""Frames get the right function, file and line, or else stay addresses."""

import re
import shutil

import pytest

from support import builds, known
from support.profiles import profile_of
from support.symbolizer import compare_with_llvm
from support.tools import MIB, build_id, call, flat, report, run


def assert_inlined_frames(profile):
    known.assert_exact(profile.sites())
    frames = profile.at("inlined_inner")[0].frames[:3]
    assert [(frame.name, frame.line) for frame in frames] == [
        ("inlined_inner", known.line_of("inner")),
        ("inlined_outer", known.line_of("outer")),
        ("site_inlining", known.line_of("inlining")),
    ]
    assert {frame.file for frame in frames} == {str(builds.FIXTURES / "known_heap.c")}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-4",
        "-gdwarf-5",
        "-O0",
        "-gz",
        "-no-pie -fno-pie",
        "-fuse-ld=lld",
        "-fuse-ld=gold",
        "-flto -fuse-ld=gold",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-ffunction-sections -Wl,--gc-sections",
        "-Wl,-z,noseparate-code",
    ],
)
@pytest.mark.matrix
def test_toolchains(start, compiler, flags):
    program = builds.subject(*flags.split(), compiler=compiler)
    assert_inlined_frames(profile_of(start("known", program=program).core()))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
@pytest.mark.threads
def test_debug_link_with_compressed_sections(start, tmp_path, method):
    program = builds.copy_to(tmp_path / "bin", builds.subject("-Wl,--build-id=none"))
    debug = tmp_path / "bin/.debug/subject.debug"
    debug.parent.mkdir()
    call("objcopy", "--only-keep-debug", f"--compress-debug-sections={method}", program, debug)
    call("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    core = start("known", program=program).core()
    assert_inlined_frames(profile_of(core))
    call("objcopy", "--only-keep-debug", builds.subject("-O0", "-Wl,--build-id=none"), debug)
    assert "site_small" not in profile_of(core).sites()


@pytest.mark.threads
@pytest.mark.parametrize("section", [".debug_info", ".debug_line"])
def test_damage_in_a_compressed_section_gives_no_wrong_name(start, tmp_path, section):
    """The damage is in the checksum, so it shows only after all has been unpacked."""
    program = builds.copy_to(tmp_path, builds.subject("-gz", static="debian"))
    row = re.search(rf" {section} +\w+ +\w+ (\w+) (\w+)", call("readelf", "-SW", program).stdout)
    data = bytearray(program.read_bytes())
    data[int(row.group(1), 16) + int(row.group(2), 16) - 1] ^= 1
    program.write_bytes(data)
    core = start("known", program=program, jemalloc=None).core()
    profile = profile_of(core)
    known.assert_exact(profile.sites(), has_dwarf=False)
    assert not profile.at("site_small")[0].frames[0].line
    assert "dwarf_unusable" in report(core)["warning_codes"]


def test_the_c_librarys_frames_equal_gdbs(start):
    """Its sections are unpacked only as far as these frames need."""
    process = start("known")
    frames = {frame for sample in profile_of("-p", process.pid).samples for frame in sample.frames}
    lines = {
        frame.address: frame.line
        for frame in frames
        if frame.name in ("__libc_start_call_main", "start_thread")
    }
    questions = [f"-ex=info line *{address:#x}" for address in lines]
    answers = call("gdb", "-nx", "-batch", "-p", process.pid, *questions).stdout
    assert len(lines) == 2
    assert [int(line) for line in re.findall(r"^Line (\d+) of", answers, re.M)] == [*lines.values()]


@pytest.mark.matrix
def test_dwz_files_by_build_id(start, tmp_path):
    program = builds.copy_to(tmp_path / "bin", builds.subject())
    twin = shutil.copy(program, tmp_path / "twin")
    call("dwz", "-m", tmp_path / "common", "-M", "/usr/lib/debug/.dwz/common", program, twin)
    root, identity = tmp_path / "root", build_id(program)
    debug = root / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    debug.parent.mkdir(parents=True)
    call("objcopy", "--only-keep-debug", program, debug)
    call("strip", program)
    core = start("known", program=program).core()
    assert "dwz file" in run(core, "--sysroot", root).stderr
    builds.copy_to(root / "usr/lib/debug/.dwz", tmp_path / "common")
    assert_inlined_frames(profile_of(core, "--sysroot", root))


def test_symbol_table_in_gnu_debugdata(start, tmp_path):
    program = builds.copy_to(tmp_path, builds.stripped(builds.subject(), "symbols"))
    call("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    call("xz", tmp_path / "mini")
    call("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    known.assert_exact(profile_of(start("known", program=program).core()).sites(), has_dwarf=False)


def test_an_address_never_borrows_a_name(start, tmp_path):
    program = builds.copy_to(tmp_path, builds.stripped(builds.subject(), "symbols"))
    start_of_small, size = re.search(
        r"(\w+) (\w+) T site_small", call("nm", "-S", program).stdout
    ).groups()
    call("objcopy", "--strip-symbol=site_small", program)
    profile = profile_of(start("known", program=program).core())
    (name,) = (name for name, sums in profile.sites().items() if sums == known.SITES["site_small"])
    assert 0 < int(name.removeprefix("subject+"), 16) - int(start_of_small, 16) < int(size, 16)
    assert profile.sites()["site_tiny"] == known.SITES["site_tiny"]
    assert any("no symbol for 1 of" in comment for comment in profile.comments)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.matrix
def test_cpp_wrappers_do_not_hide_the_caller(spawn, compiler):
    program = builds.compile_once(
        "containers", compiler, "-O2", "-g", builds.FIXTURES / "containers.cpp"
    )
    process = spawn(program, preload=builds.library("debian"))
    process.answer()
    core = process.core()
    sites = flat(report(core))
    assert sites["store::Table<long>::grow"] == (1, MIB)
    assert sites["store::fill_index"] == (100, 4800)
    assert sites["store::make_buffer"] == (1, 1 << 16)
    assert "store::Table<long>::grow" not in flat(report(core, "--keep-wrappers"))
    assert flat(report(core, "--skip", "^store::"))["main"] == (102, MIB + 4800 + (1 << 16))
    assert "_ZN5store11make_bufferEi" in profile_of(core).strings
    assert compare_with_llvm(profile_of(core), program)[1] == []


@pytest.mark.parametrize(
    "flags",
    [
        "-g",
        "-O -Cdebuginfo=1 -Clto=thin",
        "-O -g -Csymbol-mangling-version=v0",
        "-O -Cstrip=debuginfo",
    ],
)
@pytest.mark.matrix
def test_rust(spawn, flags):
    process = spawn(builds.rust_program(*flags.split()))
    process.answer()
    process.send("")
    core = process.core()
    sites = flat(report(core))
    assert sites["buffers::make_buffer"] == (10, 10 * MIB)
    assert sites["buffers::fill_cache"] == (1, 5 * MIB)
    assert not any("rjem" in name or "prof_" in name for name in profile_of(core).sites())
