#include "input/heap_read.h"

#include "fuzz.h"
#include "symbolize/symbolize.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_VEC dump_text_vec dumps = {0};
    heap_find_dumps((struct bytes){data, size}, 4, &dumps);
    vec_each (dump, &dumps) {
        CLEANUP(profile_free) struct profile profile;
        struct heap_file file;
        struct error error;
        if (heap_read(*dump, &profile, &file, &error)) {
            CLEANUP(modules_free) struct modules modules;
            profile.is_foreign = file.is_legacy;
            modules_identify(&modules, &file.mappings, NULL, 0);
            symbolize_raw(&profile, NULL, &modules, &file.mappings, 4096);
            write_somehow(&profile, size);
        }
        mappings_free(&file.mappings);
    }
    return 0;
}
