#include "unwind/files/locate.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/files.h"
#include "base/text.h"
#include "unwind/files/debuginfod.h"

/* Bounds the search if --debug-dir names a huge tree, such as /. */
enum { MAX_INDEXED_ENTRIES = 1000000 };
#define DEBUG_ROOT "/usr/lib/debug"

bool locator_open(struct locator *locator, const struct locate_options *options,
                  struct error *error)
{
    *locator = (struct locator){.options = *options, .target_root = -1};
    struct stat status;
    vec_each (folder, &options->debug_dirs)
        if (stat(*folder, &status))
            return fail(error, "--debug-dir %s: %s; name a folder of binaries or debug files",
                        *folder, strerror(errno));
    if (options->exe) {
        CLEANUP(elf_file_close) struct elf_file *file = locate_here(locator, options->exe);
        if (!file)
            return fail(error, "--exe %s: %s; name the program's binary", options->exe,
                        access(options->exe, R_OK) ? strerror(errno) : "not a 64-bit ELF file");
    }
    if (options->sysroot &&
        (locator->target_root = open(options->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(error, "--sysroot %s: %s; name the folder that holds the target's files",
                    options->sysroot, strerror(errno));
    return true;
}

void locator_close(struct locator *locator)
{
    close_indirect(&locator->target_root);
    vec_free(&locator->index);
    intern_free(&locator->strings);
}

struct elf_file *locate_here(struct locator *locator, const char *path)
{
    const struct locate_options *options = &locator->options;
    return elf_file_open(options->open_for_us ? options->open_for_us(options->context, path, false)
                                              : open_regular(AT_FDCWD, path),
                         path);
}

struct elf_file *locate_in_target(struct locator *locator, const char *path)
{
    const struct locate_options *options = &locator->options;
    if (options->open_for_us && !options->sysroot)
        return elf_file_open(options->open_for_us(options->context, path, true), path);
    if (locator->target_root < 0)
        return NULL;
    AUTO_FREE char *shown = text_format("%s%s", options->sysroot ? options->sysroot : "", path);
    return elf_file_open(open_regular(locator->target_root, path), shown);
}

/* Links to folders are not followed, so the walk ends, at the latest where a path gets too long. */
static void index_path(struct locator *locator, const char *path, bool may_be_folder, size_t *seen)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = may_be_folder ? scandir(path, &entries, NULL, alphasort) : -1;
    CLEANUP(elf_file_close) struct elf_file *file = count < 0 ? locate_here(locator, path) : NULL;
    if (file)
        vec_push(&locator->index, {intern_copy(&locator->strings, file->path),
                                   intern_copy(&locator->strings, file->header.build_id)});
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
            ++*seen > MAX_INDEXED_ENTRIES)
            continue;
        AUTO_FREE char *below =
            text_format("%s%s%s", path, ends_with(path, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (!lstat(below, &status))
            index_path(locator, below, S_ISDIR(status.st_mode), seen);
    }
}

static void index_debug_dirs(struct locator *locator)
{
    if (locator->indexed)
        return;
    locator->indexed = true;
    size_t seen = 0;
    vec_each (folder, &locator->options.debug_dirs)
        index_path(locator, *folder, true, &seen);
}

/* Closes the file unless it is of this build and kind. */
static struct elf_file *keep_if_right(struct elf_file *file, const char *build_id, bool debug_file)
{
    if (file && (strcmp(file->header.build_id, build_id) != 0 ||
                 !(debug_file ? !file->has_code || elf_file_has_dwarf(file) ||
                                    elf_file_find(file, ".symtab")
                              : file->has_code)))
        elf_file_close(&file);
    return file;
}

/* Of two copies of a build, keeps the one with DWARF, or else the first. */
static struct elf_file *better_of(struct elf_file *first, struct elf_file *second)
{
    bool keep_second =
        !first || (second && elf_file_has_dwarf(second) && !elf_file_has_dwarf(first));
    elf_file_close(keep_second ? &first : &second);
    return keep_second ? second : first;
}

static struct elf_file *find_in_index(struct locator *locator, const char *build_id,
                                      bool debug_file)
{
    struct elf_file *best = NULL;
    index_debug_dirs(locator);
    vec_each (entry, &locator->index)
        if (!strcmp(entry->build_id, build_id))
            best = better_of(
                best, keep_if_right(locate_here(locator, entry->path), build_id, debug_file));
    return best;
}

static struct elf_file *find_at(struct locator *locator, const char *path, const char *build_id,
                                bool debug_file)
{
    struct elf_file *file = keep_if_right(locate_in_target(locator, path), build_id, debug_file);
    return file ? file : keep_if_right(locate_here(locator, path), build_id, debug_file);
}

/* A stored profile can hold any text as a build ID, and it becomes part of a path and a URL. */
static bool is_build_id(const char *text)
{
    size_t length = strlen(text);
    return length >= 4 && length < BUILD_ID_TEXT && strspn(text, "0123456789abcdef") == length;
}

struct elf_file *locate_by_build_id(struct locator *locator, const char *build_id, bool debug_file)
{
    if (!is_build_id(build_id))
        return NULL;
    AUTO_FREE char *path = text_format(DEBUG_ROOT "/.build-id/%.2s/%s%s", build_id, build_id + 2,
                                       debug_file ? ".debug" : "");
    return better_of(find_in_index(locator, build_id, debug_file),
                     find_at(locator, path, build_id, debug_file));
}

struct elf_file *locate_by_download(const struct locator *locator, const char *build_id,
                                    bool debug_file)
{
    AUTO_FREE char *path = NULL;
    int fd = is_build_id(build_id) && !locator->is_offline
                 ? debuginfod_fetch(build_id, debug_file, &path)
                 : -1;
    return keep_if_right(elf_file_open(fd, path ? path : "debuginfod"), build_id, debug_file);
}

/* Returns the folder of the file itself, not of a link to it, since relative names in DWARF start
 * from there. The caller frees the string. */
static char *real_folder(const struct elf_file *file)
{
    return path_folder(file->real_path ? file->real_path : file->path);
}

char *locate_in_debug_dirs(struct locator *locator, const char *name, size_t *position)
{
    index_debug_dirs(locator);
    while (*position < locator->index.len) {
        const char *path = locator->index.at[(*position)++].path;
        if (!strcmp(path_base(path), name))
            return text_copy(path);
    }
    return NULL;
}

char *locate_by_name(struct locator *locator, const char *name, size_t *position)
{
    char *path = locate_in_debug_dirs(locator, name, position);
    if (path || (*position)++ != locator->index.len || !locator->input_folder)
        return path;
    return text_format("%s/%s", locator->input_folder, name);
}

static struct elf_file *keep_if_split_unit(struct elf_file *file)
{
    if (file && !elf_file_find(file, ".debug_info.dwo"))
        elf_file_close(&file);
    return file;
}

struct elf_file *locate_split_unit(struct locator *locator, const struct elf_file *skeletons,
                                   const char *name, const char *build_folder, size_t *position)
{
    enum { BESIDE_BINARY, FLAT_BESIDE_BINARY, WHERE_BUILT, WHERE_BUILT_IN_TARGET, PLACES };
    AUTO_FREE char *home = real_folder(skeletons);
    AUTO_FREE char *built = name[0] == '/' ? text_copy(name)
                            : build_folder[0] == '/'
                                ? text_format("%s/%s", build_folder, name)
                                : text_format("%s/%s/%s", home, build_folder, name);
    struct elf_file *file = NULL;
    while (!file && *position < PLACES) {
        size_t place = (*position)++;
        AUTO_FREE char *beside =
            text_format("%s/%s", home, place == BESIDE_BINARY ? name : path_base(name));
        file =
            keep_if_split_unit(place == WHERE_BUILT_IN_TARGET
                                   ? locate_in_target(locator, built)
                                   : locate_here(locator, place == WHERE_BUILT ? built : beside));
    }
    for (size_t by_name = *position - PLACES; !file; *position = PLACES + by_name) {
        AUTO_FREE char *path = locate_by_name(locator, path_base(name), &by_name);
        if (!path)
            break;
        file = keep_if_split_unit(locate_here(locator, path));
    }
    return file;
}

/* Closes the file unless it belongs to `binary`. The checksum of the debug link decides where there
 * is no build ID. */
static struct elf_file *keep_if_linked(struct elf_file *file, const struct elf_file *binary,
                                       uint64_t checksum)
{
    file = keep_if_right(file, binary->header.build_id, true);
    if (file &&
        (file->inode == binary->inode ||
         (!binary->header.build_id[0] && crc32_z(0, file->bytes.at, file->bytes.len) != checksum)))
        elf_file_close(&file);
    return file;
}

static struct elf_file *follow_debug_link(struct locator *locator, const struct elf_file *binary,
                                          const char *path)
{
    struct bytes link = elf_file_section(binary, ".gnu_debuglink");
    struct cursor cursor = cursor_at(link, 0);
    const char *name = cursor_string(&cursor);
    if (!*name)
        return NULL;
    cursor = cursor_at(link, align_up(strlen(name) + 1, 4));
    uint64_t checksum = cursor_uint(&cursor, 4);

    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    AUTO_FREE char *in_target = path_folder(path), *here = path_folder(binary->path);
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < 2 * COUNT_OF(places); i++) {
        AUTO_FREE char *candidate = text_format("%s%s%s/%s", places[i / 2][0],
                                                i % 2 ? here : in_target, places[i / 2][1], name);
        file = keep_if_linked((i % 2 ? locate_here : locate_in_target)(locator, candidate), binary,
                              checksum);
    }
    for (size_t position = 0; !file;) {
        AUTO_FREE char *candidate = locate_by_name(locator, name, &position);
        if (!candidate)
            break;
        file = keep_if_linked(locate_here(locator, candidate), binary, checksum);
    }
    return file;
}

struct elf_file *locate_debug_file(struct locator *locator, const struct elf_file *binary,
                                   const char *path)
{
    struct elf_file *file = locate_by_build_id(locator, binary->header.build_id, true);
    if (!file || !elf_file_has_dwarf(file))
        file = better_of(file, follow_debug_link(locator, binary, path));
    if (!file || !elf_file_has_dwarf(file))
        file = better_of(file, locate_by_download(locator, binary->header.build_id, true));
    return file;
}

struct elf_file *locate_shared_file(struct locator *locator, const struct elf_file *debug)
{
    struct cursor link = cursor_at(elf_file_section(debug, ".gnu_debugaltlink"), 0);
    const char *name = cursor_string(&link);
    char build_id[BUILD_ID_TEXT];
    build_id_from_bytes((struct bytes){link.at, link.left}, build_id);
    struct elf_file *file = find_at(locator, name, build_id, true);
    if (!file) {
        AUTO_FREE char *folder = real_folder(debug);
        AUTO_FREE char *path =
            text_format("%s/%s", folder, name[0] == '/' ? path_base(name) : name);
        file = find_at(locator, path, build_id, true);
    }
    if (!file)
        file = locate_by_build_id(locator, build_id, true);
    return file ? file : locate_by_download(locator, build_id, true);
}
