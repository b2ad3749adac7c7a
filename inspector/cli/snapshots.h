/* The profiles behind `serve`: fresh while requests are few, and rationed when they are many, so
 * that no flood can keep the target stopped. */
#pragma once

#include "cli/options.h"

/* Encoded bytes, shared by all who hold them. */
struct blob {
    char *bytes;
    size_t size, holders;
};

void blob_release(struct blob *blob);

struct answer_form {
    bool prefers_allocs, as_text;
};

struct snapshots {
    const struct options *options;
    struct session session;
    struct profile profile;
    bool has_profile;
    struct error error; /* of the last try, if it failed */
    struct blob *encoded[4];
    double paid_until; /* each snapshot costs time, and may be taken a little on credit */
};

/* Takes a first one, so that a refusal comes at the start. Needs closing even on failure. */
bool snapshots_open(struct snapshots *snapshots, const struct options *options,
                    struct binary_cache *binaries, struct error *error);
void snapshots_close(struct snapshots *snapshots);

bool snapshots_are_rationed(const struct snapshots *snapshots);
/* Takes a new snapshot unless they are rationed. False if there is none to give. */
bool snapshots_update(struct snapshots *snapshots, struct error *error);

/* The caller holds the result. `earlier` is a blob in the default form. */
struct blob *snapshots_encode(struct snapshots *snapshots, struct answer_form form);
struct blob *snapshots_encode_change(struct snapshots *snapshots, const struct blob *earlier,
                                     struct answer_form form);
bool snapshots_is_current(const struct snapshots *snapshots, const struct blob *earlier);
