"""MongoDB on Google's tcmalloc, PostgreSQL's contexts and Arrow's mimalloc, against their own figures."""

import json
import os
import random
import re
import signal
import socket
import struct
import subprocess
from collections import Counter

import pytest

from support import allocators
from support.page_damage import PageDamage, assert_survives_scrambling
from support.process import is_listening, read_line, wait_until
from support.profiles import profile_of
from support.tools import MIB, call, report, run

pytestmark = pytest.mark.wild


def to_bson(value):
    """Only the types that the commands below need."""
    body = b""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, int):
            kind, data = 0x10, struct.pack("<i", item)
        elif isinstance(item, str):
            kind, data = 2, struct.pack(f"<i{len(item) + 1}s", len(item) + 1, item.encode())
        else:
            kind, data = 3 if isinstance(item, dict) else 4, to_bson(item)
        body += bytes([kind]) + f"{key}\0".encode() + data
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def long_in(reply, key):
    """The first integer of this name, at any depth of a BSON reply."""
    start = reply.index(key.encode() + b"\0")
    return struct.unpack_from(
        {0x10: "<i", 0x12: "<q"}[reply[start - 1]], reply, start + len(key) + 1
    )[0]


class Mongo:
    def __init__(self, spawn, folder, *parameters, wrapper=(), env=None):
        (folder / "data").mkdir()
        settings = ["diagnosticDataCollectionEnabled=false", *parameters]
        self.process = spawn(
            *wrapper,
            allocators.conda("mongodb=8.3") / "bin/mongod",
            *("--dbpath", folder / "data", "--logpath", folder / "log", "--nounixsocket"),
            *("--bind_ip", folder / "socket.sock", "--wiredTigerCacheSizeGB", 0.25),
            *(f"--setParameter={setting}" for setting in settings),
            env=env,
        )
        wait_until(lambda: is_listening(folder / "socket.sock"), 90)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(folder / "socket.sock"))

    def ask(self, **command):
        body = bytes(5) + to_bson({**command, "$db": "shop"})
        self.socket.sendall(struct.pack("<4i", 16 + len(body), 1, 0, 2013) + body)
        (size,) = struct.unpack("<i", self.socket.recv(4, socket.MSG_WAITALL))
        reply = self.socket.recv(size - 4, socket.MSG_WAITALL)
        assert b"errmsg" not in reply, reply
        return reply

    def leave_sorts_open(self, count):
        for batch in range(8):
            documents = [
                {"_id": 1000 * batch + i, "n": -i, "note": "n" * 1000} for i in range(1000)
            ]
            self.ask(insert="orders", documents=documents)
        for _ in range(count):
            self.ask(find="orders", sort={"n": 1}, batchSize=1)

    def core(self):
        """Its handler of SIGABRT would allocate much before the core is written."""
        self.socket.close()
        return self.process.core(how=signal.SIGSYS)


@pytest.mark.once
def test_mongodb_agrees_with_its_status_and_its_cursors_are_named(spawn, tmp_path, kernel_cores):
    server = Mongo(spawn, tmp_path)
    server.leave_sorts_open(20)
    status = server.ask(serverStatus=1, tcmalloc=3)
    core = server.core()
    data = report("report", core)
    allocated = data["arenas"]["statistics"]["generic.current_allocated_bytes"]
    assert allocated == pytest.approx(long_in(status, "current_allocated_bytes"), rel=0.01)
    # A stale pointer in one cursor can make a few others its own. Their bytes are then in its share.
    held, count = re.search(
        r"holds ([\d.]+) MiB.*: (\d+) `mongo::ClientCursor` objects", data["conclusions"][0]
    ).groups()
    assert float(held) > 20 * 6.5 and 12 <= int(count) <= 20
    assert "heapProfilingSampleIntervalBytes" in " ".join(data["unknown"])
    assert not data["damage"]


def test_mongodbs_samples_and_its_peak(spawn, tmp_path, kernel_cores):
    server = Mongo(
        spawn, tmp_path, "heapProfilingSampleIntervalBytes=262144", "heapProfilingEnabled=true"
    )
    server.leave_sorts_open(20)
    own = long_in(server.ask(serverStatus=1, heapProfile=1), "totalActiveBytes")
    full = profile_of("-p", server.process.pid)
    assert full.total() == pytest.approx(own, rel=0.02)
    # MongoDB has a namespace of its own that ends in _tcmalloc.
    assert not any(re.search(r"\btcmalloc::", sample.frames[0].name) for sample in full.samples)
    server.ask(drop="orders")
    server.ask(find="orders")
    core = server.core()
    emptied = profile_of(core)
    assert emptied.total("peak_space") > 0.75 * full.total()
    sorting = [s for s in emptied.samples if any("SortStage" in f.name for f in s.frames)]
    assert sum(sample.values["peak_space"] for sample in sorting) > 50 * MIB
    top = report(core, "--sample-type", "peak_space")
    assert top["total"] == emptied.total("peak_space")


def test_mongodbs_core_with_scrambled_records(spawn, tmp_path, kernel_cores):
    """Google's tcmalloc marks the addresses of its own records with the bits 42 to 44."""
    core = Mongo(spawn, tmp_path, "heapProfilingSampleIntervalBytes=65536").core()
    commands = (["arenas", "--no-types"], ["objects"])
    assert_survives_scrambling(core, lambda address: address >> 42 & 7 == 3, *commands)


class Backend:
    """One session of a server of our own. The server refuses to run as root."""

    def __init__(self, spawn, folder, release):
        programs = allocators.conda(f"postgresql={release}") / "bin"
        as_user = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []
        call(*as_user, programs / "initdb", "-N", "-A", "trust", "-U", "app", "-D", folder / "data")
        options = ["-D", folder / "data", "-k", folder, "-c", "listen_addresses=", "-c", "jit=off"]
        self.server = spawn(*as_user, programs / "postgres", *options, stderr=subprocess.DEVNULL)
        client = ["-h", folder, "-U", "app", "-d", "postgres"]
        wait_until(lambda: not call(programs / "pg_isready", *client, status=(0, 1, 2)).returncode)
        self.client = spawn(programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *client)
        self.pid = int(self.ask("select pg_backend_pid();"))

    def ask(self, text):
        self.client.tell(text)
        return read_line(self.client.popen.stdout)

    def stop(self):
        self.server.popen.send_signal(signal.SIGQUIT)
        self.server.popen.wait(30)


@pytest.fixture
def backend(spawn, tmp_path, request):
    session = Backend(spawn, tmp_path, request.param)
    yield session
    session.stop()


VIEW = """select json_agg(row) from (
    select name, count(*), sum(total_bytes) bytes, sum(total_nblocks) blocks,
           sum(free_bytes) free_bytes, sum(free_chunks) free_chunks
    from pg_backend_memory_contexts group by name) row"""
# The query itself changes none of these.
STEADY = {
    "CachedPlanSource",
    "CachedPlanQuery",
    "Caller tuples",
    "TupleSort main",
    "TupleSort sort",
}


@pytest.mark.parametrize("backend", [15, 16, 17, 18], indirect=True)
def test_postgresqls_contexts_equal_its_own_view(backend):
    prepare = "".join(
        f"prepare p{i} as select * from pg_class where oid = {i};" for i in range(500)
    )
    backend.ask(f"""{prepare} set work_mem = '1GB'; begin; declare secret_cursor cursor for
        select md5(g::text) collate "C" from generate_series(1, 400000) g order by 1;
        fetch 1 in secret_cursor;""")
    view = json.loads(backend.ask(f"select replace(({VIEW})::text, E'\\n', '');"))
    data = report("report", "-p", backend.pid, "--max-pause", 20000)
    glibc, contexts = data["arenas"]["heaps"]
    ours = {name: Counter() for name in STEADY}
    for pool in contexts["pools"]:
        figures = ("count", "bytes", "blocks", "free_bytes", "free_chunks")
        ours.get(pool["name"], Counter()).update({key: pool[key] for key in figures})
    for row in view:
        name = row.pop("name")
        assert name not in STEADY or dict(ours.pop(name)) == row, name
    assert not ours

    total = contexts["statistics"]["total_bytes"]
    assert total == sum(state["bytes"] for state in contexts["states"])
    # The view also counts what the query itself has in use.
    assert 0 < sum(row["bytes"] for row in view) - total < 2 * MIB
    assert 0.95 * glibc["live"] < total < glibc["live"]
    assert data["leaks"]["leaked_bytes"] < 1000
    assert "TupleSort" in " ".join(data["conclusions"]) and "secret_cursor" not in json.dumps(data)
    shown = report("report", "-p", backend.pid, "--max-pause", 20000, "--show-contents")
    assert "secret_cursor" in shown["conclusions"][0]


@pytest.mark.parametrize("backend", [18], indirect=True)
def test_a_backends_core_with_a_page_zeroed_or_missing(backend, tmp_path):
    call("prlimit", f"--fsize={1 << 30}", "gcore", "-o", tmp_path / "core", backend.pid)
    core = tmp_path / f"core.{backend.pid}"
    contexts = report("arenas", core, "--no-types")["heaps"][1]
    damage = PageDamage(core)
    block = int(contexts["largest_extents"][-1]["address"], 16)
    pages = [
        page for page in damage.pages_in_use() if page[0][3] <= block < page[0][3] + page[0][5]
    ]
    statuses = set()
    for seed in range(15):
        generator = random.Random(seed)
        undo = generator.choice([damage.zero, damage.remove])(*generator.choice(pages))
        result = run("arenas", core, "--no-types", "-f", "json", status=(0, 3))
        assert (
            result.returncode
            or json.loads(result.stdout)["heaps"][1]["statistics"] == contexts["statistics"]
        )
        statuses.add(result.returncode)
        undo()
    os.close(damage.fd)
    assert 3 in statuses
    heap = {page[0][3] + page[1] for page in pages}
    assert_survives_scrambling(core, heap.__contains__, ["report"])


@pytest.mark.once
def test_the_mimalloc_inside_arrow(ready):
    script = """import pyarrow, sys
kept = [pyarrow.allocate_buffer((1 << 13 + i % 3) - 64) for i in range(10000)]
del kept[::3]
print(pyarrow.default_memory_pool().backend_name, pyarrow.total_allocated_bytes(), 'ok', flush=True)
sys.stdin.read()"""
    python = allocators.conda("pyarrow-core") / "bin/python"
    process = ready(python, "-c", script, preload=None, conf=None)
    assert process.words[0] == "mimalloc"
    heaps = report("arenas", "-p", process.pid, "--no-types", "--max-pause", 20000)["heaps"]
    (arrow,) = (heap for heap in heaps if heap["allocator"] == "mimalloc")
    assert "libarrow" in arrow["module"]
    assert arrow["live"] == pytest.approx(int(process.words[1]), rel=0.01)
    assert arrow["live_objects"] == 6666
