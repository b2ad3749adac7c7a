"""The program does its main job outside the checkout, however it got there."""

import re

import pytest

from support import builds, known
from support.profiles import Profile, profile_of
from support.tools import PROGRAM, ROOT, call, flat, report, run

pytestmark = pytest.mark.packaging
COMMANDS = [
    "",
    "report",
    "diff",
    "trend",
    "watch",
    "core-handler",
    "serve",
    "info",
    "arenas",
    "objects",
    "holders",
    "leaks",
    "types",
    "threads",
]


def make(*arguments, folder=ROOT):
    return call("make", "-s", "-j2", *arguments, cwd=folder, env={"MAKEFLAGS": ""}, timeout=900)


def assert_does_its_job(program, core):
    call(program, core, "-o", core.parent / "heap.pb.gz", cwd="/")
    known.assert_exact(flat(report(core.parent / "heap.pb.gz")))


def test_demo():
    text = make("demo").stdout
    said = text.partition("$ heapinspect report core\n")[2]
    assert said.startswith("- The process crashed") and "`sessions` holds" in said
    rows = text.partition("function")[2].splitlines()
    assert "open_session" in rows[1] and "leak.c:" in rows[1] and "cache_page" in rows[2]


def test_install_and_uninstall(start, tmp_path):
    where = (f"DESTDIR={tmp_path}/stage", "PREFIX=/opt/x")
    make("install", *where)
    prefix = tmp_path / "stage/opt/x"
    core = start("known").core()
    assert_does_its_job(prefix / "bin/heapinspect", core)
    script = prefix / "share/heapinspect/heapinspect-gdb.py"
    debugger = call(
        "gdb",
        "-nx",
        "-batch",
        "-x",
        script,
        builds.subject(),
        core,
        "-ex",
        "heapinspect",
        env={"HEAPINSPECT": ""},
    )
    assert "site_large" in debugger.stdout
    make("uninstall", *where)
    assert not [path for path in prefix.rglob("*") if path.is_file()]


def test_package(start, tmp_path):
    make("deb")
    (package,) = (ROOT / "build").glob(f"heapinspect_{run('--version').stdout.split()[1]}_*.deb")
    call("dpkg-deb", "-x", package, tmp_path / "root")
    assert_does_its_job(tmp_path / "root/usr/bin/heapinspect", start("known").core())
    depends = call("dpkg-deb", "-f", package, "Depends").stdout
    assert (
        "libdw1" in depends
        and "libseccomp2" in depends
        and not re.search("unistring|capstone", depends)
    )
    assert (tmp_path / "root/usr/share/man/man1/heapinspect.1.gz").exists()


def test_clone_and_tarball(start, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    call("git", "clone", "-q", f"file://{ROOT}", tmp_path / "clone")
    make("dist", folder=tmp_path / "clone")
    call("tar", "-xf", *(tmp_path / "clone/build").glob("*.tar.gz"), cwd=tmp_path)
    (source,) = tmp_path.glob("heapinspect-*")
    make("CFLAGS=-O0", folder=source)
    assert_does_its_job(source / "build/heapinspect", start("known").core())


def test_static_file_in_an_empty_root(root, start, tmp_path):
    make("static")
    jail = tmp_path / "jail"
    tool = builds.copy_to(jail, ROOT / "build/heapinspect-static")
    builds.copy_to(jail, builds.subject())
    call("zstd", start("known").core(), "-o", jail / "core.zst")
    call("chroot", jail, f"/{tool.name}", "core.zst", "-o", "heap.pb.gz")
    known.assert_exact(Profile((jail / "heap.pb.gz").read_bytes()).sites())
    (jail / "wide.txt").write_text("main;f\u00fcll 2048\n", "utf-16")
    folded = call("chroot", jail, f"/{tool.name}", "wide.txt", "-f", "folded").stdout
    assert folded == "main;f\u00fcll 2048\n"
    assert "without debuginfod" in call(tool, "--version").stdout


def test_a_build_against_musl(start, tmp_path):
    libraries = call(ROOT / "fixtures/static-libraries", "amd64").stdout.strip()

    make(
        "static",
        "BUILD=build/musl",
        "CC=musl-gcc",
        "CFLAGS=-O1",
        "PROTOC=protoc",
        f"CPPFLAGS=-isystem {libraries}/include -isystem {libraries}/include/x86_64-linux-gnu",
        f"LDFLAGS=-L{libraries}/lib/x86_64-linux-gnu {builds.glibc_calls()}",
    )
    tool = ROOT / "build/musl/heapinspect-static"
    process = start("known", "stacks=12000")
    live = call(tool, "-p", process.pid, "-o", "-", text=False).stdout
    core = process.core()
    assert Profile(live).by_addresses() == profile_of(core).by_addresses()
    call("zstd", "-k", core, "-o", tmp_path / "core.zst")
    for command in (["-f", "folded"], ["holders"], ["leaks"], ["types"], ["threads"], ["arenas"]):
        assert (
            call(tool, *command, tmp_path / "core.zst").stdout
            == run(*command, tmp_path / "core.zst").stdout
        )
    with open(core, "rb") as file:
        call(tool, "core-handler", "-d", tmp_path, 4194305, stdin=file)
    assert profile_of(tmp_path / "heap.4194305.final.pb.gz").sites() == Profile(live).sites()


def test_the_demo_in_a_fresh_debian_13(root):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    how = {"env": {"SUITE": "trixie", "HEAPINSPECT_CACHE": "", "MAKEFLAGS": ""}, "timeout": 1800}
    text = call(ROOT / "scripts/check-fresh-root", "demo", **how).stdout
    assert "`sessions` holds" in text and "open_session" in text


def test_help_and_the_man_page_agree():
    page = call(
        "man", "--warnings", "-l", ROOT / "docs/heapinspect.1", env={"MANWIDTH": 400, "LC_ALL": "C"}
    )
    assert page.stderr == ""
    for command in COMMANDS:
        text = run(*command.split(), "--help").stdout
        assert f"heapinspect {command}" in text.partition("Examples:")[2]
        assert set(re.findall(r"--[a-z-]+", text)) <= set(re.findall(r"--[a-z-]+", page.stdout))


def test_completion():
    def bash(*words):
        script = f"""source {ROOT}/scripts/completion.bash; COMP_WORDS=({PROGRAM} {" ".join(words)}); COMP_CWORD={len(words)}
_heapinspect; echo "${{COMPREPLY[@]}}" """
        return call("bash", "-c", script, cwd="/").stdout.split()

    assert (
        bash("wa") == ["watch"]
        and bash("watch", "--pre") == ["--preload"]
        and bash("core", "-f", "fo") == ["folded"]
    )
    script = f"compadd() {{ print -l -- $@ }}; words=({PROGRAM} diff --); CURRENT=3; PREFIX=--; source scripts/completion.zsh"
    assert "--fail-above" in call("zsh", "-fc", script, cwd=ROOT).stdout.split()
