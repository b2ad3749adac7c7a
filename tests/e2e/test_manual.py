"""The commands of docs/investigations.md print what the page shows."""

import os
import re

from support.tools import PROGRAM, ROOT, call

MARK = "=== next command ==="


def test_investigations(tmp_path):
    blocks = re.findall(
        r"```console\n(.*?)```", (ROOT / "docs/investigations.md").read_text(), re.S
    )
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks).replace("\\\n", ""), re.M)
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    script = "exec 2>&1\n" + "".join(f"{command}\necho '{MARK}'\n" for command, _ in steps)
    path = f"{PROGRAM.parent}:{os.environ['PATH']}"
    outputs = call("bash", "-c", script, cwd=tmp_path, env={"PATH": path}).stdout.split(MARK)
    assert len(steps) == 17
    for (command, shown), output in zip(steps, outputs, strict=False):
        for line in shown.splitlines():
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
            assert re.search(pattern, re.sub(" +", " ", output)), (command, line, output)
