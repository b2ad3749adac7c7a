#include "capture/coverage.h"

#include <math.h>

#include "base/text.h"

#define NEGLIGIBLE_BYTES 0x1p20

void coverage_add(const struct session *session, const struct capture *capture,
                  struct profile *profile)
{
    double covered = (double)profile_total(profile, INUSE_SPACE),
           resident = (double)session->target->resident, held = capture->live.bytes;
    bool is_exact = capture->live.is_exact, knows_heap = capture->knows_live;
    AUTO_FREE char *of_heap =
        knows_heap ? text_format("%s%.0f%% of the allocated heap (%s)", is_exact ? "" : "about ",
                                 fmin(100 * covered / held, 100), human_bytes(held).text)
                   : text_copy("");
    if (resident > 0)
        notes_add(&profile->notes, NOTE_COVERAGE, "coverage: %s%s%.0f%% of resident memory (%s)",
                  of_heap, knows_heap ? ", and " : "", 100 * covered / resident,
                  human_bytes(resident).text);
    else if (knows_heap)
        notes_add(&profile->notes, NOTE_COVERAGE, "coverage: %s", of_heap);

    if (knows_heap && covered + 4 * sqrt(held * (double)profile->period) + NEGLIGIBLE_BYTES <
                          held * (is_exact ? 0.9 : 0.7))
        notes_add(&profile->notes, NOTE_LOW_COVERAGE,
                  "the profile covers only %s: the rest was allocated while sampling was off, or "
                  "before a prof.reset; "
                  "'heapinspect arenas' shows all of it",
                  of_heap);
}
