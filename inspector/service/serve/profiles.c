#include "service/serve/profiles.h"

#include <assert.h>

#include "base/clock.h"
#include "output/format.h"
#include "profile/edit.h"
#include "profile/subtract.h"
#include "report/assemble.h"
#include "service/store.h"
#include "snapshot/snapshot.h"

/* A snapshot costs PAUSE_COST times its pause, and at least MIN_COST seconds. So over time the
 * target is paused for at most one part in fifty, and at most four times a second. Costs may run
 * BURST_SECONDS ahead of the clock, which lets a short burst of requests through. */
#define PAUSE_COST 50.0
#define MIN_COST 0.25
#define BURST_SECONDS 2.5

void blob_release(struct blob *blob)
{
    if (!blob || --blob->references)
        return;
    alloc_free(blob->bytes);
    alloc_free(blob);
}

static void forget(struct profiles *self)
{
    for (size_t i = 0; i < COUNT_OF(self->encoded); i++) {
        blob_release(self->encoded[i]);
        self->encoded[i] = NULL;
    }
    profile_free(&self->profile);
    self->has_profile = false;
}

bool profiles_are_rate_limited(const struct profiles *self)
{
    return self->paid_until - clock_seconds() > BURST_SECONDS;
}

bool profiles_update(struct profiles *self, struct error *error)
{
    if (!profiles_are_rate_limited(self)) {
        CLEANUP(snapshot_free) struct snapshot snapshot = {0};
        struct pause_budget budget = {.limit = self->settings->capture.max_pause};
        struct snapshot_request request = {
            .needs = NEED_SAMPLES, .hold = self->settings->capture.hold, .budget = &budget};
        double start = clock_seconds();
        forget(self);
        self->has_profile = session_refresh(&self->session, &self->error) &&
                            snapshot_take(&self->session, &request, &snapshot, &self->error);
        /* Without a stop, reading still takes the target's locks and a processor. */
        double cost =
            budget.stops ? budget.spent * PAUSE_COST : (clock_seconds() - start) * PAUSE_COST / 10;
        self->paid_until = MAX(self->paid_until, start) + MAX(cost, MIN_COST);
        if (self->has_profile)
            assemble_profile(&self->session, &snapshot, &self->profile);
        if (self->has_profile && self->settings->is_like_go)
            profile_make_like_go(&self->profile);
    }
    *error = self->error;
    return self->has_profile;
}

bool profiles_open(struct profiles *self, const struct serve_settings *settings,
                   struct binary_cache *binaries, const struct events *events, struct error *error)
{
    *self = (struct profiles){.settings = settings};
    session_init(&self->session, binaries, settings->capture.assumed_period);
    if (!session_open_process(&self->session, settings->pid, error))
        return false;
    if (profiles_update(self, error)) {
        events_warn(events, &self->profile.notes);
        if (!self->settings->is_like_go && self->profile.types.len == ACCUM_TYPES)
            events_say(events, "note: under prof_accum, scrapers that expect Go's heap profile, "
                               "such as Grafana Alloy, compute wrong changes with --no-like-go");
        return true;
    }
    /* These can still change while the process runs. */
    const struct heap *first = session_profiler_heap(&self->session);
    bool may_pass =
        first && (first->profiling == PROFILING_NEVER_ACTIVE ||
                  first->profiling == PROFILING_NOT_STARTED || error->kind == ERROR_TIMEOUT);
    if (may_pass)
        events_say(events, "warning: %s", error->message);
    return may_pass;
}

void profiles_close(struct profiles *self)
{
    forget(self);
    session_close(&self->session);
}

static struct blob *encode(const struct profiles *self, struct profile *profile,
                           struct answer_form form)
{
    struct blob *blob = alloc_zeroed(1, sizeof *blob);
    uint32_t allocs = form.prefers_allocs ? profile_find_type(profile, "alloc_space") : NONE;
    FILE *out = open_memstream(&blob->bytes, &blob->size);
    profile->default_type = allocs == NONE ? profile_find_type(profile, "inuse_space") : allocs;
    profile->omits_counts = self->settings->is_like_go;
    if (out)
        (form.as_text ? text_write : pprof_write)(
            &(struct profile_output){profile, self->settings->view, 0}, out);
    if (!out || fclose(out))
        out_of_memory();
    blob->references = 1;
    return blob;
}

struct blob *profiles_encode(struct profiles *self, struct answer_form form)
{
    assert(self->has_profile);
    struct blob **blob = &self->encoded[2 * form.as_text + form.prefers_allocs];
    if (!*blob)
        *blob = encode(self, &self->profile, form);
    (*blob)->references++;
    return *blob;
}

bool profiles_is_current(const struct profiles *self, const struct blob *earlier)
{
    return earlier == self->encoded[0];
}

/* A waiting request holds its first snapshot encoded, which is far smaller. */
static void decode(const struct blob *blob, struct profile *profile)
{
    if (store_decode((struct bytes){(const uint8_t *)blob->bytes, blob->size}, profile))
        return;
    profile_free(profile);
    profile_init_heap(profile, false, 0);
    notes_add(&profile->notes, NOTE_OVER_LIMIT,
              "one of the two snapshots was too large to compare");
}

struct blob *profiles_encode_change(struct profiles *self, const struct blob *earlier,
                                    struct answer_form form)
{
    CLEANUP(profile_free) struct profile before;
    CLEANUP(profile_free) struct profile after;
    struct error ignored;
    struct blob *later = profiles_encode(self, (struct answer_form){0});
    decode(earlier, &before);
    decode(later, &after);
    blob_release(later);
    notes_drop_code(&after.notes, NOTE_COVERAGE);
    vec_each (note, &before.notes)
        if (note->level == LEVEL_PARTIAL)
            notes_add(&after.notes, note->code, "at the start: %s", note->text);
    profile_subtract(&after, &before, &ignored);
    if (!form.as_text)
        profile_merge_samples(&after);
    return encode(self, &after, form);
}
