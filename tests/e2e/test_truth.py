"""Nothing that is not there, and no wrong name."""

import re
import shutil
import time

import pytest

from support import builds, known
from support.process import EXACT
from support.profiles import profile_of
from support.tools import (
    DEBIAN_JEMALLOC,
    MIB,
    PROGRAM,
    ROOT,
    call,
    flat,
    jeprof_total,
    lack_of_stacks,
    report,
    run,
)


def coverage(data):
    return next(fact for fact in data["facts"] if fact.startswith("coverage"))


@pytest.mark.parametrize("lg_period", [19, 30])
@pytest.mark.parametrize("option", ["", ",prof_accum:true"])
def test_the_first_allocation_counts_at_its_own_size(start, tmp_path, lg_period, option):
    """Debian's jemalloc brings libstdc++, which takes 80 KiB before main."""
    core = start(conf=f"prof:true,lg_prof_sample:{lg_period}{option}").core()
    data = report(core)
    assert flat(data).popitem()[1] == (1, 81920) and data["total"] == 81920
    assert data["totals"].get("alloc_space", 81920) == 81920
    assert data["warning_codes"] == ["nothing_sampled"]
    run(core, "-o", tmp_path / "out.heap")
    assert jeprof_total(tmp_path / "out.heap") == report(tmp_path / "out.heap")["total"] == 81920


def test_a_sample_after_a_late_start_is_scaled(start):
    process = start("active=1", "sized=4096", conf="prof:true,lg_prof_sample:18,prof_active:false")
    (site,) = report("-p", process.pid)["sites"][:1]
    assert site["flat"] == pytest.approx(site["samples"] * (2**18 + 2048), rel=0.001)


def test_retained_address_space_is_not_in_use(start, tmp_path):
    process = start(conf="")
    before, after = tmp_path / "before.pb.gz", tmp_path / "after.pb.gz"
    run("arenas", "-p", process.pid, "-o", before)
    process.send(f"cached={500 * MIB}")
    run("arenas", "-p", process.pid, "-o", after)
    assert report(after)["total"] < 10 * MIB < 500 * MIB < report(after)["totals"]["retained_space"]
    run("diff", before, after, "--fail-above", "10M")
    assert "retained" not in flat(report("diff", ROOT / "tests/stored/1/census.pb.gz", after))


@pytest.mark.parametrize("option", ["", ",prof_accum:true"])
def test_the_suspect_is_the_leak_that_still_runs(start, option):
    process = start("known", "leak", conf="prof:true,lg_prof_sample:15" + option)
    time.sleep(2.5)
    sites = report("objects", "-p", process.pid)["sites"]
    assert (
        [site["name"] for site in sites if site["leak_suspect"]]
        == ["site_leaking"]
        == [sites[0]["name"]]
    )
    assert sites[0]["estimated_bytes"] == pytest.approx(
        sites[0]["objects"] * (32768 + 2048), rel=0.01
    )
    assert re.search(r"MiB .* leak suspect +site_leaking", run("objects", "-p", process.pid).stdout)


GUILTY = "void *malloc(), *volatile s; void plugin_run(void) { for (int i = 0; i < 9; i++) s = malloc(1L << 20); }"
INNOCENT = "volatile int n; void plugin_run(void) { for (int i = 0; i < 9; i++) { n += i; n *= 3; n ^= i; n -= 7; n |= 4; } }"


def test_an_unloaded_library_is_not_blamed_on_the_next(start):
    first, second = (
        builds.from_text(f"{name}.so", source, "-O1", "-w", "-shared", "-fPIC")
        for name, source in (("guilty", GUILTY), ("innocent", INNOCENT))
    )
    process = start(f"plugin={first}", f"plugin={second}", "handler")
    for target in (["-p", process.pid], None):
        data = report(*(target or [process.core()]))
        assert data["sites"][0]["name"].startswith("0x") and data["sites"][0]["flat"] == 9 * MIB
        assert data["warning_codes"] == ["stale_code"] and "1 address in " in data["warnings"][0]
        assert "innocent.so" in data["warnings"][0]


def test_a_second_mapping_of_code_has_its_names(start):
    process = start("second-mapping")
    for target in (["-p", process.pid], None):
        data = report(*(target or [process.core()]))
        assert flat(data)["call_through"] == (1, MIB) and not data["warnings"]


def dump_of(program, folder):
    call(
        program,
        cwd=folder,
        env={"LD_PRELOAD": DEBIAN_JEMALLOC, "MALLOC_CONF": "prof:true,prof_final:true"},
    )
    return next(folder.glob("*.heap"))


def filling(name):
    return builds.from_text(
        "app",
        f"void *malloc(); void *{name}(void) {{ return malloc(1L << 24); }} int main(void) {{ return !{name}(); }}",
        "-w",
    )


def test_what_the_user_names_beats_a_look_alike(tmp_path):
    program = builds.copy_to(tmp_path / "prod", filling("real_name"))
    builds.copy_to(tmp_path / "copies", program)
    dump = dump_of(program, tmp_path)
    shutil.copy(filling("fake_name"), program)
    assert report(dump, "--debug-dir", tmp_path / "copies")["sites"][0]["name"] == "real_name"
    data = report(dump)
    assert data["warning_codes"] == ["binary_unverified"] and str(program) in data["warnings"][0]


@pytest.mark.parametrize("section", [".debug_info", ".debug_line", ".debug_abbrev"])
def test_damaged_dwarf_is_warned_of(tmp_path, section):
    program, part = builds.copy_to(tmp_path, filling("fill")), tmp_path / "part"
    call("objcopy", f"--dump-section={section}={part}", program)
    data = part.read_bytes()
    part.write_bytes(
        bytes(len(data)) if section == ".debug_abbrev" else data[:4] + b"\x09" + data[5:]
    )
    call("objcopy", f"--update-section={section}={part}", program)
    data = report(dump_of(program, tmp_path))
    assert data["sites"][0]["name"] == "fill" and data["warning_codes"].count("dwarf_unusable") == 1


@pytest.mark.parametrize("place", ["beside", "debug-dir"])
@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-gz"])
def test_dwo_files_that_have_moved(start, tmp_path, flags, place):
    built, shipped = tmp_path / "built", tmp_path / "shipped"
    built.mkdir()
    options = ["-D_GNU_SOURCE", "-O2", "-g", "-gsplit-dwarf", "-fno-builtin", "-pthread", flags]
    call("gcc", *options, *builds.SUBJECT, "-o", built / "a", cwd=tmp_path)
    program = builds.copy_to(shipped, built / "a")
    shutil.move(built, tmp_path / "moved")
    core = start("known", program=program).core()
    assert report(core)["warning_codes"] == ["dwarf_unusable"]
    for path in (tmp_path / "moved").glob("*.dwo") if place == "beside" else ():
        builds.copy_to(shipped, path)
    data = report(core, *(["--debug-dir", tmp_path / "moved"] if place == "debug-dir" else []))
    known.assert_exact(flat(data))
    assert not data["warnings"]


def test_coverage_of_a_sparse_heap(start):
    for count in (4000, 8000):
        data = report("-p", start(f"sparse={count}", conf="prof:true,lg_prof_sample:16").pid)
        size, unit = re.search(r"allocated heap \(([\d.]+) (\w+)\)", coverage(data)).groups()
        assert (float(size), unit) == (pytest.approx(count / 64, rel=0.06), "MiB")
        assert "never written" in coverage(data) and not data["warnings"]


@pytest.mark.parametrize("beside", [1, 250], ids=["few probes", "more probes"])
def test_the_size_of_a_heap_with_too_many_extents_to_count(start, beside):
    data = report("-p", start("small=200", f"mmap={beside}", conf="prof:true").pid)
    size = re.search(r"allocated heap \(([\d.]+) MiB\)", coverage(data)).group(1)
    assert float(size) == pytest.approx(200, rel=0.04)


def test_a_profile_that_explains_little_names_the_likely_cause(spawn, start):
    script = "import sys; kept = [{'id': i} for i in range(500000)]; print('ok', flush=True); sys.stdin.read()"

    def warnings(**variables):
        process = spawn(
            "/usr/bin/python3",
            "-c",
            script,
            preload=DEBIAN_JEMALLOC,
            conf="prof:true",
            env=variables,
        )
        process.answer()
        return "".join(report("-p", process.pid)["warnings"])

    assert "PYTHONMALLOC=malloc" in warnings() and "explains only" not in warnings(
        PYTHONMALLOC="malloc"
    )
    assert "mapped directly" in report("-p", start("mmap=100").pid)["warnings"][0]


@pytest.mark.matrix
def test_a_nearly_empty_bundled_jemalloc_is_named(start):
    process = start("mmap=100", program=builds.subject(static="5.3.0-rjem"), jemalloc=None)
    assert any("malloc is glibc's" in text for text in report("-p", process.pid)["warnings"])


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1", "5.3.1"])
def test_threads_that_never_sample(start, jemalloc):
    conf = EXACT + ",prof_thread_active_init:false"
    process = start("sized=4096", jemalloc=jemalloc, level="stripped", conf=conf)
    assert "prof_thread_active_init:true" in lack_of_stacks("-p", process.pid)
    assert report("info", process.core())["heaps"][0]["profiling"] == "inactive"


def test_skip_cuts_only_on_the_way_to_a_match(spawn):
    program = builds.compile_once(
        "containers", "g++", "-O2", "-g", builds.FIXTURES / "containers.cpp"
    )
    process = spawn(program, preload=DEBIAN_JEMALLOC)
    process.answer()
    core = process.core()

    def stacks(*options):
        return {
            tuple(frame.name for frame in sample.frames)
            for sample in profile_of(core, *options).samples
        }

    assert stacks("--skip", "no_such_function") == stacks()
    assert report(core, "--skip", "no_such_function")["warning_codes"] == ["nothing_skipped"]
    (changed,) = stacks() - stacks("--skip", "make_buffer")
    assert "store::make_buffer" in changed


@pytest.mark.parametrize("closed", ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_messages_stay_out_of_the_file_when_streams_are_closed(start, tmp_path, closed):
    pid, output = start("known").pid, tmp_path / "out.pb.gz"
    call("sh", "-c", f"{PROGRAM} -p {pid} -o {output} {closed}")
    known.assert_exact(flat(report(output)))
    call("sh", "-c", f"{PROGRAM} -p {pid} >&- 2>&-", status=1)
