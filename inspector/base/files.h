/* Reading and writing files. Unless a comment says otherwise, failure gives false or -1 with errno
 * set, interrupted calls are retried, and the caller closes each descriptor that it gets. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* Opens `path` for reading, but only if it is a regular file. A path from a target may name a
 * device or a FIFO, and even opening those can block or have effects. With a `root` other than
 * AT_FDCWD, the path and its links are resolved inside that folder. */
int open_regular(int root, const char *path);

/* Reads exactly `size` bytes at `offset`. If the file ends first, returns false with errno
 * unchanged. */
bool read_all_at(int fd, void *buffer, size_t size, uint64_t offset);

/* Reads until the buffer is full or the input ends, and returns the number of bytes. */
ssize_t read_up_to(int fd, void *buffer, size_t size);
bool write_all(int fd, const void *bytes, size_t size);

/* Reads a small file, such as one in /proc, as a string that is cut to fit. Returns its length. On
 * failure the buffer holds "". This allocates nothing. */
ssize_t read_small_file(int folder, const char *path, char *buffer, size_t size);

/* Returns the number that follows `key` at the start of a line of `text`, or `otherwise` if no line
 * starts so. */
uint64_t keyed_number(const char *text, const char *key, int base, uint64_t otherwise);

/* Returns the decimal number after `key` in FOLDER/FILE; an empty key gives the file's first
 * number. Returns `otherwise` if the file or the key is missing, or if the file says "max". */
uint64_t read_kernel_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise);

/* Opens a new file for reading and writing in the folder `path`, relative to `folder`. The file has
 * no name, so it disappears when it is closed. */
int open_scratch(int folder, const char *path, mode_t mode);

/* Opens a scratch file in TMPDIR. Without TMPDIR, /var/tmp is tried first, since /tmp is often kept
 * in memory. On failure, returns -1 with `error` set. */
int open_temporary(struct error *error);

/* Returns how many more bytes a scratch file may take when it has `size` already. 512 MiB of its
 * disk are left free, or a tenth of a small one. A file system that lives in memory has no room,
 * and nor has an `fd` of -1. */
uint64_t disk_room(int fd, uint64_t size);

/* A file that appears under its name whole, or not at all. Open it, write to `fd`, commit it, and
 * close it. */
struct new_file {
    int fd, folder;
    char name[256];
    char draft[48]; /* its temporary name, if it has one */
};

/* Starts a file that will be called `name` in `folder`, which must stay open. new_file_close() may
 * be called even on failure. */
bool new_file_open(struct new_file *file, int folder, const char *name, mode_t mode);

/* Gives the file its name in one step. An existing file or link of that name is replaced, and a
 * link is not followed. */
bool new_file_commit(struct new_file *file);

/* Closes the file, and discards it unless it was committed. This preserves errno. */
void new_file_close(struct new_file *file);

/* Sets this process's oom_score_adj, from -1000 (never killed) to 1000 (killed first). Lowering it
 * needs a privilege, and failure is ignored. */
void set_oom_score(int score);
