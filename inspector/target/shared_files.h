/* The files behind a running process's shared, writable mappings. They have the pages that the
 * process has not touched, or no longer has mapped. To read those through the process would map
 * them into it. */
#pragma once

#include "target/descriptors.h"

struct shared_file {
    struct range range;
    uint64_t offset;
    int fd;         /* -1 if we may not read it, or if it is too large */
    bool is_device; /* whose pages are never read */
};
typedef VEC(struct shared_file) shared_file_vec;

/* It may wait for a file system, so it belongs before a pause. */
void shared_files_open(shared_file_vec *files, const struct process *process,
                       const struct descriptors *descriptors);
void shared_files_close(shared_file_vec *files);

/* Null unless one of them is mapped there. */
const struct shared_file *shared_files_find(const shared_file_vec *files, uint64_t address);
/* Both serve several threads at once. */
struct region shared_file_region(const struct shared_file *file, uint64_t address);
bool shared_file_read(const struct shared_file *file, uint64_t address, void *buffer, size_t size);
