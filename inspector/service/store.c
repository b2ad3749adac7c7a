#include "service/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/codecs.h"
#include "base/text.h"
#include "graph/roots.h"
#include "output/format.h"
#include "output/pprof.h"

/* Bounds the memory that a damaged or replaced file can make us allocate. */
enum { MAX_PROFILE_BYTES = 1 << 30 };

int store_open_folder(const char *path, mode_t mode, const struct events *events)
{
    AUTO_FREE char *partial = text_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, mode);
    }
    int cause = errno, folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && !faccessat(folder, ".", W_OK, AT_EACCESS))
        return folder;
    events_say(events, "cannot write into %s: %s; give -d a folder that is writable", path,
               strerror(errno == ENOENT ? cause : errno));
    close_indirect(&folder);
    return -1;
}

bool store_write(int fd, const struct profile *profile)
{
    FILE *stream = fdopen(dup(fd), "w");
    if (!stream)
        return false;
    pprof_write(&(struct profile_output){.profile = profile}, stream);
    bool failed = ferror(stream);
    return !fclose(stream) && !failed;
}

bool store_profile(int folder, const char *name, mode_t mode, const struct profile *profile)
{
    CLEANUP(new_file_close) struct new_file file;
    return new_file_open(&file, folder, name, mode) && store_write(file.fd, profile) &&
           new_file_commit(&file);
}

void store_keep_older(int folder, const char *name, const char *ending)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return;
    for (long long stamp = status.st_mtime;; stamp++) {
        AUTO_FREE char *older =
            text_format("%.*s-%lld%s", (int)(strlen(name) - strlen(ending)), name, stamp, ending);
        if (faccessat(folder, older, F_OK, AT_SYMLINK_NOFOLLOW)) {
            renameat(folder, name, folder, older);
            return;
        }
    }
}

void store_open_core(struct zstd_file *file, int folder, int pid)
{
    AUTO_FREE char *name = text_format("core.%d.zst", pid);
    zstd_file_open(file, folder, name);
    snprintf(file->file.name, sizeof file->file.name, "%s", name);
}

bool store_close_core(struct zstd_file *file, const char *path, const struct events *events)
{
    AUTO_FREE char *name = text_copy(file->file.name);
    if (file->state)
        store_keep_older(file->file.folder, name, ".zst");
    zstd_file_close(file);
    if (file->failure)
        events_say(events, "the core could not be stored whole as %s/%s: %s; free some space there",
                   path, name, strerror(file->failure));
    return !file->failure;
}

/* Returns the bytes of a holders profile that have a holder. */
static int64_t bytes_held(const struct profile *profile)
{
    int64_t bytes = 0;
    vec_each (sample, &profile->samples) {
        if (!sample->depth || profile->types.len <= INUSE_SPACE)
            continue;
        const struct location *root =
            &profile->locations.at[profile_stack(profile, sample)[sample->depth - 1]];
        const char *name =
            root->line_count
                ? profile_text(profile,
                               profile_line_function(profile, root, root->line_count - 1)->name)
                : "";
        if (strcmp(name, ROOT_POSSIBLY_LOST) != 0 && strcmp(name, ROOT_CHANGED) != 0)
            bytes += profile_values(profile, sample)[INUSE_SPACE];
    }
    return bytes;
}

enum stored_holders store_holders(int folder, int pid, const struct profile *profile)
{
    AUTO_FREE char *name = store_holders_name(pid);
    CLEANUP(profile_free) struct profile stored = {0};
    int64_t held = bytes_held(profile);
    if (!store_load(folder, name, &stored) || !run_is_same(stored.run, profile->run))
        store_keep_older(folder, name, ".pb.gz");
    else if ((!held || notes_are_partial(&profile->notes)) && bytes_held(&stored) > 2 * held)
        return HOLDERS_KEPT;
    return store_making_room(folder, name, 0666, profile) ? HOLDERS_WRITTEN : HOLDERS_FAILED;
}

bool store_decode(struct bytes packed, struct profile *profile)
{
    AUTO_VEC byte_vec plain = {0};
    codec_unpack(packed, MAX_PROFILE_BYTES, &plain);
    return pprof_read((struct bytes){plain.at, plain.len}, profile, &(struct error){0});
}

char *store_snapshot_name(int pid, uint64_t sequence)
{
    return text_format("heap.%d.%llu.pb.gz", pid, (unsigned long long)sequence);
}

char *store_final_name(int pid)
{
    return text_format("heap.%d.final.pb.gz", pid);
}

char *store_holders_name(int pid)
{
    return text_format("holders.%d.pb.gz", pid);
}

bool store_load(int folder, const char *name, struct profile *profile)
{
    AUTO_CLOSE int fd = open_regular(folder, name);
    off_t end = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    size_t size = end > 0 && end < MAX_PROFILE_BYTES ? (size_t)end : 0;
    AUTO_FREE uint8_t *packed = alloc_zeroed(size, 1);
    return store_decode((struct bytes){packed, read_all_at(fd, packed, size, 0) ? size : 0},
                        profile);
}

/* How much a file deserves to stay. The order matters: lower values are deleted first. */
enum priority { PRIORITY_SNAPSHOT, PRIORITY_FIRST_SNAPSHOT, PRIORITY_FINAL };

struct stored {
    char *name;
    enum priority priority;
    int64_t modified;
    uint64_t size;
};
typedef VEC(struct stored) stored_vec;

static void stored_free(stored_vec *files)
{
    vec_each (file, files)
        alloc_free(file->name);
    vec_free(files);
}

static int by_priority(const void *left, const void *right)
{
    const struct stored *a = left, *b = right;
    return a->priority != b->priority ? COMPARE(a->priority, b->priority)
                                      : COMPARE(a->modified, b->modified);
}

/* Lists the profiles that a service wrote into the folder, in the order in which to delete them. */
static stored_vec list_ours(int folder)
{
    stored_vec files = {0};
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    regex_t ours;
    regcomp(&ours,
            "^((heap\\.[0-9]+\\.([0-9]+|final)|holders\\.[0-9]+)(-[0-9]+)?\\.pb\\.gz|"
            "report\\.[0-9]+(-[0-9]+)?\\.(html|json))$",
            REG_EXTENDED | REG_NOSUB);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        struct stat status;
        if (regexec(&ours, name, 0, NULL, 0) ||
            fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
            continue;
        enum priority priority = strstr(name, "final") || !starts_with(name, "heap")
                                     ? PRIORITY_FINAL
                                 : ends_with(name, ".1.pb.gz") ? PRIORITY_FIRST_SNAPSHOT
                                                               : PRIORITY_SNAPSHOT;
        vec_push(&files, {text_copy(name), priority, timespec_nanos(status.st_mtim),
                          (uint64_t)status.st_size});
    }
    regfree(&ours);
    if (listing)
        closedir(listing);
    vec_sort(&files, by_priority);
    return files;
}

uint64_t store_trim(int folder, uint64_t max_bytes)
{
    CLEANUP(stored_free) stored_vec files = list_ours(folder);
    uint64_t total = 0;
    vec_each (file, &files) {
        /* Under so small a limit, a report would push out all the profiles. */
        if (starts_with(file->name, "report") && file->size > max_bytes / 4 &&
            !unlinkat(folder, file->name, 0))
            file->size = 0;
        total += file->size;
    }
    for (size_t i = 0; total > max_bytes && i + 1 < files.len; i++)
        total -= unlinkat(folder, files.at[i].name, 0) ? 0 : files.at[i].size;
    return total;
}

bool store_making_room(int folder, const char *name, mode_t mode, const struct profile *profile)
{
    if (store_profile(folder, name, mode, profile))
        return true;
    int failure = errno;
    CLEANUP(stored_free) stored_vec files = list_ours(folder);
    /* Delete 1, 2, 4... snapshots between attempts, so that few are lost and few writes fail. */
    for (size_t next = 0; (failure == ENOSPC || failure == EDQUOT) && next < files.len &&
                          files.at[next].priority < PRIORITY_FINAL;
         failure = errno) {
        for (size_t end = MIN(2 * next + 1, files.len);
             next < end && files.at[next].priority < PRIORITY_FINAL; next++)
            unlinkat(folder, files.at[next].name, 0);
        if (store_profile(folder, name, mode, profile))
            return true;
    }
    errno = failure;
    return false;
}
