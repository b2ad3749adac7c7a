"""What grew, what is in a holder, and what points where, on heaps that are known by construction."""

import json
import re

import pytest

from support import builds, graphs
from support.tools import PROGRAM, ROOT, call, pprof_top, refusal, report, run

# It keeps orders in an array that doubles, and a few blocks of known sizes in a struct.
SHOP = """#include <stdlib.h>
#include <unistd.h>
struct order { char *note; long id[5]; };
struct shelf { long count; void *small, *large, *shared; };
struct order **orders;
struct shelf *shelf;
struct { long id; void *first, *second; } cafe;
void *also_shared;
int main(int count, char **words) {
    long wanted = atol(words[1]);
    for (long i = 0, room = 0; i < wanted; i++) {
        if (i == room) orders = realloc(orders, sizeof *orders * (room = room ? 2 * room : 16));
        orders[i] = calloc(1, sizeof **orders);
        orders[i]->note = calloc(1, 320);
    }
    shelf = calloc(1, sizeof *shelf);
    shelf->small = calloc(1, 1024);
    shelf->large = calloc(1, 2048);
    *(void **)shelf->large = calloc(1, 8192);
    also_shared = shelf->shared = calloc(1, 4096);
    cafe.first = calloc(1, 640);
    cafe.second = calloc(1, 1280);
    write(1, "ok\\n", 3);
    return read(0, &count, 1);
}"""
EACH = 48 + 320


def shop(*flags):
    return builds.from_text("shop", SHOP, "-O1", *flags)


def by_site(data):
    return {site["name"]: site["flat"] for site in data["sites"]}


@pytest.fixture
def core_of(ready):
    return lambda orders, level="-g", conf="": ready(shop(level), orders, conf=conf).core()


def test_without_stacks_the_main_command_gives_the_holders(core_of, ready, tmp_path):
    said = run(core_of(1024), "-o", tmp_path / "heap.pb.gz").stderr
    assert "what holds the memory" in said and "MALLOC_CONF=prof:true" in said
    assert sum(pprof_top("-focus=^orders$", tmp_path / "heap.pb.gz").values()) == 1024 * (EACH + 8)
    running = report("-p", ready(shop("-g"), 1024, conf="").pid)
    assert by_site(running)["orders"] == 1024 * (EACH + 8)
    assert "holders_instead" in running["warning_codes"]


@pytest.mark.parametrize("level", ["-g", "-g0"])
def test_diff_says_what_grew_across_a_restart(core_of, level, tmp_path):
    cores = [
        core_of(count, level).rename(tmp_path / f"core.{count}") for count in (1024, 4096, 8192)
    ]
    data = report("diff", *cores[:2])
    assert data["conclusions"][0].startswith("`orders` grew by 1.1 MiB and 6,144 objects")
    assert re.match(
        r"By type or size, `.*` grew most: by 960.0 KiB and 3,072", data["conclusions"][1]
    )
    assert data["types"][0]["change"] == 3072 * 320
    # The array has another size by now, and is still the same container.
    changes = [row for row in data["stacks"] if row["stack"][-1] == "orders"]
    assert sorted(row["value"] for row in changes) == [3072 * 8, 3072 * 48, 3072 * 320]
    assert run("diff", *cores[:2]).stdout.startswith("- `orders` grew")
    trend = report("trend", *cores)
    assert (trend["sites"][0]["name"], trend["sites"][0]["growth"]) == ("orders", "steady")
    assert trend["warning_codes"].count("holders_instead") == 1


def test_two_kinds_are_compared_by_what_both_have(core_of, tmp_path):
    before, after = core_of(1024, conf="prof:true,lg_prof_sample:0"), core_of(2048)
    growth = 1024 * (EACH + 8)
    assert by_site(report("diff", before, after))["orders"] == growth
    for command in ("holders", "types", "arenas", "leaks"):
        run(command, core_of(1024), "-o", tmp_path / f"{command}.pb.gz")
    run(before, "-o", tmp_path / "stacks.pb.gz")
    assert by_site(report("diff", tmp_path / "holders.pb.gz", after))["orders"] == growth
    assert by_site(report("diff", tmp_path / "types.pb.gz", after))["order"] == 1024 * 48
    census = by_site(report("diff", tmp_path / "arenas.pb.gz", after))
    assert census["allocated: size class 320"] == 1024 * 320
    totals = report("diff", tmp_path / "stacks.pb.gz", after)
    assert "kinds_differ" in totals["warning_codes"]
    assert totals["total"] == pytest.approx(growth, rel=0.02)
    assert "nothing in common" in refusal("diff", tmp_path / "leaks.pb.gz", after)


def test_focus_opens_a_subtree(core_of):
    core = core_of(1024)
    for command in ("holders", "report"):
        text = run(command, core, "--focus", "^orders$").stdout
        assert re.search(r"368.0 KiB +368.0 KiB +48.0 KiB +1,024 +0x\w+ +order\n", text)
        assert re.search(r"320.0 KiB +1,024 +0x\w+ +\.note", text)
    assert report("holders", core, "--focus", "orders").keys() == report("holders", core).keys()
    whole = report("report", core)["conclusions"]
    assert report("report", core, "--focus", "shelf", "--keep-wrappers")["conclusions"] == whole


def test_report_narrows_its_profile(core_of):
    core = core_of(1024, conf="prof:true,lg_prof_sample:0")
    assert report("report", core, "--focus", "^main$")["profile"]["total"] >= 1024 * EACH
    assert report("report", core, "--focus", "no_such")["profile"]["total"] == 0


@pytest.mark.parametrize("level", ["-g", "-g0"])
def test_a_name_leads_to_an_object_and_its_references(core_of, level):
    core = core_of(16, level)
    data = report("holders", core, "--address", "shelf")
    rows = [(row["offset"], row["retained"]) for row in data["references"]]
    assert rows == [(16, 2048 + 8192), (24, 4096), (8, 1024)]
    assert data["path"][0]["name"] == "shelf" and data["retained"] == 32 + 1024 + 2048 + 8192
    shared = report("holders", core, "--address", data["references"][1]["address"])
    assert shared["referrer_count"] == 2 and not shared["references"]
    # This name is also a hexadecimal number.
    several = report("holders", core, "--address", "cafe")
    assert [(row["offset"], row["retained"]) for row in several["references"]] == [
        (16, 1280),
        (8, 640),
    ]
    assert report("holders", core, "--address", "cafe+0x8")["retained"] == 640
    assert "no variable of that name" in refusal("holders", core, "--address", "shelves")


def test_each_example_is_what_its_row_says(core_of):
    core = core_of(1024)
    row = next(row for row in report("holders", core)["holders"] if row["name"] == "orders")
    found = report("holders", core, "--address", row["example"])
    assert found["path"][0]["name"] == "orders" and found["allocation"]["size"] == 320
    assert row["example"] in run("holders", core).stdout
    row = report("types", core)["types"][0]
    assert row["examples"][0] in run("types", core).stdout


def test_an_example_is_typical_of_the_bytes(ready):
    """Most of the strings are short, but most of their bytes are in a few long ones."""
    script = "import os; a = [b'x' * n for n in [40] * 5000 + [200000] * 50]; print(flush=True); os.read(0, 1)"
    core = ready("/usr/bin/python3", "-c", script, preload=None).core()
    example = report("types", core)["types"][0]["examples"][0]
    assert report("holders", core, "--address", example)["allocation"]["size"] >= 200000


def test_gdb_evaluates_an_expression(core_of):
    core = core_of(16)

    def trace(expression):
        command = f"heapinspect holders --address {expression} -f json"
        script = ROOT / "scripts/heapinspect-gdb.py"
        options = ["-q", "-nx", "-batch", "-x", script, shop("-g"), core, "-ex", command]
        text = call("gdb", *options, env={"HEAPINSPECT": PROGRAM}).stdout
        return json.loads(text[text.index("{") :])

    assert trace("shelf->large")["retained"] == 2048 + 8192
    assert trace("*orders[3]")["retained"] == EACH
    assert trace("cafe")["reference_count"] == 2


@pytest.mark.once
def test_a_large_graph_gives_a_small_page(ready, tmp_path):
    core = ready(graphs.program("web.c"), 300000, conf="").core()
    run("report", core, "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 3 << 20
