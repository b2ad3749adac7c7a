"""A report on a crash opens with why the process died. Each cause is known by construction."""

import re
import resource
import signal

import pytest

from support import builds
from support.process import crash
from support.tools import DEBIAN_JEMALLOC, MIB, call, report, run

SECRET = "confidential"
PROGRAM = r"""
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>
#define OWN __attribute__((noipa))
struct Stats { long ticks; };
struct Peer { Stats *stats; char name[24]; Stats *spare; };
struct Shape { virtual void draw() = 0; virtual ~Shape() { asm volatile("" ::: "memory"); } long pad[4]; };
struct Box : Shape { void draw() {} };
struct Oops {};
Stats totals;
std::vector<Peer *> peers;
std::vector<char *> pages;
std::vector<char> growing;
Peer *current;
volatile long sink, zero;
std::string secret() { std::string text = "laitnedifnoc"; return {text.rbegin(), text.rend()}; }
OWN void touch(Peer *peer) { peer->stats->ticks++; }
OWN void touch_spare(Peer *peer) { peer->spare->ticks++; }
OWN void release(void *block) { free(block); sink = 1; }
OWN void odd(long depth);
OWN void even(long depth) { odd(depth + 1); sink = depth; }
OWN void odd(long depth) { even(depth + 1); sink = depth; }
OWN void begin() { even(0); sink = 1; }
OWN void large_frame() { volatile char room[64 << 20]; room[zero] = 1; }
OWN void smash(const char *text) { char room[8]; strcpy(room, text); sink = room[zero]; }
OWN void ask(size_t size) { memset(malloc(size), 1, 8 + zero); sink = size; }
OWN void on_fault(int) { abort(); }
OWN void raise_again(int number) { signal(number, SIG_DFL); raise(number); }
OWN void with_info(int number, siginfo_t *, void *) { abort(); }
OWN void fail(std::string how, long size) {
    std::string line = secret() + secret() + secret();
    if (how == "null") peers[3]->stats = nullptr, touch(peers[3]);
    if (how == "wild") peers[3]->stats = (Stats *)0xdeadbeefdeadbeef, touch(peers[3]);
    if (how == "unmapped") peers[3]->stats = (Stats *)0x12345678, touch(peers[3]);
    if (how == "constant") *(volatile char *)"text" = 0;
    if (how == "divide") sink = sink / zero;
    if (how == "assert") assert(peers.size() == 7);
    if (how == "abort") abort();
    if (how == "throw") throw std::runtime_error("the disk is full");
    if (how == "throw data") throw std::runtime_error(secret());
    if (how == "throw own") throw Oops();
    if (how == "rethrow") std::rethrow_exception(std::make_exception_ptr(std::out_of_range("far")));
    if (how == "new") growing.resize(size);
    if (how == "too long") growing.reserve(-1);
    if (how == "malloc") ask(size);
    while (how == "fill") pages.push_back(new char[4000]());
    while (how == "grow") growing.resize(growing.size() * 2 + 1);
    if (how == "recurse") begin();
    if (how == "recurse in a thread") std::thread(begin).join();
    if (how == "large frame") large_frame();
    if (how == "smash") smash(std::string(64, 'x').c_str());
    if (how == "freed") release(peers[3]), peers[3]->stats = nullptr, touch(peers[3]);
    if (how == "reused") release(peers[3]), pages.push_back(strdup(line.c_str())), touch(peers[3]);
    if (how == "field") strcpy(peers[3]->name, (secret() + secret() + "abcdefg").c_str()), touch_spare(peers[3]);
    if (how == "twice") current = peers[3], peers[3] = nullptr, release(current), release(current), abort();
    if (how == "inside") release(peers[3]->name + 1);
    if (how == "pure") { Shape *shape = new Box; shape->~Shape(); ((Shape *volatile)shape)->draw(); }
    if (how == "cut file") sink = *(volatile char *)mmap(0, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
    sink = 0;
}
int main(int, char **words) {
    static char room[1 << 16];
    stack_t other = {room, 0, sizeof room};
    sigaltstack(&other, nullptr);
    std::string handler = words[3];
    struct sigaction action = {};
    action.sa_flags = SA_ONSTACK | (handler == "info" ? SA_SIGINFO : 0);
    action.sa_handler = handler == "abort" ? on_fault : handler == "raise" ? raise_again : SIG_DFL;
    if (handler == "info") action.sa_sigaction = with_info;
    for (int number : {SIGSEGV, SIGFPE, SIGQUIT}) sigaction(number, &action, nullptr);
    pages.reserve(9);
    for (int i = 0; i < 99; i++) peers.push_back(new Peer{&totals, "guest", &totals});
    fail(words[1], atol(words[2]));
    write(1, "ok\n", 3);
    pause();
}
"""
ALLOCATORS = {"glibc": None, "jemalloc": DEBIAN_JEMALLOC}
LIMIT = {"as": 256 * MIB}


def program(*flags):
    return builds.from_cxx("dies", PROGRAM, "-O2", "-fno-builtin", "-fstack-protector", *flags)


@pytest.fixture
def die(tmp_path, kernel_cores):
    def core_of(how, size=0, handler="none", flags=(), **options):
        return crash(tmp_path, program(*flags), how, size, handler, **options)

    return core_of


def read(core, *options):
    data = report("report", core, *options, status=(0, 3))
    return data, data["death"], data["conclusions"][0]


@pytest.mark.parametrize(
    ("how", "kind", "frame", "address", "words"),
    [
        ("null", "null_pointer", "touch", "0x0", "`stats` of the `Peer`"),
        ("wild", "wild_pointer", "touch", None, "a wild pointer"),
        ("unmapped", "unmapped_address", "touch", "0x12345678", "not mapped"),
        ("divide", "signal", "fail", None, "SIGFPE"),
        ("assert", "assertion", "fail", None, "Assertion `peers.size() == 7' failed"),
        ("abort", "abort", "fail", None, "left no message"),
        (
            "throw",
            "exception",
            "fail",
            None,
            '`std::runtime_error` was not caught. The message was "the disk',
        ),
        ("throw own", "exception", "fail", None, "`Oops` was not caught"),
        ("rethrow", "exception", "fail", None, "`std::out_of_range` was not caught"),
        ("too long", "absurd_request", "fail", None, "`std::length_error`"),
        ("smash", "stack_smashed", "smash", None, "stack smashing detected"),
        ("inside", "invalid_free", "release", None, "invalid pointer"),
    ],
)
def test_a_plain_cause_gets_no_story(die, how, kind, frame, address, words):
    data, death, opening = read(die(how))
    assert (death["kind"], death["frame"], death["address"]) == (kind, frame, address)
    assert words in opening and death["certain"] and not data["damage"]
    assert not re.search("freed|overflow|probably", opening)


def test_an_address_that_is_mapped(die):
    _, death, opening = read(die("constant"))
    assert death["kind"] == "protected_address" and "wrote to" in opening
    _, death, opening = read(die("cut file"))
    assert death["signal"] == "SIGBUS" and "cut short" in opening


@pytest.mark.parametrize("handler", ["abort", "raise", "info"])
def test_the_fault_behind_a_handler(die, handler):
    for how, name, frame in [("unmapped", "SIGSEGV", "touch"), ("divide", "SIGFPE", "fail")]:
        core = die(how, handler=handler)
        death = report("threads", core)["death"]
        assert (death["signal"], death["frame"]) == (name, frame)
        assert "own handler" in death["sentence"]
    assert report("threads", die("recurse", handler=handler))["death"]["kind"] == "stack_overflow"
    assert read(die("reused", handler=handler))[1]["kind"] == "reused_block"


@pytest.mark.parametrize(
    ("number", "handler"),
    [
        (signal.SIGABRT, "none"),
        (signal.SIGSEGV, "none"),
        (signal.SIGSEGV, "raise"),
        (signal.SIGQUIT, "info"),
        (None, "none"),
    ],
)
def test_a_core_that_was_asked_for_is_no_crash(ready, kernel_cores, number, handler):
    process = ready(program(), "live", 0, handler, preload=None, conf=None)
    if number:
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        process.popen.send_signal(number)
        process.popen.wait(60)
    data, death, _ = read(next(process.folder.glob("core*")) if number else process.gcore())
    assert death is None and "crash" not in " ".join(data["conclusions"])
    assert not data["threads"]["threads"][0]["crashed"] and not data["damage"]


def test_a_core_from_gdb_is_a_crash_only_at_a_fault(tmp_path):
    for stop, kind in [("-ex=break touch", None), ("-ex=echo", "null_pointer")]:
        steps = [stop, "-ex=run null 0 none", f"-ex=gcore {tmp_path}/core"]
        call("gdb", "-nx", "-batch", *steps, program())
        death = report("threads", tmp_path / "core")["death"]
        assert (death and death["kind"]) == kind


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_request_that_is_absurd(die, allocator):
    core = die("new", 3 << 30, preload=ALLOCATORS[allocator], limits=LIMIT)
    data, death, opening = read(core)
    assert (death["kind"], death["requested_bytes"]) == ("absurd_request", 3 << 30)
    assert "3.0 GiB" in opening and "std::bad_alloc" in opening and len(data["conclusions"]) == 1


def test_a_heap_that_is_full(die):
    data, death, _ = read(die("fill", limits={"as": 64 * MIB}))
    assert (death["kind"], death["requested_bytes"]) == ("heap_full", 4000)
    assert data["conclusions"][1].startswith("The global `pages` holds")


def test_a_buffer_that_doubles_is_no_absurd_request(die):
    data, death, _ = read(die("grow", limits={"as": 160 * MIB}))
    assert (death["kind"], death["requested_bytes"]) == ("heap_full", 128 * MIB - 1)
    assert "`growing`" in data["conclusions"][1]


@pytest.mark.parametrize(
    ("size", "kind"), [(64 * MIB - 1, "heap_full"), (64 * MIB, "absurd_request")]
)
def test_malloc_that_returned_null(die, size, kind):
    _, death, opening = read(die("malloc", size, limits={"as": 48 * MIB}))
    assert (death["kind"], death["requested_bytes"], death["frame"]) == (kind, size, "ask")
    assert "probably" in opening and "ENOMEM" in opening


@pytest.mark.parametrize("how", ["recurse", "recurse in a thread"])
def test_a_recursion(die, how):
    _, death, _ = read(die(how, limits={"stack": MIB}))
    recursion = death["recursion"]
    assert sorted(recursion["functions"]) == ["even", "odd"] and recursion["start"] == "begin"
    # Each of the two functions has a frame of 16 bytes.
    assert 0.95 * MIB / 32 < recursion["depth"] <= MIB / 32


def test_a_frame_that_is_too_large(die):
    _, death, opening = read(die("large frame"))
    assert (death["kind"], death["frame"]) == ("stack_overflow", "large_frame")
    assert death["recursion"] is None and "64.0 MiB" in opening


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_freed_block_has_referrers(die, allocator):
    core = die("freed", preload=ALLOCATORS[allocator])
    data, death, _ = read(core)
    block = death["block"]
    assert (death["kind"], death["certain"]) == ("use_after_free", True)
    assert (block["type"], block["field"], block["holders"]) == ("Peer", "stats", ["peers"])
    trace = report(*data["findings"][0]["command"].split()[1:], status=(0, 3))
    assert trace["allocation"]["state"] != "live" and trace["allocation"]["type"] == "Peer"
    assert trace["referrers"][0]["holder"] == "peers"


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_block_that_was_freed_twice(die, allocator):
    data, _, _ = read(die("twice", preload=ALLOCATORS[allocator]))
    opening = " ".join(data["conclusions"][:2])
    assert re.search("(double free|freed twice).*`current` still points", opening)


def test_an_overflow_within_an_object(die):
    _, death, _ = read(die("field"))
    assert death["kind"] == "overflow" and not death["certain"]
    assert (death["overflowed_block"]["field"], death["block"]["field"]) == ("name", "spare")


def test_a_sampled_block_says_where_it_was_allocated(die):
    core = die("field", preload=DEBIAN_JEMALLOC, env={"MALLOC_CONF": "prof:true,lg_prof_sample:0"})
    assert "allocated in `main`" in read(core)[2]


@pytest.mark.parametrize("how", ["throw data", "reused"])
def test_data_is_shown_only_on_request(die, how):
    core = die(how)
    as_address = SECRET[:8].encode()[::-1].hex()
    for form in ("text", "json", "html"):
        output = run("report", core, "-f", form).stdout + run("threads", core).stdout
        assert SECRET not in output and as_address not in output
    assert re.search(f"{SECRET}|{as_address}", read(core, "--show-contents")[2])


def test_threads_opens_with_the_death(die):
    assert run("threads", die("null")).stdout.startswith(
        "- The process crashed with SIGSEGV at address 0x0 in `touch`"
    )


def test_an_allocator_that_cannot_be_read(die):
    assert read(die("null", preload="libmimalloc.so.2"))[1]["kind"] == "null_pointer"


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [("-static",), ("-static", "-s"), ("-s",), ("-O0",)], ids="".join)
def test_other_builds(die, flags):
    kinds = {"assert": "assertion", "throw": "exception", "recurse": "stack_overflow"}
    kinds |= {"reused": "reused_block", "freed": "use_after_free", "twice": "double_free"}
    assert {how: read(die(how, flags=flags))[1]["kind"] for how in kinds} == kinds


@pytest.mark.matrix
def test_clang_and_its_library(tmp_path, kernel_cores):
    built = builds.from_cxx(
        "dies", PROGRAM.replace("noipa", "noinline"), "-stdlib=libc++", compiler="clang++"
    )
    for how, message in [("throw", "the disk is full"), ("rethrow", "far")]:
        assert read(crash(tmp_path, built, how, 0, "none"))[1]["message"] == message
    death = read(crash(tmp_path, built, "new", 3 << 30, "none", limits=LIMIT))[1]
    assert death["requested_bytes"] == 3 << 30


RUST = """#[inline(never)] fn pick(list: &[u8], at: usize) -> u8 { list[at] }
#[inline(never)] fn dive(depth: u64) -> u64 { std::hint::black_box(dive(depth + 1)) + 1 }
#[inline(never)] fn ask(size: usize) -> Vec<u8> { Vec::with_capacity(size) }
fn main() {
    let how = std::env::args().nth(1).unwrap();
    if how == "panic" { println!("{}", pick(how.as_bytes(), 99)); }
    if how == "dive" { println!("{}", dive(0)); }
    std::hint::black_box(ask(how.parse().unwrap()));
}"""


@pytest.mark.matrix
@pytest.mark.parametrize("flag", ["-g", "-Cstrip=symbols"])
def test_rust(tmp_path, kernel_cores, flag):
    (tmp_path / "dies.rs").write_text(RUST)
    call("rustc", "-O", "-Awarnings", "-Cpanic=abort", flag, "dies.rs", cwd=tmp_path)
    panic, dive, ask = (
        read(crash(tmp_path, tmp_path / "dies", how, limits=LIMIT, env={"RUST_BACKTRACE": 0}))[1]
        for how in ("panic", "dive", 3 << 30)
    )
    assert (panic["kind"], panic["subject"]) == ("panic", "dies.rs:1:58")
    assert (dive["kind"], dive["signal"]) == ("stack_overflow", "SIGSEGV")
    assert ask["kind"] in ("absurd_request", "allocation_failed")
    if flag == "-g":
        assert (panic["frame"], ask["frame"], ask["requested_bytes"]) == (
            "dies::pick",
            "dies::ask",
            3 << 30,
        )
