#pragma once

#include "output/format.h"
#include "output/json_writer.h"

/* The keys of a profile, for a report that adds its own. */
void json_profile_keys(struct json *json, const struct report *report);
