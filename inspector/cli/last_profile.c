#include "cli/last_profile.h"

#include <errno.h>

#include "analysis/census.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "model/edit.h"

/* Once the OOM reaper starts, anonymous pages fail to read, but written pages of a file come back
 * as the file has them. It works in address order, so pages on both sides of the roots are tried.
 */
static bool was_reaped(const struct session *session)
{
    const struct page_cache *cache = &session->cache;
    bool reaped = !process_has_same_image(&session->process);
    for (size_t i = 0; i < cache->pages.len; i += cache->pages.len / 8 + 1) {
        uint64_t word;
        reaped |= cache->readable.at[i] &&
                  !memory_uint(&session->target->memory, cache->pages.at[i] * CACHE_PAGE, 8, &word);
    }
    return reaped;
}

/* Returns what was copied. Until it has, nothing here needs new memory, in the usual case. */
static unsigned copy_tables(struct watch *watch, struct capture *capture)
{
    struct session *session = &watch->session;
    struct error ignored;
    session->process.reader = watch->trap.dying;
    bool is_ready = series_wants(session) == WANT_PROFILER ||
                    (series_wants(session) && session_is_settled(session));
    if (!(is_ready && process_has_same_image(&session->process)) &&
        !session_refresh(session, &ignored))
        return 0;
    unsigned wants = series_wants(session);
    page_cache_clear(&session->cache);
    capture_copy(session, wants, true);
    if (wants && was_reaped(session))
        notes_add(&capture->notes, NOTE_PARTIAL,
                  "the kernel began to take the memory back before the copy was done");
    session_hold_binaries(session);
    return wants;
}

static void point_to_last_snapshot(const struct watch *watch, const char *why)
{
    AUTO_FREE char *name = series_name(watch->pid, watch->series->newest);
    double age = (double)(clock_nanos(CLOCK_MONOTONIC) - watch->series->newest_time) / 1e9;
    if (watch->series->newest)
        say("no final profile: %s; the last snapshot is %s/%s, %s old", why, watch->options->folder,
            name, human_seconds(age).text);
    else
        say("no final profile, and no snapshot either: %s", why);
}

static void print_table(const struct watch *watch, const struct profile *profile, const char *title)
{
    /* A command's standard output is its own. */
    FILE *out = watch->options->program ? stderr : stdout;
    fprintf(out, "\n%s", title);
    text_write(&(struct report){profile, &watch->options->view, terminal_width(fileno(out))}, out);
    fflush(out);
}

static void print_growth(const struct watch *watch, struct profile *last)
{
    AUTO_FREE char *name = series_name(watch->pid, watch->series->oldest);
    AUTO_FREE char *path = text_format("%s/%s", watch->options->folder, name);
    CLEANUP(profile_free) struct profile oldest = {0};
    struct error error;
    if (!watch->series->oldest ||
        !input_profile(path, watch->options, watch->session.binaries, &oldest, &error) ||
        !profile_fact(&oldest, FACT_CENSUS) != !profile_fact(last, FACT_CENSUS) ||
        !profile_subtract(last, &oldest, &error))
        return;
    notes_free(&last->notes);
    notes_add(&last->notes, NOTE_FACT, "before: %s, %s earlier", path,
              human_seconds((double)last->duration_nanos / 1e9).text);
    print_table(watch, last, "What grew since the oldest snapshot:\n");
}

static enum status write_result(struct watch *watch, struct capture *capture, unsigned wants,
                                const char *death)
{
    struct error why;
    if (!wants) {
        bool lacks_profiler =
            !session_has_profiler(&watch->session, &why) && why.kind >= ERROR_NO_JEMALLOC;
        point_to_last_snapshot(
            watch, lacks_profiler ? why.message : "its memory was gone before it could be read");
        return STATUS_FAILED;
    }
    CLEANUP(profile_free) struct profile profile;
    capture_walk(&watch->session, wants, capture);
    notes_add(&capture->notes, NOTE_FACT, "died: %s", death);
    series_assemble(&watch->session, capture, false, &profile);
    if (!profile.samples.len && notes_have(&profile.notes, NOTE_PARTIAL)) {
        point_to_last_snapshot(watch, "the kernel took its memory back before it could be read");
        return STATUS_FAILED;
    }
    AUTO_FREE char *name = text_format("heap.%d.final.pb.gz", watch->pid);
    keep_older_file(watch->folder, name, ".pb.gz");
    bool stored = store_profile(watch->folder, name, 0666, &profile);
    if (stored)
        say("wrote %s/%s", watch->options->folder, name);
    else
        say("cannot write %s/%s: %s; only the table below is left of it", watch->options->folder,
            name, strerror(errno));
    enum status status = report_warnings(&profile.notes);
    print_table(watch, &profile, "");
    print_growth(watch, &profile);
    return stored ? status : STATUS_FAILED;
}

enum status last_profile_take(struct watch *watch)
{
    CLEANUP(capture_free) struct capture capture = {0};
    unsigned wants = watch->trap.dying ? copy_tables(watch, &capture) : 0;
    /* A container's cgroup may be removed as soon as the process is gone. */
    AUTO_FREE char *death = oom_describe_death(&watch->oom, watch->trap.wait_status);
    /* The end of a namespace's first process is the end of all in it, and so of us. */
    bool must_hold = watch->pid == 1;
    if (watch->trap.dying && !must_hold)
        exit_trap_release(&watch->trap);
    series_stop(watch->series);
    say("process %d %s%s", watch->pid,
        starts_with(death, "OOM") || starts_with(death, "killed") ? "was " : "", death);
    enum status status = write_result(watch, &capture, wants, death);
    if (watch->trap.dying)
        exit_trap_release(&watch->trap);
    return status;
}
