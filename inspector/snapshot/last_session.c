#include "snapshot/last_session.h"

#include "base/text.h"

static void note_missing(struct target *target, const struct last_copy *copy,
                         struct copy_tally tally)
{
    const char *why = "the kernel took the memory back first; watch from outside the process's "
                      "cgroup, with -d on a fast disk, and from before it nears its limit";
    if (2 * tally.swapped > tally.missing && !copy->was_reaped)
        why = "it was in swap, which cannot be read during an OOM kill; only a process without "
              "swap is sure to be copied whole";
    else if (copy->lacked_room || !copy->was_reaped)
        why =
            copy->lacked_room
                ? "there was no room for it; give -d a folder with more, which must not be a tmpfs"
                : "the kernel does not let it be read";
    if (tally.missing)
        notes_add(&target->notes, NOTE_MEMORY_REAPED, "%s of the process's %s is missing, since %s",
                  human_bytes((double)tally.missing).text, human_bytes((double)tally.listed).text,
                  why);
    else if (copy->pages.may_lack_listings)
        notes_add(&target->notes, NOTE_MEMORY_REAPED,
                  "part of the memory is missing, since its pages could not be listed in time");
}

void session_adopt_last_copy(struct session *session, struct last_copy *copy,
                             const struct last_threads *threads, int signal)
{
    struct target *target = session->target;
    struct copy_tally tally = memory_copy_tally(&copy->pages);
    copy->pages.is_detached = true;
    target->memory = copy->pages.memory;
    target->is_live = target->runs_on = false;
    target->is_last_copy = target->has_holes = true;
    target->is_torn = tally.old;
    last_threads_apply(threads, signal, target);
    note_missing(target, copy, tally);
    if (tally.old) {
        memory_copy_list_changing(&copy->pages, false, &target->changing);
        notes_add(&target->notes, NOTE_APPROXIMATE,
                  "this is approximate: %s of the %s pages could not be read at the death, and are "
                  "as they were a little before it",
                  human_count((double)tally.old / PAGE).text,
                  human_count((double)tally.listed / PAGE).text);
    }
    session_find_heaps_again(session);
}
