"""A running `heapinspect watch`."""

import subprocess

from support.profiles import Profile
from support.tools import PROGRAM


class Watch:
    def __init__(self, spawn, folder, *arguments, **how):
        self.folder = folder
        self.process = spawn(
            PROGRAM, "watch", "-d", folder, *arguments, stderr=subprocess.PIPE, **how
        )
        self.popen = self.process.popen

    def snapshots(self):
        paths = (path for path in self.folder.glob("heap.*.pb.gz") if "final" not in path.name)
        return sorted(paths, key=lambda path: int(path.name.split(".")[2]))

    def finish(self, status=0):
        """Returns all that it printed."""
        ended_with = self.popen.wait(60)
        printed = (self.popen.stderr.read() + self.popen.stdout.read()).decode()
        assert ended_with == status, printed
        return printed

    def final(self):
        (path,) = self.folder.glob("heap.*.final.pb.gz")
        return Profile(path.read_bytes())
