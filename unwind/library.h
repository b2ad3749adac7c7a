/* Finds the binary of each module, and keeps it open for as long as the program runs. */
#pragma once

#include "unwind/binary.h"
#include "unwind/modules.h"

struct library {
    struct locator locator;
    VEC(struct binary *) binaries;
};

bool library_open(struct library *library, const struct locate_options *options,
                  struct error *error);
void library_close(struct library *library);

/* Gives back the memory that DWARF takes. Addresses already looked up stay known. */
void library_rest(struct library *library);

/* Sets the module's binary, match and problem. Null if no file fits. `returns` may list return
 * addresses in the module, which a file without a build ID must then agree with. */
struct binary *library_match(struct library *library, const struct modules *modules,
                             struct module *module, const u64_vec *returns);
