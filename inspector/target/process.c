#include "target/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

#ifdef __aarch64__
#define OUR_MACHINE EM_AARCH64
#else
#define OUR_MACHINE EM_X86_64
#endif

size_t process_read(const struct process *process, struct iovec local, const struct iovec *remote,
                    size_t count)
{
    if (process->memory_file < 0) {
        ssize_t got = process_vm_readv(process->reader, &local, 1, remote, count, 0);
        return (size_t)MAX(got, 0);
    }
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        ssize_t got = pread(process->memory_file, (char *)local.iov_base + done, remote[i].iov_len,
                            (off_t)(uintptr_t)remote[i].iov_base);
        done += (size_t)MAX(got, 0);
        if (got != (ssize_t)remote[i].iov_len)
            break;
    }
    return done;
}

static bool read_memory(void *self, uint64_t address, void *buffer, size_t size)
{
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_read(self, (struct iovec){buffer, size}, &remote, 1) == size;
}

void process_each_thread(const struct process *process, bool (*visit)(void *context, int tid),
                         void *context)
{
    AUTO_CLOSE int tasks = openat(process->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[8192];
    for (ssize_t size; tasks >= 0 && (size = getdents64(tasks, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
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

enum { STAT_BYTES = 1536, STAT_STATE = 3 };

/* The name in the second field may hold spaces and brackets. */
static const char *stat_field(const struct process *process, int tid, unsigned field,
                              char text[STAT_BYTES])
{
    process_thread_file(process, tid, "stat", text, STAT_BYTES);
    const char *at = strrchr(text, ')');
    for (unsigned i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "X";
}

uint64_t process_thread_stat(const struct process *process, int tid, unsigned field)
{
    char text[STAT_BYTES];
    return strtoull(stat_field(process, tid, field, text), NULL, 10);
}

char process_thread_state(const struct process *process, int tid)
{
    char text[STAT_BYTES];
    return *stat_field(process, tid, STAT_STATE, text);
}

uint64_t process_thread_pointer(int tid)
{
    /* The list of robust mutexes starts in the thread's descriptor, and this call needs no stop. */
    uint64_t head = 0, into_descriptor = OUR_MACHINE == EM_X86_64 ? 0x2e0 : 0;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &head, &size) || !head ? 0 : head - into_descriptor;
}

struct reader_search {
    const struct process *process;
    int found;
};

static bool take_live_thread(void *context, int tid)
{
    struct reader_search *search = context;
    if (!state_is_dead(process_thread_state(search->process, tid)))
        search->found = tid;
    return !search->found;
}

static int find_live_thread(const struct process *process)
{
    struct reader_search search = {process, 0};
    process_each_thread(process, take_live_thread, &search);
    return search.found;
}

bool process_has_ended(const struct process *process)
{
    return !find_live_thread(process);
}

uint64_t process_resident(const struct process *process)
{
    char text[256];
    process_thread_file(process, process->reader, "statm", text, sizeof text);
    return strtoull(text + strcspn(text, " "), NULL, 10) * process->target.page_size;
}

static int open_thread_fd(const struct process *process, const char *name)
{
    AUTO_FREE char *path = text_format("task/%d/%s", process->reader, name);
    return openat(process->folder, path, O_RDONLY | O_CLOEXEC);
}

static FILE *open_thread_file(const struct process *process, const char *name)
{
    int fd = open_thread_fd(process, name);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

uint64_t *process_resident_by_mapping(const struct process *process)
{
    const struct mappings *mappings = &process->target.mappings;
    FILE *file = open_thread_file(process, "smaps");
    if (!file)
        return NULL;
    uint64_t *resident = NULL;
    const struct mapping *mapping = NULL;
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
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

static bool add_thread(void *context, int tid)
{
    struct target *target = context;
    uint64_t pointer = process_thread_pointer(tid);
    vec_push(&target->thread_pointers, pointer);
    if (tid != target->pid)
        vec_push(&target->stack_pointers, pointer);
    return true;
}

/* The descriptor of each thread but the main one is at the top of its stack. */
static void list_threads(struct process *process)
{
    process->target.thread_pointers.len = process->target.stack_pointers.len = 0;
    process_each_thread(process, add_thread, &process->target);
}

bool process_has_same_image(const struct process *process)
{
    return process->image &&
           memory_pointer(&process->target.memory, process->image_address) == process->image;
}

/* False if the caller may not look. */
static bool read_auxv(struct process *process, uint64_t *program_headers)
{
    char auxv[1024];
    ssize_t size = process_thread_file(process, process->reader, "auxv", auxv, sizeof auxv);
    *program_headers = auxv_value(auxv, (size_t)MAX(size, 0), AT_PHDR);
    /* The kernel draws new random bytes for each exec, even where addresses are not randomized. */
    process->image_address = auxv_value(auxv, (size_t)MAX(size, 0), AT_RANDOM);
    return size >= 0 || (errno != EACCES && errno != EPERM);
}

static void read_name(struct process *process)
{
    struct target *target = &process->target;
    ssize_t length = read_small_file(process->folder, "comm", target->name, sizeof target->name);
    if (length > 0)
        target->name[length - 1] = '\0';
    target->time_nanos = clock_nanos(CLOCK_REALTIME);
    target->resident = process_resident(process);
}

static void read_mappings(struct target *target, FILE *maps)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    mappings_free(&target->mappings);
    for (ssize_t length; maps && (length = getline(&line, &room, maps)) > 0;) {
        line[length - 1] = '\0';
        mappings_add_line(&target->mappings, line);
    }
    mappings_sort(&target->mappings);
    if (maps)
        fclose(maps);
}

static void take_stock(struct process *process, FILE *maps)
{
    /* The image comes first: an exec after this shows as a change. */
    process->image = memory_pointer(&process->target.memory, process->image_address);
    read_mappings(&process->target, maps);
    read_name(process);
    list_threads(process);
}

static bool ended(const struct process *process, struct error *error)
{
    return fail(error,
                "process %d has ended; to catch a heap at its death, use 'heapinspect watch'",
                process->target.pid);
}

bool process_refresh(struct process *process, struct error *error)
{
    struct target *target = &process->target;
    if (process->maps_file >= 0) {
        take_stock(process, fdopen(dup(process->maps_file), "r"));
        return target->mappings.list.len || ended(process, error);
    }
    /* The thread that was being read may be held at its death, while the others vanish. */
    if (state_is_dead(process_thread_state(process, process->reader)) || !process_resident(process))
        process->reader = find_live_thread(process);
    if (!process->reader)
        return ended(process, error);

    uint64_t headers;
    char byte;
    bool may_look = read_auxv(process, &headers);
    if (may_look && !headers)
        return process_has_ended(process)
                   ? ended(process, error)
                   : fail(error,
                          "process %d is a kernel thread, a 32-bit program, or just now "
                          "starting or ending; only a running 64-bit program can be read",
                          target->pid);
    if (!may_look || (!read_memory(process, headers, &byte, 1) && errno == EPERM))
        return process_explain_refusal(process, process->reader, error);
    target->program_headers = headers;
    take_stock(process, open_thread_file(process, "maps"));
    return true;
}

static bool open_folder(struct process *process, int pid)
{
    *process = (struct process){.reader = pid, .memory_file = -1, .maps_file = -1};
    process->target = (struct target){.memory = {.read = read_memory, .self = process},
                                      .machine = OUR_MACHINE,
                                      .page_size = (uint64_t)sysconf(_SC_PAGESIZE),
                                      .pid = pid,
                                      .is_live = true};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    process->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return process->folder >= 0;
}

bool process_open(struct process *process, int pid, struct error *error)
{
    if (!open_folder(process, pid))
        return access("/proc/self", F_OK)
                   ? fail(error, "/proc is not mounted; mount it to read a running process")
                   : fail(error,
                          "no such process: %d; check the PID with ps, and note that a "
                          "container numbers its processes differently",
                          pid);
    char status[STATUS_BYTES];
    read_small_file(process->folder, "status", status, sizeof status);
    int leader = (int)keyed_number(status, "Tgid:", 10, (uint64_t)pid);
    if (leader != pid) {
        close_indirect(&process->folder);
        return process_open(process, leader, error);
    }
    return process_refresh(process, error);
}

bool process_open_files(struct process *process, int pid)
{
    if (!open_folder(process, pid) || !(process->reader = find_live_thread(process)))
        return false;
    process->memory_file = open_thread_fd(process, "mem");
    process->maps_file = open_thread_fd(process, "maps");
    return process->memory_file >= 0 && process->maps_file >= 0 &&
           read_auxv(process, &process->target.program_headers);
}

void process_close(struct process *process)
{
    if (!process->target.is_live)
        return;
    target_free(&process->target);
    close_indirect(&process->folder);
    close_indirect(&process->memory_file);
    close_indirect(&process->maps_file);
    process->target.is_live = false;
}
