#include "cli/timeline.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/input.h"
#include "input/archive.h"
#include "output/pprof.h"
#include "service/store.h"

/* A folder may hold years of dumps, and each one that is read must be symbolized. */
enum { MAX_SNAPSHOTS = 500 };
#define DIGITS "0123456789"

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const struct snapshot_file *)left)->path,
                      ((const struct snapshot_file *)right)->path);
}

static int by_age(const void *left, const void *right)
{
    const struct snapshot_file *a = left, *b = right;
    return a->modified != b->modified ? COMPARE(a->modified, b->modified) : by_name(left, right);
}

/* The PID in a name such as heap.PID.7.pb.gz or jeprof.PID.7.i7.heap, or 0. */
static uint64_t process_of(const char *path)
{
    for (const char *dot = path_base(path); (dot = strchr(dot, '.')); dot++) {
        const char *after = dot + 1 + strspn(dot + 1, DIGITS);
        size_t sequence = *after == '.' ? strspn(after + 1, DIGITS) : 0;
        if (after > dot + 1 &&
            (starts_with(after, ".final") || (sequence && after[1 + sequence] == '.')))
            return strtoull(dot + 1, NULL, 10);
    }
    return 0;
}

static void drop(struct snapshot_file *file)
{
    alloc_free(file->path);
    file->path = NULL;
}

/* Returns how many were dropped. */
static size_t close_gaps(snapshot_file_vec *files)
{
    size_t count = files->len;
    files->len = 0;
    for (size_t i = 0; i < count; i++)
        if (files->at[i].path)
            files->at[files->len++] = files->at[i];
    return count - files->len;
}

/* A restart would look like a fall, so a folder gives the process with the most snapshots. */
static void keep_one_process(snapshot_file_vec *files, note_vec *notes)
{
    CLEANUP(map_free) struct map counts = {0};
    uint64_t chosen = 0;
    uint32_t most = 0;
    vec_each (file, files) {
        uint64_t pid = process_of(file->path);
        uint32_t *count = pid ? map_at(&counts, pid) : NULL;
        if (count && (*count = *count == NONE ? 1 : *count + 1) >= most) {
            most = *count;
            chosen = pid;
        }
    }
    if (counts.len < 2 || most < 2)
        return;
    vec_each (file, files)
        if (process_of(file->path) != chosen)
            drop(file);
    close_gaps(files);
    notes_add(notes, NOTE_SEVERAL_PROCESSES,
              "the folder holds snapshots of %zu processes; only those of %llu are used, so name "
              "the files for another",
              counts.len, (unsigned long long)chosen);
}

static void identify(struct snapshot_file *file)
{
    CLEANUP(profile_free) struct profile profile = {0};
    bool is_known =
        file->item ? file->item->kind == INPUT_PPROF &&
                         pprof_read(file->item->content.text, &profile, &(struct error){0})
                   : ends_with(file->path, ".pb.gz") && store_load(AT_FDCWD, file->path, &profile);
    file->run = is_known ? profile.run : (struct run_id){0};
    file->kind = is_known ? profile.kind : PROFILE_KINDS;
}

/* A PID can be used again, and in a container it is always the same, so a file's name does not tell
 * two runs apart. This keeps the run with the most snapshots, or the later of two such runs. A file
 * that the user named is kept if it has another PID, since the user may mean to compare processes.
 */
static void keep_one_run(snapshot_file_vec *files, note_vec *notes)
{
    struct snapshot_file chosen = {0};
    size_t most = 0;
    vec_each (file, files) {
        size_t count = 0;
        vec_each (other, files)
            count += run_is_same(file->run, other->run);
        if (count > most || (count == most && file->modified > chosen.modified)) {
            most = count;
            chosen = *file;
        }
    }
    if (most < 2)
        return;
    AUTO_FREE char *example = text_copy(chosen.path);
    vec_each (file, files)
        if (file->run.image && !run_is_same(file->run, chosen.run) &&
            (!file->was_named || file->run.pid == chosen.run.pid))
            drop(file);
    size_t dropped = close_gaps(files);
    if (dropped)
        notes_add(notes, NOTE_SEVERAL_PROCESSES,
                  "only the run of %s is used, and %zu of the files are left out, since a restart "
                  "would look like a fall; name the files of another run to see it",
                  example, dropped);
}

/* `watch` writes censuses until profiling is switched on, then profiles of stacks, and profiles of
 * holders beside either. Of the files in a folder, this keeps the stacks if there are two, and
 * otherwise the censuses. */
static void keep_one_kind(snapshot_file_vec *files, note_vec *notes)
{
    size_t counts[PROFILE_KINDS + 1] = {0};
    vec_each (file, files)
        counts[file->kind]++;
    enum profile_kind chosen =
        counts[PROFILE_OF_STACKS] >= 2 ? PROFILE_OF_STACKS : PROFILE_OF_CENSUS;
    if (counts[chosen] < 2)
        return;
    size_t snapshots = 0;
    vec_each (file, files) {
        bool is_of_watch = file->kind == PROFILE_OF_STACKS || file->kind == PROFILE_OF_CENSUS ||
                           file->kind == PROFILE_OF_HOLDERS;
        if (file->was_named || file->kind == chosen || !is_of_watch)
            continue;
        snapshots += file->kind != PROFILE_OF_HOLDERS;
        drop(file);
    }
    close_gaps(files);
    if (snapshots)
        notes_add(notes, NOTE_PASSED_OVER, "%s",
                  chosen == PROFILE_OF_STACKS ? "the censuses from before profiling began are left "
                                                "out; name their files for a trend of them"
                                              : "the one snapshot with stacks is left out, since "
                                                "the others are censuses; open it by itself");
}

static bool add_folder(const char *folder, snapshot_file_vec *files)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path =
            text_format("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && !stat(path, &status) && S_ISREG(status.st_mode))
            vec_push(files, {text_copy(path), timespec_nanos(status.st_mtim), .was_named = false});
    }
    return listing && !closedir(listing);
}

/* Whether two names are alike up to where a number tells them apart. */
static bool differ_by_number(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    return isdigit((unsigned char)a[at]) || isdigit((unsigned char)b[at]);
}

static void put_in_order(snapshot_file_vec *files, bool from_folder)
{
    /* Copying spoils the times of files, and a shell's * puts 10 before 2. */
    size_t numbered = 0;
    for (size_t i = 1; i < files->len; i++)
        numbered += differ_by_number(files->at[i - 1].path, files->at[i].path);
    if (from_folder ? 2 * numbered >= files->len - 1 : numbered == files->len - 1)
        vec_sort(files, by_name);
    else if (from_folder)
        vec_sort(files, by_age);
}

static void thin_out(snapshot_file_vec *files, note_vec *notes)
{
    size_t count = files->len, kept = 0;
    if (count <= MAX_SNAPSHOTS)
        return;
    for (size_t i = 0; i < count; i++) {
        if (i == kept * (count - 1) / (MAX_SNAPSHOTS - 1))
            files->at[kept++] = files->at[i];
        else
            alloc_free(files->at[i].path);
    }
    files->len = kept;
    notes_add_fact(notes, NOTE_THINNED, "thinned", "%zu of the %zu files are read, evenly spread",
                   kept, count);
}

static bool is_archive(const char *path)
{
    AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
    CLEANUP(stream_close) struct stream *stream = fd < 0 ? NULL : stream_open(fd);
    return stream && archive_sniff(stream_peek(stream));
}

static bool add_bundle(const char *path, const struct options *options, struct timeline *timeline,
                       note_vec *notes, struct error *error)
{
    struct input_items *bundle = vec_extend(&timeline->bundles, 1);
    if (!input_unwrap(path, options, bundle, error))
        return fail_in(error, path);
    notes_copy(notes, &bundle->notes);
    vec_each (item, &bundle->list)
        vec_push(&timeline->files,
                 {text_format("%s%s", path, item->name), item->modified, .item = item});
    return true;
}

bool timeline_list(const struct options *options, struct timeline *timeline, note_vec *notes,
                   struct error *error)
{
    snapshot_file_vec *files = &timeline->files;
    bool from_folder = false;
    vec_each (input, &options->inputs) {
        struct stat status = {0};
        bool is_alone = options->inputs.len == 1;
        if ((stat(*input, &status) && !(is_alone && !strcmp(*input, "-"))) ||
            (S_ISDIR(status.st_mode) && !add_folder(*input, files)))
            return fail(error, "%s: %s; check the path", *input, strerror(errno));
        /* One file makes a trend only if it holds several dumps. */
        bool is_bundle = !S_ISDIR(status.st_mode) && (is_alone || is_archive(*input));
        if (is_bundle && !add_bundle(*input, options, timeline, notes, error))
            return false;
        from_folder |=
            S_ISDIR(status.st_mode) || (is_bundle && vec_last(&timeline->bundles)->list.len > 1);
        if (!S_ISDIR(status.st_mode) && !is_bundle)
            vec_push(files, {text_copy(*input), timespec_nanos(status.st_mtim), .was_named = true});
    }
    if (from_folder) {
        vec_sort(files, by_name);
        keep_one_process(files, notes);
    }
    put_in_order(files, from_folder);
    thin_out(files, notes);
    vec_each (file, files)
        identify(file);
    keep_one_run(files, notes);
    keep_one_kind(files, notes);
    return true;
}

void timeline_free(struct timeline *timeline)
{
    vec_each (file, &timeline->files)
        alloc_free(file->path);
    vec_each (bundle, &timeline->bundles)
        input_items_free(bundle);
    vec_free(&timeline->files);
    vec_free(&timeline->bundles);
}
