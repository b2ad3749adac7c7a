"""`types`, and types in the other commands, on heaps that are known by construction."""

import json
import random
import re
from collections import Counter

import pytest

from support import builds, graphs
from support.tools import SANITIZED, pprof_top, refusal, report, run

IN_CXX = {
    "shop::Order": 7000,
    "shop::Shopper": 3000,
    "shop::Book": 1200,
    "shop::Bundle": 800,
    "shop::Gift": 600,
    "shop::Session": 900,
    "shop::Coupon": 700,
    "shop::Ghost (expired)": 300,
    "shop::Parcel": 400,
    "shop::Category": 3280,
    "shop::Dropped": 40,
    "shop::Peer": 100,
    "shop::Shelf[]": 1,
    "std::string": 43500,
    "std::vector<char>": 3000,
    "std::vector<short>": 600,
    "std::vector<int>": 1600,
    "std::vector<long>": 500,
    "std::vector<shop::Line>": 7000,
    "std::vector<std::unique_ptr<shop::Category>>": 1093,
    "std::shared_ptr<shop::Coupon> control block": 700,
    "std::set<long> node": 5000,
    "std::list<shop::Line> node": 2500,
    "std::forward_list<long> node": 4000,
    "std::map<std::string, shop::Line> node": 2000,
    "std::map<int, std::vector<long>> node": 500,
    "std::multimap<int, std::string> node": 1000,
    "std::unordered_set<std::string> node": 1500,
    "std::unordered_map<long, std::unique_ptr<shop::Shopper>> node": 3000,
}
IN_RUST = {
    "typed::Order": 7300,
    "typed::Category": 4095,
    "typed::Book": 1200,
    "typed::Bundle": 800,
    "typed::Peer": 100,
    "typed::Dropped": 40,
    "Mutex<typed::Session>": 900,
    "String": 14100,
    "Arc<str>": 600,
    "Box<[u64]>": 2000,
    "Vec<u8>": 3000,
    "Vec<u16>": 1200,
    "Vec<u32>": 7300,
    "Vec<i64>": 500,
    "HashMap<u64, Vec<u8>>": 1,
    "VecDeque<String>": 1,
}
# The containers' own blocks, whose number depends on the standard library.
BLOCKS = {
    "std::deque<std::string> block",
    "BTreeMap<String, Box<[u64]>> node",
    "BTreeSet<u64> node",
}
# The containers that have one buffer each.
SINGLE_BUFFERS = {
    *(f"std::vector<{item}>" for item in ("unsigned int", "double", "float")),
    *(f"std::vector<shop::{item}*>" for item in ("Order", "Priced", "Parcel", "Dropped")),
    *(f"std::vector<std::unique_ptr<shop::{item}>>" for item in ("Item", "Gift")),
    *(f"std::vector<std::shared_ptr<shop::{item}>>" for item in ("Coupon", "Session")),
    *(f"std::vector<std::weak_ptr<shop::{item}>>" for item in ("Session", "Ghost", "Peer")),
    "std::deque<std::string> map",
    "std::unordered_map<long, std::unique_ptr<shop::Shopper>> buckets",
    "std::unordered_set<std::string> buckets",
    *(f"Vec<{item}>" for item in ("i32", "typed::Event", "*const typed::Dropped")),
    *(f"Vec<Box<{item}>>" for item in ("typed::Order", "dyn typed::Item")),
    *(f"Vec<Arc<{item}>>" for item in ("dyn typed::Item", "str", "Mutex<typed::Session>")),
    *(f"Vec<Weak<{item}>>" for item in ("Mutex<typed::Session>", "typed::Peer")),
    "HashSet<String>",
    "HashMap<u32, Vec<i64>>",
}
POLYMORPHIC = {
    name: IN_CXX[name]
    for name in ("shop::Book", "shop::Bundle", "shop::Gift", "shop::Session", "shop::Peer")
}
matrix = pytest.mark.matrix


def cxx(*flags, compiler="g++"):
    return graphs.program("typed.cpp", "-std=c++17", *flags, compiler=compiler)


def certain(data):
    """Objects by type, without the guesses."""
    counts = {
        row["name"]: row["objects"] - row["guessed_objects"]
        for row in data["types"]
        if row["evidence"]
    }
    assert sum(row["bytes"] for row in data["types"]) == data["live_bytes"]
    return {name: count for name, count in counts.items() if count}


def row_of(data, name):
    return next(row for row in data["types"] if row["name"] == name)


def assert_types(data, known):
    counts = certain(data)
    assert {name: counts.pop(name, 0) for name in known} == known
    rest = {name: count for name, count in counts.items() if name not in BLOCKS}
    assert rest == dict.fromkeys(rest.keys() & SINGLE_BUFFERS, 1)
    assert data["typed_share"] >= 0.95


def assert_fields_hold(core, words):
    stacks = report("holders", core)["stacks"]
    for name, size in (word.split("=") for word in words if "=" in word):
        named = re.compile(rf"(^|\.|::){name}\b")
        held = sum(row["value"] for row in stacks if any(map(named.search, row["stack"][-2:])))
        assert held == pytest.approx(int(size), rel=0.03), name


def lost_by_type(data):
    lost = Counter()
    for group in data["groups"]:
        lost[group["type"]] += group["objects"]
    return lost


@pytest.fixture
def core(ready):
    return ready(cxx(), conf="").core()


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ()),
        pytest.param("g++", ("-O0", "-no-pie"), marks=matrix),
        pytest.param("g++", ("-O3", "-flto"), marks=matrix),
        pytest.param("g++", ("-fno-rtti", "-gdwarf-4", "-fdebug-types-section"), marks=matrix),
        pytest.param("g++", ("-D_GLIBCXX_USE_CXX11_ABI=0",), marks=matrix),
        pytest.param("clang++", (), marks=matrix),
        pytest.param("clang++", ("-stdlib=libc++",), marks=matrix),
    ],
)
def test_every_container_of_cxx(ready, compiler, flags):
    process = ready(cxx(*flags, compiler=compiler), conf="")
    core = process.core()
    known = dict(IN_CXX)
    if "-D_GLIBCXX_USE_CXX11_ABI=0" in flags:
        known["std::string"] -= 2 * 7000  # copies share their text
    assert_types(report("types", core), known)
    assert_fields_hold(core, process.words)
    leaks = report("leaks", core)
    lost, doubted = lost_by_type(leaks), lost_by_type({"groups": leaks["doubtful_groups"]})
    assert lost["shop::Peer"] == 100, "they are behind weak pointers"
    assert lost["448 B"] == 60 - doubted["448 B"] >= 59, "they are in a vector's spare room"


@matrix
@pytest.mark.parametrize("flags", [(), ("-Copt-level=0",), ("-Clto", "-Cpanic=abort")])
def test_every_container_of_rust(ready, flags):
    process = ready(graphs.program("typed.rs", *flags), conf="")
    core = process.core()
    data = report("types", core)
    assert_types(data, IN_RUST)
    assert row_of(data, "typed::Book")["evidence"] == "vtable"
    assert_fields_hold(core, process.words)
    leaks = report("leaks", core)
    assert lost_by_type(leaks) == {"typed::Peer": 100}
    doubted = lost_by_type({"groups": leaks["doubtful_groups"]})
    assert doubted == {"typed::Dropped": 60}, "a OnceLock is a union, so its type proves nothing"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ()),
        pytest.param("g++", ("-O0", "-no-pie"), marks=matrix),
        pytest.param("clang++", ("-stdlib=libc++",), marks=matrix),
    ],
)
def test_a_stripped_program_keeps_its_polymorphic_types(ready, compiler, flags):
    program = builds.stripped(cxx(*flags, compiler=compiler), "stripped")
    data = report("types", ready(program, conf="").core())
    counts = certain(data)
    assert {name: counts.pop(name) for name in POLYMORPHIC} == POLYMORPHIC
    assert all(count == IN_CXX[name] for name, count in counts.items())
    assert row_of(data, "shop::Bundle")["evidence"] == "vtable"
    assert row_of(data, "384 B")["objects"] == 400, "a Parcel only starts with a Book"
    assert row_of(data, "text")["evidence"] == "likeness (guess)"
    assert any("--debug-dir" in fact for fact in data["facts"])


def test_figures_of_a_type(core):
    data = report("types", core)
    shoppers, orders = row_of(data, "shop::Shopper"), row_of(data, "std::vector<shop::Order*>")
    assert (shoppers["bytes"], shoppers["retained"]) == (3000 * 32, 3000 * (32 + 1024))
    assert shoppers["holder"] == "shop::store.visitors"
    assert orders["waste"] == (8192 - 7000) * 8
    assert [row["bytes"] for row in data["types"]] == sorted(
        (row["bytes"] for row in data["types"]), reverse=True
    )
    assert {row["name"] for row in report("types", core, "--focus", "^shop::B")["types"]} == {
        "shop::Book",
        "shop::Bundle",
    }
    assert re.search(
        r"3,000 .* shop::Shopper +0x\w+ +dwarf +shop::store.visitors", run("types", core).stdout
    )


def test_other_commands_gain_types(core):
    paths = {tuple(row["stack"][::-1]): row["value"] for row in report("holders", core)["stacks"]}
    visitors = ".visitors (std::unordered_map<long, std::unique_ptr<shop::Shopper>>)"
    assert (
        paths["shop::store", visitors, "shop::Shopper", ".basket (std::vector<char>)"] == 3000 << 10
    )
    assert max(len(path) for path in paths if ".categories" in path[1]) <= 4, "a tree is folded"

    groups = report("leaks", core)["groups"]
    orders = next(group for group in groups if group["type"] == "shop::Order")
    assert (orders["objects"], orders["evidence"]) == (30, "likeness (guess)")
    assert "shop::Order (guess)" in run("leaks", core).stdout

    inside = hex(int(row_of(report("types", core), "shop::Bundle")["examples"][0], 16) + 24)
    allocation = report("objects", core, "--address", inside)["allocation"]
    assert (allocation["type"], allocation["evidence"]) == ("shop::Bundle", "vtable")
    assert report("holders", core, "--address", inside)["path"][-1]["name"] == "shop::Bundle"

    def main_types(*options):
        return {
            row["size"]: row["type"] for row in report("arenas", core, *options)["size_classes"]
        }

    assert main_types()[1024] == "std::vector<char>"
    assert set(main_types("--no-types").values()) == {None}


def test_a_running_process_has_the_types_of_its_core(ready):
    process = ready(cxx(), conf="")
    assert_types(report("types", "-p", process.pid), IN_CXX)
    classes = report("arenas", "-p", process.pid)["size_classes"]
    assert next(row["type"] for row in classes if row["size"] == 1024) == "std::vector<char>"


def test_a_leak_takes_the_type_of_its_site(ready):
    source = """#include <stdio.h>
        #include <stdlib.h>
        struct blob { long words[12]; } *kept[8];
        __attribute__((noinline)) void *make(void) { return calloc(1, sizeof(struct blob)); }
        int main(void) {
            for (volatile int i = 0; i < 400; i++) kept[i % 8] = make();
            puts("ok"), fflush(stdout);
            return getchar();
        }"""
    program = builds.from_text("blobs", source, "-g")
    assert "blob" not in lost_by_type(report("leaks", ready(program, conf="").core()))
    assert lost_by_type(report("leaks", ready(program).core()))["blob"] >= 390


def test_types_are_a_profile(core, ready, tmp_path):
    run("types", core, "-o", tmp_path / "after.pb.gz")
    assert pprof_top(tmp_path / "after.pb.gz")["shop::Shopper"] == 3000 * 32
    before = ready(graphs.program("typed.c"), conf="").core()
    run("types", before, "-o", tmp_path / "before.pb.gz")
    change = run("diff", tmp_path / "before.pb.gz", tmp_path / "after.pb.gz").stdout
    assert re.search(r"\+2\.9 MiB .*std::vector<char>", change)
    run("holders", before, "-o", tmp_path / "holders.pb.gz")
    by_type = run("diff", tmp_path / "holders.pb.gz", tmp_path / "after.pb.gz").stdout
    assert re.search(r"\+2\.9 MiB .*std::vector<char>", by_type)


def test_pointers_of_c_that_lie_give_no_type(ready):
    data = report("types", ready(graphs.program("typed.c"), conf="").core())
    assert certain(data) == {
        "job": 2000,
        "point[]": 1,
        "branch": 1,
        "leaf": 70,
        "entry*[]": 1,
        "entry": 256,
        "small": 15,
        "large": 35,
    }


def test_the_user_supplies_what_a_void_pointer_hides(ready):
    core = ready(graphs.program("typed.c"), conf="").core()
    assert report("types", core)["hidden"][0] == {
        "field": "job.data",
        "objects": 4000,
        "bytes": 2000 * (224 + 16),
    }
    assert "--type 'job.data=TYPE'" in run("types", core).stdout
    for given in ("job.data=request", "job::data=struct request *", "data=request"):
        data = report("types", core, "--type", given)
        assert (certain(data)["request"], certain(data)["char[]"]) == (2000, 2000)
        assert (row_of(data, "request")["evidence"], data["warnings"]) == ("given", [])
    assert ".data (request)" in run("holders", core, "--type", given, "-f", "folded").stdout

    assert "no single type named 'reqest'" in refusal("types", core, "--type", "job.data=reqest")
    assert "fits nothing" in run("types", core, "--type", "job.data=large").stderr
    assert "no untyped pointer" in run("types", core, "--type", "job.date=request").stderr
    assert "FIELD=TYPE" in run("types", core, "--type", "request", status=2).stderr


def test_contents_are_shown_only_when_asked_for(core):
    address = row_of(report("types", core), "shop::Order")["examples"][0]
    commands = [("types",), ("leaks",), ("holders", "--address", address)]
    for command in commands:
        for form in ("text", "json"):
            assert "private" not in run(*command, core, "-f", form).stdout
            shown = run(*command, core, "-f", form, "--show-contents").stdout
            assert re.search(r'\{id = 4242, customer = \\?"a private remark', shown)
    for form in ("folded", "html", "heapsnapshot"):
        assert "private" not in run("holders", core, "-f", form).stdout
        run("types", core, "-f", form, "--show-contents", status=2)


def test_a_heap_snapshot_adds_up(core):
    snapshot = json.loads(run("types", core, "-f", "heapsnapshot").stdout)
    fields, nodes = snapshot["snapshot"]["meta"]["node_fields"], snapshot["nodes"]
    names, sizes = (nodes[fields.index(key) :: len(fields)] for key in ("name", "self_size"))
    assert sum(sizes) == report("types", core)["live_bytes"]
    assert names.count(snapshot["strings"].index("shop::Shopper")) == 3000
    assert "holders" in run("arenas", core, "-f", "heapsnapshot", status=2).stderr


@pytest.mark.parametrize("name", ["typed.cpp", pytest.param("typed.rs", marks=matrix)])
def test_overwritten_containers_end_in_a_whole_report(ready, name):
    core = ready(cxx() if name.endswith("cpp") else graphs.program(name), conf="").core()
    whole = report("types", core)
    starts = [int(address, 16) for row in whole["types"] for address in row["examples"]]
    roots = {
        int(
            report("holders", core, "--address", row["examples"][0])["path"][0]["address"] or "0",
            16,
        )
        for row in whole["types"][:8]
    } - {0}
    places = [start + 8 * word for start in [*starts, *roots] for word in range(12)]
    generator = random.Random(14)
    for turn in range(4 if SANITIZED else 10):
        for place in generator.sample(places, 40):
            value = generator.choice(
                [generator.choice(starts), 1 << generator.randrange(64), 2**64 - 8]
            )
            graphs.overwrite(core, place, value)
        data = report("types", core, "--show-contents", status=(0, 3))
        # Damage may cost objects their types. An overwritten word may point at an object of another
        # type and mislabel it, but that must not spread, and no type may be invented.
        surplus = Counter(certain(data)) - Counter(certain(whole))
        assert {name.removesuffix("[]") for name in surplus.keys() - certain(whole)} <= certain(
            whole
        ).keys()
        assert surplus.total() <= 40 * (turn + 1)
        assert data["partial"] or data["live_bytes"] == whole["live_bytes"]
