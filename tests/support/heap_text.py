"""Small heap_v2 files that carry their own symbols."""


def raw_heap(stacks, period=1, thread="", base=0x1000):
    """`stacks` maps tuples of names, innermost first, to bytes or to (objects, bytes)."""
    names = sorted({name for stack in stacks for name in stack})
    addresses = {name: base + 16 * i for i, name in enumerate(names)}
    lines = ["--- symbol", "binary=app"]
    lines += [f"{address - 1:#018x} {name}" for name, address in addresses.items()]
    lines += [
        "---",
        "--- heap",
        f"heap_v2/{period}",
        "  t*: 0: 0 [0: 0]",
        f"  t1: 0: 0 [0: 0] {thread}",
    ]
    for stack, counts in stacks.items():
        objects, size = counts if isinstance(counts, tuple) else (1, counts)
        lines.append("@ " + " ".join(hex(addresses[name]) for name in stack))
        lines += [f"  t{row}: {objects}: {size} [0: 0]" for row in "*1"]
    lines += [
        "",
        "MAPPED_LIBRARIES:",
        f"{base - 16:x}-{base + 16 * len(names):x} r-xp 00000000 00:00 0 /app",
        "",
    ]
    return "\n".join(lines).encode(errors="surrogateescape")
