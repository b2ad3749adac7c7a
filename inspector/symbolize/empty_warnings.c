#include "symbolize/empty_warnings.h"

#include <math.h>

#include "symbolize/foreign_frames.h"
#include "symbolize/jit.h"

/* A few short stacks are normal, and should not cause a warning. */
#define MIN_SHARE 0.1
#define UNWINDER_ADVICE                                                                            \
    "build jemalloc with --enable-prof-libunwind, and the program with unwinding tables"

/* Stacks that end in generated code do not count. No unwinder gets past such code, and another note
 * says so. */
static bool lacks_callers(const struct profile *profile, const struct sample *sample)
{
    if (sample->depth != 1)
        return false;
    const struct location *only = &profile->locations.at[*profile_stack(profile, sample)];
    return !location_is_generated(profile, only) &&
           (!only->line_count || location_is_allocators(profile, only));
}

void empty_warnings_for_stacks(struct profile *profile)
{
    double all = 0, frameless = 0, callerless = 0;
    vec_each (sample, &profile->samples) {
        double value = fabs((double)profile_values(profile, sample)[profile->default_type]);
        all += value;
        frameless += sample->depth ? 0 : value;
        callerless += lacks_callers(profile, sample) ? value : 0;
    }
    if (frameless > MIN_SHARE * all)
        notes_add(&profile->notes, NOTE_NO_FRAMES,
                  "no frames were recorded for %s, since the profiler's unwinder does not work "
                  "there; " UNWINDER_ADVICE,
                  profile_amount(profile, frameless).text);
    if (callerless > MIN_SHARE * all)
        notes_add(&profile->notes, NOTE_NO_CALLERS,
                  "for %s the unwinder found no callers beyond the allocator, or its first "
                  "frame; " UNWINDER_ADVICE,
                  profile_amount(profile, callerless).text);
}

void empty_warnings_for_samples(struct profile *profile)
{
    vec_each (sample, &profile->samples)
        if (profile_values(profile, sample)[profile->default_type])
            return;
    if (profile->samples.len)
        notes_add(&profile->notes, NOTE_NOTHING_SAMPLED,
                  "no sample has any %s; --sample-type chooses another value",
                  profile_type_name(profile));
    else if (!notes_are_partial(&profile->notes))
        notes_add(&profile->notes, NOTE_NOTHING_SAMPLED,
                  "nothing that was live had been sampled; see that prof_active is true and that "
                  "the program allocates through this allocator, and for a small heap lower "
                  "lg_prof_sample");
}
