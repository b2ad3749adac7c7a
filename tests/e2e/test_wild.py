"""Unmodified programs that bundle or link jemalloc, each against its own figures or a planted load."""

import json
import os
import re
import shutil
import socket
import time
from pathlib import Path

import pytest

from support.process import is_listening, read_line, wait_until
from support.redis import redis_options
from support.tools import MIB, ROOT, call, heaps_of, report

pytestmark = pytest.mark.wild
STRIPPED = pytest.mark.parametrize("stripped", [False, True], ids=["as shipped", "stripped"])
# Nothing is given back between the program's figure and ours.
QUIET = "dirty_decay_ms:-1,muzzy_decay_ms:-1,background_thread:false"


def conda(package):
    return Path(call(ROOT / "fixtures/conda-program", package, timeout=900).stdout.strip())


def copy(source, destination, stripped):
    if stripped:
        call("strip", "-o", destination, source)
    else:
        shutil.copy(source, destination)
    return destination


def censuses(process):
    """Whole ones: of the process, and of its core."""
    assert len(heaps_of("jemalloc", "-p", process.pid)) == 1
    live = report("arenas", "-p", process.pid, "--allocator", "jemalloc")
    assert live["mappings"]["jemalloc"]["resident"] > 0
    return live, report("arenas", process.core(), "--allocator", "jemalloc")


def wait_until_idle(process):
    def ticks():
        return Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[1].split()[11:13]

    wait_until(lambda: (before := ticks(), time.sleep(0.5)) and ticks() == before, 120)


def start_redis(spawn, tmp_path, package, stripped):
    prefix = Path("/usr") if package == "debian" else conda(package)
    source = prefix / "bin/redis-check-rdb"  # the server, which goes by the name that it is run as
    server = copy(source, tmp_path / "redis-server", stripped)
    options = redis_options(tmp_path / "s")
    process = spawn(server, *options, conf=QUIET, env={"LD_LIBRARY_PATH": prefix / "lib"})
    wait_until(lambda: is_listening(tmp_path / "s"))
    return process


@STRIPPED
@pytest.mark.parametrize("package", ["redis-server=8.8.0", "valkey-server", "debian"])
def test_redis_and_valkey_equal_info_memory(spawn, tmp_path, package, stripped):
    process = start_redis(spawn, tmp_path, package, stripped)
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(tmp_path / "s"))
        client.sendall(b"debug populate 200000 key 300\r\n")
        assert client.recv(99) == b"+OK\r\n"
        # The figure is refreshed ten times a second, and asking for it allocates.
        time.sleep(1)
        live = report("arenas", "-p", process.pid, "--allocator", "jemalloc")
        client.sendall(b"info memory\r\n")
        figures = dict(re.findall(r"(allocator_\w+):(\d+)", client.recv(9999).decode()))
        assert live["allocated"] == pytest.approx(int(figures["allocator_allocated"]), rel=0.001)
        assert live["active"] == pytest.approx(int(figures["allocator_active"]), rel=0.001)
        found = censuses(process)
    for census in found:
        assert 200000 <= census["size_classes"][0]["objects"] <= 201000


def in_gdb(process, steps):
    """Only a test may run code in a process."""
    commands = (f"-ex={step}" for step in ["set language c", *steps])
    return call("gdb", "-nx", "-batch", "-p", process.pid, *commands).stdout


def assert_equals_its_statistics(process, prefix=""):
    names = ("allocated", "active", "retained")
    mallctl = f"((int (*)(char *, void *, void *, void *, unsigned long)){prefix}mallctl)"
    steps = ["set $at = (unsigned long *)((char *)$sp - 65536)", "set $text = (char *)($at + 2)"]
    calls = [
        ("epoch", "0, 0, $at, 8"),
        *((f"stats.{name}", "$at, $at + 1, 0, 0") for name in names),
    ]
    for name, arguments in calls * 2:
        steps += ["set $at[1] = 8", f'set {{char[{len(name) + 1}]}}$text = "{name}"']
        steps += [f"call {mallctl}($text, {arguments})", 'printf "figure %lu\\n", $at[0]']
    figures = re.findall(r"^figure (\d+)", in_gdb(process, steps), re.M)
    found = censuses(process)
    for census in found:
        assert [census[name] for name in names] == [int(figure) for figure in figures[-3:]]
    return found


@pytest.mark.parametrize(
    "command",
    [
        ["dig", "-f", "-"],
        ["toulbar2", "--stdin=cfn"],
        ["clickhouse-format"],
    ],
    ids=lambda command: command[0],
)
def test_debians_programs_equal_their_statistics(spawn, command):
    """Each waits for its input, and Debian ships it stripped."""
    process = spawn(*command, conf=QUIET)
    wait_until_idle(process)
    assert_equals_its_statistics(process)


@STRIPPED
def test_duckdb(spawn, tmp_path, stripped):
    """It bundles a commit between 5.3.0 and 5.3.1, with the bins of one and the sizes of the other."""
    prefix = conda("duckdb-cli=1.5.1")
    program = copy(prefix / "bin/duckdb", tmp_path / "duckdb", False)
    copy(prefix / "lib/libduckdb.so", tmp_path / "libduckdb.so", stripped)
    conf = f"tcache_max:4194304,{QUIET}"
    variables = {"LD_LIBRARY_PATH": f"{tmp_path}:{prefix}/lib", "DUCKDB_JE_MALLOC_CONF": conf}
    process = spawn(program, "-csv", "-noheader", conf=None, env=variables)
    process.tell("SELECT 1;")
    read_line(process.popen.stdout)
    assert str(tmp_path) in Path(f"/proc/{process.pid}/maps").read_text()
    # This build of DuckDB hardly uses its jemalloc, so the load is planted.
    malloc, free = "((void *(*)(long))duckdb_je_malloc)", "((void (*)(void *))duckdb_je_free)"
    sizes = (MIB, 2 * MIB, 4 * MIB)
    in_gdb(
        process,
        [f"call {malloc}({5 * MIB})", *(f"call {free}({malloc}({size}))" for size in sizes)],
    )
    assert report("info", "-p", process.pid)["heaps"][0]["version"].startswith("5.3.0-196-ga25b9b8")
    for census in assert_equals_its_statistics(process, "duckdb_je_"):
        assert census["live"] // MIB == 5 and census["thread_caches"] // MIB == 7


def send_message(process, **message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with os.fdopen(os.dup(process.popen.stdin.fileno()), "wb") as pipe:
        pipe.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


@STRIPPED
@pytest.mark.parametrize("name", ["ruff", "ty"])
def test_rust_language_servers_hold_their_documents(spawn, tmp_path, name, stripped):
    process = spawn(
        copy(conda(name) / "bin" / name, tmp_path / name, stripped), "server", conf=QUIET
    )
    capabilities = {"textDocument": {"diagnostic": {}}}
    send_message(
        process, id=1, method="initialize", params={"capabilities": capabilities, "rootUri": None}
    )
    send_message(process, method="initialized", params={})
    wait_until_idle(process)
    before = report("arenas", "-p", process.pid)["live"]
    for i in range(40):
        text = "#" * (MIB - 1) + "\n"
        document = {
            "uri": f"file://{tmp_path}/{i}.py",
            "languageId": "python",
            "version": 1,
            "text": text,
        }
        send_message(process, method="textDocument/didOpen", params={"textDocument": document})
    wait_until_idle(process)
    for census in censuses(process):
        (documents,) = (row for row in census["size_classes"] if row["size"] == MIB)
        assert documents["objects"] == 40
        assert census["live"] - before == pytest.approx(40 * MIB, rel=0.05)


@STRIPPED
@pytest.mark.parametrize("package", ["redis-server=8.8.0", "valkey-server", "debian"])
def test_servers_lose_nothing_and_their_keys_are_on_top(spawn, tmp_path, package, stripped):
    process = start_redis(spawn, tmp_path, package, stripped)
    for command in ("set", "lpush", "sadd", "hset", "zadd"):
        call(
            "redis-benchmark",
            "-s",
            tmp_path / "s",
            "-t",
            command,
            "-n",
            40000,
            "-r",
            20000,
            "-P",
            50,
            "-d",
            200,
        )
    for target in (lambda: ("-p", process.pid), lambda: (process.core(),)):
        source = target()
        leaks, top = report("leaks", *source), report("holders", *source)["holders"][0]
        assert leaks["leaked_bytes"] < leaks["live_bytes"] / 1000
        assert top["name"] == "server" and top["bytes"] > 0.85 * leaks["live_bytes"]


def test_valkey_names_the_void_pointer_that_hides_its_keys(spawn, tmp_path):
    process = start_redis(spawn, tmp_path, "valkey-server", stripped=False)
    call(
        "redis-benchmark",
        "-s",
        tmp_path / "s",
        "-t",
        "set",
        "-n",
        50000,
        "-r",
        50000,
        "-P",
        50,
        "-d",
        200,
    )
    data = report("types", process.core())
    assert {"serverDb", "hashtable", "aeFileEvent[]"} <= {row["name"] for row in data["types"]}
    assert data["hidden"][0]["field"].endswith(".entries")
    assert data["hidden"][0]["bytes"] > 30000 * 224  # so many of the keys differ


@pytest.mark.parametrize("python", ["python3.11-dbg", "/usr/bin/python3"])
def test_pythons_objects_go_by_their_classes(ready, python):
    source = """class Order:
    def __init__(self, i): self.lines = [{"price": i + 0.5} for _ in range(3)]
orders = [Order(i) for i in range(20000)]
print("ok", flush=True); input()"""
    data = report(
        "types", ready(python, "-c", source, conf="", env={"PYTHONMALLOC": "malloc"}).core()
    )
    counts = {row["name"]: row["objects"] for row in data["types"]}
    assert counts["Python Order"] == 20000 and 60000 <= counts["Python float"] < 60200
    assert data["typed_share"] > 0.85


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "declare -A a; for i in {1..20000}; do a[$i]=x$i; done; echo ok; read"],
        [
            "perl",
            "-e",
            '$|=1; $h{$_}=[1..5] for 1..50000; delete $h{2*$_} for 1..9999; print "ok\\n"; <>',
        ],
        ["/usr/bin/python3", "-uc", "import asyncio, json, sqlite3; print('ok'); input()"],
        [
            "gdb",
            "-q",
            "-nx",
            "-ex",
            "file /usr/bin/gdb",
            "--batch-silent",
            "-ex",
            "python import os; os.write(1, b'ok\\n'); os.read(0, 1)",
        ],
    ],
    ids=["bash", "perl", "python", "gdb"],
)
def test_debians_programs_lose_nothing_on_glibc(ready, command):
    data = report("leaks", ready(*command, preload=None, conf=None).core())
    assert data["live_objects"] > 1000 and data["leaked_bytes"] < data["live_bytes"] / 1000
    assert data["leaked_objects"] < data["live_objects"] / 1000
