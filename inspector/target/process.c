#include "target/process.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "target/pagemap.h"

#ifdef __aarch64__
#define OUR_MACHINE EM_AARCH64
#else
#define OUR_MACHINE EM_X86_64
#endif

static size_t read_by_call(const struct process *process, struct iovec local,
                           const struct iovec *remote, size_t count)
{
    ssize_t got = process_vm_readv(process->reader, &local, 1, remote, count, 0);
    return (size_t)MAX(got, 0);
}

/* /proc/PID/mem would read a guard page, or the registers of a device. */
static bool may_read_by_file(const struct process *process, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&process->target.mappings, address);
    return !mapping || ((mapping->access & MAY_READ) && (!starts_with(mapping->path, "/dev/") ||
                                                         mapping_is_shared_memory(mapping)));
}

/* Returns how many of the bytes lie before the first page that must be left in swap. */
static size_t bytes_outside_swap(const struct process *process, uint64_t address, size_t size)
{
    enum { STEP = 64 };
    if (!process->avoids_swap)
        return size;
    AUTO_CLOSE int fd = process_open_file(process, FILE_PAGEMAP);
    uint64_t entries[STEP];
    for (uint64_t at = align_down(address, PAGE); at < address + size; at += STEP * PAGE) {
        size_t count = MIN(STEP, align_up(address + size - at, PAGE) / PAGE);
        if (!pagemap_read((struct pagemap){fd, process->target.page_size}, at, entries, count))
            break;
        for (size_t i = 0; i < count; i++)
            if (entries[i] & PAGEMAP_SWAPPED)
                return MAX(at + i * PAGE, address) - address;
    }
    return size;
}

/* process_vm_readv() pins the pages. From Linux 5.19, that gives the process its own copy of each
 * page that it shares with its parent, and charges it for that. The file does no such thing. */
size_t process_read(const struct process *process, struct iovec local, const struct iovec *remote,
                    size_t count)
{
    if (process->files[FILE_MEMORY] < 0 || process->reads_in_batches)
        return read_by_call(process, local, remote, count);
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = (uintptr_t)remote[i].iov_base;
        struct iovec part = {(char *)local.iov_base + done,
                             bytes_outside_swap(process, address, remote[i].iov_len)};
        ssize_t got =
            may_read_by_file(process, address)
                ? pread(process->files[FILE_MEMORY], part.iov_base, part.iov_len, (off_t)address)
                : (ssize_t)read_by_call(process, part, &remote[i], 1);
        done += (size_t)MAX(got, 0);
        if (got != (ssize_t)remote[i].iov_len)
            break;
    }
    return done;
}

/* Returns whether the range includes a page of shared memory that is not resident. Reading such a
 * page would allocate it, and charge it to the process. */
static bool would_allocate(const struct process *process, uint64_t address, size_t size)
{
    const struct target *target = &process->target;
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    struct range pages = {align_down(address, target->page_size),
                          align_up(address + size, target->page_size)};
    uint64_t resident;
    return mapping && mapping->is_shared && (mapping->access & MAY_WRITE) &&
           process_resident_in(process, pages, &resident) && resident < pages.end - pages.start;
}

static bool read_memory(void *self, uint64_t address, void *buffer, size_t size)
{
    if (would_allocate(self, address, size))
        return false;
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_read(self, (struct iovec){buffer, size}, &remote, 1) == size;
}

enum { STAT_START = 22 };

/* Returns a glibc thread's thread pointer, or on aarch64 an address a little below it. Returns 0 if
 * it is not known. */
static uint64_t thread_pointer(int tid)
{
    /* get_robust_list() needs no stop, and gives the address of robust_head in glibc's struct
     * pthread. On x86-64 that member is at 0x2e0 (checked in 2.36), and the struct starts at the
     * thread pointer. */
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
    /* A thread that calls exec takes the id of the main one, perhaps just after that was seen
     * dead. */
    if (!search.found)
        take_live_thread(&search, process->target.pid);
    return search.found;
}

bool process_has_ended(const struct process *process)
{
    errno = 0;
    return !find_live_thread(process) && errno != EMFILE && errno != ENFILE && errno != ENOMEM;
}

static bool add_thread(void *context, int tid)
{
    struct process *process = context;
    struct thread thread = {.tid = tid, .thread_pointer = thread_pointer(tid)};
    char name[THREAD_NAME_BYTES + 1];
    ssize_t length = process_thread_file(process, tid, "comm", name, sizeof name);
    if (length > 0)
        memcpy(thread.name, name, (size_t)length - 1);
    /* The descriptor of each thread but the main one is at the top of its stack. */
    thread.in_stack = tid == process->target.pid ? 0 : thread.thread_pointer;
    vec_push(&process->target.threads, thread);
    return true;
}

void process_list_threads(struct process *process)
{
    process->target.threads.len = 0;
    process_each_thread(process, add_thread, process);
}

void process_peek_at_threads(struct process *process)
{
    vec_each (thread, &process->target.threads) {
        /* The line ends with the stack pointer and the instruction's address, or says "running". */
        char line[256] = "";
        process_thread_file(process, thread->tid, "syscall", line, sizeof line);
        char *last = strrchr(line, ' ');
        if (!last || !(thread->blocked_at = strtoull(last, NULL, 16)))
            continue;
        *last = '\0';
        last = strrchr(line, ' ');
        thread->in_stack = last ? strtoull(last, NULL, 16) : 0;
    }
}

/* The call, unlike the file, fails once the thread `reader` has ended. */
bool process_has_same_image(const struct process *process)
{
    uint64_t image = 0;
    if (!bytes_outside_swap(process, process->image_address, WORD))
        return process->image;
    struct iovec remote = {(void *)(uintptr_t)process->image_address, sizeof image};
    (process->files[FILE_MAPS] < 0 ? read_by_call : process_read)(
        process, (struct iovec){&image, sizeof image}, &remote, 1);
    return process->image && image == process->image;
}

/* Reads the auxiliary vector. Returns false only if permission is denied. */
static bool read_auxv(struct process *process, uint64_t *program_headers)
{
    char auxv[sizeof process->auxv];
    ssize_t size = process_thread_file(process, process->reader, "auxv", auxv, sizeof auxv);
    process->auxv_size = (size_t)MAX(size, 0);
    memcpy(process->auxv, auxv, process->auxv_size);
    *program_headers = auxv_value(auxv, (size_t)MAX(size, 0), AT_PHDR);
    /* The kernel draws new random bytes for each exec, even where addresses are not randomized. */
    process->image_address = auxv_value(auxv, (size_t)MAX(size, 0), AT_RANDOM);
    process->target.in_first_stack = process->image_address;
    process->target.vdso = auxv_value(auxv, (size_t)MAX(size, 0), AT_SYSINFO_EHDR);
    process->target.run.image = auxv_image(auxv, (size_t)MAX(size, 0));
    return size >= 0 || (errno != EACCES && errno != EPERM);
}

static void read_name(struct process *process)
{
    struct target *target = &process->target;
    ssize_t length = read_small_file(process->folder, "comm", target->name, sizeof target->name);
    if (length > 0)
        target->name[length - 1] = '\0';
    target->time_nanos = clock_nanos(CLOCK_REALTIME);
    struct resident resident = process_measure(process);
    target->resident = resident.bytes;
    target->resident_anonymous = resident.anonymous;
}

static void read_mappings(struct target *target, FILE *maps)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    mappings_free(&target->mappings);
    for (ssize_t length; maps && (length = getline(&line, &capacity, maps)) > 0;) {
        line[length - 1] = '\0';
        mappings_add_line(&target->mappings, line);
    }
    mappings_sort(&target->mappings);
    if (maps)
        fclose(maps);
}

static void read_state(struct process *process)
{
    /* The image comes first: an exec after this shows as a change. */
    process->image = bytes_outside_swap(process, process->image_address, WORD)
                         ? memory_pointer(&process->target.memory, process->image_address)
                         : MAX(process->image, 1);
    read_mappings(&process->target, process_open_lines(process, FILE_MAPS));
    read_name(process);
    if (!process->keeps_threads)
        process_list_threads(process);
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
    if (process->files[FILE_MAPS] >= 0) {
        read_state(process);
        return target->mappings.list.len || ended(process, error);
    }
    /* The thread that was being read may be held at its death, while the others vanish. */
    if (state_is_dead(process_thread_state(process, process->reader)) || !process_resident(process))
        process->reader = find_live_thread(process);
    if (!process->reader)
        return ended(process, error);

    /* The file stays with the program that it was opened on. */
    close_indirect(&process->files[FILE_MEMORY]);
    uint64_t headers;
    char byte;
    bool may_look = read_auxv(process, &headers);
    if (may_look && !headers)
        return process_has_ended(process)
                   ? ended(process, error)
                   : fail_as(error, ERROR_NO_IMAGE,
                             "process %d is a kernel thread, a 32-bit program, or just now "
                             "starting or ending; only a running 64-bit program can be read",
                             target->pid);
    if (!may_look ||
        (!process->avoids_swap && !read_memory(process, headers, &byte, 1) && errno == EPERM))
        return process_explain_refusal(process, process->reader, error);
    process->files[FILE_MEMORY] = process_open_file(process, FILE_MEMORY);
    target->program_headers = headers;
    target->is_forked = process_thread_stat(process, target->pid, STAT_FLAGS) & TASK_IS_FORKED;
    read_state(process);
    return true;
}

static bool open_folder(struct process *process, int pid)
{
    *process = (struct process){.reader = pid, .files = {-1, -1, -1, -1}};
    process->target = (struct target){.memory = {.read = read_memory, .self = process},
                                      .machine = OUR_MACHINE,
                                      .page_size = (uint64_t)sysconf(_SC_PAGESIZE),
                                      .pid = pid,
                                      .is_live = true};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    process->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process->folder < 0)
        return false;
    char boot[64];
    read_small_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    process->target.run = (struct run_id){.pid = pid,
                                          .boot = strtoull(boot, NULL, 16),
                                          .start = process_thread_stat(process, pid, STAT_START)};
    return true;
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

bool process_open_patiently(struct process *process, int pid, struct error *error)
{
    for (double deadline = clock_seconds() + EXEC_SECONDS; !process_open(process, pid, error);
         sleep_seconds(0.002)) {
        if (error->kind != ERROR_NO_IMAGE || clock_seconds() > deadline)
            return false;
        process_close(process);
    }
    return true;
}

bool process_open_unread(struct process *process, int pid)
{
    return open_folder(process, pid);
}

bool process_open_files(struct process *process, int pid)
{
    if (!open_folder(process, pid) || !(process->reader = find_live_thread(process)))
        return false;
    for (enum process_file file = 0; file < PROCESS_FILES; file++)
        process->files[file] = process_open_file(process, file);
    process_list_threads(process);
    process->keeps_threads = true;
    return process->files[FILE_MEMORY] >= 0 && process->files[FILE_MAPS] >= 0 &&
           read_auxv(process, &process->target.program_headers);
}

void process_close(struct process *process)
{
    if (!process->target.machine)
        return;
    target_free(&process->target);
    close_indirect(&process->folder);
    for (enum process_file file = 0; file < PROCESS_FILES; file++)
        close_indirect(&process->files[file]);
    process->target.machine = 0;
    process->target.is_live = false;
}
