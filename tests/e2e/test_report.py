"""`report`: every other command's answer, behind the sentences that matter."""

import json
import re

import pytest

from support import allocators, builds, graphs, known
from support.tools import MIB, PROGRAM, call, flat, refusal, report, run

PARTS = ("arenas", "holders", "leaks", "types", "threads")


@pytest.mark.parametrize("preload", [builds.DEBIAN_JEMALLOC, None], ids=["jemalloc", "glibc"])
def test_each_part_is_its_commands_answer(ready, preload):
    core = ready(graphs.program("held.c"), conf="", preload=preload).core()
    data = report("report", core)
    for part in PARTS:
        alone = report(part, core)
        assert alone.pop("death", None) is None
        assert data[part] == {**alone, "facts": data[part]["facts"]}, part
    assert data["profile"] is None and "prof:true" in " ".join(data["unknown"])
    said = "\n".join(data["conclusions"])
    assert re.search(r"^The global `list` holds .*: a list of 100,000 ", said)
    assert "is lost, since nothing points to it" in said
    found = data["findings"]
    assert [" ".join(filter(None, (f["sentence"], f["advice"]))) for f in found] == data[
        "conclusions"
    ]
    weights = [f["bytes"] for f in found if f["code"] != "untouched"]
    assert weights == sorted(weights, reverse=True)
    (leak,) = (f for f in found if f["code"] == "leak")
    assert leak["bytes"] == data["leaks"]["leaked_bytes"]
    assert leak["command"] == f"heapinspect leaks {core}"
    text = " ".join(run("report", core).stdout.split())
    assert text.startswith(f"- {data['conclusions'][0]} $ ") and text.count("process:") == 1


@pytest.mark.parametrize("is_live", [False, True], ids=["core", "process"])
def test_with_profiling_it_names_the_site(start, is_live):
    process = start("known", "spike=40")
    data = report("report", *(("-p", process.pid) if is_live else (process.core(),)))
    assert known.own_sites(flat(data["profile"]))["site_spike"] == (40, 40 << 20)
    assert "(40.0 MiB) was allocated in site_spike" in " ".join(data["conclusions"][:3])
    assert "Who allocated" not in " ".join(data["unknown"])


def test_fragmentation_leads_when_it_weighs_most(start):
    data = report("report", "-p", start("fragment=64", conf="").pid)
    assert re.match("Fragmentation wastes .* 64 B size class", data["conclusions"][0])


def test_a_part_that_is_refused_costs_the_others_nothing(start):
    data = report("report", start("known").core(), "--type", "job.data=no_such_type", status=3)
    assert "graph_left_out" in data["warning_codes"]
    assert data["holders"] is None and data["profile"] and data["arenas"] and data["threads"]
    assert data["unknown"][0].startswith("What holds the memory")


HOARDER = """#include <stdlib.h>
#include <unistd.h>
struct hoard { void *kept; } hoard;
int main(void) { hoard.kept = calloc(1, 64 << 20); write(1, "ok\\n", 3); pause(); }"""


def test_a_stripped_program_gets_its_advice_once_beside_a_library_with_dwarf(ready):
    source = """void *malloc(); long *counter;
    __attribute__((constructor)) void begin(void) { counter = malloc(8); }"""
    plugin = builds.from_text("counter.so", source, "-w", "-shared", "-fPIC")
    preload = f"{builds.DEBIAN_JEMALLOC} {plugin}"
    program = builds.from_text("hoarder", HOARDER, "-s")
    core = ready(program, conf="prof:true", preload=preload).core()
    data = report("report", core)
    (gap,) = data["unknown"]
    assert gap.startswith("What most objects are: hoarder has no debug") and "--debug-dir" in gap
    assert "--debug-dir" in run("types", core).stdout
    assert sum("has no symbol for" in warning for warning in data["warnings"]) == 1


def test_a_void_pointer_that_hides_most_is_named(ready):
    core = ready(builds.from_text("hoarder", HOARDER), conf="prof:true").core()
    (gap,) = report("report", core)["unknown"]
    assert gap.startswith("What most objects are") and "--type 'hoard.kept=TYPE'" in gap
    assert "--debug-dir" not in run("types", core).stdout


def test_an_unknown_allocator_still_gives_mappings_and_threads(ready):
    process = ready(graphs.program("held.c"), conf=None, preload=allocators.unreadable())
    data = report("report", process.core(), status=3)
    assert "could not be told apart" in data["conclusions"][0]
    assert "the allocator is mimalloc" in data["unknown"][0]
    assert data["holders"] is None and len(data["threads"]["threads"]) == 4


def test_a_stored_profile_is_refused(start, tmp_path):
    run("-p", start("known").pid, "-o", tmp_path / "heap.pb.gz")
    assert "needs a core" in refusal("report", tmp_path / "heap.pb.gz")


def test_no_sample_is_not_called_certain(start):
    process = start(conf="prof:true,lg_prof_sample:40")
    text = run("-p", process.pid, "--focus", "no_such_function").stdout
    assert "there is no sample, so up to about 3.0 TiB may be unseen" in text


def test_a_process_is_stopped_once(ready):
    process = ready(graphs.program("held.c"), conf="")
    result = run("report", "-p", process.pid, "-f", "json")
    assert re.fullmatch(r"heapinspect: the process was paused for \S+ ms\n", result.stderr)
    alone = report("arenas", "-p", process.pid)
    assert json.loads(result.stdout)["arenas"]["allocated"] == alone["allocated"]


def test_memory_that_is_only_mapped_does_not_lead(ready):
    script = """import mmap, sys
held = mmap.mmap(-1, 400 << 20, mmap.MAP_PRIVATE)
held[: int(sys.argv[1]) << 20 : 4096] = b"x" * (int(sys.argv[1]) << 8)
print("ok", flush=True)
input()"""
    idle, busy = (
        report("arenas", ready("/usr/bin/python3", "-c", script, touched, conf="").core())
        for touched in (0, 100)
    )
    # The sentence is taken from the run in which it leads, so no change of wording can hide it.
    size, leading = r"[\d.]+ [KMG]?i?B", busy["conclusions"][0]
    same_sentence = re.compile(size.join(map(re.escape, re.split(size, leading))))
    assert any(96 <= float(mib) < 110 for mib in re.findall(r"([\d.]+) MiB", leading))
    assert not same_sentence.fullmatch(idle["conclusions"][0])
    for sentence in filter(same_sentence.fullmatch, idle["conclusions"]):
        assert all(not 10 <= float(mib) < 400 for mib in re.findall(r"([\d.]+) MiB", sentence))


def test_slabs_with_any_waste_are_not_called_full(ready):
    source = """void *malloc(), *kept[300000];
    int main() { for (int i = 0; i < 300000; i++) kept[i] = malloc(1000);
    for (int i = 0; i < 300000; i += 250) free(kept[i]); write(1, "ok\\n", 3); pause(); }"""
    process = ready(builds.from_text("nearly", source, "-w"), conf="")
    assert re.search(r" 99% +1\.\d MiB", run("arenas", "-p", process.pid).stdout)


def test_its_profile_is_that_of_the_main_command_after_a_salvage(start):
    core = start("known").core()
    roots = report("info", core, "--layout")["heaps"][0]["roots"]
    graphs.overwrite(core, int(roots["tdatas"], 16), 0)
    alone = report(core, status=(0, 3))
    within = report("report", core, status=(0, 3))["profile"]
    assert flat(within) == flat(alone) != {}
    coverage = [fact for fact in alone["facts"] if fact.startswith("coverage")]
    assert coverage and coverage[0] in within["facts"]


@pytest.mark.parametrize("jemalloc", ["5.3.1"])
def test_its_profile_is_corrected_as_the_main_commands_is(start, jemalloc):
    core = start("mixed", "known", jemalloc=jemalloc, conf="prof:true,lg_prof_sample:12").core()
    assert flat(report("report", core)["profile"]) == flat(report(core))


@pytest.mark.once
@pytest.mark.matrix
def test_under_any_limit_of_memory_the_census_is_written(ready):
    source = """#include <stdlib.h>
    #include <unistd.h>
    struct knot { struct knot *ties[24]; } *net;
    int main(void) {
        struct knot **knots = malloc(150000 * sizeof *knots);
        for (int i = 0; i < 150000; i++) knots[i] = malloc(sizeof **knots);
        for (int i = 0; i < 150000 * 24; i++) knots[i / 24]->ties[i % 24] = knots[random() % 150000];
        net = *knots;
        free(knots);
        write(1, "ok\\n", 3);
        pause();
    }"""
    core = ready(builds.from_text("net", source), conf="").core()
    outcomes = set()
    for limit in (50, 60, 70, 80, 100, 120, 400):
        command = ["prlimit", f"--as={limit * MIB}", PROGRAM, "report", core, "-f", "json"]
        result = call(*command, status=(0, 3))
        data = json.loads(result.stdout)
        assert data["arenas"]["live_objects"] >= 150000
        assert (data["holders"] is None) == (result.returncode == 3)
        outcomes.add(result.returncode)
    assert outcomes == {0, 3}


def test_a_file_with_contents_is_private(start, tmp_path):
    core = start("known").core()
    (tmp_path / "old.txt").touch(0o644)
    for name, options, mode in [
        ("plain.txt", [], 0o644),
        ("new.txt", ["--show-contents"], 0o600),
        ("old.txt", ["--show-contents"], 0o600),
    ]:
        run("report", core, *options, "-o", tmp_path / name, umask=0o022)
        assert (tmp_path / name).stat().st_mode & 0o777 == mode
