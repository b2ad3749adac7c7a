/* What the fuzzers share. */
#pragma once

#include "output/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever a reader accepts, each writer must be able to write. The input picks the format. */
static inline void write_somehow(const struct profile *profile, size_t choice)
{
    static const char *const names[] = {"pprof", "text", "json", "folded",
                                        "svg",   "html", "heap", "firefox"};
    const struct format *format = format_named(names[choice % COUNT_OF(names)]);
    struct view view = {
        .top = 5, .keep_wrappers = choice % 7, .by = (enum grouping)(choice / COUNT_OF(names) % 4)};
    struct error error;
    FILE *out = fopen("/dev/null", "w");
    if (!format->check || format->check(profile, &error))
        format->write(&(struct profile_output){profile, &view, 60}, out);
    fclose(out);
}
