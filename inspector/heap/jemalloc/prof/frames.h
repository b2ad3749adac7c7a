/* Every stack that jemalloc records starts inside jemalloc. These are the functions of struct
 * own_frames. */
#pragma once

#include "heap/allocator.h"

bool frames_is_library(const char *path);
struct frame_judge *frames_open(struct binary *binary);
bool frames_own_name(struct frame_judge *judge, const char *function, const char *file);
/* By whether its function reads opt_prof, as each entry point does. */
bool frames_own_address(struct frame_judge *judge, uint64_t address);
void frames_close(struct frame_judge *judge);
uint32_t frames_guess_depth(uint32_t shared);
