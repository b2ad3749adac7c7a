/* Finds the processes that --children and --cgroup add to a watch. */
#pragma once

#include "service/watch/ward.h"
#include "target/family.h"

struct second_try {
    uint32_t pid;
    double until;
    bool is_wanted;
};

struct kin {
    struct family family;
    char *cgroup;     /* its folder, while it exists */
    struct map known; /* all that were found last time */
    VEC(struct second_try) second_tries;
    double next_look, next_full_look;
    bool has_spoken;
};

/* Replaces `found` by those that are new, if it is time for a look. */
void kin_look(struct kin *kin, const struct watch *watch, const u32_vec *wards, u32_vec *found);
/* For one that could not be opened, as in the middle of an exec: the next look finds it again.
 * False once that has gone on too long. */
bool kin_try_again(struct kin *kin, uint32_t pid);
void kin_free(struct kin *kin);
