/* Leads libdw to the .dwo file of a skeleton unit, wherever we found that.
 *
 * libdw has no call for this. It opens the name in the skeleton, from the folder that the
 * descriptor of the skeleton's file leads to. So it gets a private mapping of that file whose
 * descriptor leads to /proc/self, and for the moment of the search the name in there reads "fd/N".
 */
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

void split_units_open(struct split_units *split, struct split_finder finder);
void split_units_close(struct split_units *split);

/* False if the unit is no skeleton. */
bool unit_is_skeleton(Dwarf_Die *unit);
bool split_unit_find(struct split_units *split, const struct debug_image *image, size_t worker,
                     Dwarf_Die *skeleton, Dwarf_Die *content);
