import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import builds
from support.process import Process, kernel_writes_cores
from support.tools import SANITIZED


def pytest_collection_modifyitems(items):
    if SANITIZED:
        items[:] = [item for item in items if not item.get_closest_marker("once")]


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
def kernel_cores():
    if not kernel_writes_cores():
        pytest.skip("core_pattern or the hard limit keeps the kernel's cores from us")


@pytest.fixture
def root():
    if os.geteuid():
        pytest.skip("needs root")
