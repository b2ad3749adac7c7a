/* The profiles behind `serve`: fresh while requests are few, and rationed when they are many, so
 * that no flood can keep the target stopped. */
#pragma once

#include "service/events.h"
#include "service/serve/settings.h"

/* Encoded bytes, shared by all who hold them. */
struct blob {
    char *bytes;
    size_t size, holders;
};

void blob_release(struct blob *blob);

struct answer_form {
    bool prefers_allocs, as_text;
};

struct profiles {
    const struct serve_settings *settings;
    struct session session;
    struct profile profile;
    bool has_profile;
    struct error error; /* of the last try, if it failed */
    struct blob *encoded[4];
    double paid_until; /* each snapshot costs time, and may be taken a little on credit */
};

/* Takes a first one, so that a refusal comes at the start. Needs closing even on failure. */
bool profiles_open(struct profiles *profiles, const struct serve_settings *settings,
                   struct binary_cache *binaries, const struct events *events, struct error *error);
void profiles_close(struct profiles *profiles);

bool profiles_are_rationed(const struct profiles *profiles);
/* Takes a new snapshot unless they are rationed. False if there is none to give. */
bool profiles_update(struct profiles *profiles, struct error *error);

/* The caller holds the result. `earlier` is a blob in the default form. */
struct blob *profiles_encode(struct profiles *profiles, struct answer_form form);
struct blob *profiles_encode_change(struct profiles *profiles, const struct blob *earlier,
                                    struct answer_form form);
bool profiles_is_current(const struct profiles *profiles, const struct blob *earlier);
