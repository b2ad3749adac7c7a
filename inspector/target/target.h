/* A target is the process under inspection, as either a core (core.h) or /proc (process.h) shows
 * it. */
#pragma once

#include <signal.h>

#include "base/mappings.h"
#include "base/notes.h"
#include "base/run.h"
#include "target/signal_info.h"
#include "target/thread.h"

/* The kernel's PF_FORKNOEXEC: the task has not called exec since its fork. */
enum { TASK_IS_FORKED = 0x40 };

/* Words that a process has given the kernel, to get them back with an event. Such a word may be the
 * only pointer to an object. */
struct kernel_pointers {
    u64_vec of_epoll, of_timers;
    bool are_known; /* false for a core, which does not record them */
    bool has_ring;  /* the process uses io_uring, whose pending requests cannot be listed */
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
    int signal;                     /* the one that made the core, or 0 */
    struct signal_info signal_info; /* of that signal, if the core records it */
    char name[32];
    char command[256];
    struct run_id run;
    thread_vec threads; /* in a core, the one that made it comes first */
    u64_vec vanished;   /* thread pointers of the threads that a fork may have left behind */
    uint64_t tls_size;  /* of all modules together; whoever knows the modules sets it */
    uint64_t resident;  /* bytes; 0 where it is not known */
    uint64_t resident_anonymous; /* the part of that which no file backs */
    int64_t time_nanos;          /* when it was read, or the core was written, since 1970; or 0 */
    bool is_live;
    bool runs_on; /* nothing holds it still while it is read */
    /* It is a copy whose pages are not all of one instant. `changing` has the pages that were seen
     * to change, and `later_words` the pointers that some have gained since, both in address order.
     */
    bool is_torn;
    range_vec changing;
    word_vec later_words;
    u64_vec recent_targets; /* sorted: where those words and pages point, within such pages */
    /* It is a copy that `watch` made at a death. Such a copy may lack threads' registers, and the
     * pages of shared memory that the process had not touched. */
    bool is_last_copy;
    bool is_forked;         /* it has not called exec since its fork */
    bool is_by_debugger;    /* gdb wrote the core, and not the kernel */
    bool is_cut;            /* the core ends before its last segment does */
    bool has_holes;         /* the core's file is sparse where pages were never touched */
    bool lacks_own_data;    /* coredump_filter left out anonymous memory */
    _Atomic int read_error; /* the errno of a read of the core that failed, or 0 */
    struct kernel_pointers in_kernel;
    note_vec notes;
};

/* Whether what is read of it may be of different instants, so that records need not add up. */
static inline bool target_is_approximate(const struct target *target)
{
    return target->runs_on || target->is_torn;
}

/* Whether an allocator's records may be half updated, through no fault of the program's. An OOM
 * kill often comes at the very page fault by which malloc writes a new header. */
static inline bool target_is_in_flux(const struct target *target)
{
    return target->is_torn || (target->is_last_copy && target->signal == SIGKILL);
}

/* Frees the mappings, the threads and the notes. core_close() and process_close() call this. */
void target_free(struct target *target);

/* Returns the range of the thread's static TLS, which is empty if its thread pointer is unknown.
 * The range excludes the stack next to it, which has stale pointers to what other threads own. */
struct range target_thread_storage(const struct target *target, const struct thread *thread);

/* Returns a hash of the addresses in an auxiliary vector, for the `image` of a run_id. Returns 0 if
 * the vector lacks AT_RANDOM. */
uint64_t auxv_image(const void *auxv, size_t size);

/* Returns the value of one AT_ entry of an auxiliary vector, or 0 if there is none. */
uint64_t auxv_value(const void *auxv, size_t size, uint64_t type);

/* Returns a static name for an ELF machine number, or "unknown". */
const char *machine_name(unsigned machine);

/* Returns a name such as "SIGSEGV" or "signal 40". The text is valid until the thread's next
 * call. */
const char *signal_name(int signal);
