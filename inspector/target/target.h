/* A process as a core or /proc shows it. */
#pragma once

#include "base/mappings.h"
#include "base/notes.h"

struct target {
    struct memory memory;
    struct mappings mappings;
    unsigned machine; /* EM_X86_64 or EM_AARCH64 */
    uint64_t page_size;
    uint64_t program_headers; /* an address inside the main program, or 0 */
    int pid;
    int signal; /* the one that made the core, or 0 */
    char name[32];
    char command[256];
    u64_vec stack_pointers;  /* an address in each thread's stack */
    u64_vec thread_pointers; /* the register that leads to each thread's TLS */
    uint64_t resident;       /* bytes; 0 where it is not known */
    int64_t time_nanos;
    bool is_live;
    bool is_cut;         /* the core ends before its last segment does */
    bool lacks_own_data; /* coredump_filter left out anonymous memory */
    note_vec notes;
};

void target_free(struct target *target);

/* The value of one AT_ entry of an auxiliary vector, or 0. */
uint64_t auxv_value(const void *auxv, size_t size, uint64_t type);

const char *machine_name(unsigned machine);
/* "SIGSEGV", or "signal 40". The text lasts until the next call. */
const char *signal_name(int signal);
