/* The part of process.h that only reads files of /proc. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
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

enum { STAT_BYTES = 1536, STAT_PENDING = 31, STAT_EXIT_CODE = 52 };
/* The kernel's PF_EXITING and PF_SIGNALED, in the field STAT_FLAGS. */
enum { FLAG_EXITING = 0x4, FLAG_SIGNALED = 0x400 };

/* Fields are counted from the last ')', because the name in the second field may hold spaces and
 * brackets. */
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

struct memory_user_search {
    const struct process *process;
    bool is_found;
};

static bool find_memory_user(void *context, int tid)
{
    struct memory_user_search *search = context;
    char path[64];
    snprintf(path, sizeof path, "task/%d/exe", tid);
    search->is_found = readlinkat(search->process->folder, path, &(char){0}, 1) > 0;
    return !search->is_found;
}

bool process_has_left_memory(const struct process *process)
{
    struct memory_user_search search = {process, false};
    process_each_thread(process, find_memory_user, &search);
    return !search.is_found;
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

bool process_uses_swap(const struct process *process)
{
    char status[STATUS_BYTES];
    process_thread_file(process, process->reader, "status", status, sizeof status);
    return keyed_number(status, "VmSwap:", 10, 0);
}

uint64_t process_written_bytes(const struct process *process)
{
    char status[STATUS_BYTES];
    process_thread_file(process, process->reader, "status", status, sizeof status);
    return (keyed_number(status, "RssAnon:", 10, 0) + keyed_number(status, "RssShmem:", 10, 0) +
            keyed_number(status, "VmSwap:", 10, 0))
           << 10;
}

struct resident process_measure(const struct process *process)
{
    char text[256], *next = text;
    process_thread_file(process, process->reader, "statm", text, sizeof text);
    strtoull(next, &next, 10); /* all that is mapped */
    uint64_t pages = strtoull(next, &next, 10), shared = strtoull(next, NULL, 10);
    uint64_t page = process->target.page_size;
    return (struct resident){pages * page, (pages - MIN(shared, pages)) * page};
}

uint64_t process_resident(const struct process *process)
{
    return process_measure(process).bytes;
}

int process_open_file(const struct process *process, enum process_file file)
{
    static const char *const names[PROCESS_FILES] = {"mem", "maps", "smaps", "pagemap"};
    if (process->files[file] >= 0)
        return lseek(process->files[file], 0, SEEK_SET) ? -1 : dup(process->files[file]);
    AUTO_FREE char *path = text_format("task/%d/%s", process->reader, names[file]);
    return openat(process->folder, path, O_RDONLY | O_CLOEXEC);
}

FILE *process_open_lines(const struct process *process, enum process_file file)
{
    int fd = process_open_file(process, file);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

uint64_t *process_resident_by_mapping(const struct process *process)
{
    const struct mappings *mappings = &process->target.mappings;
    FILE *file = process_open_lines(process, FILE_SMAPS);
    if (!file)
        return NULL;
    uint64_t *resident = NULL;
    const struct mapping *mapping = NULL;
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *end;
        uint64_t start = strtoull(line, &end, 16);
        resident = resident ? resident : alloc_zeroed(mappings->list.len, sizeof *resident);
        /* A mapping that grew downwards meanwhile still has its old end. */
        if (*end == '-' && !(mapping = mappings_find(mappings, start)))
            mapping = mappings_find(mappings, strtoull(end + 1, NULL, 16) - 1);
        else if (mapping && starts_with(line, "Rss:"))
            resident[mapping - mappings->list.at] += keyed_number(line, "Rss:", 10, 0) << 10;
    }
    fclose(file);
    return resident;
}

static int64_t monotonic_offset(int folder, const char *path)
{
    char text[256], *end;
    read_small_file(folder, path, text, sizeof text);
    time_t seconds = strtoll(text + strcspn(text, " "), &end, 10);
    return timespec_nanos((struct timespec){seconds, strtol(end, NULL, 10)});
}

int64_t process_monotonic_time(const struct process *process)
{
    return clock_nanos(CLOCK_MONOTONIC) + monotonic_offset(process->folder, "timens_offsets") -
           monotonic_offset(AT_FDCWD, "/proc/self/timens_offsets");
}

bool process_resident_in(const struct process *process, struct range range, uint64_t *bytes)
{
    enum { ENTRIES = 4096, PRESENT_BIT = 63 };
    AUTO_CLOSE int pagemap = process_open_file(process, FILE_PAGEMAP);
    uint64_t entries[ENTRIES], size = process->target.page_size, end = range.end / size;
    *bytes = 0;
    for (uint64_t page = align_up(range.start, size) / size; page < end; page += ENTRIES) {
        size_t count = MIN(ENTRIES, end - page);
        if (!read_all_at(pagemap, entries, count * sizeof *entries, page * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++)
            *bytes += (entries[i] >> PRESENT_BIT) * size;
    }
    return true;
}

double process_age(const struct process *process)
{
    return (double)clock_nanos(CLOCK_BOOTTIME) / 1e9 -
           (double)process->target.run.start / (double)sysconf(_SC_CLK_TCK);
}

/* The last of the numbers on a line of the status file. */
static uint64_t last_number(const char *status, const char *key, uint64_t otherwise)
{
    const char *line = strstr(status, key);
    if (!line)
        return otherwise;
    const char *end = line + 1 + strcspn(line + 1, "\n");
    while (end > line && *end != '\t')
        end--;
    return strtoull(end, NULL, 10);
}

void process_identity(const struct process *process, int *own_pid, uid_t *owner)
{
    char status[16384];
    if (read_small_file(process->folder, "status", status, sizeof status) <= 0)
        return;
    *own_pid = (int)last_number(status, "\nNStgid:", (uint64_t)*own_pid);
    *owner = (uid_t)last_number(status, "\nUid:", *owner);
}
