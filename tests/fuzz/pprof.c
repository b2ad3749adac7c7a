#include "output/pprof.h"

#include "fuzz.h"
#include "profile/subtract.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(profile_free) struct profile profile;
    CLEANUP(profile_free) struct profile twin = {0};
    struct error error;
    pprof_sniff((struct bytes){data, size});
    if (!pprof_read((struct bytes){data, size}, &profile, &error))
        return 0;
    if (size % 3 == 0 && pprof_read((struct bytes){data, size}, &twin, &error))
        profile_subtract(&profile, &twin, &error);
    write_somehow(&profile, size);
    return 0;
}
