"""What fixtures/known_heap.c holds after the command "known": objects and bytes by site."""

from support.builds import FIXTURES

SITES = {
    "site_small": (1000, 64000),
    "site_tiny": (500, 4000),
    "site_large": (5, 5 << 20),
    "site_half_freed": (20, 20 * 20480),
    "site_resized": (1, 40960),
    "site_aligned": (1, 8192),
    "inlined_inner": (7, 7 * 256),
    "site_recursive": (1, 1024),
    "site_worker": (60, 60 * 2048),
    "site_exited": (11, 11 * 512),
}


def own_sites(sites):
    """Leaves out what libc and libstdc++ allocate for themselves."""
    return {name: sums for name, sums in sites.items() if name.startswith(("site_", "inlined_"))}


def assert_exact(sites, has_dwarf=True):
    expected = dict(SITES)
    if not has_dwarf:
        expected["site_inlining"] = expected.pop("inlined_inner")
    assert own_sites(sites) == expected


def assert_exact_without_names(sites):
    """Each site is one call, and so one address."""
    assert set(SITES.values()) <= set(sites.values())


def line_of(marker):
    lines = (FIXTURES / "known_heap.c").read_text().splitlines()
    return next(i + 1 for i, line in enumerate(lines) if f"/* line: {marker} */" in line)
