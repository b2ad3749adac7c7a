/* A process as a core or /proc shows it. */
#pragma once

#include "base/mappings.h"
#include "base/notes.h"
#include "base/run.h"
#include "target/thread.h"

/* The kernel's flag for a task that has not called exec since its fork. */
enum { TASK_IS_FORKED = 0x40 };

/* What a process has asked the kernel to keep for it, and to hand back with an event. */
struct kernel_pointers {
    u64_vec of_epoll, of_timers;
    bool are_known; /* a core has none of them */
    bool has_ring;  /* of io_uring's, whose pending requests nobody can list */
};

struct target {
    struct memory memory;
    struct mappings mappings;
    unsigned machine; /* EM_X86_64 or EM_AARCH64 */
    uint64_t page_size;
    uint64_t program_headers; /* an address inside the main program, or 0 */
    uint64_t vdso;            /* where the kernel's own library is, or 0 */
    uint64_t in_first_stack;  /* an address in the stack that the kernel made, or 0 */
    int pid;
    int signal; /* the one that made the core, or 0 */
    char name[32];
    char command[256];
    struct run_id run;
    thread_vec threads;          /* in a core, the one that made it comes first */
    u64_vec vanished;            /* the thread pointers of those that a fork may have left behind */
    uint64_t tls_size;           /* of all modules together; whoever knows the modules sets it */
    uint64_t resident;           /* bytes; 0 where it is not known */
    uint64_t resident_anonymous; /* the part of that which no file backs */
    int64_t time_nanos;
    bool is_live;
    bool runs_on;           /* nothing holds it still while it is read */
    bool is_forked;         /* it has not called exec since its fork */
    bool is_cut;            /* the core ends before its last segment does */
    bool lacks_own_data;    /* coredump_filter left out anonymous memory */
    _Atomic int read_error; /* the errno of a read of the core that failed, or 0 */
    struct kernel_pointers in_kernel;
    note_vec notes;
};

void target_free(struct target *target);

/* A thread's static TLS. Beyond it lies its stack, with stale pointers to what other threads own.
 */
struct range target_thread_storage(const struct target *target, const struct thread *thread);

/* For a run_id, from the auxiliary vector. */
uint64_t auxv_image(const void *auxv, size_t size);

/* The value of one AT_ entry of an auxiliary vector, or 0. */
uint64_t auxv_value(const void *auxv, size_t size, uint64_t type);

const char *machine_name(unsigned machine);
/* "SIGSEGV", or "signal 40". The text lasts until the next call. */
const char *signal_name(int signal);
