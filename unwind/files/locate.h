/* Knows where binaries and debug files may be, and opens them. Each function that returns a file
 * returns null if it finds none, and the caller closes the file. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "unwind/elf/elf_file.h"

struct locate_options {
    const char *exe;     /* --exe, or null */
    const char *sysroot; /* --sysroot, or null */
    name_vec debug_dirs; /* each --debug-dir */
    /* May be null. Opens files on behalf of a process that has given up the right to, and returns a
     * descriptor or -1. With `in_target`, the path is inside the target's root folder. */
    int (*open_for_us)(void *context, const char *path, bool in_target);
    void *context;
};

struct indexed_file {
    const char *path, *build_id;
};

struct locator {
    struct locate_options options;
    int target_root; /* the sysroot or a live process's root folder; -1 for our own */
    const char
        *input_folder; /* the folder of the core, where binaries are often copied too; or null */
    VEC(struct indexed_file) index; /* the ELF files in the debug folders, listed on first use */
    struct intern strings;
    bool indexed;
    bool is_offline; /* never ask debuginfod, because the caller must not wait */
};

/* Initializes the locator. Returns false, with `error` set, if a path in `options` does not
 * exist. */
bool locator_open(struct locator *locator, const struct locate_options *options,
                  struct error *error);

/* Frees the index and closes `target_root`. */
void locator_close(struct locator *locator);

/* Opens `path` in our own file system. */
struct elf_file *locate_here(struct locator *locator, const char *path);

/* Opens `path` inside the target's root folder, if that is known. */
struct elf_file *locate_in_target(struct locator *locator, const char *path);

/* Looks for a file of this build in the debug folders and in /usr/lib/debug/.build-id. With
 * `debug_file` the file must have symbols or DWARF, and otherwise it must have code. */
struct elf_file *locate_by_build_id(struct locator *locator, const char *build_id, bool debug_file);

/* Asks debuginfod for such a file, unless the locator is offline. */
struct elf_file *locate_by_download(const struct locator *locator, const char *build_id,
                                    bool debug_file);

/* Returns in turn each path with the file name `name`, first in the debug folders and then beside
 * the input, and finally null. The caller frees each path. `*position` must start at 0. */
char *locate_by_name(struct locator *locator, const char *name, size_t *position);

/* Does what locate_by_name() does, but only in the debug folders. */
char *locate_in_debug_dirs(struct locator *locator, const char *name, size_t *position);

/* Returns in turn each .dwo file that may be the one called `name` in `skeletons`, and finally
 * null. `build_folder` is the unit's DW_AT_comp_dir. `*position` must start at 0. */
struct elf_file *locate_split_unit(struct locator *locator, const struct elf_file *skeletons,
                                   const char *name, const char *build_folder, size_t *position);

/* Finds the separate debug file of `binary`, by its build ID, by its .gnu_debuglink, or through
 * debuginfod. `path` is the binary's path in the target. */
struct elf_file *locate_debug_file(struct locator *locator, const struct elf_file *binary,
                                   const char *path);

/* Finds the dwz file that the .gnu_debugaltlink of `debug` names. */
struct elf_file *locate_shared_file(struct locator *locator, const struct elf_file *debug);
