"""The matrix in docs/jemalloc.md: each build of jemalloc gives the known heap exactly."""

import pytest

from support import builds, graphs, known
from support.profiles import profile_of
from support.tools import MIB, flat, heaps_of, report

pytestmark = pytest.mark.matrix
RELEASES = pytest.mark.parametrize("release", ["5.1.0", "5.2.1", "5.3.0", "5.3.1"])
LEVELS = pytest.mark.parametrize("level", ["dwarf", "symbols", "stripped"])


def check_linked(start, program, level):
    process = start("known", program=builds.stripped(program, level), jemalloc=None)
    core = process.core()
    sites = profile_of(core).sites()
    if level == "stripped":
        known.assert_exact_without_names(sites)
    else:
        known.assert_exact(sites, has_dwarf=level == "dwarf")
    return core


@RELEASES
@LEVELS
def test_shared(start, release, level):
    core = start("known", jemalloc=release, level=level).core()
    known.assert_exact(profile_of(core).sites())
    (found,) = heaps_of("jemalloc", core)
    assert found["version"] == release
    assert found["layout"] == ("dwarf" if level == "dwarf" else "known")
    assert found["roots_by"] == ("shape" if level == "stripped" else "name")


@RELEASES
@LEVELS
def test_static(start, release, level):
    check_linked(start, builds.subject(static=release), level)


@LEVELS
@pytest.mark.parametrize(
    ("build", "compiler", "flags"),
    [
        ("debian", "gcc", ""),
        ("5.3.0-rjem", "gcc", ""),
        ("5.3.0-je", "gcc", "-Wl,--gc-sections"),
        ("5.3.0-clang", "clang", "-fuse-ld=lld"),
        ("5.3.0-lto", "gcc", "-flto"),
        ("5.2.1", "gcc", "-no-pie -fuse-ld=gold"),
        ("5.3.0", "gcc", "-gsplit-dwarf -Wl,-z,pack-relative-relocs"),
        ("5.3.0-je", "gcc", "-static"),
    ],
)
def test_other_builds(start, build, compiler, flags, level):
    check_linked(start, builds.subject(*flags.split(), compiler=compiler, static=build), level)


@LEVELS
@pytest.mark.parametrize("build", ["5.3.0-clang", "5.3.0-lto", "5.3.0-rjem"])
def test_other_shared_builds(start, build, level):
    program = builds.subject(builds.library(build), prefix="_rjem_" if "rjem" in build else "")
    known.assert_exact(
        profile_of(start("known", program=program, jemalloc=build, level=level).core()).sites()
    )


@LEVELS
@pytest.mark.parametrize("linking", ["preloaded", "static"])
def test_a_program_on_musl(start, linking, level):
    if linking == "static":
        flags = "-static", "-Wl,--eh-frame-hdr,-u,pthread_once", builds.glibc_calls()
        program = builds.subject(*flags, compiler="musl-gcc", static="5.3.0-musl")
        check_linked(start, program, level)
    else:
        program = builds.subject("-Wl,--eh-frame-hdr", compiler="musl-gcc")
        process = start("known", program=program, jemalloc="5.3.0-musl", level=level)
        known.assert_exact(profile_of("-p", process.pid).sites())
        known.assert_exact(profile_of(process.core()).sites())


def test_leaks_on_musl(ready):
    program = graphs.program("held.c", "-Wl,--eh-frame-hdr", compiler="musl-gcc")
    process = ready(program, 2000, preload=builds.library("5.3.0-musl", "stripped"), conf="")
    for data in (report("leaks", "-p", process.pid), report("leaks", process.core())):
        # Where malloc is replaced, musl's loader leaves its queue of constructors behind.
        assert graphs.lost(data) == {**graphs.LOST_IN_C, (40, True): 1}


@RELEASES
def test_known_layout_equals_the_dwarf(start, release):
    def layout(level):
        process = start("known", jemalloc=release, level=level)
        found = report("info", "--layout", "-p", process.pid)["heaps"][0]
        base = int(found["roots"]["bt2gctx"], 16)
        return found["offsets"], {name: int(at, 16) - base for name, at in found["roots"].items()}

    (offsets, roots), (dwarf_offsets, dwarf_roots) = layout("stripped"), layout("dwarf")
    assert offsets == dwarf_offsets and len(offsets) > 55
    roots.pop("sz_index2size_tab", None)  # at a period of 1, a second table has the same content
    assert roots.items() <= dwarf_roots.items()
    assert {"tdatas", "arenas", "lg_prof_sample", "opt_prof", "prof_active_state"} <= roots.keys()


def test_a_new_layout_works_with_its_dwarf(start):
    known.assert_exact(profile_of(start("known", jemalloc="5.3.0-odd").core()).sites())


@pytest.mark.parametrize("level", ["dwarf", "stripped"])
def test_two_jemallocs_are_both_reported(start, level):
    program = builds.stripped(builds.subject(static="5.3.0-rjem"), level)
    core = start("known", program=program).core()
    profile = profile_of(core)
    known.assert_exact_without_names(profile.sites())
    assert {sample.labels["heap"] for sample in profile.samples} == {"subject", "libjemalloc.so.2"}
    assert len(heaps_of("jemalloc", core)) == 2


@pytest.mark.parametrize("level", ["dwarf", "stripped"])
def test_two_jemallocs_in_one_program(start, level):
    second = ("-Wl,-u,malloc", builds.archive("5.2.1"), "-lm")
    core = check_linked(start, builds.subject(*second, static="5.3.0-rjem"), level)
    assert [found["profiling"] for found in heaps_of("jemalloc", core)] == ["on", "on"]


def test_a_second_jemalloc_without_profiling_is_named(spawn):
    conf = {"_RJEM_MALLOC_CONF": "prof:true,lg_prof_sample:0"}
    process = spawn(
        builds.rust_program("-g"), preload=builds.library("debian"), conf=None, env=conf
    )
    process.answer()
    process.send("")
    data = report(process.core())
    assert flat(data)["buffers::make_buffer"] == (10, 10 * MIB)
    assert any("another jemalloc" in warning for warning in data["warnings"])
