"""Checks that each folder includes only what docs/architecture.md allows it."""

import re
import sys
from pathlib import Path

MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "target": {"base"},
    "unwind": {"base"},
    "model": {"base"},
    "jemalloc": {"base", "model", "unwind"},
    "analysis": {"base", "model", "unwind", "jemalloc"},
    "capture": {"base", "model", "unwind", "jemalloc", "analysis", "target"},
    "format": {"base", "model", "analysis"},
    "cli": {"base", "model", "unwind", "jemalloc", "analysis", "target", "capture", "format"},
}
# Each library is kept behind one folder.
OWNER_OF_HEADER: dict[str, str] = {
    "elfutils/": "unwind",
    "libelf.h": "unwind",
    "sys/ptrace.h": "target",
    "event2/": "cli",
    "profile.pb-c.h": "format",
}


def find_faults(path: Path) -> list[str]:
    folder = path.parent.name
    faults = []
    for header in re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.MULTILINE):
        layer = header.partition("/")[0]
        owners = [owner for start, owner in OWNER_OF_HEADER.items() if header.startswith(start)]
        if (layer in MAY_INCLUDE and layer not in MAY_INCLUDE[folder] | {folder}) or (
            owners and folder not in owners
        ):
            faults.append(f"{path}: {folder}/ may not include {header}")
    return faults


def main() -> int:
    paths = [*Path("inspector").glob("*/*.[ch]"), *Path("unwind").glob("*.[ch]")]
    faults = [fault for path in sorted(paths) for fault in find_faults(path)]
    print(*faults, sep="\n", end="\n" if faults else "")
    return 1 if faults or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
