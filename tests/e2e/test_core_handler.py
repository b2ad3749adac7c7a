"""core-handler with a core on its input. test_guest.py has it behind a real core_pattern."""

import filecmp
from pathlib import Path

import pytest

from support import known
from support.process import wait_until
from support.profiles import Profile
from support.tools import PROGRAM, call, run


def handle(folder, core, *options, **how):
    with open(core, "rb") as file:
        return run("core-handler", "-d", folder, 4194305, *options, stdin=file, **how)


def test_profile_core_and_next_handler(start, tmp_path):
    core, folder, victim = start("known").core(), tmp_path / "crashes", tmp_path / "victim"
    folder.mkdir()
    victim.write_text("untouched")
    for name in ("heap.4194305.final.pb.gz", "core.4194305.zst"):
        (folder / name).symlink_to(victim)
    handle(folder, core, "--keep-core", "--then", "sh", "-c", f"cat >{tmp_path}/next")

    known.assert_exact(Profile((folder / "heap.4194305.final.pb.gz").read_bytes()).sites())
    assert victim.read_text() == "untouched"
    assert [path.lstat().st_mode for path in folder.iterdir()] == [0o100600] * 5
    call("zstd", "-d", folder / "core.4194305.zst", "-o", tmp_path / "kept")
    assert filecmp.cmp(core, tmp_path / "kept", False) and filecmp.cmp(
        core, tmp_path / "next", False
    )


@pytest.mark.parametrize("then", [[], ["--then", "false"], ["--then", "/no/such"]])
def test_the_core_is_kept_when_all_else_fails(tmp_path, then):
    (tmp_path / "core").write_bytes(b"not a core" * 100000)
    handle(tmp_path / "crashes", tmp_path / "core", "--keep-core", *then, status=1)
    assert (
        call("zstd", "-dc", tmp_path / "crashes/core.4194305.zst").stdout == "not a core" * 100000
    )


def test_the_core_is_handed_on_without_a_folder(tmp_path):
    (tmp_path / "core").write_text("a core")
    assert handle("/proc/none", tmp_path / "core", "--then", "cat", status=1).stdout == "a core"


def test_the_parser_has_no_privileges(root, spawn, tmp_path):
    handler = spawn(PROGRAM, "core-handler", "-d", tmp_path / "crashes", 4194305, conf=None)
    children = Path(f"/proc/{handler.pid}/task/{handler.pid}/children")
    status = Path(f"/proc/{wait_until(children.read_text).strip()}/status")
    wait_until(lambda: "NoNewPrivs:\t1" in status.read_text())
    assert "Uid:" + "\t65534" * 4 in status.read_text()
    assert "CapEff:\t" + "0" * 16 in status.read_text()


def test_without_profiling_it_writes_a_census(start, tmp_path):
    handle(tmp_path, start("small=4", conf="").core())
    census = Profile((tmp_path / "heap.4194305.final.pb.gz").read_bytes())
    assert census.sites()["allocated: size class 4096"][0] >= 1024


def test_the_parser_is_confined(root, spawn, tmp_path):
    handler = spawn(PROGRAM, "core-handler", "-d", tmp_path / "crashes", 4194305, conf=None)
    children = Path(f"/proc/{handler.pid}/task/{handler.pid}/children")
    child = Path(f"/proc/{wait_until(children.read_text).strip()}")
    wait_until(lambda: "Seccomp:\t2" in (child / "status").read_text())
    assert (child / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
