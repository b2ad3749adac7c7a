#include "cli/timeline.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

enum { MOST_MOMENTS = 500 };
#define DIGITS "0123456789"

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const struct moment *)left)->path, ((const struct moment *)right)->path);
}

static int by_age(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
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

/* A restart would look like a fall, so a folder gives the process with the most snapshots. */
static void keep_one_process(moment_vec *moments, note_vec *notes)
{
    CLEANUP(map_free) struct map counts = {0};
    uint64_t chosen = 0;
    uint32_t most = 0;
    vec_each (moment, moments) {
        uint64_t pid = process_of(moment->path);
        uint32_t *count = pid ? map_at(&counts, pid) : NULL;
        if (count && (*count = *count == NONE ? 1 : *count + 1) >= most) {
            most = *count;
            chosen = pid;
        }
    }
    if (counts.len < 2 || most < 2)
        return;
    size_t kept = 0;
    vec_each (moment, moments) {
        if (process_of(moment->path) == chosen)
            moments->at[kept++] = *moment;
        else
            free(moment->path);
    }
    moments->len = kept;
    notes_add(notes, NOTE_SEVERAL_PROCESSES,
              "the folder holds snapshots of %zu processes; only those of %llu are used, so name "
              "the files for another",
              counts.len, (unsigned long long)chosen);
}

static bool add_folder(const char *folder, moment_vec *moments)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path =
            text_format("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && !stat(path, &status) && S_ISREG(status.st_mode))
            vec_push(moments, {text_copy(path), timespec_nanos(status.st_mtim), false});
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

static void put_in_order(moment_vec *moments, bool from_folder)
{
    /* Copying spoils the times of files, and a shell's * puts 10 before 2. */
    size_t numbered = 0;
    for (size_t i = 1; i < moments->len; i++)
        numbered += differ_by_number(moments->at[i - 1].path, moments->at[i].path);
    if (from_folder ? 2 * numbered >= moments->len - 1 : numbered == moments->len - 1)
        vec_sort(moments, by_name);
    else if (from_folder)
        vec_sort(moments, by_age);
}

static void thin_out(moment_vec *moments, note_vec *notes)
{
    size_t count = moments->len, kept = 0;
    if (count <= MOST_MOMENTS)
        return;
    for (size_t i = 0; i < count; i++) {
        if (i == kept * (count - 1) / (MOST_MOMENTS - 1))
            moments->at[kept++] = moments->at[i];
        else
            free(moments->at[i].path);
    }
    moments->len = kept;
    notes_add(notes, NOTE_THINNED, "thinned: %zu of the %zu files are read, evenly spread", kept,
              count);
}

bool timeline_list(const name_vec *inputs, moment_vec *moments, note_vec *notes,
                   struct error *error)
{
    bool from_folder = false;
    vec_each (input, inputs) {
        struct stat status;
        if (stat(*input, &status) || (S_ISDIR(status.st_mode) && !add_folder(*input, moments)))
            return fail(error, "%s: %s; check the path", *input, strerror(errno));
        from_folder |= S_ISDIR(status.st_mode);
        if (!S_ISDIR(status.st_mode))
            vec_push(moments, {text_copy(*input), timespec_nanos(status.st_mtim), true});
    }
    if (from_folder) {
        vec_sort(moments, by_name);
        keep_one_process(moments, notes);
    }
    put_in_order(moments, from_folder);
    thin_out(moments, notes);
    return true;
}

void timeline_free(moment_vec *moments)
{
    vec_each (moment, moments)
        free(moment->path);
    vec_free(moments);
}
