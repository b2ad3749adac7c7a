#include "service/watch/archive.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "service/store.h"
#include "service/watch/series.h"

/* A restarted container often has the same PID, and its predecessor's files must stay. */
static uint64_t last_sequence_in(int folder, int pid)
{
    AUTO_FREE char *prefix = text_format("heap.%d.", pid);
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    uint64_t last = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint64_t sequence = starts_with(entry->d_name, prefix)
                                ? strtoull(entry->d_name + strlen(prefix), NULL, 10)
                                : 0;
        last = sequence < UINT32_MAX ? MAX(last, sequence) : last;
    }
    if (listing)
        closedir(listing);
    return last;
}

/* The newest stay, and the peak. The older ones stay evenly spread from the first on, and ever
 * wider apart. */
static void thin_out(struct archive *archive, const struct shelf *shelf)
{
    const struct watch_settings *settings = shelf->settings;
    size_t peak = 0, count = 0, all = archive->kept.len;
    uint64_t first = vec_at(&archive->kept, 0).sequence, older = archive->sequence - first + 1;
    older -= MIN(older, settings->keep);
    while (settings->keep_older && older > archive->stride * MIN(settings->keep_older, UINT32_MAX))
        archive->stride *= 2;
    for (size_t i = 0; i < all; i++)
        if (archive->kept.at[i].total >= archive->kept.at[peak].total)
            peak = i;
    for (size_t i = 0; i < all; i++) {
        uint64_t sequence = archive->kept.at[i].sequence;
        AUTO_FREE char *name = store_snapshot_name(archive->pid, sequence);
        if (i == peak || archive->sequence - sequence < settings->keep ||
            (settings->keep_older && (sequence - first) % archive->stride == 0))
            archive->kept.at[count++] = archive->kept.at[i];
        else
            unlinkat(shelf->folder, name, 0);
    }
    archive->kept.len = count;
}

bool archive_add(struct archive *archive, struct shelf *shelf, const struct profile *profile)
{
    if (!archive->stride) {
        archive->sequence = last_sequence_in(shelf->folder, archive->pid);
        archive->stride = 1;
    }
    AUTO_FREE char *name = store_snapshot_name(archive->pid, archive->sequence + 1);
    bool was_failing = shelf->is_failing;
    shelf->is_failing = !store_profile(shelf->folder, name, 0666, profile);
    if (shelf->is_failing && !was_failing)
        events_say(shelf->events,
                   "warning: cannot write %s/%s: %s; the watch goes on, and a final profile will "
                   "take the room of older snapshots, but free some space",
                   shelf->settings->folder, name, strerror(errno));
    if (shelf->is_failing)
        return false;
    struct stat status;
    shelf->bytes += fstatat(shelf->folder, name, &status, 0) ? 0 : (uint64_t)status.st_size;
    vec_push(&archive->kept, {++archive->sequence, profile_total(profile, INUSE_SPACE)});
    thin_out(archive, shelf);
    if (shelf->bytes > shelf->settings->max_bytes)
        shelf->bytes = store_trim(shelf->folder, shelf->settings->max_bytes);
    return true;
}
