/* The part of process.h that only reads files of /proc. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "target/process.h"

void process_each_thread(const struct process *process, bool (*visit)(void *context, int tid),
                         void *context)
{
    AUTO_CLOSE int tasks = openat(process->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent) char entries[8192];
    for (ssize_t size;
         tasks >= 0 && (size = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent *entry = (const void *)(entries + at);
            int tid = (int)strtol(entry->d_name, NULL, 10);
            if (tid > 0 && !visit(context, tid))
                return;
            at += entry->d_reclen;
        }
    }
}

ssize_t process_thread_file(const struct process *process, int tid, const char *name, char *buffer,
                            size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return read_small_file(process->folder, path, buffer, size);
}

enum { STAT_BYTES = 1536, STAT_FLAGS = 9, STAT_PENDING = 31, STAT_EXIT_CODE = 52 };
enum { FLAG_EXITING = 0x4, FLAG_SIGNALED = 0x400 };

/* The name in the second field may hold spaces and brackets. */
const char *stat_field(const char *text, unsigned field)
{
    const char *at = strrchr(text, ')');
    for (unsigned i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "X";
}

uint64_t process_thread_stat(const struct process *process, int tid, unsigned field)
{
    char text[STAT_BYTES];
    process_thread_file(process, tid, "stat", text, sizeof text);
    return strtoull(stat_field(text, field), NULL, 10);
}

char process_thread_state(const struct process *process, int tid)
{
    char text[STAT_BYTES];
    process_thread_file(process, tid, "stat", text, sizeof text);
    return *stat_field(text, STAT_STATE);
}

bool process_thread_will_live(const struct process *process, int tid)
{
    return !(process_thread_stat(process, tid, STAT_PENDING) >> (SIGKILL - 1) & 1) &&
           !(process_thread_stat(process, tid, STAT_FLAGS) & (FLAG_EXITING | FLAG_SIGNALED)) &&
           !state_is_dead(process_thread_state(process, tid));
}

bool process_is_dying(const struct process *process)
{
    return !process_thread_will_live(process, process->reader) || process_exit_signal(process);
}

int process_exit_signal(const struct process *process)
{
    bool is_stopped = tolower(process_thread_state(process, process->reader)) == 't';
    return is_stopped ? 0
                      : (int)process_thread_stat(process, process->reader, STAT_EXIT_CODE) & 0x7f;
}
