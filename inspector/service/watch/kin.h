/* Finds the processes that --children and --cgroup add to a watch. */
#pragma once

#include "service/watch/ward.h"
#include "target/family.h"

struct kin {
    struct family family;
    char *cgroup;     /* its folder, while it exists */
    struct map known; /* all that were found last time */
    double next_look, next_full_look;
    bool has_spoken;
};

/* Replaces `found` by those that are new, if it is time for a look. */
void kin_look(struct kin *kin, const struct watch *watch, const u32_vec *wards, u32_vec *found);
void kin_free(struct kin *kin);
