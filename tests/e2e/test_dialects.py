"""The heap profiles of other programs, and answers that are empty."""

import re

import pytest

from support import builds
from support.profiles import profile_of, schema
from support.tools import MIB, build_id, call, flat, pprof, refusal, report, run

FILL = "void *malloc(); void *fill() { return malloc(1 << 24); } int main() { return !fill(); }"
MAPS = """
MAPPED_LIBRARIES:
00400000-00402000 r-xp 00000000 08:01 11 /opt/server
7f0000000000-7f0000010000 r-xp 00000000 08:01 12 /opt/libjemalloc.so.2
"""
STACKS = """heap_v2/1
  t*: 3: 3072 [0: 0]
@ 0x7f0000001100 0x401101 0x401301
  t*: 2: 2048 [0: 0]
@ 0x7f0000001100 0x401201 0x401301
  t*: 1: 1024 [0: 0]
"""
SITES = {"server+0x1100": (2, 2048), "server+0x1200": (1, 1024)}


def read(text, *options, **more):
    return report("-", *options, input=text, **more)


def pprof_total(path, index):
    text = pprof("-top", "-unit=B", "-symbolize=none", f"-sample_index={index}", path)
    return int(re.search(r"of (\d+)B? total", text).group(1))


def test_dialects_of_heap_v2():
    objects = STACKS.replace("2048 [0: 0]\n", "2048 [0: 0]\n  f: 900 1000 1024 20 0 0\n")
    assert flat(read(objects + MAPS)) == SITES
    brief = "MAPPED_LIBRARIES:\nbuild=/opt\n400000-402000: $build/server\n7f0000000000-7f0000010000: /libjemalloc.2.dylib\n"
    assert flat(read(STACKS + brief)) == SITES
    without = read(STACKS)
    assert flat(without) == {"0x401100": (2, 2048), "0x401200": (1, 1024)}
    assert without["warning_codes"] == ["no_mappings"]


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
@pytest.mark.parametrize("lg_period", [0, 12, 19])
def test_a_real_dump_without_mappings_is_whole_until_it_is_cut(start, jemalloc, lg_period):
    conf = f"prof:true,lg_prof_sample:{lg_period}"
    text = start("known", "mixed=30000", jemalloc=jemalloc, conf=conf).dump().read_text()
    stacks = text.partition("\nMAPPED")[0]
    total = read(text)["total"]
    assert read(stacks)["total"] == total
    # jemalloc rounds each row, and the header, to a whole sample, which is worth a period at most.
    rounding = (stacks.count("\n@") + 1) * (1 << lg_period) / 2 + total / 10000
    for stack in re.finditer("^@", stacks, re.M):
        cut = read(stacks[: stack.start()], status=(0, 3))
        assert cut["partial"] or total - cut["total"] <= rounding


def test_gperftools(tmp_path):
    program = builds.from_text("fill", FILL, "-w")
    call(program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": tmp_path / "a"})
    (dump,) = tmp_path.glob("a.*.heap")
    data = report(dump)
    assert flat(data)["fill"] == (1, 16 * MIB) and data["total"] == pprof_total(dump, 1)


@pytest.mark.parametrize(("count", "size"), [(6, 1024), (24, 512), (1, 8), (3, 64 * MIB)])
def test_a_row_of_the_older_text_is_rounded_as_pprof_does(tmp_path, count, size):
    """The first two estimates are a millionth short of a whole number."""
    row = f"{count}: {count * size} [0: 0] @"
    (tmp_path / "dump").write_text(f"heap profile: {row} heap/1048576\n{row} 0x401000\n")
    assert report(tmp_path / "dump")["total"] == pprof_total(tmp_path / "dump", 1)


def test_gos_text(tmp_path):
    (tmp_path / "main.go").write_text("""package main
import ("os"; "runtime"; "runtime/pprof")
var kept [][]byte
//go:noinline
func hold() { for i := 0; i < 20000; i++ { kept = append(kept, make([]byte, i%3000)) } }
// pprof has no alloc_space unless a sample was freed, and 64 MiB is sure to be sampled.
func litter() { kept = append(kept, make([]byte, 64<<20)); kept = nil }
func main() { litter(); hold(); runtime.GC(); pprof.Lookup("heap").WriteTo(os.Stdout, 1) }
""")
    dump = tmp_path / "go.txt"
    dump.write_text(call("/usr/bin/go", "run", "main.go", cwd=tmp_path).stdout)
    data = report(dump)
    assert data["sites"][0]["name"] == "main.hold" and data["sites"][0]["line"] == 5
    assert data["warnings"] == []
    # Go's exp and the C library's may differ in their last bit, and each row is rounded down.
    rows = dump.read_text().count("] @ 0x")
    for kind in ("inuse_space", "inuse_objects", "alloc_space"):
        assert data["totals"][kind] == pytest.approx(pprof_total(dump, kind), abs=rows)


def test_folded_stacks(stored):
    folded = run(stored, "-f", "folded", "--focus", "^site_").stdout
    assert run("-", "-f", "folded", input=folded).stdout == folded
    data = read(
        "Content-Length: 31\nmain;fill[inline];je_malloc 2048\nmain;a b<0000000000002a60> 1024\n"
    )
    assert flat(data) == {"fill": (0, 2048), "a b": (0, 1024)}
    assert data["warning_codes"] == ["unit_assumed", "passed_over"]
    assert "line 2 " in refusal("-", input="a;b 1\na;c 1,024\na;d 2\n")
    assert "two values" in refusal("-", input="a;b 1 2\na;c 3 4\n")


def foreign(stacks, comments=(), types=(("inuse_space", "bytes"),), **fields):
    """`stacks` maps names, innermost first, to values."""
    strings = {"": 0}
    message = schema.Profile()

    def string(text):
        return strings.setdefault(text, len(strings))

    for kind, unit in types:
        message.sample_type.add(type=string(kind), unit=string(unit))
    for name in {name for stack in stacks for name in stack}:
        message.function.add(id=string(name), name=string(name))
        message.location.add(id=string(name)).line.add(function_id=string(name))
    for stack, values in stacks.items():
        message.sample.add(location_id=map(string, stack), value=values)
    message.comment.extend(map(string, comments))
    for field, value in fields.items():
        setattr(message, field, string(value) if isinstance(value, str) else value)
    message.period_type.type, message.period_type.unit = string("space"), string("bytes")
    message.string_table.extend(strings)
    return message


def stacks_of(message):
    data = run("-", "-f", "folded", input=message.SerializeToString(), text=False)
    return data.stdout.decode().splitlines()


def test_drop_frames_and_the_allocators_frames():
    stacks = {("inner", "pool::get(int)", "fill", "main"): [8], ("pool::kept", "pool::run"): [4]}
    patterns = {"drop_frames": r"^(?:pool\:\:\w+|x\[\])$", "keep_frames": "pool::kept"}
    assert stacks_of(foreign(stacks, **patterns)) == ["main;fill 8", "pool::run;pool::kept 4"]
    assert "inner" in stacks_of(foreign(stacks, drop_frames="(.{999}){999}"))[0]
    own = ("prof_backtrace_impl", "_rjem_je_prof_tctx_create", "imalloc_body", "_rjem_malloc")
    assert stacks_of(foreign({(*own, "fill", "main"): [8]})) == ["main;fill 8"]
    assert stacks_of(foreign({("malloc", "main"): [8]}, types=[("cpu", "count")])) == [
        "main;malloc 8"
    ]


def test_the_header_of_anothers_file():
    comments = [f"executableInfo=3;{i};0" for i in range(16)] + ["made at noon"]
    types = [("objects", "count"), ("space", "bytes")]
    data = foreign({("fill",): [4, 4 * MIB]}, comments, types, period=1 << 19).SerializeToString()
    text = run("-", input=data, text=False).stdout.decode()
    assert "4.0 MiB" in text and "made at noon" in text
    assert "executableInfo" not in text and "give or take" not in text
    assert set(comments) <= set(profile_of("-", input=data).comments)


@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-Wl,-Ttext=0x20000"])
@pytest.mark.parametrize("limits", [(0, 2**64 - 1), (0, 0), (0x7F00 << 32, 0x7F01 << 32)])
def test_addresses_as_they_were_linked(flag, limits):
    program = builds.from_text("fill", FILL, "-w", flag)
    address = re.search(r"(\w+):.*call.*<malloc", call("objdump", "-d", program).stdout).group(1)
    message = foreign({})
    message.string_table.extend([str(program), build_id(program)])
    count = len(message.string_table)
    message.mapping.add(
        id=1, memory_start=limits[0], memory_limit=limits[1], filename=count - 2, build_id=count - 1
    )
    message.location.add(id=1, mapping_id=1, address=int(address, 16) + 4)
    message.sample.add(location_id=[1], value=[2048])
    assert stacks_of(message) == ["fill 2048"]


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_a_debug_file_alone(tmp_path, flag):
    program = builds.copy_to(tmp_path, builds.from_text("fill", FILL, "-w", flag))
    env = {"LD_PRELOAD": builds.DEBIAN_JEMALLOC, "MALLOC_CONF": "prof:true,prof_final:true"}
    call(program, cwd=tmp_path, env=env)
    (dump,) = tmp_path.glob("*.heap")
    debug = tmp_path / "symbols/fill.debug"
    debug.parent.mkdir()
    call("objcopy", "--only-keep-debug", program, debug)
    if flag == "-no-pie":
        assert "fill" in flat(read(dump.read_text().partition("MAPPED")[0], "--exe", program))
    program.unlink()
    for given in (["--exe", debug], [debug], ["--debug-dir", debug.parent]):
        data = report(*given, dump)
        assert flat(data)["fill"] == (1, 16 * MIB) and "binary_unverified" in data["warning_codes"]


@pytest.mark.parametrize(
    ("stacks", "code", "total"),
    [
        ("", "nothing_sampled", 0),
        ("@\n  t*: 2: 2048 [0: 0]\n", "no_frames", 2048),
        ("@ 0x7f0000001100\n  t*: 2: 2048 [0: 0]\n", "no_callers", 2048),
    ],
)
def test_an_empty_answer_says_why(stacks, code, total):
    data = read(f"heap_v2/1\n  t*: 0: 0 [0: 0]\n{stacks}{MAPS}")
    assert data["total"] == total and code in data["warning_codes"]
