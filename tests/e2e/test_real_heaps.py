"""Programs that we did not write equal the recorder when full, half emptied and emptied."""

import re

import pytest

from support import builds, recorder
from support.process import read_line, wait_until
from support.redis import redis_options
from support.tools import call, report

pytestmark = pytest.mark.wild
ITEMS = 6000
VALGRIND = ["stdbuf", "-oL", "valgrind", "--log-file=/dev/null", "--undef-value-errors=no"]
# Each has a command, and then the lines that fill it, half empty it and empty it.
PROGRAMS = {
    "python": (
        ["/usr/bin/python3", "-uc", "import sys\nfor line in sys.stdin: exec(line); print('ok')"],
        "d = {i: [str(i) * (i % 50), {i}] for i in range(N)}",
        "[d.pop(i) and 0 for i in range(0, N, 2)]",
        "d.clear()",
    ),
    "perl": (
        ["perl", "-e", '$| = 1; while (<STDIN>) { eval; print "ok\\n" }'],
        '$h{$_} = ["x" x ($_ % 500), {n => $_}] for 1..N',
        "delete $h{2 * $_} for 1..N / 2",
        "undef %h",
    ),
    "bash": (
        ["bash", "-c", 'while read -r line; do eval "$line"; echo ok; done'],
        "declare -A a; for ((i = 0; i < N; i++)); do a[k$i]=value$i$i; done",
        'for ((i = 0; i < N; i += 2)); do unset "a[k$i]"; done',
        "unset a",
    ),
    "gawk": (
        [
            "gawk",
            '/fill/ { for (i = 0; i < $2; i++) a["k" i] = sprintf("%*d", i % 300, i) }'
            '/half/ { for (i = 0; i < $2; i += 2) delete a["k" i] }'
            '/none/ { delete a } { print "ok"; fflush() }',
        ],
        "fill N",
        "half N",
        "none",
    ),
    "lua": (
        ["lua5.4", "-e", "for l in io.lines() do load(l)() collectgarbage() print'ok' end"],
        "t = {} for i = 1, N do t[i] = {('x'):rep(i % 200) .. i} end",
        "for i = 1, N, 2 do t[i] = nil end",
        "t = nil",
    ),
    "tcl": (
        ["tclsh"],
        "for {set i 0} {$i < N} {incr i} {set a($i) [string repeat x [expr {$i % 900}]]}; puts ok",
        "for {set i 0} {$i < N} {incr i 2} {unset a($i)}; puts ok",
        "unset a; puts ok",
    ),
    "ruby": (
        ["ruby", "-e", "$>.sync = true; $<.each { |line| eval line; GC.start; puts 'ok' }"],
        "$h = (1..N).to_h { |i| [i, ['x' * (i % 900), [i] * 9]] }",
        "$h.delete_if { |i, _| i.even? }",
        "$h = nil",
    ),
    "php": (
        ["php", "-n", "-r", 'while ($line = fgets(STDIN)) { eval($line); echo "ok\\n"; }'],
        'for ($i = 0; $i < N; $i++) $a["k$i"] = [str_repeat("x", $i % 400), $i];',
        'for ($i = 0; $i < N; $i += 2) unset($a["k$i"]);',
        "unset($a);",
    ),
    "sqlite": (
        ["sqlite3", "-batch"],
        "create table t as select value k, randomblob(500) from generate_series(1, N); select 'ok';",
        "delete from t where k > N / 2; vacuum; select 'ok';",
        "drop table t; vacuum; select 'ok';",
    ),
    "make": (
        ["make", "-f", "/dev/stdin"],
        "$(foreach i,$(shell seq N),$(eval v$i := value $i))$(info ok)",
        "$(foreach i,$(shell seq 1 2 N),$(eval undefine v$i))$(info ok)",
        "$(foreach i,$(shell seq N),$(eval undefine v$i))$(info ok)",
    ),
}
# Each program also runs on one of these.
OTHERS = ["libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
# These turn off the pools that would keep the objects from malloc.
PLAIN = {"PYTHONMALLOC": "malloc", "USE_ZEND_ALLOC": 0}


def stages(process, lines):
    for line in lines:
        process.tell(re.sub(r"\bN\b", str(ITEMS), line))
        while read_line(process.popen.stdout).strip() != "ok":
            continue
        wait_until(lambda: all(process.status("State", each) == "S" for each in process.threads()))
        yield


def lost_by_valgrind(spawn, command, lines):
    """How many objects are not reachable at each stage."""
    process = spawn(*VALGRIND, *command, env=PLAIN)
    for _ in stages(process, lines):
        said = call("vgdb", f"--pid={process.pid}", "leak_check", "summary", "any").stdout
        found = re.findall(r"(?:definitely|indirectly) lost: .* in (\d+)", said.replace(",", ""))
        assert len(found) == 2, said
        yield sum(map(int, found))


@pytest.mark.parametrize("name", PROGRAMS)
def test_three_stages(spawn, name):
    command, *lines = PROGRAMS[name]
    bounds = list(lost_by_valgrind(spawn, command, lines))
    for allocator in (builds.DEBIAN_JEMALLOC, None, OTHERS[list(PROGRAMS).index(name) % 2]):
        how = {"conf": "", "env": PLAIN, "preload": recorder.preload(allocator)}
        process = spawn("stdbuf", "-oL", *command, **how)
        for bound, _ in zip(bounds, stages(process, lines), strict=True):
            found = recorder.found_in(process.pid)
            recorder.assert_same_blocks(found, recorder.truth_of(process.pid))
            print(name, len(found.sizes), len(found.lost), len(found.possibly_lost), bound)
            # gperftools 2.10 loses one object of its own.
            assert len(found.lost) <= bound + (allocator == OTHERS[0])
        core = process.core()
        recorder.assert_same_blocks(recorder.found_in(core), recorder.truth_of(core))
        data = report("report", core)
        assert not data["damage"] and not data["death"]


def test_redis_after_flushall(spawn, tmp_path):
    server = builds.copy_to(tmp_path, "/usr/bin/redis-check-rdb").rename(tmp_path / "redis-server")
    process = spawn(server, *redis_options(tmp_path / "s"), conf="")
    wait_until((tmp_path / "s").exists)
    for request in (["debug", "populate", 300000, "key", 100], ["flushall"]):
        call("redis-cli", "-s", tmp_path / "s", *request)
        assert report("leaks", "-p", process.pid)["leaked_objects"] == 0
    assert report("arenas", process.core())["live"] < 4 << 20


def test_a_jvms_core_is_whole(ready, tmp_path, kernel_cores):
    (tmp_path / "Idle.java").write_text("""class Idle {
        public static void main(String[] words) throws Exception {
            System.out.println("ok");
            System.in.read();
        }
    }""")
    process = ready("java", "-Xmx128m", tmp_path / "Idle.java", preload=None)
    assert not report("report", process.core())["partial"]
