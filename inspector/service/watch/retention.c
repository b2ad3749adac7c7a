#include "service/watch/retention.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "service/store.h"
#include "service/watch/slot.h"

/* Returns the highest snapshot number that the folder has for `pid`, or 0. A restarted container
 * often has the same PID, and the files of its predecessor must stay. */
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

/* Deletes all snapshots but the newest `keep`, the peak, and every `stride`th from the first on.
 * The stride doubles whenever more than `keep_older` older snapshots would stay. */
static void thin_out(struct retention *retention, const struct output_dir *output_dir)
{
    const struct watch_settings *settings = output_dir->settings;
    size_t peak = 0, count = 0, all = retention->kept.len;
    uint64_t first = vec_at(&retention->kept, 0).sequence, older = retention->sequence - first + 1;
    older -= MIN(older, settings->keep);
    while (settings->keep_older &&
           older > retention->stride * MIN(settings->keep_older, UINT32_MAX))
        retention->stride *= 2;
    for (size_t i = 0; i < all; i++)
        if (retention->kept.at[i].total >= retention->kept.at[peak].total)
            peak = i;
    for (size_t i = 0; i < all; i++) {
        uint64_t sequence = retention->kept.at[i].sequence;
        AUTO_FREE char *name = store_snapshot_name(retention->pid, sequence);
        if (i == peak || retention->sequence - sequence < settings->keep ||
            (settings->keep_older && (sequence - first) % retention->stride == 0))
            retention->kept.at[count++] = retention->kept.at[i];
        else
            unlinkat(output_dir->folder, name, 0);
    }
    retention->kept.len = count;
}

bool retention_add(struct retention *retention, struct output_dir *output_dir,
                   const struct profile *profile)
{
    if (!retention->stride) {
        retention->sequence = last_sequence_in(output_dir->folder, retention->pid);
        retention->stride = 1;
    }
    AUTO_FREE char *name = store_snapshot_name(retention->pid, retention->sequence + 1);
    bool was_failing = output_dir->is_failing;
    output_dir->is_failing = !store_profile(output_dir->folder, name, 0666, profile);
    if (output_dir->is_failing && !was_failing)
        events_say(output_dir->events,
                   "warning: cannot write %s/%s: %s; the watch goes on, and a final profile will "
                   "take the room of older snapshots, but free some space",
                   output_dir->settings->folder, name, strerror(errno));
    if (output_dir->is_failing)
        return false;
    struct stat status;
    output_dir->bytes +=
        fstatat(output_dir->folder, name, &status, 0) ? 0 : (uint64_t)status.st_size;
    vec_push(&retention->kept, {++retention->sequence, profile_total(profile, INUSE_SPACE)});
    thin_out(retention, output_dir);
    if (output_dir->bytes > output_dir->settings->max_bytes)
        output_dir->bytes = store_trim(output_dir->folder, output_dir->settings->max_bytes);
    return true;
}
