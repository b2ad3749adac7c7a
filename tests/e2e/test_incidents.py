"""Incidents in programs as they ship. The opening of `report` must name each one's cause."""

import re
import socket

import pytest

from support import builds
from support.process import crash, read_line, wait_until
from support.redis import redis_options
from support.tools import call, report

pytestmark = pytest.mark.wild


def opening(core, *options):
    return " ".join(report("report", core, *options, status=(0, 3))["conclusions"])


def assert_names(core, pattern, text=None):
    """The text is the program's data, so it must appear when asked for, and only then."""
    assert re.search(pattern, opening(core)), opening(core)
    if text:
        assert text not in str(report("report", core, status=(0, 3)))
        assert text in opening(core, "--show-contents")


@pytest.fixture
def redis(spawn, tmp_path):
    server = builds.copy_to(tmp_path, "/usr/bin/redis-check-rdb").rename(tmp_path / "redis-server")
    options = redis_options(tmp_path / "s")
    process = spawn(server, *options, "--client-output-buffer-limit", "pubsub 0 0 0", conf="")
    wait_until((tmp_path / "s").exists)
    process.ask = lambda *words: call("redis-cli", "-s", tmp_path / "s", *words).stdout
    return process


def test_redis_with_a_subscriber_that_stopped_reading(redis, tmp_path):
    clients = [socket.socket(socket.AF_UNIX) for _ in range(12)]
    for number, client in enumerate(clients):
        client.connect(str(tmp_path / "s"))
        client.sendall(b"client setname %s\r\n" % (b"frontend" if number else b"billing-worker"))
    clients[0].sendall(b"subscribe orders\r\n")
    wait_until(lambda: redis.ask("pubsub", "numsub", "orders").split()[-1] == "1")
    redis.ask("eval", "for i = 1, 40000 do redis.call('publish', 'orders', ('x'):rep(1000)) end", 0)
    length = int(re.search(r"billing-worker.* oll=(\d+)", redis.ask("client", "list")).group(1))
    core = redis.gcore()
    assert_names(
        core, rf"^One of 1\d like objects .*`server.*a list of {length:,} ", "billing-worker"
    )
    for client in clients:
        client.close()


def test_redis_with_one_giant_hash(redis):
    redis.ask("eval", "for i = 1, 20000 do redis.call('set', 'user:'..i, i) end", 0)
    redis.ask(
        "eval", "for i = 1, 250000 do redis.call('hset', 'sessions:all', i, ('t'):rep(90)) end", 0
    )
    assert_names(
        redis.gcore(), r"^One of 20,0\d\d .*a hash table of (about )?250,000 ", "sessions:all"
    )


def test_sqlite_with_a_table_in_memory(spawn):
    process = spawn("stdbuf", "-oL", "sqlite3", "-batch", conf=None)
    rows = "select 'invoice '||value||hex(randomblob(1900)) from generate_series(1, 10000)"
    process.tell(f"create table t as {rows}; select 'ok';")
    read_line(process.popen.stdout)
    assert_names(process.core(), r"of 10,0\d\d blocks of 4.3 KiB", "invoice ")


def test_jq_that_slurps_its_input(spawn):
    process = spawn("jq", "-s", "length", conf=None)
    process.tell("\n".join(f'{{"id": {i}, "path": "/api/v1/things"}}' for i in range(60000)))
    wait_until(lambda: process.status("State") == "S")
    assert_names(process.core(), r"an array of (59,\d\d\d|60,000) objects")


def test_java_that_keeps_its_inflaters(spawn, tmp_path):
    (tmp_path / "App.java").write_text("""import java.util.*; import java.util.zip.*;
    public class App {
        static final List<Inflater> open = new ArrayList<>();
        public static void main(String[] arguments) throws Exception {
            byte[] packed = new byte[9999], out = new byte[40000];
            Deflater deflater = new Deflater();
            deflater.setInput("click".repeat(20000).getBytes());
            deflater.finish();
            int size = deflater.deflate(packed);
            for (int i = 0; i < 3000; i++) {
                open.add(new Inflater());
                open.get(i).setInput(packed, 0, size);
                open.get(i).inflate(out);
            }
            System.out.println("ok");
            System.in.read();
        }
    }""")
    process = spawn("java", "-Xmx64m", "-XX:-UsePerfData", tmp_path / "App.java", conf=None)
    process.answer()
    assert_names(process.core(), r"^Outside the Java heap.* (2,99\d|3,0\d\d) objects .* libz")


def test_node_that_keeps_its_buffers(spawn):
    script = """const kept = Array.from({length: 1000}, (_, i) => Buffer.alloc(65536, `part ${i};`));
    process.stdin.on('data', () => kept.length); console.log('ok');"""
    process = spawn("node", "-e", script, conf=None)
    process.answer()
    assert_names(process.core(), r"^Outside the JavaScript heap, Buffers.* 1,00\d ")


def test_go_with_a_full_heap(spawn, tmp_path):
    (tmp_path / "main.go").write_text("""package main
    import "fmt"
    var seen = map[int][]byte{}
    func main() {
        for i := 0; i < 50000; i++ { seen[i] = make([]byte, 900); seen[i][0] = 1 }
        fmt.Println("ok"); fmt.Scanln()
    }""")
    variables = {"GOCACHE": str(tmp_path / "cache"), "GOPATH": str(tmp_path / "go")}
    call("go", "build", "-ldflags=-s", "-o", "app", "main.go", cwd=tmp_path, env=variables)
    process = spawn(tmp_path / "app", conf=None)
    process.answer()
    first = report("report", "-p", process.pid, status=3)["findings"][0]
    assert first["code"] == "managed_heap" and "Go" in first["advice"]
    assert 45e6 < first["bytes"] < 120e6


PYTHON = ["/usr/bin/python3", "-X", "faulthandler", "-c"]
FREES_TWICE = """import ctypes; libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p
block = ctypes.c_void_p(libc.malloc(5000)); libc.malloc(5000); libc.free(block); libc.free(block)"""
CRASHES = {
    "null_pointer": [*PYTHON, "import ctypes; ctypes.string_at(0)"],
    "double_free": [*PYTHON, FREES_TWICE],
    "stack_overflow": ["bash", "-c", "f() { f; }; f"],
    "heap_full": ["node", "--max-old-space-size=32", "-e", "for (a = [];;) a.push({})"],
    "allocation_failed": ["prlimit", "--as=200000000", "jq", "-n", "[range(100000000)]"],
}


@pytest.mark.parametrize("kind", CRASHES)
def test_real_crashes(tmp_path, kernel_cores, kind):
    data = report("report", crash(tmp_path, *CRASHES[kind]), status=(0, 3))
    assert data["death"]["kind"] == kind and data["findings"][0]["code"] == "death"


def test_a_chain_of_mappings_is_not_called_leaked(ready):
    script = '$a = null; for ($i = 0; $i < 300000; $i++) $a = (object) ["next" => $a]; echo "ok\\n"; sleep(99);'
    text = opening(ready("php", "-d", "memory_limit=-1", "-r", script, preload=None).gcore())
    assert "anonymous mappings of 2.0 MiB" in text and "never unmapped" not in text
