/* The folder that a service writes its profiles into. */
#pragma once

#include "base/cursor.h"
#include "base/files.h"
#include "service/events.h"

/* Makes it if need be. Says why not, and returns -1, on failure. */
int store_open_folder(const char *path, mode_t mode, const struct events *events);

/* Each is a new string: a name in the folder. */
char *store_snapshot_name(int pid, uint64_t sequence);
char *store_final_name(int pid);
char *store_holders_name(int pid);

/* Writes a pprof file, whole or not at all. Keeps errno on failure. */
bool store_profile(int folder, const char *name, mode_t mode, const struct profile *profile);
/* Writes pprof to a descriptor, which stays open. */
bool store_write(int fd, const struct profile *profile);
/* Moves a file of this name aside, as NAME with its time before `ending`, so that it is not lost.
 */
void store_keep_older(int folder, const char *name, const char *ending);

/* These read back what we wrote ourselves. The profile needs freeing even on failure. */
bool store_decode(struct bytes packed, struct profile *profile);
bool store_load(int folder, const char *name, struct profile *profile);

/* Deletes the oldest of our profiles, snapshots before final ones, until the rest take no more than
 * `most` bytes. Returns what they take. */
uint64_t store_trim(int folder, uint64_t most);
/* As store_profile, but on a full disk it deletes snapshots to make room. */
bool store_at_any_cost(int folder, const char *name, mode_t mode, const struct profile *profile);
