/* A running process, read from outside. Nothing here stops it or writes to it. */
#pragma once

#include <stdio.h>
#include <sys/uio.h>

#include "base/error.h"
#include "target/target.h"

/* The longest that an exec is taken to last. */
#define EXEC_SECONDS 2.0

enum process_file { FILE_MEMORY, FILE_MAPS, FILE_SMAPS, FILE_PAGEMAP, PROCESS_FILES };

struct process {
    struct target target; /* whose memory reads the process directly */
    int folder; /* /proc/PID, which dies with the process and so never follows a reused PID */
    int reader; /* a live thread: once the main one has exited, it shows no memory */
    int files[PROCESS_FILES]; /* -1 unless process_open_files opened them */
    bool keeps_threads; /* the list is not read again: they are dead, or we may no longer ask */
    uint64_t image;     /* changes with each exec */
    uint64_t image_address;
};

struct resident {
    uint64_t bytes;
    uint64_t anonymous; /* the part that is in no file or shared memory */
};

/* The process must not move afterwards. */
bool process_open(struct process *process, int pid, struct error *error);
/* The same, but it waits for an exec to finish. */
bool process_open_patiently(struct process *process, int pid, struct error *error);
/* Opens what is needed now, so that the caller can give up its rights before the one refresh. */
bool process_open_files(struct process *process, int pid);
void process_close(struct process *process);

/* Reads the mappings, the name and the resident size again. Modules made from the old mappings
 * must be gone. */
bool process_refresh(struct process *process, struct error *error);
void process_list_threads(struct process *process);
/* Learns, without a stop, where each thread waits that is not running. */
void process_peek_at_threads(struct process *process);
/* A new descriptor at the start of the file, or -1. */
int process_open_file(const struct process *process, enum process_file file);
FILE *process_open_lines(const struct process *process, enum process_file file);

bool process_has_ended(const struct process *process);
/* Opens nothing, so it cannot block for want of memory. */
bool process_has_same_image(const struct process *process);
struct resident process_measure(const struct process *process);
uint64_t process_resident(const struct process *process);
/* Its PID in its own namespace, and the owner of the files that it makes. Both stay as they are if
 * it is gone. */
void process_identity(const struct process *process, int *own_pid, uid_t *owner);
/* Seconds since its fork. */
double process_age(const struct process *process);

/* What the process's monotonic clock reads, in nanoseconds. A time namespace can shift it. */
int64_t process_monotonic_time(const struct process *process);
/* A new array, beside the target's mappings; null if the kernel does not tell. */
uint64_t *process_resident_by_mapping(const struct process *process);
/* The same for any range, page by page. */
bool process_resident_in(const struct process *process, struct range range, uint64_t *bytes);

/* Fills `local` from the ranges in turn, and returns how many bytes came before the first hole. */
size_t process_read(const struct process *process, struct iovec local, const struct iovec *remote,
                    size_t count);

/* Calls `visit` for each thread until it returns false. It allocates nothing. */
void process_each_thread(const struct process *process, bool (*visit)(void *context, int tid),
                         void *context);
/* Reads /proc/PID/task/TID/NAME. Returns its length, or -1. */
ssize_t process_thread_file(const struct process *process, int tid, const char *name, char *buffer,
                            size_t size);
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_FLAGS = 9 };
/* A field of a stat file, counted from 1 as proc(5) does; "X" if there is none. */
const char *stat_field(const char *text, unsigned field);
/* A numeric one of the thread's; 0 if it is gone. */
uint64_t process_thread_stat(const struct process *process, int tid, unsigned field);
/* The letter that ps shows, or 'X' for a thread that is gone. */
char process_thread_state(const struct process *process, int tid);

/* False for one that is exiting, or has been killed. */
bool process_thread_will_live(const struct process *process, int tid);
/* Both ask the thread that is being read. The signal is 0 unless the process is dumping core or
 * dead. */
bool process_is_dying(const struct process *process);
int process_exit_signal(const struct process *process);

static inline bool state_is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

/* Says why this thread may not be read or traced, and what cures it. Returns false. */
bool process_explain_refusal(const struct process *process, int tid, struct error *error);

enum { STATUS_BYTES = 4096 };
