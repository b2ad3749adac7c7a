"""A core becomes a profile that counts what jemalloc counts."""

import gzip
import os
import pty
import re

import pytest

from support import builds, known
from support.memory import Memory
from support.process import EXACT
from support.profiles import Profile, dumped_stacks, profile_of
from support.tools import (
    MIB,
    PROGRAM,
    ROOT,
    build_id,
    call,
    jeprof_total,
    peak_memory,
    pprof_top,
    refusal,
    report,
    run,
)

BOTH = pytest.mark.parametrize("jemalloc", ["debian", "5.3.0"])
RELEASES = ["5.1.0", "5.2.1", "5.3.0", "5.3.1"]


@BOTH
@pytest.mark.parametrize("maker", ["core", "gcore"])
@pytest.mark.threads
def test_known_heap_is_exact(start, tmp_path, jemalloc, maker):
    core = getattr(start("known", jemalloc=jemalloc), maker)()
    result = run(core, "-o", tmp_path / "heap.pb.gz")
    assert result.stdout == result.stderr == ""
    profile = Profile((tmp_path / "heap.pb.gz").read_bytes())
    known.assert_exact(profile.sites())
    assert profile.types == ["inuse_objects", "inuse_space"]
    assert profile.message.period == 1
    assert next(iter(profile.build_ids.items())) == (
        str(builds.subject()),
        build_id(builds.subject()),
    )
    assert not any("jemalloc" in path for path in profile.build_ids)

    recursive = [frame.name for frame in profile.at("site_recursive")[0].frames]
    assert recursive.count("site_recursive") == 12
    assert {sample.labels.get("thread") for sample in profile.at("site_worker")} == {
        "worker one",
        None,
    }
    assert [sample.labels["thread"] for sample in profile.at("site_exited")] == ["gone"]


def test_pprof_and_protoc_read_it_without_the_binary(start, tmp_path):
    program = builds.copy_to(tmp_path, builds.subject())
    output = tmp_path / "heap.pb.gz"
    run(start("known", program=program).core(), "-o", output)
    program.unlink()
    assert known.own_sites(pprof_top(output)) == {
        name: size for name, (_, size) in known.SITES.items()
    }
    command = ("protoc", "-Iproto", "--decode=perftools.profiles.Profile", "profile.proto")
    decoded = call(
        *command, input=gzip.decompress(output.read_bytes()), text=False, cwd=ROOT
    ).stdout
    assert b'string_table: "site_small"' in decoded


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
@pytest.mark.parametrize("history", [[], ["reset", "late=50"], ["reset=0", "known"]])
def test_stacks_equal_the_dump(start, jemalloc, history):
    process = start("stacks=300", "late=9", *history, jemalloc=jemalloc)
    dump = dumped_stacks(process.dump())
    stacks = profile_of(process.core()).by_addresses()
    assert stacks.keys() == dump.keys()
    # 5.3 prints what jeprof scales back up, which differs for objects of 8 bytes.
    assert all(stacks[stack] == pytest.approx(dump[stack], rel=4e-4) for stack in dump)


@pytest.mark.parametrize("jemalloc", ["debian", *RELEASES])
@pytest.mark.parametrize("reset", [[], ["reset=15"]])
def test_estimate_matches_jeprof(start, jemalloc, reset):
    commands = ["late=999", *reset, "known", "small=100", "mixed=20000", "spike=20"]
    process = start(*commands, jemalloc=jemalloc, level="stripped", conf="prof:true")
    dump = process.dump()
    data = report(process.core())
    assert data["period"] == (1 << 15 if reset else 1 << 19)
    # Debian's jemalloc brings libstdc++, whose first allocation jeprof scales and we do not.
    scaled_first = (1 << 19) if jemalloc == "debian" and not reset else 0
    expected = jeprof_total(dump) - scaled_first
    # From 5.3 on the dump rounds each stack's count, which moves jeprof's figure for the stack by
    # up to half a period.
    periods = 0.01 if jemalloc in ("5.1.0", "5.2.1") else 2
    assert data["total"] == pytest.approx(expected, abs=periods * data["period"])


def test_mixed_sizes_use_the_unbiased_counters(start):
    core = start("mixed=60000", conf="prof:true,lg_prof_sample:13").core()
    assert profile_of(core).sites()["site_mixed"][0] == pytest.approx(60000, rel=0.2)


@pytest.mark.parametrize("conf", [EXACT, "prof:true"])
@pytest.mark.parametrize("kinds", [1, 3])
@pytest.mark.matrix
def test_5_3_1_large_objects_are_not_overstated(start, conf, kinds):
    core = start(f"odd={kinds}", jemalloc="5.3.1", conf=conf).core()
    size = sum((16 * MIB << i % kinds) + 4096 for i in range(12))
    assert profile_of(core).sites()["site_odd"] == (12, pytest.approx(size, rel=1e-6))


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
def test_cumulative_counters(start, jemalloc):
    profile = profile_of(start("known", jemalloc=jemalloc, conf=EXACT + ",prof_accum:true").core())
    known.assert_exact(profile.sites())
    assert profile.sites("alloc")["site_half_freed"] == (40, 40 * 20480)
    assert profile.sites("freed")["site_freed"] == (300, 300 * 4096)
    assert profile.strings[profile.message.default_sample_type] == "inuse_space"


@pytest.mark.parametrize(("jemalloc", "option"), [("debian", ""), ("5.3.1", ",prof_bt_max:40")])
def test_a_stack_at_the_frame_limit_is_marked(start, jemalloc, option):
    process = start("deep=300", "late=1", jemalloc=jemalloc, level="stripped", conf=EXACT + option)
    profile = profile_of(process.core())
    assert profile.at("site_recursive")[0].frames[-1].name == "[stack truncated]"
    assert profile.at("site_late")[0].frames[-1].name == "_start"
    assert any("limit of" in comment for comment in profile.comments)


@pytest.mark.parametrize("conf", [EXACT, pytest.param("prof:true", marks=pytest.mark.once)])
@pytest.mark.matrix
def test_python(spawn, conf):
    script = """import ctypes, json, sys
keep = [json.loads(json.dumps({str(i): "x" * (i % 3000)})) for i in range(SIZE)]
path = ctypes.c_char_p(b"dump.heap")
mallctl = ctypes.CDLL(None).mallctl
mallctl(b"prof.dump", None, None, ctypes.byref(path), 8)
print("ok", flush=True)
sys.stdin.read()""".replace("SIZE", "5000" if conf == EXACT else "150000")
    process = spawn("python3.11-dbg", "-c", script, preload=builds.library("debian"), conf=conf)
    process.answer()
    core = process.core()
    data = report(core)
    scaled_first = 0 if conf == EXACT else 1 << 19
    expected = jeprof_total(process.folder / "dump.heap") - scaled_first
    assert data["total"] == pytest.approx(expected, rel=0.002, abs=4 * data["period"])
    assert os.path.basename(data["sites"][0]["file"]) == "unicodeobject.c"
    assert "PyUnicode_New" in max(data["stacks"], key=lambda row: row["value"])["stack"]


@BOTH
class TestStoppedInAResize:
    @pytest.fixture
    def core(self, start, jemalloc):
        return start("known", "stacks=400", jemalloc=jemalloc).core()

    def check(self, core, status):
        sites = profile_of(core, status=status).sites()
        assert sites.pop("site_stable") == (400, 400 * 64)
        known.assert_exact(sites)

    def test_of_the_global_table(self, core):
        memory = Memory(core)
        memory.empty(memory.roots["bt2gctx"])
        memory.lock_stacks(memory.threads()[0])
        self.check(core, 0)

    def test_of_a_threads_table(self, core):
        memory = Memory(core)
        memory.empty(memory.thread_table(memory.threads()[0]))
        memory.lock_thread(memory.threads()[0])
        self.check(core, 0)

    def test_of_both(self, core):
        memory = Memory(core)
        main, other = memory.threads()[:2]
        memory.empty(memory.roots["bt2gctx"])
        memory.empty(memory.thread_table(main))
        memory.lock_thread(main)
        memory.lock_stacks(other)
        self.check(core, 3)
        assert "cannot be ruled out" in run(core, status=3).stderr


@pytest.mark.parametrize("table", ["==", "!="], ids=["global table", "thread's table"])
@pytest.mark.matrix
def test_a_real_stop_inside_a_rebuild(tmp_path, table):
    """GDB stops the program with a table half refilled; the count is read from the program."""
    library, core = builds.library("5.3.0"), tmp_path / "core"
    steps = [
        f"set exec-wrapper env LD_PRELOAD={library} MALLOC_CONF={EXACT}",
        "break main",
        "run stacks=3000",
        f"break ckh_try_insert if ckh {table} &bt2gctx && ckh->lg_curbuckets == 8 && ckh->count == 100",
        "continue",
        "print 'many_stacks.c'::make_stacks::made",
        f"gcore {core}",
    ]
    output = call(
        "gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), builds.subject("-O0")
    ).stdout
    made = int(re.search(r"^\$1 = (\d+)", output, re.M).group(1))
    assert 200 < made < 3000
    assert profile_of(core).sites()["site_stable"] == (made, made * 64)


@pytest.mark.once
def test_real_crashes_under_churn_lose_nothing_silently(start):
    for _ in range(12):
        process = start("churn=4", "sleep=20")
        core = process.core()
        assert profile_of(core, status=(0, 3)).sites()["site_stable"] == (100, 6400)
        core.unlink()


def test_table(start):
    process = start("known", "spike=64", conf="prof:true")
    lines = run(process.core(), env={"COLUMNS": 72}).stdout.splitlines()
    assert lines[0].split() == ["process:", "subject", "(pid", f"{process.pid})"]
    assert "MiB" in lines[2] and "a period of 512.0 KiB" in lines[3]
    heading = lines.index("") + 1
    assert lines[heading].split() == ["flat", "share", "cumulative", "samples", "function", "file"]
    top = lines[heading + 1].split()
    assert 40 <= int(top[5]) <= 64 and top[6] == "site_spike" and ".c:" in top[7]
    assert max(map(len, lines)) <= 72


@pytest.mark.once
@pytest.mark.threads
@pytest.mark.matrix
def test_100000_stacks(start, tmp_path):
    core = start("stacks=100000").core()
    _, peak = peak_memory(PROGRAM, core, "-o", tmp_path / "heap.pb.gz")
    assert peak < 256 * MIB
    assert pprof_top(tmp_path / "heap.pb.gz")["site_stable"] == 6400000


def test_output_appears_whole_or_not_at_all(start, tmp_path):
    core, output = start("known").core(), tmp_path / "heap.pb.gz"
    output.write_text("older")
    refusal("/etc/passwd", "-o", output)
    assert output.read_text() == "older"
    assert "overwritten" in refusal(core, "-o", core)
    assert "No such file" in refusal(core, "-o", tmp_path / "no/heap.pb.gz")
    assert "No space" in refusal(core, "-o", "/dev/full")
    run(core, "-o", output)
    assert output.read_bytes() == run(core, "-o", "-", text=False).stdout
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == ["heap.pb.gz"]

    leader, follower = pty.openpty()
    assert "terminal" in run(core, "-f", "pprof", "-o", os.ttyname(follower), status=2).stderr
    os.close(leader)
    os.close(follower)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a b",
        "--nonsense a",
        "a -f gif",
        "-p x",
        "a -p 1",
        "a -o",
        "diff a",
        "a --focus (",
        "watch -p 1",
        "watch -d d",
        "serve",
        "serve -p 1 --listen a:b",
        "a --keep 3",
        "info a -f svg",
        "core-handler -d d",
    ],
)
def test_wrong_usage(arguments):
    result = run(*arguments.split(), status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and "--help" in result.stderr
