/* A profile's notes, kind and run, as pprof's comments.
 *
 * Each note is a comment for people. The typed facts follow in comments that start with
 * "#heapinspect ", which pprof does not show. A tool may reorder comments or add its own, so a
 * note's code names the note by a checksum. */
#pragma once

#include "profile/profile.h"

/* Adds new strings, each safe to print. */
void comments_write(const struct profile *profile, text_vec *comments);

/* For a profile whose mappings and samples are read. `has_our_strings` says that the file holds
 * LABEL_BASE, as all of ours do whether they use it or not. */
void comments_read(struct profile *profile, const name_vec *comments, bool has_our_strings);
