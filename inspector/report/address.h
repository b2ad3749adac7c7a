/* The answer to --address: which allocation holds it. */
#pragma once

#include "output/json_writer.h"
#include "profile/objects.h"

/* A new string. */
char *address_describe(const struct address_answer *answer, bool is_sampled);
/* The key "allocation". */
void address_write_json(struct json *json, const struct address_answer *answer, bool is_sampled);
