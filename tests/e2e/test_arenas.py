"""arenas and objects, against jemalloc's own statistics and a known heap."""

import re
import time

import pytest

from support import builds, known
from support.process import EXACT
from support.profiles import profile_of
from support.tools import MIB, pprof_top, refusal, report, run

BUILDS = pytest.mark.parametrize(
    ("jemalloc", "level"),
    [
        ("debian", "stripped"),
        *(
            (release, level)
            for release in ("5.1.0", "5.2.1", "5.3.0", "5.3.1")
            for level in ("dwarf", "stripped")
        ),
    ],
)
QUIET = "dirty_decay_ms:-1,muzzy_decay_ms:-1"


@BUILDS
@pytest.mark.parametrize(
    "conf", [QUIET, f"{EXACT},{QUIET}", "prof:true,dirty_decay_ms:0,muzzy_decay_ms:-1"]
)
def test_census_equals_the_statistics(start, jemalloc, level, conf):
    process = start(
        "known",
        "mixed=3000",
        "odd=2",
        "fragment=1",
        "stats",
        jemalloc=jemalloc,
        level=level,
        conf=conf,
    )
    allocated, active, metadata, retained, dirty, muzzy = map(int, process.send("stats"))
    expected = dict(
        allocated=allocated,
        active=active,
        metadata=metadata,
        retained=retained,
        dirty=dirty * 4096,
        muzzy=muzzy * 4096,
    )
    live = report("arenas", "-p", process.pid)
    assert live["process_resident"] == pytest.approx(int(process.status("VmRSS")) * 1024, rel=0.1)
    for census in (live, report("arenas", process.core())):
        assert {key: census[key] for key in expected} == expected
        assert (
            census["live"] + census["thread_caches"] + census["slab_waste"] + census["padding"]
            == active
        )
        assert sum(arena["active"] for arena in census["arenas"]) == active
        assert (
            census["largest_extents"][0]["size"] > 32 * MIB
            and census["mappings"]["stacks"]["mapped"] > 16 * MIB
        )


@pytest.mark.parametrize("level", ["dwarf", "stripped"])
@pytest.mark.matrix
def test_without_statistics_or_profiler(start, level):
    unstatistical = builds.stripped(builds.subject(static="5.3.0-je"), level)
    for how in (
        {"program": unstatistical, "jemalloc": None},
        {"jemalloc": "5.3.0-noprof", "level": level},
    ):
        census = report("arenas", start("small=16", conf="", **how).core())
        top = census["size_classes"][0]
        assert census["thread_caches"] > 0
        assert (top["size"], top["objects"], top["fullness"]) == (4096, 4096, 1) and MIB < census[
            "metadata"
        ] < 8 * MIB


@pytest.mark.parametrize(
    ("commands", "lead"),
    [
        (["small=64"], "Live objects take 64.* of the 4.0 KiB size class"),
        (["fragment=64"], "Fragmentation wastes .* 64 B size class"),
        (["cached=200000000"], "Freed pages not yet returned"),
        (["mmap=100"], "Memory outside jemalloc keeps 10"),
    ],
)
def test_what_dominates_comes_first(start, commands, lead):
    process = start(*commands, conf=QUIET + ",oversize_threshold:0")
    assert re.match(lead, run("arenas", "-p", process.pid).stdout)


def test_the_census_as_a_profile(start, tmp_path):
    process = start("known", conf="")
    before, after = tmp_path / "before.pb.gz", tmp_path / "after.pb.gz"
    run("arenas", "-p", process.pid, "-o", before)
    process.send("small=32")
    run("arenas", "-p", process.pid, "--no-stop", "-o", after)
    name = "allocated: size class 4096"
    assert pprof_top(after)[name] >= 32 * MIB
    assert [frame.name for frame in profile_of(after).at(name)[0].frames] == [
        name,
        "allocated",
        "arena 0",
    ]
    assert {site["name"]: site["flat"] for site in report("diff", before, after)["sites"]}[
        name
    ] == 32 * MIB
    assert name in run("arenas", "-p", process.pid, "-f", "svg").stdout
    assert "census" in run("diff", before, start("known").dump()).stderr
    assert "needs a core" in refusal("arenas", before)


@pytest.mark.parametrize("command", ["small=4", "small=300", "spike=300"])
def test_coverage(start, command):
    def coverage(process):
        data = report("-p", process.pid)
        (fact,) = (fact for fact in data["facts"] if fact.startswith("coverage"))
        assert "of resident memory" in fact
        return int(re.search(r"(\d+)% of the allocated heap", fact).group(1)), data["warnings"]

    share, warnings = coverage(start(command, conf="prof:true,lg_prof_sample:13"))
    assert share >= 80 and warnings == []
    share, warnings = coverage(
        start(
            command,
            command,
            command,
            "active=1",
            command,
            conf="prof:true,lg_prof_sample:13,prof_active:false",
        )
    )
    assert 19 <= share <= 32 and any("covers only" in warning for warning in warnings)


@BUILDS
def test_objects_equal_the_known_heap(start, jemalloc, level):
    process = start("known", "stacks=3000", "idle=3", jemalloc=jemalloc, level=level)
    expected = {
        (address, int(size)) for address, size in (word.split(":") for word in process.send("list"))
    }
    for target in (["-p", process.pid], None):
        objects = report("objects", *(target or [process.core()]))["objects"]
        found = [
            (item["address"], item["size"]) for item in objects if item["stack"][0] in known.SITES
        ]
        assert len(found) == len(expected) and set(found) == expected
        tiny = next(
            item for item in objects if item["stack"][:2] == ["site_tiny", "make_known_heap"]
        )
        assert tiny["requested_size"] == (None if jemalloc in ("5.1.0", "5.2.1") else 5)
        assert (tiny["age_seconds"] is None) == (jemalloc == "5.1.0")


@pytest.mark.parametrize("option", ["", ",prof_time_resolution:high"])
def test_ages_and_filters(start, option):
    process = start("known", "late=3", conf=EXACT + option)
    time.sleep(2.5)
    process.send("late=3", "spike=2")

    def sites(*options):
        return {
            site["name"]: site for site in report("objects", "-p", process.pid, *options)["sites"]
        }

    found = sites()
    assert not found["site_small"]["leak_suspect"] and not found["site_late"]["leak_suspect"]
    assert found["site_late"]["oldest_seconds"] - found["site_late"]["youngest_seconds"] > 2.4
    assert set(sites("--min-size", "1M")) == {"site_large", "site_spike"}
    assert set(sites("--thread", "^gone$")) == {"site_exited"}
    assert set(sites("--focus", "inlined_outer")) == {"inlined_inner"}
    core = process.core()  # Its ages do not depend on how long the commands above took.
    old = report("objects", core, "--min-size", "1M", "--min-age", "2.4")["sites"]
    assert [site["name"] for site in old] == ["site_large"]
    assert min(item["age_seconds"] for item in report("objects", core)["objects"]) == 0


@pytest.mark.parametrize("conf", [EXACT, ""])
@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
def test_address(start, jemalloc, conf):
    process = start("known", jemalloc=jemalloc, conf=conf)
    small = int(process.send("list")[0].split(":")[0], 16)
    (cached,) = process.send("cached=20480")
    core = process.core()

    def holder(address):
        return report("objects", core, "--address", address)["allocation"]

    found = holder(hex(small + 9))
    assert (found["state"], found["address"], found["size"], found["sampled"]) == (
        "live",
        hex(small),
        64,
        bool(conf),
    )
    assert ("site_small" in run("objects", core, "--address", hex(small)).stdout) == bool(conf)
    assert holder(cached)["state"] == "thread cache" and holder("0x10")["state"] == "outside"
