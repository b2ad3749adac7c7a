"""Dumps inside other text, and inside wrappings."""

import base64
import bz2
import gzip
import io
import json
import re
import tarfile
import zipfile

import pytest

from support import builds
from support.heap_text import raw_heap
from support.tools import MIB, call, flat, refusal, report, run


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    source = "void *malloc(); void *fill() { return malloc(1 << 24); } int main() { malloc(5000); return !fill(); }"
    env = {
        "LD_PRELOAD": builds.DEBIAN_JEMALLOC,
        "MALLOC_CONF": "prof:true,prof_final:true,lg_prof_sample:8",
    }
    call(builds.from_text("app", source, "-w"), cwd=folder, env=env)
    return next(folder.glob("*.heap")).read_text()


@pytest.fixture
def read(tmp_path):
    def read_data(data, *options, command=(), how=report, **more):
        (tmp_path / "file").write_bytes(data.encode() if isinstance(data, str) else data)
        return how(*command, tmp_path / "file", *options, **more)

    return read_data


def prefixed(prefix, text):
    return "".join(prefix.format(i + 95) + line for i, line in enumerate(text.splitlines(True)))


def tar(members, mode="w"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as archive:
        for index, (name, content) in enumerate(members.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 10**9 + 60 * index
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


AROUND = {
    "banner": lambda text: 'Defaulted container "web"; it starts heap_v2/256\n' + text,
    "http": lambda text: "HTTP/1.1 200 OK\r\nContent-Length: 31\r\n\r\n" + text,
    "fence": lambda text: f"Here it is:\n```text\n{text}```\nThanks, and 1000 regards",
    "below": lambda text: text + "connection closed",
    "time": lambda text: prefixed("2030-01-01T00:00:00.{}Z ", text),
    "compose": lambda text: prefixed("web-1  | ", text),
    "syslog": lambda text: prefixed("Jan  1 00:00:01 host app[{}]: ", text),
    "grep": lambda text: prefixed("app.log:{}:", text),
    "quote": lambda text: prefixed("> ", text),
    "comment": lambda text: prefixed("# ", text),
    "first line only": lambda text: "[INFO] dump: " + text,
    "mixed log": lambda text: prefixed("[{}] ", text.replace("\n@", "\nGET /index 200\n@")),
    "json log": lambda text: (
        "{}\n" + "".join(json.dumps({"log": line, "n": 1}) + "\n" for line in text.splitlines(True))
    ),
    "gzip below http": lambda text: b"HTTP/2 200\r\n\r\n" + gzip.compress(text.encode()),
    "base64 in a fence": lambda text: b"see\n```\n%s```\n" % base64.encodebytes(text.encode()),
    "archive with more": lambda text: zipped({"README": b"hi", "d/\xe9.heap": text.encode()}),
}
WRAPPINGS = {
    "no-break spaces": lambda data: data.replace(b" ", b"\xc2\xa0"),
    "Latin-1 spaces": lambda data: data.replace(b"  t", b"\xa0\xa0t"),
    "json string": lambda data: json.dumps({"profile": data.decode()}),
    "indented json": lambda data: json.dumps({"a": [{"profile": data.decode()}]}, indent=2),
    "json lines": lambda data: json.dumps({"lines": data.decode().splitlines()}),
    "bzip2": bz2.compress,
    "base64": base64.encodebytes,
    "one line of base64": lambda data: base64.urlsafe_b64encode(gzip.compress(data)),
    "wide base64": lambda data: base64.encodebytes(data).decode().encode("utf-16"),
    "tar": lambda data: tar({"a.heap": data, "._a.heap": b"\0\5\26\7"}),
    "tar.xz": lambda data: tar({"a.heap.gz": gzip.compress(data)}, "w:xz"),
    "nested": lambda data: base64.encodebytes(zipped({"in.tgz": tar({"a": data}, "w:gz")})),
}


@pytest.mark.parametrize("name", AROUND)
def test_a_dump_inside_other_text(text, read, name):
    plain, data = read(text), read(AROUND[name](text))
    assert data["sites"] == plain["sites"] and plain["sites"][0]["name"] == "fill"
    assert set(data["warning_codes"]) == {"passed_over", *plain["warning_codes"]}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_wrappings(text, read, name):
    assert read(WRAPPINGS[name](text.encode())) == read(text)


def test_json_that_is_cut(text, read):
    log = "".join(f"app | {json.dumps({'log': line})}\n" for line in text.splitlines())
    assert read(log) == read(text)
    data = read(log[:-9], status=3)
    assert data["total"] == read(text)["total"] and "JSON log is cut" in " ".join(data["warnings"])
    assert "JSON string that holds this dump is cut" in read(
        json.dumps({"log": text})[:-9], how=refusal
    )


def test_a_core_in_an_archive(start, read):
    core = start("known").core()
    assert flat(read(tar({"core": core.read_bytes()}, "w:gz"))) == flat(report(core))


def series(count):
    return {f"jeprof.7.{i}.i{i}.heap": raw_heap({("fill",): (i + 1) * MIB}) for i in range(count)}


def test_two_dumps_are_never_added_up(read):
    both = b"".join(series(2).values())
    data = read(both)
    assert data["total"] == 2 * MIB and data["warning_codes"] == ["several_dumps"]
    assert read(both, command=["trend"])["sites"][0]["values"] == [MIB, 2 * MIB]


def test_the_mixed_lines_of_two_processes_are_refused(text, read):
    lines = text.splitlines(True)
    mixed = ["a | " + line for line in lines[:3]] + ["b | " + line for line in lines[:3]]
    stacks = "".join(lines[3:]).partition("MAPPED")[0]
    mixed += [prefixed("a | ", stacks), prefixed("b | ", "".join(lines[3:]))]
    assert "two dumps are mixed" in read("".join(mixed), how=refusal)


@pytest.mark.parametrize("pack", [tar, zipped])
def test_an_archive_is_a_folder_for_trend(read, pack):
    archive = pack({**dict(sorted(series(12).items())), "notes.txt": b"hello"})
    assert "'heapinspect trend'" in read(archive, how=refusal)
    values = read(archive, command=["trend"])["sites"][0]["values"]
    assert values == [(i + 1) * MIB for i in range(12)]


def test_what_was_shortened_or_cut_is_partial(text, read):
    stacks = re.findall(r"@.*\n(?:  t.*\n)+", text)
    largest = next(stack for stack in stacks if "16777216" in stack)
    assert read(text.replace(largest, "[...]\n"), status=3)["total"] < MIB
    assert read(prefixed("> ", text.replace(largest, "")), status=3)["total"] < MIB
    assert read(text.replace(largest, "").partition("MAPPED")[0], status=3)["total"] < MIB
    assert read(text.partition("MAPPED")[0])["total"] == read(text)["total"]
    archive = tar({"a": text.encode(), "b": bytes(90000)})[:-50000]
    assert "archive is cut" in " ".join(read(archive, status=3)["warnings"])


def test_each_limit_is_named(text, read):
    data = text.encode()
    assert "3 layers" in read(
        gzip.compress(gzip.compress(gzip.compress(gzip.compress(data)))), how=refusal
    )
    for _ in range(5):
        data = zipped({"in": data})
    assert "4 wrappings" in read(data, how=refusal)
    assert "65,536 frames" in read("heap_v2/1\n@" + " 0x1" * 65537 + "\n", how=refusal)
    assert "65,536 frames" in read("a;" * 65536 + "a 1\n", how=refusal)
    bomb = gzip.compress(tar({f"{i}": bytes(50 * MIB) for i in range(6)}, "w:gz"))
    assert "500 times" in read(bomb, how=refusal)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"JAVA PROFILE 1.0.2\0", "Java heap dump"),
        (b"desc: (none)\ncmd: ./a\ntime_unit: i\n", "Massif"),
        (gzip.compress(b"v 10400 3\nX ./a\n"), "heaptrack"),
        (b"___ Begin jemalloc statistics ___\nVersion: 5\n", "jemalloc's statistics"),
        (b"Total: 3.0 MB\n 3.0 100.0% 100.0% 3.0 100.0% fill\n", "jeprof or pprof printed"),
        (b"goroutine profile: total 1\n1 @ 0x1\n", "Go profile"),
        (zipped({"a.hprof": b"JAVA PROFILE 1.0.2\0"}), "a.hprof: this is a Java"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(read, data, name):
    assert name in read(data, how=refusal)


def test_as_jeprofs_users_type_it(text, tmp_path):
    program = re.search(r"/\S+/app$", text, re.M).group()
    dump = tmp_path / "x.heap"
    dump.write_text(text.replace(program, "/gone/app"))
    assert report(program, dump)["sites"][0]["name"] == "fill"
    assert "fill" in {row["stack"][0] for row in report("diff", program, dump, dump)["stacks"]}
    several = run(dump, dump, status=2).stderr
    assert "diff" in several and "trend" in several
    assert "-f svg" in run("--svg", program, dump, status=2).stderr
    for typed, meant in (("hodlers", "holders"), ("leak", "leaks"), ("dif", "diff")):
        assert f"'heapinspect {meant}'" in run(typed, dump, status=2).stderr
        assert f"'heapinspect {meant}'" in run(typed, status=2).stderr


@pytest.mark.parametrize("again", [1, 2, 3, 7])
def test_lines_that_a_log_has_twice_count_once(text, read, again):
    lines = text.splitlines(True)
    retry = lines.index("MAPPED_LIBRARIES:\n") - 1
    log = prefixed("app {} | ", "".join(lines[:retry] + lines[retry - again :]))
    assert flat(read(log)) == flat(read(text))


@pytest.mark.parametrize("separator", [";", "; "])
def test_the_semicolon_of_a_rust_array_ends_no_frame(read, separator):
    stacks = [["main", "Vec<[[u8; 4]; 2]>::grow 64"], ["[unknown]", "odd]", "fill 32"]]
    data = read("".join(separator.join(stack) + "\n" for stack in stacks))
    assert [row["stack"] for row in data["stacks"]] == [
        ["Vec<[[u8; 4]; 2]>::grow", "main"],
        ["fill", "odd]", "[unknown]"],
    ]
