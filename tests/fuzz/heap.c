#include "format/heap.h"

#include "analysis/symbolize.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(profile_free) struct profile profile;
    struct heap_file file;
    struct error error;
    if (heap_read((struct bytes){data, size}, &profile, &file, &error)) {
        CLEANUP(modules_free) struct modules modules;
        modules_identify(&modules, &file.mappings, NULL, 0);
        symbolize_raw(&profile, NULL, &modules, &file.mappings, 4096);
        write_somehow(&profile, size);
    }
    mappings_free(&file.mappings);
    return 0;
}
