/* The folder that a service writes its profiles into. In every function, `folder` is a descriptor
 * from store_open_folder(), and `name` is a file name inside that folder. */
#pragma once

#include "base/cursor.h"
#include "base/files.h"
#include "base/zstd_file.h"
#include "service/events.h"

/* Opens the folder at `path`, first creating it and its parents with `mode`. Returns a descriptor
 * that the caller closes. If the folder is not writable, says why and returns -1. */
int store_open_folder(const char *path, mode_t mode, const struct events *events);

/* These return the names heap.PID.SEQUENCE.pb.gz, heap.PID.final.pb.gz and holders.PID.pb.gz. The
 * caller frees the string. */
char *store_snapshot_name(int pid, uint64_t sequence);
char *store_final_name(int pid);
char *store_holders_name(int pid);

/* Writes a pprof file, replacing any file of that name. The file appears whole or not at all. On
 * failure, returns false with errno set. */
bool store_profile(int folder, const char *name, mode_t mode, const struct profile *profile);

/* Writes the profile as pprof to `fd`, which stays open. On failure, returns false with errno set.
 */
bool store_write(int fd, const struct profile *profile);

/* If a regular file called `name` exists, renames it so that a new file will not replace it. Its
 * modification time goes before `ending`, which must be a suffix of `name`: heap.7.final.pb.gz
 * becomes heap.7.final-1700000000.pb.gz. Failures are ignored. */
void store_keep_older(int folder, const char *name, const char *ending);

/* These start and finish core.PID.zst. An older file of that name is kept. The second returns
 * false, after saying why, if the file is not whole. `path` names the folder. */
void store_open_core(struct zstd_file *file, int folder, int pid);
bool store_close_core(struct zstd_file *file, const char *path, const struct events *events);

enum stored_holders { HOLDERS_FAILED, HOLDERS_KEPT, HOLDERS_WRITTEN };

/* Writes holders.PID.pb.gz as store_making_room() does. A file of another run is renamed. One of
 * the same run is kept instead if `profile` names no holder, or is partial and names holders for
 * less than half as much. */
enum stored_holders store_holders(int folder, int pid, const struct profile *profile);

/* These read back a compressed pprof profile that we wrote ourselves, from memory or from the
 * folder. They return false if it cannot be read. The caller frees `profile` even then. */
bool store_decode(struct bytes packed, struct profile *profile);
bool store_load(int folder, const char *name, struct profile *profile);

/* Deletes our profiles until the rest take at max_bytes `max_bytes`, and returns the bytes that
 * they take. Snapshots go first, then each process's first snapshot, then final profiles, holders
 * profiles and reports; within each group the oldest file goes first. The last file always stays,
 * and so do files that are not named like ours. */
uint64_t store_trim(int folder, uint64_t max_bytes);

/* Writes a file as store_profile() does. If the disk is full, deletes snapshots and tries again. It
 * never deletes a final or a holders profile. */
bool store_making_room(int folder, const char *name, mode_t mode, const struct profile *profile);
