/* The profiles that `serve` answers with. Each request gets a fresh snapshot while requests are
 * few. When they are many, snapshots are rate-limited and requests share them, so that no client
 * can keep the target stopped. */
#pragma once

#include "service/events.h"
#include "service/serve/settings.h"

/* An encoded profile, with a count of references. */
struct blob {
    char *bytes;
    size_t size, references;
};

/* Drops one reference, and frees the blob with the last one. `blob` may be null. */
void blob_release(struct blob *blob);

struct answer_form {
    bool prefers_allocs; /* open on alloc_space, if the profile has that type */
    bool as_text;        /* a table instead of pprof */
};

struct profiles {
    const struct serve_settings *settings;
    struct session session;
    struct profile profile;
    bool has_profile;
    struct error error;      /* why the last snapshot failed, if it did */
    struct blob *encoded[4]; /* `profile` in each answer_form, encoded on first use */
    /* The rate limit. Each snapshot moves this time forward by its cost, and no snapshot is taken
     * while the time lies too far in the future. */
    double paid_until;
};

/* Opens the process and takes a first snapshot, so that a refusal comes at the start. A failure
 * that may pass, such as a profiler that is not yet active, is only a warning. Any other failure
 * returns false with `error` set. Call profiles_close() in either case. */
bool profiles_open(struct profiles *profiles, const struct serve_settings *settings,
                   struct binary_cache *binaries, const struct events *events, struct error *error);

/* Frees the profile and closes the process. Blobs that callers still hold stay valid. */
void profiles_close(struct profiles *profiles);

/* Returns whether profiles_update() would now keep the last snapshot instead of taking a new one.
 */
bool profiles_are_rate_limited(const struct profiles *profiles);

/* Takes a new snapshot, unless the rate limit forbids it. Returns false, with `error` set, if the
 * latest attempt failed. */
bool profiles_update(struct profiles *profiles, struct error *error);

/* Returns the current snapshot in `form`; profiles_update() must have succeeded. The caller
 * releases the blob. */
struct blob *profiles_encode(struct profiles *profiles, struct answer_form form);

/* Returns the current snapshot minus `earlier`, which profiles_encode() gave for the all-zero form.
 * The caller releases the result, and still holds `earlier`. */
struct blob *profiles_encode_change(struct profiles *profiles, const struct blob *earlier,
                                    struct answer_form form);

/* Returns whether `earlier`, a blob in the all-zero form, is still the current snapshot. */
bool profiles_is_current(const struct profiles *profiles, const struct blob *earlier);
