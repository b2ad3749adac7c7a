#include "symbolize/stale_code.h"

#include "base/text.h"
#include "unwind/elf/code.h"

static const struct elf_file *code_of(const struct placed_binary *placed,
                                      const struct location *location)
{
    const struct binary *binary =
        location->mapping == NONE ? NULL : placed[location->mapping].binary;
    return binary && binary->file->has_code ? binary->file : NULL;
}

/* Returns whether the location is the code that returns from a signal handler. On aarch64 that code
 * is in the vDSO. */
static bool is_signal_return(const struct profile *profile, const struct placed_binary *placed,
                             const struct location *location)
{
    const struct elf_file *file = code_of(placed, location);
    if (file)
        return code_is_signal_return(file, location->address + 1 - placed[location->mapping].bias);
    return location->mapping != NONE &&
           !strcmp(profile_text(profile, profile->mappings.at[location->mapping].path), "[vdso]");
}

/* Returns a flag for each location that follows no call, in an array that the caller frees. Returns
 * null if there is no such location. */
static bool *find_suspects(const struct profile *profile, const struct placed_binary *placed)
{
    AUTO_FREE struct return_check *checks = alloc_zeroed(profile->mappings.len, sizeof *checks);
    bool *is_stale = NULL;
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        if (!code_of(placed, location))
            continue;
        checks[location->mapping].file = code_of(placed, location);
        if (return_check_passes(&checks[location->mapping],
                                location->address + 1 - placed[location->mapping].bias))
            continue;
        is_stale = is_stale ? is_stale : alloc_zeroed(profile->locations.len, sizeof *is_stale);
        is_stale[i] = true;
    }
    for (size_t i = 0; i < profile->mappings.len; i++)
        return_check_close(&checks[i]);
    return is_stale;
}

void stale_code_disown(struct profile *profile, const struct placed_binary *placed)
{
    AUTO_FREE bool *is_stale = find_suspects(profile, placed);
    if (!is_stale)
        return;
    /* Excuse the frames that a signal interrupted, since that can happen at any instruction. */
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        for (uint32_t i = 1; i < sample->depth; i++)
            if (is_stale[stack[i]] &&
                is_signal_return(profile, placed, &profile->locations.at[stack[i - 1]]))
                is_stale[stack[i]] = false;
    }
    AUTO_FREE size_t *counts = alloc_zeroed(profile->mappings.len, sizeof *counts);
    for (size_t i = 0; i < profile->locations.len; i++) {
        struct location *location = &profile->locations.at[i];
        if (!is_stale[i])
            continue;
        counts[location->mapping]++;
        *location = (struct location){.address = location->address, .mapping = NONE};
    }
    for (size_t i = 0; i < profile->mappings.len; i++)
        if (counts[i])
            notes_add(&profile->notes, NOTE_STALE_CODE,
                      "%zu address%s in %s follow%s no call there, and stay%s unnamed: the memory "
                      "is likely from a library that was unloaded from that place, and so may be "
                      "more that is charged to this one",
                      counts[i], counts[i] == 1 ? "" : "es",
                      profile_text(profile, profile->mappings.at[i].path),
                      counts[i] == 1 ? "s" : "", counts[i] == 1 ? "s" : "");
}
