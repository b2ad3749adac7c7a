/* A profile's notes, kind and run, as pprof's comments.
 *
 * Each note is a comment for people. The typed facts follow in comments that start with
 * "#heapinspect ", which pprof does not show. A tool may reorder comments or add its own, so a
 * note's code names the note by a checksum. */
#pragma once

#include "profile/profile.h"

/* Adds the comments to an empty vector, which owns them. Each is safe to print to a terminal. */
void comments_write(const struct profile *profile, text_vec *comments);

/* Gives a profile the notes, kind and run that its comments describe. Its mappings and samples must
 * have been read. `has_our_strings` says that the file's table of strings holds LABEL_BASE. All our
 * files do, whether they use the label or not, which tells those of version 1 from foreign ones. */
void comments_read(struct profile *profile, const name_vec *comments, bool has_our_strings);
