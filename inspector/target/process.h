/* A running process, read from outside through /proc and process_vm_readv(). Nothing here stops the
 * process or writes to it. */
#pragma once

#include <stdio.h>
#include <sys/uio.h>

#include "base/error.h"
#include "target/target.h"

/* The longest that an exec is assumed to last. A process cannot be read in the middle of one. */
#define EXEC_SECONDS 2.0

enum process_file { FILE_MEMORY, FILE_MAPS, FILE_SMAPS, FILE_PAGEMAP, PROCESS_FILES };

struct process {
    struct target target; /* its `memory` reads the process directly */
    int folder;           /* /proc/PID, which never follows a reused PID to another process */
    int reader; /* a live thread to read through; a main thread that has exited shows no memory */
    int files[PROCESS_FILES]; /* -1 unless process_open_files opened them, or for memory a refresh
                               */
    /* Many ranges are read in one call. That shortens a pause, but see process_read(). */
    bool reads_in_batches;
    /* A page in swap cannot be read. During an OOM kill, that read would wait for the reaper. */
    bool avoids_swap;
    bool keeps_threads; /* process_refresh() leaves the list of threads as it is */
    uint64_t image;     /* identifies the running program: 8 bytes that each exec draws anew */
    uint8_t auxv[1024];
    size_t auxv_size;
    uint64_t image_address; /* where those bytes are (AT_RANDOM) */
};

struct resident {
    uint64_t bytes;
    uint64_t anonymous; /* the part that is in no file or shared memory */
};

/* Opens the process that `pid`, or the thread of that ID, belongs to, and refreshes it. Returns
 * false, with `error` set, if it is gone, may not be read, or has no readable program
 * (ERROR_NO_IMAGE). Call process_close() in either case. The target points back at `process`, which
 * therefore must not move. */
bool process_open(struct process *process, int pid, struct error *error);

/* Opens a process as process_open() does, but retries for EXEC_SECONDS if it is in the middle of an
 * exec. */
bool process_open_patiently(struct process *process, int pid, struct error *error);

/* Opens a process, and reads nothing of it until process_refresh(). Returns false if it is gone. */
bool process_open_unread(struct process *process, int pid);

/* Opens the process's files in /proc and lists its threads, but parses none of its memory. The
 * caller can then give up its privileges before it calls process_refresh(). Returns false if the
 * process is gone or may not be read. */
bool process_open_files(struct process *process, int pid);

/* Frees the target and closes the files. This does nothing to a process that is all zeros or is
 * closed already. */
void process_close(struct process *process);

/* Reads the image, the mappings, the name, the resident size and the threads again. The old
 * mappings are freed, so no module that was made from them may remain. Returns false, with `error`
 * set, as process_open() does. */
bool process_refresh(struct process *process, struct error *error);

/* Replaces the target's threads by the present ones. They have names, but no registers. */
void process_list_threads(struct process *process);

/* Sets `blocked_at` and `in_stack` of each listed thread that is waiting in the kernel, without
 * stopping it. */
void process_peek_at_threads(struct process *process);

/* These open one of the process's files at its start, as a descriptor or as a stream, which the
 * caller closes. They return -1 or null on failure. */
int process_open_file(const struct process *process, enum process_file file);
FILE *process_open_lines(const struct process *process, enum process_file file);

/* Returns whether no thread of the process is alive. If we are out of descriptors or memory and
 * cannot tell, returns false. */
bool process_has_ended(const struct process *process);

/* Returns whether every thread has given up the address space, on its way out. Unlike a read of a
 * file in /proc, this never keeps the address space alive. */
bool process_has_left_memory(const struct process *process);

/* Returns whether the process is readable and still runs the program that the last refresh saw.
 * This opens no file, so it cannot block for want of memory. */
bool process_has_same_image(const struct process *process);

/* These return the present resident size in bytes, or zero if the process is gone. */
struct resident process_measure(const struct process *process);
uint64_t process_resident(const struct process *process);

/* Returns whether some of the process's memory is in swap. */
bool process_uses_swap(const struct process *process);

/* Returns the bytes that no file backs, whether they are resident or in swap. */
uint64_t process_written_bytes(const struct process *process);

/* Sets `*own_pid` to the process's PID in its own namespace, and `*owner` to the user who owns the
 * files that it makes. Neither is changed if the process is gone. */
void process_identity(const struct process *process, int *own_pid, uid_t *owner);

/* Returns the seconds since the process was forked. */
double process_age(const struct process *process);

/* Returns what CLOCK_MONOTONIC reads in the process, in nanoseconds. A time namespace can shift it
 * from ours. */
int64_t process_monotonic_time(const struct process *process);

/* Returns the resident bytes of each of the target's mappings, in an array that the caller frees.
 * Returns null if smaps cannot be read. */
uint64_t *process_resident_by_mapping(const struct process *process);

/* Sets `*bytes` to the size of the resident pages that lie wholly in `range`. Returns false if the
 * pagemap cannot be read. */
bool process_resident_in(const struct process *process, struct range range, uint64_t *bytes);

/* Copies the `count` ranges of `remote` into `local`, one after the other. Returns how many bytes
 * were copied before the first unreadable page. */
size_t process_read(const struct process *process, struct iovec local, const struct iovec *remote,
                    size_t count);

/* Calls `visit` for each thread until it returns false. It allocates nothing. */
void process_each_thread(const struct process *process, bool (*visit)(void *context, int tid),
                         void *context);

/* Reads /proc/PID/task/TID/NAME into `buffer` as a string, cut to fit. Returns its length, or
 * -1. */
ssize_t process_thread_file(const struct process *process, int tid, const char *name, char *buffer,
                            size_t size);
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_FLAGS = 9 };

/* Returns a pointer to a field in the text of a stat file, or "X" if there is no such field. Fields
 * count from 1, as in proc(5), and `field` must be 3 or more. */
const char *stat_field(const char *text, unsigned field);

/* Returns a numeric field of the thread's stat file, or 0 if the thread is gone. */
uint64_t process_thread_stat(const struct process *process, int tid, unsigned field);

/* Returns the letter for the thread's state that ps shows, or 'X' if the thread is gone. */
char process_thread_state(const struct process *process, int tid);

/* Returns false for a thread that is gone, is exiting, or has a SIGKILL pending. */
bool process_thread_will_live(const struct process *process, int tid);

/* Returns whether the thread `reader` is exiting, has been killed, or is dumping core. */
bool process_is_dying(const struct process *process);

/* Returns the fatal signal of the thread `reader` if the process is dumping core or dead, and
 * otherwise 0. */
int process_exit_signal(const struct process *process);

static inline bool state_is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

/* Sets `error` to the reason why the thread may not be read or traced, with the cure. It always
 * returns false, so that a caller can return its result. */
bool process_explain_refusal(const struct process *process, int tid, struct error *error);

/* The size of a buffer for /proc/PID/status. */
enum { STATUS_BYTES = 4096 };
