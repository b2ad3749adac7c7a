"""check_layers.py [BUILD]: holds the code to the structure in docs/architecture.md.

Each folder may include only the folders below it, directly or through another header. With the
objects in BUILD, it also checks that no files call each other in a circle. The code and the strings
of graph/ may name no allocator and no language; a comment may, to say which case set a rule.
Only base/alloc.c may call free(), which cannot release a block that lies in a file.
"""

import re
import subprocess
import sys
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

UNWIND = {
    "unwind/elf",
    "unwind/dwarf",
    "unwind/names",
    "unwind/types",
    "unwind/files",
    "unwind/frames",
}
BELOW_HEAP = {"base", "target", "profile", *UNWIND}
BELOW_REPORT = {*BELOW_HEAP, "heap", "symbolize", "view", "snapshot", "runtime", "graph", "output"}
BELOW_REPORT |= {"suspects", "death"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "target": {"base"},
    "profile": {"base"},
    "unwind/elf": {"base"},
    "unwind/dwarf": {"base", "unwind/elf"},
    "unwind/names": {"base", "unwind/elf", "unwind/dwarf"},
    "unwind/types": {"base", "unwind/elf", "unwind/dwarf", "unwind/names"},
    "unwind/files": {"base", *UNWIND} - {"unwind/frames"},
    "unwind/frames": {"base", *UNWIND},
    "heap": BELOW_HEAP,
    "symbolize": {*BELOW_HEAP, "heap"},
    "snapshot": {*BELOW_HEAP, "heap"},
    "view": {*BELOW_HEAP, "heap", "symbolize"},
    "runtime": {*BELOW_HEAP, "heap", "symbolize"},
    "graph": {*BELOW_HEAP, "heap", "symbolize", "view", "runtime"},
    "suspects": {*BELOW_HEAP, "heap", "symbolize", "view", "runtime", "graph"},
    "death": {*BELOW_HEAP, "heap", "symbolize", "view", "runtime", "graph"},
    "output": {"base", "profile", "view"},
    "input": {*BELOW_HEAP, "symbolize", "view", "output"},
    "report": BELOW_REPORT,
    "service": {*BELOW_REPORT, "report"},
    "cli": {*BELOW_REPORT, "report", "input", "service"},
}
# Each library is kept behind these folders.
OWNERS_OF_HEADER: dict[str, set[str]] = {
    "elfutils/": UNWIND,
    "sys/ptrace.h": {"target"},
    "capstone/": {"unwind/elf"},
    "event2/": {"service"},
    "archive_entry.h": {"input"},
    "profile.pb-c.h": {"output", "input"},
}
# In these layers each subfolder is one implementation of an interface. Only the list may include
# one from outside, and only by the header that is named here.
LISTS: dict[str, tuple[Path, str]] = {
    "heap": (Path("inspector/heap/allocators.c"), "allocator.h"),
    "runtime": (Path("inspector/runtime/runtimes.c"), "runtime.h"),
}
# The graph learns how the C library lays out a thread only through runtime/libc/.
HIDDEN_FROM_GRAPH = {"target/thread_memory.h", "target/ended_threads.h", "heap/thread_storage.h"}
FORBIDDEN_IN_GRAPH = re.compile(
    r"jemalloc|tcmalloc|mimalloc|pymalloc|glibc|musl|postgres|tcache|python|cxx|c\+\+|std::|alloc::"
    r"|_vptr|(?<![a-z])(?:rust|gnu|llvm|rtree)(?![a-z])",
    re.IGNORECASE,
)
# Strings and characters are matched so that a comment cannot seem to start inside one.
COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL
)


def layer_of(path: Path) -> str:
    return "/".join(path.parts[:2]) if path.parts[0] == "unwind" else path.parts[1]


def implementation_of(path: Path) -> tuple[str, ...] | None:
    return path.parts[1:3] if layer_of(path) in LISTS and len(path.parts) > 3 else None


def own_header(name: str) -> Path | None:
    return next((path for path in (Path("inspector", name), Path(name)) if path.is_file()), None)


@cache
def includes(path: Path) -> frozenset[str]:
    """All that the file includes, however indirectly."""
    names = set(re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.MULTILINE))
    headers = [header for name in names if (header := own_header(name))]
    return frozenset(names.union(*map(includes, headers)))


def may_include(path: Path, name: str) -> bool:
    layer, header = layer_of(path), own_header(name)
    if not header:
        owners = [folders for start, folders in OWNERS_OF_HEADER.items() if name.startswith(start)]
        return not owners or layer in owners[0]
    if implementation_of(header) and implementation_of(header) != implementation_of(path):
        return (path, header.name) == LISTS[layer_of(header)]
    if layer == "graph" and name in HIDDEN_FROM_GRAPH:
        return False
    return layer_of(header) in {layer, *MAY_INCLUDE[layer]}


def find_forbidden_words(path: Path) -> list[str]:
    def blank_comment(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") if match[0].startswith("/") else match[0]

    code = COMMENT_OR_LITERAL.sub(blank_comment, path.read_text())
    return [
        f"{path}:{number}: graph/ may not name '{word}'; ask the inventory or a runtime"
        for number, line in enumerate(code.splitlines(), 1)
        for word in FORBIDDEN_IN_GRAPH.findall(line)
    ]


def find_bare_frees(path: Path) -> list[str]:
    code = COMMENT_OR_LITERAL.sub("", path.read_text())
    is_allowed = path == Path("inspector/base/alloc.c")
    has_any = re.search(r"(?<![\w.>])(?:free|realloc|reallocarray)\(", code)
    return [f"{path}: use alloc_free and alloc_resize"] if has_any and not is_allowed else []


def find_circle(objects: dict[Path, Path]) -> list[str]:
    """Files that use each other's functions or data, by what the linker would resolve."""
    definers: dict[str, Path] = {}
    needs: dict[Path, list[str]] = {}
    for source, built in objects.items():
        listing = subprocess.run(["nm", "-gP", built], capture_output=True, text=True, check=True)
        symbols = [line.split()[:2] for line in listing.stdout.splitlines()]
        definers.update({name: source for name, kind in symbols if kind != "U"})
        needs[source] = [name for name, kind in symbols if kind == "U"]
    graph = {
        source: {definers[name] for name in names if name in definers}
        for source, names in needs.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        return ["a circle of calls: " + " <- ".join(map(str, circle.args[1]))]
    return []


def main() -> int:
    paths = sorted(path for top in ("inspector", "unwind") for path in Path(top).rglob("*.[ch]"))
    faults = [
        f"{path}: {layer_of(path)}/ may not include {name}"
        for path in paths
        for name in sorted(includes(path))
        if not may_include(path, name)
    ]
    for path in paths:
        faults += find_bare_frees(path)
        if layer_of(path) == "graph":
            faults += find_forbidden_words(path)
    for build in sys.argv[1:]:
        sources = [path for path in paths if path.suffix == ".c"]
        faults += find_circle({path: build / path.with_suffix(".o") for path in sources})
    print(*faults, sep="\n", end="\n" if faults else "")
    return 1 if faults or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
