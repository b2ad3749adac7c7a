/* Any file, through its wrappings and whichever reader it turns out to be for. */
#include "fuzz.h"
#include "input/stored.h"

static int open_nothing(void *context, const char *path, bool in_target)
{
    (void)context, (void)path, (void)in_target;
    return -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(input_items_free) struct input_items items;
    struct error error;
    if (!unwrap_bytes(&items, (struct bytes){data, size}, &error) ||
        vec_last(&items.list)->kind == INPUT_CORE)
        return 0;
    /* No path that the input makes up is opened. */
    struct locate_options options = {.open_for_us = open_nothing};
    CLEANUP(binary_cache_close) struct binary_cache binaries;
    CLEANUP(profile_free) struct profile profile;
    const char *format;
    binary_cache_open(&binaries, &options, &error);
    if (stored_read(vec_last(&items.list), &binaries, &profile, &format, &error))
        write_somehow(&profile, size);
    return 0;
}
