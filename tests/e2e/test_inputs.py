""".heap and pprof files as inputs."""

import gzip
import re
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from support import builds, known
from support.heap_text import raw_heap
from support.process import EXACT
from support.profiles import profile_of, schema
from support.tools import ROOT, call, flat, jeprof_total, refusal, report, run

PUBLIC = ROOT.parent / "shared/heaps/pprofutils.heap"


@pytest.fixture
def dump(start):
    return start("known", "stacks=50").dump()


def without_stacks(sites):
    return {name: sums for name, sums in sites.items() if name != "site_stable"}


def test_heap_file(dump):
    profile = profile_of(dump)
    known.assert_exact(without_stacks(profile.sites()))
    assert profile.at("site_exited")[0].labels["thread"] == "gone"
    assert profile.total() == pytest.approx(jeprof_total(dump), abs=2)


def test_the_public_file():
    if not PUBLIC.exists():
        pytest.skip("the public files in ../shared/heaps are absent")
    data = report(PUBLIC)
    assert data["totals"] == {"inuse_objects": 12526533, "inuse_space": 182546748483}
    assert data["period"] == 1 << 20 and "was not found" in data["warnings"][0]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
        lambda text: ("\n\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.rstrip().encode(),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
    ids=[
        "crlf",
        "cr",
        "bom",
        "utf-16",
        "utf-16-be",
        "utf-32",
        "blank lines",
        "no last newline",
        "gzip",
    ],
)
def test_files_as_people_pass_them_on(dump, tmp_path, change):
    (tmp_path / "passed.txt").write_bytes(change(dump.read_text()))
    assert report(tmp_path / "passed.txt") == report(dump)


def test_text_that_cannot_be_decoded_is_refused_with_the_cause(tmp_path):
    text = raw_heap({("fill", "main"): 4096}).decode()
    for data, cause in (
        (text.encode("utf-16-le"), "UTF-16 text without a byte-order mark"),
        (text.encode("utf-16-be"), "UTF-16 text without a byte-order mark"),
        ("main;fill 8\n".encode("utf-16-le"), "UTF-8 unless it has a byte-order mark"),
        (("\ud800" + text).encode("utf-16", "surrogatepass"), "is not valid UTF-16"),
    ):
        (tmp_path / "file").write_bytes(data)
        assert cause in refusal(tmp_path / "file")


def test_a_cut_heap_file_is_partial(dump):
    text, whole = dump.read_text(), report(dump)["total"]
    maps = text.index("MAPPED")
    for length in [*range(40, maps // 2, maps // 50), maps + 3, text.index("[stack]") - 200]:
        data = report("-", input=text[:length], status=3)
        assert data["total"] <= whole and any("is cut" in warning for warning in data["warnings"])


def test_a_malformed_line_is_named(dump):
    lines = dump.read_text().splitlines()
    for bad in (
        "@ 0x12 zebra",
        "  t*: 1: many [0: 0]",
        "  t*: 1: 99999999999999999999999 [0: 0]",
        "hello",
    ):
        assert "line 13 " in refusal("-", input="\n".join([*lines[:12], bad, *lines[12:]]))


@pytest.mark.parametrize("flags", [["-O1"], ["-falign-functions=32"]], ids=str)
def test_another_build_is_not_used(start, tmp_path, flags):
    program = builds.copy_to(tmp_path, builds.subject())
    dump = start("known", program=program).dump()
    program.unlink()
    builds.copy_to(tmp_path, builds.subject(*flags))
    profile = profile_of(dump)
    assert not known.own_sites(profile.sites()) and any(
        "is not used" in line for line in profile.comments
    )
    known.assert_exact_without_names(profile.sites())

    run(dump, "-o", tmp_path / "later.pb.gz")
    for source in (dump, tmp_path / "later.pb.gz"):
        named = profile_of(source, "--debug-dir", builds.subject().parent)
        known.assert_exact(named.sites())
        assert not any("is not used" in line for line in named.comments)


@pytest.mark.matrix
def test_a_stripped_static_jemalloc_is_not_blamed(start):
    program = builds.stripped(builds.subject(static="5.2.1"), "stripped")
    known.assert_exact_without_names(
        profile_of(start("known", program=program, jemalloc=None).dump()).sites()
    )


def test_inlined_names_in_jeprofs_raw_form():
    raw = raw_heap({("main--Cursor::operator----grow", "start<0000000000002a60>"): 64})
    (stack,) = report("-", input=raw.decode())["stacks"]
    assert stack["stack"] == ["grow", "Cursor::operator--", "main", "start"]


def test_jeprofs_raw_form(start, tmp_path):
    """jeprof writes it only for a profile that it has fetched."""
    program = builds.copy_to(tmp_path, builds.subject())
    dump = start("known", program=program).dump()
    (dump.parent / "pprof").mkdir()
    dump.rename(dump.parent / "pprof/heap")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=dump.parent)
    ) as server:
        Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/pprof/heap"
            raw = call("jeprof", "--raw", program, url, env={"JEPROF_TMPDIR": tmp_path}).stdout
        finally:
            server.shutdown()
    program.unlink()
    known.assert_exact(flat(report("-", input=raw)), has_dwarf="--inlined_inner" in raw)


@pytest.mark.parametrize("conf", [EXACT, "prof:true,lg_prof_sample:14", EXACT + ",prof_accum:true"])
def test_our_own_pprof_reads_back_unchanged(start, tmp_path, conf):
    core, stored = (
        start("known", "mixed=5000", "deep=200", conf=conf).core(),
        tmp_path / "heap.pb.gz",
    )
    run(core, "-o", stored)
    assert report(stored) == report(core)
    assert profile_of(stored).samples == profile_of(core).samples


def test_a_cut_pprof_file(start):
    data = run(start("stacks=3000").core(), "-o", "-", text=False).stdout
    result = run("-", input=data[: len(data) // 2], text=False, status=3)
    assert b"site_stable" in result.stdout and b"cut" in result.stderr
    run("-", input=data[:200], text=False, status=1)


def test_gos_profile(tmp_path):
    (tmp_path / "main.go").write_text("""package main
import ("os"; "runtime"; "runtime/pprof")
var kept []byte
//go:noinline
func hold() { kept = make([]byte, 8 << 20) }
func main() { runtime.MemProfileRate = 1; hold(); runtime.GC(); pprof.WriteHeapProfile(os.Stdout) }
""")
    (tmp_path / "go.pb.gz").write_bytes(
        call("/usr/bin/go", "run", "main.go", cwd=tmp_path, text=False).stdout
    )
    data = report(tmp_path / "go.pb.gz")
    assert flat(data)["main.hold"] == (1, 8 << 20) and data["warnings"] == []
    assert re.search(
        r"allocated: .* MiB", run(tmp_path / "go.pb.gz", "--sample-type", "alloc_space").stdout
    )


def test_a_pprof_file_that_refers_to_nothing():
    message = schema.Profile(string_table=["", "inuse_space", "bytes"])
    message.sample_type.add(type=1, unit=2)
    message.sample.add(location_id=[7], value=[1])
    assert (
        b"an id that it lacks"
        in run("-", input=message.SerializeToString(), text=False, status=1).stderr
    )
