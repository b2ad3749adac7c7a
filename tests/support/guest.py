"""A throwaway QEMU machine, for what must never be done to the machine that runs the tests."""

import base64
import io
import re
import shutil
import tarfile

from support import builds
from support.tools import ROOT, call

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup && echo +memory >/sys/fs/cgroup/cgroup.subtree_control
chmod 755 /; chmod 1777 /tmp /out
dmesg -n 1
[ ! -e /lib/systemd/systemd ] || exec /lib/systemd/systemd --unit=script.service --show-status=no
exec sh /run-script
"""
RUN_SCRIPT = """export PATH=/bin:/usr/bin
(cd /out && sh /script) </dev/null >/out/log 2>&1
for core in /out/*.core; do [ -f $core ] && pack-sparse $core >$core.packed && rm $core; done
echo "<<<"; tar -cf - -C /out . | gzip -1 | base64; echo ">>>"
reboot -f
"""
SYSTEMD_FILES = {
    "/etc/os-release": "ID=debian\n",
    "/etc/passwd": "root:x:0:0::/:/bin/sh\nsystemd-coredump:x:999:999::/:/bin/sh\n",
    "/etc/group": "root:x:0:\nsystemd-coredump:x:999:\n",
    "/etc/systemd/system/script.service": """[Unit]
Wants=systemd-journald.service systemd-coredump.socket
[Service]
ExecStart=/bin/sh /run-script
StandardOutput=tty
""",
}
MACHINES = {
    "amd64": (
        "qemu-system-x86_64",
        "-cpu",
        "max,la57=off",
        "-append",
        "console=ttyS0 quiet panic=-1",
    ),
    "arm64": (
        "qemu-system-aarch64",
        "-M",
        "virt",
        "-cpu",
        "cortex-a57",
        "-append",
        "quiet panic=-1",
    ),
}


def with_libraries(*programs):
    """The libraries that programs of this machine need, by the paths that they have here."""
    text = "".join(call("ldd", program, status=(0, 1)).stdout for program in programs)
    return {path: path for path in re.findall(r"(/\S+) \(0x", text)}


def unpack_sparse(path):
    data = path.read_bytes()
    with open(path.with_suffix(""), "wb") as file:
        for at in range(0, len(data), 8 + 4096):
            file.seek(int.from_bytes(data[at : at + 8], "little"))
            file.write(data[at + 8 : at + 8 + 4096])
        file.truncate()


def run_guest(folder, script, files, kernel="amd64", memory=512, units=None, disks=()):
    """`files` maps paths in the guest to ours. Returns a folder with what the script left in /out;
    the guest's own files stay in folder/root, to serve as a sysroot. With `units`, a map from
    names to text, systemd is the first process. `disks` has the MiB of each empty NVMe disk."""
    parts = call(ROOT / "fixtures/guest-kernel", kernel, timeout=3600).stdout.strip()
    compiler = "gcc" if kernel == "amd64" else "aarch64-linux-gnu-gcc"
    packer = (compiler, "-O2", "-static", "-D_GNU_SOURCE", builds.FIXTURES / "pack_sparse.c")
    files = {**files, "/bin/pack-sparse": builds.compile_once("pack-sparse", *packer)}
    root, out = folder / "root", folder / "out"
    for name in ("dev", "out", "proc", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    texts = {"/script": script, "/init": INIT, "/run-script": RUN_SCRIPT}
    if units:
        systemd = call(ROOT / "fixtures/guest-systemd", timeout=3600).stdout.strip()
        shutil.copytree(systemd, root, symlinks=True, dirs_exist_ok=True)
        texts |= SYSTEMD_FILES | {f"/etc/systemd/system/{name}": units[name] for name in units}
    for path, source in {**files, "/bin/busybox": f"{parts}/busybox"}.items():
        destination = root / path.lstrip("/")
        destination.parent.mkdir(parents=True, exist_ok=True)
        # A link there would lead out of the guest.
        destination.unlink(missing_ok=True)
        shutil.copy(source, destination)
    for path, text in texts.items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_text(text)
    (root / "init").chmod(0o755)
    call("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=root)
    devices = []
    for number, size in enumerate(disks):
        call("truncate", "-s", f"{size}M", folder / f"disk{number}")
        devices += ["-drive", f"file=disk{number},if=none,id=d{number},format=raw,cache=unsafe"]
        devices += ["-device", f"nvme,drive=d{number},serial={number}"]
    console = call(
        *MACHINES[kernel.partition("-")[0]],
        *("-accel", "tcg", "-smp", 2, "-m", memory, "-nodefaults", "-nic", "none", "-no-reboot"),
        *(
            "-display",
            "none",
            "-serial",
            "stdio",
            "-kernel",
            f"{parts}/vmlinuz",
            "-initrd",
            "initrd",
        ),
        *devices,
        cwd=folder,
        timeout=300,
        errors="replace",
    ).stdout
    packed = re.search(r"<<<(.*)>>>", console, re.S)
    assert packed, console[-3000:]
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed.group(1)))) as archive:
        archive.extractall(out)
    for path in out.glob("*.packed"):
        unpack_sparse(path)
    return out
