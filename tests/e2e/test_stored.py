"""Files that earlier releases wrote open whole, and typed facts do not hang on words."""

import gzip
import json

import pytest

from support.heap_text import raw_heap
from support.profiles import Profile
from support.tools import ROOT, pprof, refusal, report, run

STORED = ROOT / "tests/stored"
FILES = sorted(STORED.glob("*/*.pb.gz"))


def assert_holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        assert len(now) == len(then)
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(STORED)))
def test_it_reads_as_its_release_read_it(path, tmp_path):
    """Beside each file is what that release printed for it with -f json."""
    then = json.loads(path.with_name(path.name.replace(".pb.gz", ".json")).read_text())
    status = 3 if then["partial"] else 0
    assert_holds(report(path, status=status), then)
    run(path, "-o", tmp_path / "again.pb.gz", status=status)
    assert_holds(report(tmp_path / "again.pb.gz", status=status), then)


def test_the_files_are_there_and_name_no_machine():
    assert {path.name.partition(".")[0] for path in FILES} >= {
        "profile",
        "partial",
        "census",
        "difference",
    }
    for path in FILES:
        paths = [text for text in Profile(path.read_bytes()).strings if text.startswith("/")]
        assert all(text.startswith(("/app/", "/lib/", "/lib64/")) for text in paths)


def test_version_1_keeps_its_kinds(start, tmp_path):
    old = STORED / "1"
    run("arenas", start("small=4", conf="").core(), "-o", tmp_path / "census.pb.gz")
    assert report("diff", old / "census.pb.gz", tmp_path / "census.pb.gz")["change"] > 0
    assert "census" in refusal("diff", old / "census.pb.gz", old / "profile.pb.gz")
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
    assert "change" not in data and set(comments) <= set(data["facts"])
    assert data["sites"] == report(plain)["sites"]
    assert report("diff", plain, commented)["change"] == 0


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
