/* Makes libdw open the .dwo file that we have found for a skeleton unit.
 *
 * libdw has no call for this. It opens the name that the skeleton gives, relative to the folder of
 * the skeleton's file, which it learns from that file's descriptor. So libdw gets a private mapping
 * of the file, with a descriptor that points into /proc/self. While libdw searches, the name in
 * that mapping is overwritten with "fd/N", where N is our descriptor of the .dwo file. */
#pragma once

#include <elfutils/libdw.h>
#include <pthread.h>

#include "base/parallel.h"
#include "base/vec.h"
#include "unwind/dwarf/debug_image.h"
#include "unwind/dwarf/debug_info.h"

struct split_reader {
    Elf *elf;
    Dwarf *dwarf;
};

struct split_units {
    struct split_finder finder;
    pthread_mutex_t lock;
    int image_file; /* -1 until it is needed */
    struct split_reader readers[MAX_WORKERS];
};

/* Initializes `split`, which is released with split_units_close(). Nothing is opened yet. */
void split_units_open(struct split_units *split, struct split_finder finder);
void split_units_close(struct split_units *split);

/* Returns whether the unit's content is in a .dwo file. */
bool unit_is_skeleton(Dwarf_Die *unit);

/* Sets `content` to the top DIE of the split unit that belongs to `skeleton`. Returns false if no
 * .dwo file has it. Different workers may call this at once. */
bool split_unit_find(struct split_units *split, const struct debug_image *image, size_t worker,
                     Dwarf_Die *skeleton, Dwarf_Die *content);
