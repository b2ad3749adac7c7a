"""The first sentences of `report` name the cause, with and without debug information."""

import re

import pytest

from support import allocators, builds, graphs
from support.process import wait_until
from support.tools import report, run

MIB = 1 << 20
BOTH = pytest.mark.parametrize("preload", [builds.DEBIAN_JEMALLOC, None], ids=["jemalloc", "glibc"])


@pytest.fixture
def grown(ready):
    def start(kind, *flags, preload=None):
        process = ready(graphs.program("growth.cpp", *flags), kind, preload=preload, conf="")
        wait_until(lambda: len(process.threads()) == 1)
        return process

    return start


def opening(*target):
    return " ".join(report("report", *target)["conclusions"])


@BOTH
@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["dwarf", "stripped"])
def test_one_object_among_its_like(grown, preload, flags):
    core = grown("client", *flags, preload=preload).core()
    data = report("report", core)
    first, suspect = data["findings"][0], data["suspects"][0]
    assert first["sentence"].startswith("One of 21 ") and " of 1,500 " in first["sentence"]
    assert (suspect["like_objects"], suspect["container"], suspect["length"]) == (21, "list", 1500)
    assert suspect["length_checked"] and (flags or suspect["root"] == "clients")
    assert 1500 * 8192 < suspect["bytes"] < data["process_bytes"] < 1.4 * suspect["bytes"]
    assert "--show-contents" in first["advice"]
    assert "billing" not in run("report", core, "-f", "json").stdout
    assert re.search('"billing-worker".*"message ', opening(core, "--show-contents"))
    assert report(*first["command"].split()[1:])["retained"] >= suspect["bytes"]


@BOTH
def test_objects_are_named_by_the_function_that_they_point_to(grown, preload):
    text = opening(grown("calls", "-g0", preload=preload).core())
    assert re.match(
        r"The global `waiting` holds .*: a hash table of (about )?20,000 .* `handle_call`", text
    )


@BOTH
def test_inside_large_blocks(grown, preload):
    assert "contain 160,000 `Order` objects" in opening(
        grown("objects", "-s", preload=preload).core()
    )
    text = opening(grown("records", "-s", preload=preload).core(), "--show-contents")
    assert re.search(r'12 .*about 12,[0-6]00 records of 1,000 bytes.*"render:page:', text)


def test_inside_the_memory_of_an_allocator_that_cannot_be_read(grown):
    core = grown("objects", "-s", preload=allocators.unreadable()).core()
    first = report("report", core, status=3)["conclusions"][0]
    assert "could not be told apart" in first and "160,000 `Order`" in first


@pytest.mark.parametrize(
    ("flags", "said"), [((), "is spare capacity in `queued`"), (("-s",), "looks like spare")]
)
def test_spare_capacity(grown, flags, said):
    data = report("report", grown("cleared", *flags).core())
    assert [finding["code"] for finding in data["findings"][:2]] == ["holder", "spare_capacity"]
    assert said in data["conclusions"][1] and " 50 " in data["conclusions"][0]


@pytest.mark.parametrize("source", ["core", "gcore", "process"])
def test_what_was_never_touched_is_not_blamed(grown, source):
    process = grown("untouched")
    target = ("-p", process.pid) if source == "process" else (getattr(process, source)(),)
    data = report("report", *target)
    assert "`waiting" in data["conclusions"][0] and data["process_bytes"] < 20 * MIB
    assert data["findings"][-1]["code"] == "untouched" and "`reserve`" in data["conclusions"][-1]
    assert data["untouched_bytes"] == pytest.approx(200 * MIB, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "code", "said"),
    [
        (
            "mappings",
            "equal_mappings",
            r"^(60|5[3-9]) anonymous mappings of 256.0 KiB.* only 1 of them",
        ),
        ("fibers", "guarded_mappings", r"^(100|9[3-9]) mappings of 128.0 KiB.*`blocks"),
        ("unjoined", "unjoined_threads", r"^200 threads that ran `serve_client`"),
        ("file", "mapped_file", r"image.bin is mapped 3,000 times"),
        ("shared", "shared_memory", r"frames takes 16.0 MiB.*`reserve`"),
    ],
)
def test_mappings_are_grouped_and_have_holders(grown, kind, code, said):
    process = grown(kind)
    for target in (lambda: ("-p", process.pid), lambda: (process.core(),)):
        first = report("report", *target())["findings"][0]
        assert first["code"] == code and re.search(said, first["sentence"]), first


def test_stacks_that_glibc_might_have_kept_for_reuse_are_not_called_unjoined(grown):
    assert "joined" not in opening(grown("few-unjoined").core())


def test_the_text_fits_a_screen_unless_more_is_asked_for(grown):
    core = grown("client").core()
    lines = run("report", core).stdout.splitlines()
    assert len(lines) <= 60 and max(len(line) for line in lines if "$ " not in line) <= 100
    assert "== Where it sits (arenas) ==" in run("report", core, "--top", 20).stdout


def test_advice_fits_the_target(grown):
    def unknown(*arguments):
        return " ".join(report("report", *arguments)["unknown"])

    assert " -g" in unknown(grown("records", "-s").core())
    assert " -g" not in unknown(grown("records").core())
    assert "LD_PRELOAD" in unknown(grown("records").core())
    static = unknown(grown("records", "-static").core())
    assert "LD_PRELOAD" not in static and "link it with jemalloc" in static
