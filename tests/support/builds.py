"""The fixtures, built each way once and kept in build/fixtures."""

import fcntl
import hashlib
import shutil
from functools import cache

from support.tools import DEBIAN_JEMALLOC, ROOT, call, jemalloc

FIXTURES = ROOT / "fixtures"
SUBJECT = [
    FIXTURES / f"{name}.c"
    for name in ("subject", "known_heap", "many_stacks", "behaviours", "rhythms")
]
PREFIXES = {"rjem": "_rjem_", "je": "je_"}
STRIP = {"dwarf": None, "symbols": "--strip-debug", "stripped": "--strip-all"}


@cache
def sources_digest():
    files = sorted(path for path in FIXTURES.iterdir() if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def once(name, recipe, make):
    """The file `name`, which `make` writes the first time that this recipe is asked for."""
    key = hashlib.sha256(f"{sources_digest()}{name}{recipe}".encode()).hexdigest()[:12]
    folder = ROOT / "build/fixtures" / key
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            make(folder / name)
            (folder / "done").touch()
    return folder / name


def compile_once(name, *command):
    return once(name, command, lambda path: call(*command, "-o", path, cwd=path.parent))


def stripped(path, level):
    if not STRIP[level]:
        return path
    tool = "aarch64-linux-gnu-strip" if path.read_bytes()[18] == 183 else "strip"
    return once(path.name, (path, level), lambda copy: call(tool, STRIP[level], path, "-o", copy))


def library(name, level="dwarf"):
    """A shared jemalloc: Debian's own, or one of ours."""
    if name == "debian":
        return DEBIAN_JEMALLOC
    return stripped(jemalloc(name) / "lib/libjemalloc.so.2", level)


def archive(name):
    if name == "debian":
        return DEBIAN_JEMALLOC.with_name("libjemalloc_pic.a")
    return jemalloc(name) / "lib/libjemalloc_pic.a"


def subject(*flags, compiler="gcc", static=None, prefix=""):
    """fixtures/subject.c, with a jemalloc linked in or with none."""
    prefix = PREFIXES.get(str(static).partition("-")[2], prefix)
    linked = ["-Wl,-u," + prefix + "mallctl", archive(static), "-lm", "-ldl"] if static else []
    options = [
        "-D_GNU_SOURCE",
        f"-DPREFIX={prefix}",
        "-O2",
        "-g",
        "-fno-builtin",
        "-fno-unroll-loops",
        "-pthread",
    ]
    return compile_once("subject", compiler, *options, *SUBJECT, *linked, *flags)


def glibc_calls():
    """An object that lets Debian's static libraries link against musl."""
    return compile_once("calls.o", "musl-gcc", "-D_GNU_SOURCE", "-c", FIXTURES / "glibc_calls.c")


def rust_program(*flags):
    folder = jemalloc("5.3.0-rjem") / "lib"
    linked = ["-L", f"native={folder}", "-l", "static=jemalloc_pic"]
    return compile_once(
        "buffers", "rustc", "--edition=2021", *flags, *linked, FIXTURES / "buffers.rs"
    )


def copy_to(folder, path):
    folder.mkdir(parents=True, exist_ok=True)
    return folder / shutil.copy(path, folder)


def from_text(name, source, *flags, compiler="gcc"):
    """A program or a library of a few lines of C."""

    def make(path):
        call(compiler, "-g", "-xc", "-", *flags, "-o", path, input=source, cwd=path.parent)

    return once(name, (source, flags, compiler), make)


def from_cxx(name, source, *flags, compiler="g++"):
    """A program of a few lines of C++."""

    def make(path):
        options = ["-g", "-O1", "-w", "-xc++", "-", *flags, "-o", path]
        call(compiler, *options, input=source, cwd=path.parent)

    return once(name, (source, flags, str(compiler)), make)
