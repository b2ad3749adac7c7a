/* Opens every file that names come from, and knows where such files may be. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "unwind/elf/elf_file.h"

struct locate_options {
    const char *exe;
    const char *sysroot;
    name_vec debug_dirs;
    /* Optional. Opens files for a process that has given up the right to. With `in_target`, the
     * path is one inside the target's root. */
    int (*open_for_us)(void *context, const char *path, bool in_target);
    void *context;
};

struct indexed_file {
    const char *path, *build_id;
};

struct locator {
    struct locate_options options;
    int target_root;          /* the sysroot or a live process's root; -1 for our own */
    const char *input_folder; /* binaries often travel beside a core */
    VEC(struct indexed_file) index;
    struct intern strings;
    bool indexed;
    bool is_offline; /* for one who must not wait for debuginfod */
};

/* Checks that what the options name exists. */
bool locator_open(struct locator *locator, const struct locate_options *options,
                  struct error *error);
void locator_close(struct locator *locator);

struct elf_file *locate_here(struct locator *locator, const char *path);
struct elf_file *locate_in_target(struct locator *locator, const char *path);

/* A file of this build: one with its code, or one with its debug information. */
struct elf_file *locate_by_build_id(struct locator *locator, const char *build_id, bool debug_file);
struct elf_file *locate_by_download(const struct locator *locator, const char *build_id,
                                    bool debug_file);

/* Steps through the paths in --debug-dir and beside the input that end in `name`. Returns new
 * strings, then null. `position` starts at 0. */
char *locate_by_name(struct locator *locator, const char *name, size_t *position);

/* The same, in --debug-dir alone. */
char *locate_in_debug_dirs(struct locator *locator, const char *name, size_t *position);

/* Steps through the .dwo files that may be the one of this name, then gives null. */
struct elf_file *locate_split_unit(struct locator *locator, const struct elf_file *skeletons,
                                   const char *name, const char *build_folder, size_t *position);
/* The separate debug file of `binary`, which the target knows as `path`. */
struct elf_file *locate_debug_file(struct locator *locator, const struct elf_file *binary,
                                   const char *path);
/* The dwz file that `debug` shares with others. */
struct elf_file *locate_shared_file(struct locator *locator, const struct elf_file *debug);
