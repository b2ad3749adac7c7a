"""Programs on other releases of glibc."""

import json
import struct
from functools import cache
from pathlib import Path

from support import builds
from support.tools import ROOT, call, run

SUITES = {"2.31": "bullseye", "2.41": "trixie", "2.43": "sid"}


@cache
def folder(version):
    if version in SUITES:
        return Path(call(ROOT / "fixtures/glibc", SUITES[version], timeout=900).stdout.strip())
    prefix = call(ROOT / "fixtures/conda-program", f"sysroot_linux-64={version}", timeout=900)
    return Path(prefix.stdout.strip()) / "x86_64-conda-linux-gnu/sysroot/lib64"


def loading(version):
    """The options that make a program of this machine run on a later release."""
    if version == "own":
        return []
    return [
        f"-Wl,--dynamic-linker={folder(version)}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={folder(version)}"
    ]


def program(name, version="own", static=False, compiler="gcc", flags=()):
    """A shared one is linked against 2.31, which runs on all but 2.17."""
    source = builds.FIXTURES / name
    options = [source.stem, compiler, "-O2", "-g", "-D_GNU_SOURCE", "-w", *flags, source]
    if version == "own":
        return builds.compile_once(*options, "-pthread", *["-static"] * static)
    if version == "2.17":
        root = folder(version).parent
        search = [
            f"--sysroot={root}",
            f"-B{root}/usr/lib64",
            f"-L{root}/lib64",
            f"-L{root}/usr/lib64",
        ]
        loading = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={root}/lib64"
        return builds.compile_once(
            *options,
            *search,
            "-pthread",
            *(["-static", "-Wl,--defsym=_dl_find_object=abort"] if static else ["-ldl", loading]),
        )
    if static:
        search = [f"-B{folder(version)}", f"-L{folder(version)}"]
        return builds.compile_once(
            *options,
            *search,
            "-static",
            "-pthread",
            "-Wl,--defsym=_dl_find_object=abort" if version == "2.31" else "-g",
        )
    old, new = folder("2.31"), folder(version)
    libraries = [
        old / name for name in ("libpthread.so.0", "libdl.so.2", "libc.so.6", "libc_nonshared.a")
    ]
    loading = f"-Wl,--dynamic-linker={new}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={new},-rpath-link={old}"
    return builds.compile_once(*options, f"-B{old}", "-nodefaultlibs", *libraries, loading)


def figures(words):
    found = {key: int(value) for key, value in (word.split("=") for word in words if "=" in word)}
    found["hblkhd"] &= -4096  # 2.43 counts 16 bytes too many at each remapping
    return found


def objects_in(table):
    """Sizes by address, as fixtures/chunks.c wrote them."""
    return {
        address: size for address, size in struct.iter_unpack("QQ", table.read_bytes()) if address
    }


def objects_found(*target):
    """The same from a heap snapshot, in which the edge from its holder has an object's address."""
    snapshot = json.loads(run("holders", *target, "-f", "heapsnapshot").stdout)
    edges, names = snapshot["edges"], snapshot["strings"]
    return {
        int(names[name].split()[-1], 16): snapshot["nodes"][node + 3]
        for name, node in zip(edges[1::3], edges[2::3], strict=True)
        if names[name].split()[-1].startswith("0x")
    }


def assert_exact(words, table, *target):
    """The loader makes a vector for each thread's TLS, and a static program has a few of its own."""
    census = json.loads(run("arenas", *target, "--no-types", "-f", "json").stdout)
    known, found, mallinfo = objects_in(table), objects_found(*target), figures(words)
    assert {address: found.get(address) for address in known} == known
    assert len(found) - len(known) <= 10
    assert census["statistics"] == mallinfo
    assert (census["live_objects"], census["live"]) == (len(found), sum(found.values()))
    return census
