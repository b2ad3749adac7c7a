/* Makes a result from a capture, once the target has been let go. */
#pragma once

#include "snapshot/copy.h"

/* Of stacks if the capture has samples, in the order of their records; otherwise of its census. */
void assemble_profile(struct session *session, const struct capture *capture,
                      struct profile *profile);

void assemble_census(const struct session *session, const struct capture *capture,
                     struct census *census);

/* The sampled objects. Each one's record is the index of the sample that assemble_profile makes. */
void assemble_objects(const struct session *session, struct capture *capture, object_vec *objects);

struct address_answer assemble_address(const struct session *session, struct capture *capture,
                                       uint64_t address);

/* A sample for each thread, with the one that crashed first. */
bool assemble_threads(const struct session *session, const struct capture *capture,
                      struct profile *profile, struct error *error);

/* Adds the fact that says where a dying thread was, if its registers are known. `role` follows its
 * name. */
void assemble_last_seen(const struct session *session, struct capture *capture,
                        const struct thread *thread, const char *role);
