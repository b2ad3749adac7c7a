/* Works out why the kernel refuses access to a process, and what the user can do about it. */
#include <linux/capability.h>
#include <stdio.h>

#include "base/files.h"
#include "target/process.h"

#define GRANT                                                                                      \
    "run heapinspect as root or with CAP_SYS_PTRACE (Docker: --cap-add SYS_PTRACE; Kubernetes: "   \
    "securityContext.capabilities)"

static bool explain_tracer(int pid, int tracer, struct error *error)
{
    char path[64], name[64];
    snprintf(path, sizeof path, "/proc/%d/comm", tracer);
    read_small_file(AT_FDCWD, path, name, sizeof name);
    return fail(error,
                "process %d is already traced by process %d (%.*s), and a thread takes one tracer; "
                "detach that one, or take a snapshot with --no-stop",
                pid, tracer, (int)strcspn(name, "\n"), name);
}

bool process_explain_refusal(const struct process *process, int tid, struct error *error)
{
    char theirs[STATUS_BYTES], ours[STATUS_BYTES], text[1024];
    process_thread_file(process, tid, "status", theirs, sizeof theirs);
    read_small_file(AT_FDCWD, "/proc/self/status", ours, sizeof ours);
    bool may_look = process_thread_file(process, tid, "auxv", text, sizeof text) >= 0;
    read_small_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof text);
    long yama = strtol(text, NULL, 10);
    bool has_capability = keyed_number(ours, "CapEff:", 16, 0) >> CAP_SYS_PTRACE & 1;
    unsigned owner = (unsigned)keyed_number(theirs, "Uid:", 10, 0);
    int pid = process->target.pid, tracer = (int)keyed_number(theirs, "TracerPid:", 10, 0);

    if (!has_capability && owner != getuid())
        return fail(error,
                    "process %d belongs to another user (uid %u), and CAP_SYS_PTRACE is missing; "
                    "run as that user, or " GRANT,
                    pid, owner);
    if (!has_capability && !may_look)
        return fail(error,
                    "process %d is not dumpable, or has groups or capabilities that you lack, and "
                    "CAP_SYS_PTRACE is missing; " GRANT,
                    pid);
    if (tracer && memory_pointer(&process->target.memory, process->target.program_headers))
        return explain_tracer(pid, tracer, error);
    if (yama >= 3)
        return fail(error, "Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope "
                           "is 3); read a core dump or a .heap file instead");
    if (yama && !has_capability)
        return fail(error,
                    "Yama forbids tracing process %d (kernel.yama.ptrace_scope is %ld); " GRANT
                    ", or set that sysctl to 0",
                    pid, yama);
    return fail(error,
                "the kernel refuses access to process %d although the permissions allow it; check "
                "seccomp, AppArmor or SELinux, user namespaces, and tracers in other containers "
                "(--no-stop needs no ptrace)",
                pid);
}
