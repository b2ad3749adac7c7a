"""Files that earlier releases wrote open whole, and typed facts do not hang on words.

The oracle is the stored file itself, decoded with Google's schema. What a release printed for the
file is not compared, so the output is free to change.
"""

import gzip
import json
import re
from collections import Counter

import pytest

from support import known
from support.heap_text import raw_heap
from support.profiles import Profile, profile_of
from support.tools import ROOT, flat, pprof, refusal, report, run

STORED = ROOT / "tests/stored"
FILES = sorted(STORED.rglob("*.pb.gz"))
EACH_FILE = pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(STORED)))
WARNING = re.compile("warning: (partial: |symbols: )?")
TYPED = "#heapinspect "


def status_of(stored):
    return 3 if any(text.startswith("warning: partial: ") for text in stored.comments) else 0


def samples_of(profile):
    """Each sample with its frames, values and labels, whatever their order in the file."""
    return Counter(
        (tuple(frames), tuple(sorted(values.items())), tuple(sorted(labels.items())))
        for frames, values, labels in profile.samples
    )


@EACH_FILE
def test_a_stored_file_loses_nothing_when_it_is_written_again(path):
    stored = Profile(path.read_bytes())
    again = profile_of(path, status=status_of(stored))
    assert stored.samples and samples_of(again) == samples_of(stored)
    assert (again.types, again.build_ids) == (stored.types, stored.build_ids)
    for field in ("period", "time_nanos", "duration_nanos"):
        assert getattr(again.message, field) == getattr(stored.message, field)
    # The typed comments hold the kind, the run and each note's code. Version 1 gains them.
    assert set(stored.comments) <= set(again.comments)
    assert {text for text in again.comments if not text.startswith(TYPED)} <= set(stored.comments)


@EACH_FILE
def test_a_stored_file_is_reported_with_its_values_and_notes(path):
    stored = Profile(path.read_bytes())
    data = report(path, "--keep-wrappers", "--top", 0, status=status_of(stored))
    values, reported = Counter(), Counter()
    for sample in stored.samples:
        values[tuple(frame.name for frame in sample.frames)] += sample.values[data["sample_type"]]
    for row in data["stacks"]:
        reported[tuple(row["stack"])] += row["value"]
    assert data["total"] == sum(values.values())
    assert {stack: value for stack, value in reported.items() if value} == {
        stack: value for stack, value in values.items() if value
    }
    notes = [text for text in stored.comments if not text.startswith(TYPED)]
    assert data["partial"] == bool(status_of(stored))
    assert data["warnings"] == [WARNING.sub("", text, 1) for text in notes if WARNING.match(text)]
    assert {text for text in notes if not WARNING.match(text)} <= set(data["facts"])


def test_the_files_are_there_and_name_no_machine():
    names = {str(path.relative_to(STORED)).partition(".")[0] for path in FILES}
    assert names >= {f"1/{name}" for name in ("profile", "partial", "census", "difference")}
    assert names >= {
        f"2/{name}"
        for name in ("profile", "partial", "difference", "census-jemalloc", "census-glibc")
        + ("holders", "leaks", "types", "threads", "watch/heap")
    }
    for path in FILES:
        paths = [text for text in Profile(path.read_bytes()).strings if text.startswith("/")]
        assert all(text.startswith(("/app/", "/lib/", "/lib64/")) for text in paths)


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_profile_has_the_known_heap(version):
    sites = flat(report(STORED / version / "profile.pb.gz"))
    sites.pop("site_stable", None)
    known.assert_exact(sites)


@pytest.mark.parametrize(("name", "jemalloc"), [("jemalloc", "debian"), ("glibc", None)])
def test_a_census_of_version_2_is_compared_with_a_new_one(start, tmp_path, name, jemalloc):
    old, new = STORED / f"2/census-{name}.pb.gz", tmp_path / "census.pb.gz"
    run("arenas", start("known", "small=16", jemalloc=jemalloc).core(), "-o", new)
    change = Profile(new.read_bytes()).total() - Profile(old.read_bytes()).total()
    assert report("diff", old, new)["total"] == change > 0


def test_version_2_keeps_its_kinds():
    old = STORED / "2"
    for kind in ("census-jemalloc", "holders", "leaks", "types", "threads"):
        path = old / f"{kind}.pb.gz"
        assert report("diff", path, path)["total"] == 0
        status = 1 if kind in ("leaks", "threads") else 0
        said = run("diff", path, old / "profile.pb.gz", status=status).stderr
        assert kind.partition("-")[0] in said
    assert "itself a difference" in refusal("diff", old / "difference.pb.gz", old / "profile.pb.gz")
    assert report("diff", STORED / "1/profile.pb.gz", old / "profile.pb.gz")["total"] == 3 * 64


def test_a_folder_that_watch_wrote_gives_its_trend():
    """Between the snapshots, the program made 10, 20 and 30 more objects of 4 KiB."""
    site = report("trend", STORED / "2/watch")["sites"][0]
    assert (site["name"], site["values"]) == ("site_late", [n * 4096 for n in (0, 10, 30, 60)])


def test_version_1_keeps_its_kinds(start, tmp_path):
    old = STORED / "1"
    run("arenas", start("small=4", conf="").core(), "-o", tmp_path / "census.pb.gz")
    assert report("diff", old / "census.pb.gz", tmp_path / "census.pb.gz")["total"] > 0
    assert "census" in run("diff", old / "census.pb.gz", old / "profile.pb.gz").stderr
    for name in ("difference", "difference-from-nothing", "census-difference"):
        assert "itself a difference" in refusal("diff", old / f"{name}.pb.gz", old / "census.pb.gz")
    assert json.loads(run(old / "profile.pb.gz", "-f", "firefox").stdout)["pid"] > 0


def with_comments(source, destination, *comments):
    message = Profile(source.read_bytes()).message
    for comment in comments:
        message.comment.append(len(message.string_table))
        message.string_table.append(comment)
    destination.write_bytes(gzip.compress(message.SerializeToString()))
    return destination


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "comments",
    [
        ["before: the deploy"],
        ["before: noon", "after: the deploy"],
        ["census: of users"],
        ["uncut: yes"],
    ],
)
def test_a_comment_changes_no_kind(tmp_path, version, comments):
    plain = STORED / "1/profile.pb.gz"
    if version == 2:
        run(plain, "-o", tmp_path / "plain.pb.gz")
        plain = tmp_path / "plain.pb.gz"
    commented = with_comments(plain, tmp_path / "commented.pb.gz", *comments)
    data = report(commented)
    assert "before" not in data and set(comments) <= set(data["facts"])
    assert data["sites"] == report(plain)["sites"]
    assert report("diff", plain, commented)["total"] == 0


def test_codes_are_stored_and_pprof_does_not_show_them(tmp_path):
    whole = raw_heap({("fill", "main"): 4096})
    (tmp_path / "cut.heap").write_bytes(whole[: whole.index(b"MAPPED") + 3])
    run(tmp_path / "cut.heap", "-o", tmp_path / "cut.pb.gz", status=3)
    pprof(
        "-proto", "-add_comment=seen", "-output", tmp_path / "again.pb.gz", tmp_path / "cut.pb.gz"
    )
    for name in ("cut.heap", "cut.pb.gz", "again.pb.gz"):
        data = report(tmp_path / name, status=3)
        assert data["warning_codes"] == ["input_cut"] and "#heapinspect" not in str(data)
    assert "heapinspect" not in pprof("-top", "cut.pb.gz", cwd=tmp_path)
