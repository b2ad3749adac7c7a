"""`holders` gives each live byte to the variable that holds it."""

import pytest

from support import builds, graphs
from support.graphs import HELD_IN_C, KIB, assert_holds, held
from support.process import EXACT
from support.tools import MIB, pprof_top, report, run


def rows(data):
    return {row["name"]: row for row in data["holders"]}


@pytest.mark.parametrize("conf", ["", "prof:true"])
def test_each_root_holds_its_bytes(ready, conf):
    """The workers' stacks also point into the list, which stays the global's."""
    process = ready(graphs.program("held.c"), conf=conf, env={"PLUGIN": graphs.plugin()})
    expected = {**HELD_IN_C, "t_plugin (thread-local)": 40 * KIB}
    expected["variables of plugin.so (thread-local)"] = 40 * KIB
    for data in (report("holders", "-p", process.pid), report("holders", core := process.core())):
        assert_holds(data, expected)
        assert data["holders"][0]["name"] == data["sites"][0]["name"] == "list"
    leaks = report("leaks", core)
    assert (leaks["live_bytes"], leaks["leaked_bytes"]) == (
        data["total"],
        held(data)["[unreachable]"],
    )


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-O0"]),
        ("clang", ["-O0"]),
        ("clang", []),
        ("gcc", ["-gdwarf-4", "-gz"]),
        ("gcc", ["-no-pie"]),
    ],
)
def test_other_builds(ready, compiler, flags):
    program = graphs.program("held.c", *flags, compiler=compiler)
    assert_holds(report("holders", ready(program, conf="").core()), HELD_IN_C)


def test_cxx_and_a_vectors_end_takes_no_neighbour(ready):
    data = report("holders", ready(graphs.program("held.cpp"), conf="").core())
    expected = {"shop::baskets": 5000 * (48 + 640), "shop::rows": 24 * KIB + 1000 * 80}
    assert_holds(data, {**expected, "shop::t_scratch (thread-local)": 2 * MIB})


@pytest.mark.matrix
def test_rust(ready):
    data = report("holders", ready(graphs.program("held.rs"), conf="").core())
    expected = {"held::SCRATCH (thread-local)": 2 * MIB, "backlog in held::serve (stack)": MIB}
    assert_holds(data, {**expected, "held::SESSIONS": (3000 + 80) * KIB})


def test_a_stripped_program(ready):
    program = builds.stripped(graphs.program("held.c"), "stripped")
    roots = held(report("holders", ready(program, conf="").core()))
    for name in ("list", "tree", "t_scratch (thread-local)", "batch in parked_worker (stack)"):
        (found,) = (root for root, size in roots.items() if size == HELD_IN_C[name])
        assert found.startswith("held+0x") and found.partition(" (")[2] == name.partition(" (")[2]


def test_lists_and_trees_fold(ready):
    def paths_of(program, root):
        stacks = report("holders", ready(program, conf="").core())["stacks"]
        return [(row["stack"][:-1], row["objects"]) for row in stacks if row["stack"][-1] == root]

    typed, plain = graphs.program("held.c"), graphs.program("held.c", "-g0")
    assert paths_of(plain, "list") == [(["32 B"], 100000)]
    assert paths_of(plain, "tree") == paths_of(typed, "tree") == [(["48 B"], 4095)]
    assert max(objects for _, objects in paths_of(plain, "mixed_list")) > 4980
    assert max(len(path) for path, _ in paths_of(typed, "mixed_list")) == 2


@pytest.mark.threads
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_levels_that_processors_share(ready, debug):
    core = ready(graphs.program("wide.c", debug), conf="").core()
    data = report("report", core)
    arrays = 2560 * KIB + 1792 * KIB
    assert_holds(data["holders"], {"table": 300000 * (32 + 48 + 64) + 200000 * 16 + arrays})
    assert rows(data["holders"])["table"]["retained"] == held(data["holders"])["table"]
    assert graphs.lost(data["leaks"]) == {(48, True): 500}
    if debug == "-g":
        types = {
            row["name"]: row["objects"] - row["guessed_objects"] for row in data["types"]["types"]
        }
        assert [types[name] for name in ("branch", "twig", "hub", "leaf")] == [
            300000,
            300000,
            1,
            200000,
        ]


def test_what_freeing_would_release_and_who_shares_the_rest(ready):
    table = rows(report("holders", ready(graphs.program("held.c"), conf="").core()))
    assert table["by_key"]["retained"] == 8 * KIB + 768 * 2 * KIB
    assert table["by_age"]["retained"] == 10 * KIB
    assert table["list"]["retained"] == table["list"]["bytes"]
    sharers = [row for name in ("by_key", "by_age") for row in table[name]["shared_with"]]
    assert [row["bytes"] for row in sharers] == [256 * 2 * KIB] and sharers[0]["name"].startswith(
        "by_"
    )


def test_one_address(ready):
    process = ready(graphs.program("held.c"), conf="prof:true,lg_prof_sample:10")
    table, shared = process.words
    core = process.core()
    data = report("holders", core, "--address", hex(int(table, 16) + 24))
    assert [step["name"] for step in data["path"]] == ["by_key", "table"]
    assert data["path"][-1]["address"] == table and data["retained"] == 8 * KIB + 768 * 2 * KIB
    referrers = report("holders", core, "--address", shared)["referrers"]
    assert sorted(row["holder"] for row in referrers) == ["by_age > 10.0 KiB", "by_key > table"]
    assert "by_key" in run("holders", core, "--address", table).stdout
    assert report("holders", core, "--address", "0x10")["path"] == []


def test_joined_to_allocation_stacks(ready):
    core = ready(graphs.program("held.c"), 1000, conf=EXACT).core()
    sites = rows(report("holders", core, "--skip", "^take$"))["tree"]["allocated_in"]
    assert sites[0]["name"] == "make_tree"
    assert sum(site["bytes"] for site in sites) == HELD_IN_C["tree"]
    assert held(report("holders", core, "--focus", "make_tree")) == {"tree": HELD_IN_C["tree"]}
    assert held(report("holders", core, "--focus", "^ring$")) == {"ring": HELD_IN_C["ring"]}
    assert "make_tree" in run("holders", core, "--skip", "^take$").stdout


def test_focus_narrows_the_rows_and_keeps_the_keys(ready):
    core = ready(graphs.program("held.c"), 1000, conf="").core()
    whole, focused = report("holders", core), report("holders", core, "--focus", "^list$")
    assert focused.keys() == whole.keys() and len(whole["holders"]) > 1
    assert focused["holders"] == [rows(whole)["list"]]
    assert focused["holders"][0]["mostly"]["objects"] == 1000
    assert report("holders", core, "--focus", "no_such_name")["holders"] == []


def test_threads_are_a_label(ready):
    process = ready(graphs.program("held.c"), 100, conf="")
    sites = report("holders", "-p", process.pid, "--by", "thread")["sites"]
    assert sites[0]["name"] == "worker" and sites[0]["flat"] >= 3 * (1024 + 512 + 128) * KIB
    data = report("holders", "-p", process.pid, "--no-stop")
    assert data["warning_codes"] == ["approximate"] and held(data)["tree"] == HELD_IN_C["tree"]


def test_it_is_a_profile(ready, tmp_path, stored):
    files = [tmp_path / f"{count}.pb.gz" for count in (1000, 2000, 3000)]
    for file in files:
        core = ready(graphs.program("held.c"), file.name.split(".")[0], conf="").core()
        run("holders", core, "-o", file)
    assert pprof_top("-focus=^tree$", files[0]) == {"48 B": HELD_IN_C["tree"]}
    change = report("diff", files[0], files[2])
    assert (change["sites"][0]["name"], change["sites"][0]["flat"]) == ("list", 2000 * 32)
    assert "list > 32 B" in run("diff", files[0], files[2]).stdout
    assert "heapinspect holders" in run("diff", stored, files[0]).stderr
    for name in ("svg", "html", "folded", "firefox"):
        assert "t_scratch (thread-local)" in run(files[0], "-f", name).stdout
    assert report("trend", *files)["sites"][0]["name"] == "list"
