/* Makes a result from a capture, once the target has been let go. */
#pragma once

#include "capture/copy.h"

/* Of stacks if the capture has samples, in the order of their records; otherwise of its census. */
void assemble_profile(struct session *session, const struct capture *capture,
                      struct profile *profile);

void assemble_census(const struct session *session, const struct capture *capture,
                     struct census *census);

/* The sampled objects. Each one's record is the index of the sample that assemble_profile makes. */
void assemble_objects(const struct session *session, struct capture *capture, object_vec *objects);

struct address_answer assemble_address(const struct session *session, struct capture *capture,
                                       uint64_t address);
