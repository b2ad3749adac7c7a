/* Careful reading and writing of files. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* Opens `path` for reading only if it is a regular file: a device or a FIFO is never opened.
 * With a `root` other than AT_FDCWD, the path and its links resolve inside that folder.
 * Returns -1 and sets errno otherwise. */
int open_regular(int root, const char *path);

bool read_all_at(int fd, void *buffer, size_t size, uint64_t offset);
/* Returns less than `size` only at the end of the input, and -1 for an error. */
ssize_t read_up_to(int fd, void *buffer, size_t size);
bool write_all(int fd, const void *bytes, size_t size);

/* Reads a small file, such as one in /proc, into a NUL-terminated buffer. Returns its length. */
ssize_t read_small_file(int folder, const char *path, char *buffer, size_t size);
/* The number after `key` at the start of a line of `text`, or `otherwise`. */
uint64_t keyed_number(const char *text, const char *key, int base, uint64_t otherwise);
/* The number after `key` in a small file of the kernel's. "max" is none. */
uint64_t read_kernel_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise);

/* A private file without a name, which goes when it is closed. */
int open_scratch(int folder, const char *path, mode_t mode);
/* The same, in TMPDIR or else /var/tmp, since /tmp is often kept in memory. */
int open_temporary(struct error *error);

/* A file that appears under its name whole, or not at all. */
struct new_file {
    int fd, folder;
    char name[256];
    char draft[48]; /* its name meanwhile, where the file system has no nameless files */
};

/* `folder` stays the caller's. A link at `name` is replaced, not followed. */
bool new_file_open(struct new_file *file, int folder, const char *name, mode_t mode);
bool new_file_commit(struct new_file *file);
/* Discards the file unless it was committed. Keeps errno. */
void new_file_close(struct new_file *file);

/* Sets how soon the kernel picks this process when memory runs out, from -1000 to 1000, if it may.
 */
void set_oom_score(int score);
