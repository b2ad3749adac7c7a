/* Makes results from a snapshot, once the target has been let go. */
#pragma once

#include "snapshot/snapshot.h"

/* Starts a symbolized profile. If the snapshot has samples, the profile has one sample for each of
 * their records, in order. Otherwise it is the profile of the snapshot's census. Either is moved
 * out of the snapshot, so this can be done once. */
void assemble_profile(struct session *session, struct snapshot *snapshot, struct profile *profile);

/* Appends the sampled objects that are live. Each one's `record` is the index of its sample in the
 * profile that assemble_profile makes. The snapshot needs samples, and a census or the objects. */
void assemble_objects(struct snapshot *snapshot, object_vec *objects);

/* Says what lies at an address, according to the innermost heap that has it. The snapshot needs a
 * census or the objects. The answer's `mapping` lasts until the session is refreshed. */
struct address_answer assemble_address(const struct session *session, struct snapshot *snapshot,
                                       uint64_t address);

/* Starts a profile with a sample for each thread. `crashed_tid` is 0
 * unless a thread crashed. It fails if a core lists no threads. */
bool assemble_threads(const struct session *session, const struct snapshot *snapshot,
                      int crashed_tid, struct profile *profile, struct error *error);

/* Adds to the snapshot's notes the fact that says where a dying thread was, if its registers are
 * known. `role` follows the thread's number in that sentence, and may be empty. */
void assemble_last_seen(const struct session *session, struct snapshot *snapshot,
                        const struct thread *thread, const char *role);
