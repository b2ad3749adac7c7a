"""Builds of tcmalloc, mimalloc and musl, and how to run a program on each."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from support import builds, glibcs
from support.tools import ROOT, call

LIBRARIES = "usr/lib/x86_64-linux-gnu"
# What is fetched of each suite.
PACKAGES = (
    "libtcmalloc-minimal4t64,libgoogle-perftools4t64,libgoogle-perftools-dev,libmimalloc3,"
    "libstdc++6,libgcc-s1,libunwind8,liblzma5,musl,musl-dev"
)
GLIBC_OF = {"bookworm": "own", "trixie": "2.41", "sid": "2.43"}
SUITE_OF = {
    "gperftools-2.10": "bookworm",
    "gperftools-2.16": "trixie",
    "gperftools-2.18": "sid",
    "mimalloc-2.0.9": "bookworm",
    "mimalloc-3.0.1": "trixie",
    "mimalloc-3.6.0": "sid",
    "musl-1.2.3": "bookworm",
    "musl-1.2.5": "trixie",
    "musl-1.2.6": "sid",
}

# conda-forge's mimalloc does not replace malloc.
FORWARDS = """
#include <stddef.h>
#define FORWARD(type, name, parameters, ...) \
    type mi_##name parameters; type name parameters { return mi_##name(__VA_ARGS__); }
FORWARD(void *, malloc, (size_t n), n)
FORWARD(void *, calloc, (size_t n, size_t m), n, m)
FORWARD(void *, realloc, (void *p, size_t n), p, n)
FORWARD(void, free, (void *p), p)
FORWARD(int, posix_memalign, (void **p, size_t a, size_t n), p, a, n)
FORWARD(size_t, malloc_usable_size, (void *p), p)
"""


@cache
def unpacked(suite, packages):
    return Path(
        call(ROOT / "fixtures/debian-packages", suite, packages, timeout=900).stdout.strip()
    )


def suite_root(suite):
    return Path("/") if suite == "bookworm" else unpacked(suite, PACKAGES)


@cache
def conda(package):
    return Path(call(ROOT / "fixtures/conda-program", package, timeout=900).stdout.strip())


@dataclass
class Shared:
    """An allocator to preload, the glibc that it needs, and the environment that finds the rest."""

    library: Path
    glibc: str = "own"
    env: dict = field(default_factory=dict)


def shared(name, minimal=False):
    allocator, version = name.split("-")
    if name not in SUITE_OF:
        folder = conda(f"mimalloc={version}") / "lib"
        linked = (f"-L{folder}", "-lmimalloc", f"-Wl,-rpath={folder}")
        return Shared(
            builds.from_text("forward.so", FORWARDS, "-O2", "-w", "-shared", "-fPIC", *linked)
        )
    suite = SUITE_OF[name]
    folder = suite_root(suite) / LIBRARIES
    file = {
        "gperftools": f"libtcmalloc{'_minimal' * minimal}.so.4",
        "mimalloc": f"libmimalloc.so.{version[0]}",
    }[allocator]
    return Shared(
        folder / file, GLIBC_OF[suite], {"LD_LIBRARY_PATH": folder} if suite != "bookworm" else {}
    )


def on_musl(name, source, static, *flags):
    """A fixture that is linked with one release of musl."""
    folder = suite_root(SUITE_OF[name]) / "usr/lib/x86_64-linux-musl"
    linking = ["-static"] if static else [f"-Wl,--dynamic-linker={folder}/libc.so"]
    options = [
        "-O2",
        "-g",
        "-D_GNU_SOURCE",
        "-w",
        "-Wl,--eh-frame-hdr",
        f"-L{folder}",
        *linking,
        *flags,
    ]
    return builds.compile_once(Path(source).stem, "musl-gcc", *options, builds.FIXTURES / source)


def on_gperftools(name, static, *flags):
    """fixtures/sampled.cpp, linked with one release of gperftools."""
    suite = SUITE_OF[name]
    # To install this package would remove the libunwind that libc++ needs.
    root = unpacked(suite, "libgoogle-perftools-dev") if suite == "bookworm" else suite_root(suite)
    linked = (
        [root / LIBRARIES / "libtcmalloc.a", "-l:libunwind.so.8"]
        if static
        else ["-l:libtcmalloc.so.4"]
    )
    if suite != "bookworm":
        folders = [glibcs.folder(GLIBC_OF[suite]), root / LIBRARIES]
        search = ":".join(map(str, folders))
        linked += [*(f"-L{folder}" for folder in folders), f"-B{folders[0]}", "-nodefaultlibs"]
        linked += ["-l:libstdc++.so.6", "-l:libgcc_s.so.1", "-l:libm.so.6", "-l:libc.so.6"]
        linked += ["-l:libc_nonshared.a", "-l:ld-linux-x86-64.so.2", "-lgcc"]
        linked += [f"-Wl,--dynamic-linker={folders[0]}/ld-linux-x86-64.so.2"]
        linked += [f"-Wl,--disable-new-dtags,-rpath={search}"]
    source = builds.FIXTURES / "sampled.cpp"
    options = ["-O1", "-g", "-fno-omit-frame-pointer", "-I", root / "usr/include", *flags]
    return builds.compile_once("sampled", "g++", *options, source, *linked)


def unreadable():
    """A library that is called mimalloc, and stands for a release that cannot be read."""
    source = """#include <string.h>
        #include <sys/mman.h>
        static char *_Atomic next;
        void *malloc(size_t size) {
            if (!next) next = mmap(0, 1 << 28, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            size_t *block = (size_t *)((next += (size + 31) & -16) - ((size + 31) & -16)) + 2;
            return block[-1] = size, block;
        }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void *realloc(size_t *old, size_t size) {
            return memcpy(malloc(size), old, !old ? 0 : old[-1] < size ? old[-1] : size);
        }
        void free(void *block) {}"""
    return builds.from_text("libmimalloc.so.1", source, "-w", "-fno-builtin", "-shared", "-fPIC")
