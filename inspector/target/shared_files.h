/* Reads the files behind a running process's shared, writable mappings. The files have the pages
 * that the process has not touched, or no longer has mapped. Reading those pages through the
 * process would map them into it. */
#pragma once

#include "target/descriptors.h"

struct shared_file {
    struct range range;
    uint64_t offset; /* in the file, of the start of the range */
    int fd;          /* -1 if we may not read it, or if it is too large */
    bool is_device;  /* a device's pages are never read */
};
typedef VEC(struct shared_file) shared_file_vec;

/* Replaces `files` by an entry for each shared, writable mapping. At most 256 files with 1 GiB of
 * data are opened. This may wait for a file system, so call it before a pause. */
void shared_files_open(shared_file_vec *files, const struct process *process,
                       const struct descriptors *descriptors);

/* Closes the files and frees the vector. */
void shared_files_close(shared_file_vec *files);

/* Returns the entry whose range holds `address`, or null. */
const struct shared_file *shared_files_find(const shared_file_vec *files, uint64_t address);

/* Says what lies from `address` on: a hole or a device counts as zeros, and a file that is not open
 * counts as absent. Several threads may call this at once. */
struct region shared_file_region(const struct shared_file *file, uint64_t address);

/* Reads the bytes that are mapped at `address` from the open file. Bytes past its end are zeros.
 * Returns false on an I/O error. Several threads may call this at once. */
bool shared_file_read(const struct shared_file *file, uint64_t address, void *buffer, size_t size);
