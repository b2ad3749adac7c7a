"""serve: Go's routes, for any client, at a bounded cost to the target."""

import http.client
import re
import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support import builds, known
from support.process import EXACT, read_line, wait_until
from support.profiles import Profile
from support.tools import MIB, PROGRAM, SANITIZED, call, pprof_top, refusal


@pytest.fixture
def serve(spawn):
    def start_server(process, *options):
        server = spawn(
            PROGRAM,
            "serve",
            "-p",
            process.pid,
            "--listen",
            ":0",
            *options,
            conf=None,
            stderr=subprocess.PIPE,
        )
        while not (
            address := re.search(r"http://127.0.0.1:(\d+)/", read_line(server.popen.stderr))
        ):
            pass
        server.port = int(address.group(1))
        return server

    return start_server


def get(server, path="/debug/pprof/heap", method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, body


def test_pprof_is_a_client(start, serve, tmp_path):
    process = start("known")
    server = serve(process)
    url = f"http://127.0.0.1:{server.port}/debug/pprof/heap"
    assert pprof_top(url, env={"PPROF_TMPDIR": tmp_path})["site_large"] == 5 * MIB
    process.send("spike=3")
    # After a long pause, the last snapshot is served again for a while.
    spike = wait_until(lambda: pprof_top(url, env={"PPROF_TMPDIR": tmp_path}).get("site_spike"))
    assert spike == 3 * MIB


@pytest.mark.parametrize(
    ("conf", "default"), [(EXACT, "inuse_space"), (EXACT + ",prof_accum:true", "alloc_space")]
)
def test_routes(start, serve, conf, default):
    server = serve(start("known", conf=conf))
    allocs = Profile(get(server, "/debug/pprof/allocs")[1])
    known.assert_exact(allocs.sites())
    assert allocs.strings[allocs.message.default_sample_type] == default
    heap = Profile(get(server, "/debug/pprof/heap?gc=1")[1])
    assert heap.strings[heap.message.default_sample_type] == "inuse_space"
    assert b"site_large" in get(server, "/debug/pprof/heap?debug=1")[1]
    assert get(server, method="HEAD") == (200, b"")
    assert get(server, method="POST")[0] == 405
    assert get(server, "/debug/pprof/profile")[0] == 404
    for seconds in ("x", "-1", "0", "99999"):
        assert get(server, f"/debug/pprof/heap?seconds={seconds}")[0] == 400


def test_seconds_gives_the_change(start, serve):
    process = start("known", "spike=2")
    server = serve(process)
    with ThreadPoolExecutor() as pool:
        change = pool.submit(get, server, "/debug/pprof/heap?seconds=3")
        time.sleep(1)
        assert get(server)[0] == 200 and not change.done()
        process.send("spike=7")
        profile = Profile(change.result()[1])
    assert profile.sites() == {"site_spike": (7, 7 * MIB)}
    assert profile.message.duration_nanos >= 2.9e9


@pytest.mark.matrix
def test_a_flood_shares_snapshots_and_memory_stays_flat(start, serve):
    server = serve(start("known"))
    begun = time.monotonic()
    with ThreadPoolExecutor(16) as pool:
        bodies = set(pool.map(lambda _: get(server), range(1000)))
        before = int(server.status("RssAnon"))
        bodies |= set(pool.map(lambda _: get(server), range(10000)))
    assert {status for status, _ in bodies} == {200}
    # Each snapshot has a time of its own, and so bytes of its own.
    assert len(bodies) <= 12 + 4 * (time.monotonic() - begun)
    if not SANITIZED:
        assert int(server.status("RssAnon")) - before < 1024


def test_slow_and_vanishing_clients_block_no_one(start, serve):
    server = serve(start("stacks=20000"))
    clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(4)]
    clients[0].sendall(b"GET /debug/pprof/he")
    clients[1].sendall(b"GET /debug/pprof/heap HTTP/1.1\r\n\r\n" * 20)
    clients[2].sendall(b"\0" * 1000 + b"\r\n\r\n")
    clients[3].sendall(b"GET /debug/pprof/heap?seconds=1 HTTP/1.1\r\n\r\n")
    clients[3].close()
    time.sleep(1.5)
    assert get(server)[0] == 200
    for client in clients:
        client.close()
    server.popen.terminate()
    assert server.popen.wait(30) == 0


@pytest.mark.matrix
def test_a_stuck_thread_fails_one_request_and_frees_the_target(start, serve):
    process = start("known")
    server = serve(process, "--max-pause", 200)
    process.send("vfork=2000")
    status, body = get(server)
    assert status == 503 and b"timed out" in body
    process.answer()
    wait_until(lambda: get(server)[0] == 200)


def test_it_follows_exec_and_ends_with_the_target(start, serve):
    process = start("known")
    server = serve(process)
    process.send("exec")
    assert known.own_sites(Profile(get(server)[1]).sites()) == {"site_late": (77, 77 * 4096)}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(get, server, "/debug/pprof/heap?seconds=60")
        time.sleep(0.5)
        process.popen.kill()
        assert waiting.result()[0] == 503
    assert server.popen.wait(30) == 0


@pytest.mark.once
def test_a_reused_pid_is_not_followed(root, tmp_path):
    script = f"""start() {{ echo 99 >/proc/sys/kernel/ns_last_pid; LD_PRELOAD=libjemalloc.so.2 {builds.subject()} late=1 sleep=60000 >$1 & }}
start first; until [ -s first ]; do sleep 0.01; done
{PROGRAM} serve -p 100 --listen :0 2>log & server=$!
until grep -qs serving log; do sleep 0.01; done
kill -STOP $server; kill 100; wait 100
start second; until [ -s second ]; do sleep 0.01; done
echo $!; kill -CONT $server; wait $server"""
    namespace = ("unshare", "-pf", "--kill-child", "--mount-proc", "sh", "-c", script)
    assert call(*namespace, cwd=tmp_path, env={"MALLOC_CONF": EXACT}, timeout=60).stdout == "100\n"
    assert "has ended" in (tmp_path / "log").read_text()


def test_refusals(start, serve):
    assert "profiling is off" in refusal("serve", "-p", start(conf="").pid, "--listen", ":0")
    process = start("known")
    assert "in use" in refusal(
        "serve", "-p", process.pid, "--listen", f"localhost:{serve(process).port}"
    )


def test_like_go(start, serve):
    process = start("known", conf=EXACT + ",prof_accum:true")
    plain, server = serve(process, "--no-like-go"), serve(process)
    everything, profile = Profile(get(plain)[1]), Profile(get(server)[1])
    assert profile.types == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    assert [profile.total(kind) for kind in profile.types] == list(
        map(everything.total, profile.types)
    )
    known.assert_exact(profile.sites())
    stacks = [tuple(sample.location_id) for sample in profile.message.sample]
    assert len(stacks) == len(set(stacks))
    assert b"site_large" in get(server, "/debug/pprof/heap?debug=1")[1]
    sampled = serve(
        start("mixed", "known", conf="prof:true,prof_accum:true,lg_prof_sample:12"), "--like-go"
    )
    for each in (profile, Profile(get(sampled)[1])):
        assert not any(sample.labels for sample in each.samples)


def test_idle_connections_take_no_ones_place(start, serve):
    server = serve(start("known"))
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (128, 128))
    with ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        known.assert_exact(Profile(get(server)[1]).sites())
    assert server.popen.poll() is None


def test_abandoned_requests_give_up_their_slots(start, serve):
    server = serve(start("known"))
    for _ in range(70):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET /debug/pprof/heap?seconds=3000 HTTP/1.1\r\nHost: x\r\n\r\n")
    get(server)
    assert get(server, "/debug/pprof/heap?seconds=1")[0] == 200
