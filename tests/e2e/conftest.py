import fcntl
import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import builds
from support.heap_text import raw_heap
from support.process import EXACT, Process, kernel_writes_cores, wait_until
from support.profiles import profile_of
from support.tools import CACHE, MIB, jemalloc, run

HOSTILE = "<script>alert(1)</script>]]>&;\"'\x1b[31m\udcff\u202e"
HEAVY = ("matrix", "wild", "guests", "browser", "packaging")


def names_a_build(item, flavour=r"(-\w+)?"):
    """A parameter such as "5.3.0" or "5.3.0-lto" is a jemalloc that we build."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(
        isinstance(value, str) and re.fullmatch(r"5\.\d\.\d" + flavour, value) for value in values
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not any(map(item.get_closest_marker, HEAVY)):
            item.add_marker("matrix" if names_a_build(item) else "quick")
        # The sanitizers run on the oldest release, the newest, and Debian's between them.
        if names_a_build(item, r"-\w+") or re.search(r"5\.2\.1|5\.3\.0", item.name):
            item.add_marker("once")


@pytest.fixture(autouse=True)
def quick_tests_build_no_jemalloc(request, monkeypatch):
    """A full cache would hide that `make test` had come to need one."""
    monkeypatch.setattr(jemalloc, "is_allowed", not request.node.get_closest_marker("quick"))


@pytest.fixture(autouse=True)
def guests_take_turns(request):
    """A second emulator would use up the two seconds that an OOM kill leaves for a whole copy."""
    if not request.node.get_closest_marker("guests"):
        yield
        return
    with open(CACHE / "guests.lock", "w") as lock:
        is_alone = request.node.path.name == "test_oom_kills.py"
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


@pytest.fixture
def tmp_path():
    """Cores are large, so each test's go when it ends. Other users may look in."""
    folder = Path(tempfile.mkdtemp(prefix="heapinspect-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def spawn(tmp_path):
    """Starts any program, and ends it with the test."""
    with ExitStack() as stack:
        yield lambda *command, **how: stack.enter_context(Process(*command, folder=tmp_path, **how))


@pytest.fixture
def start(spawn):
    """Starts the subject, by default on Debian's stripped jemalloc, and runs its first commands."""

    def start_subject(*commands, program=None, jemalloc="debian", level="dwarf", **how):
        if jemalloc:
            how["preload"] = builds.library(jemalloc, level)
        process = spawn(program or builds.subject(), **how)
        process.send("sleep=0", *commands)
        return process

    return start_subject


@pytest.fixture
def ready(spawn):
    """Starts a program, by default on Debian's stripped jemalloc, and waits until it waits itself."""

    def start_program(*command, preload=builds.DEBIAN_JEMALLOC, **how):
        process = spawn(*command, preload=preload, **how)
        process.words = process.answer()
        wait_until(lambda: process.status("State") == "S")
        return process

    return start_program


@pytest.fixture
def kernel_cores():
    if not kernel_writes_cores():
        pytest.skip("core_pattern or the hard limit keeps the kernel's cores from us")


@pytest.fixture
def root():
    if os.geteuid():
        pytest.skip("needs root")


@pytest.fixture
def stored(start, tmp_path):
    run(start("known", conf=EXACT + ",prof_accum:true").core(), "-o", tmp_path / "heap.pb.gz")
    return tmp_path / "heap.pb.gz"


@pytest.fixture
def hostile(tmp_path):
    """A function's name can hold a newline only in a pprof file."""
    text = raw_heap({(HOSTILE, "main"): MIB, ("line_break", "main"): MIB}, thread=HOSTILE)
    message = profile_of("-", input=text).message
    message.string_table[list(message.string_table).index("line_break")] = "line\nbreak"
    data = message.SerializeToString().replace("\ufffd".encode(), b"\xff\xfe\xfd")
    (tmp_path / "hostile.pb").write_bytes(data)
    return tmp_path / "hostile.pb"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    browsers = pytest.importorskip("support.browsers")
    with getattr(browsers, request.param)() as driver:
        yield driver
        assert request.param == "firefox" or driver.get_log("browser") == []
