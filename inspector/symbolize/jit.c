#include "symbolize/jit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/sort.h"

/* Anyone may have written the map, so these bound the time that it can take. */
enum { MAX_MAP_BYTES = 1 << 30, MAX_LINE_LEN = 4096, MAX_FRAMES_IN_SYMBOL = 4096 };
#define SECOND 1000000000LL

struct generated {
    uint64_t address;
    uint32_t location, name;
};
typedef VEC(struct generated) generated_vec;

bool location_is_generated(const struct profile *profile, const struct location *location)
{
    if (location->mapping == NONE || location->line_count)
        return false;
    const char *path = profile_text(profile, profile->mappings.at[location->mapping].path);
    return !*path || starts_with(path, "[anon") || starts_with(path, "/dev/zero") ||
           (starts_with(path, "/memfd:") && !profile->mappings.at[location->mapping].build_id);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct generated *)left)->address,
                   ((const struct generated *)right)->address);
}

/* Anyone can write to /tmp, and PIDs are reused, so the map must be checked. Two seconds allow for
 * the error in the process's start time. */
static bool is_of_process(int fd, const struct jit_source *source)
{
    struct stat status;
    return !fstat(fd, &status) && status.st_size <= MAX_MAP_BYTES &&
           (!source->is_live ||
            ((!status.st_uid || status.st_uid == source->owner) &&
             timespec_nanos(status.st_mtim) >= source->started_nanos - 2 * SECOND));
}

/* A core's map may have been copied along with it. */
static FILE *open_map(const struct locator *locator, const struct jit_source *source,
                      const char *name)
{
    AUTO_FREE char *in_tmp = text_format("/tmp/%s", name);
    AUTO_FREE char *beside =
        text_format("%s/%s", locator->input_folder ? locator->input_folder : ".", name);
    int fd = source->is_live ? -1 : open_regular(AT_FDCWD, beside);
    if (fd < 0 && (locator->target_root >= 0 || !source->is_live))
        fd = open_regular(locator->target_root >= 0 ? locator->target_root : AT_FDCWD, in_tmp);
    if (fd >= 0 && !is_of_process(fd, source))
        close_indirect(&fd);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* Each line is "START SIZE NAME". Where code was replaced, the last line counts. */
static size_t read_map(FILE *map, struct profile *profile, generated_vec *frames)
{
    char line[MAX_LINE_LEN], *end;
    size_t named = 0;
    for (bool is_start = true, was_start; fgets(line, sizeof line, map);) {
        was_start = is_start;
        is_start = strchr(line, '\n');
        uint64_t start = strtoull(line, &end, 16), size = strtoull(end, &end, 16);
        end[strcspn(end, "\r\n")] = '\0';
        if (!was_start || *end != ' ' || !end[1] || !start)
            continue;
        size_t first = vec_rank(frames, address, start - 1);
        for (size_t i = first; i < MIN(frames->len, first + MAX_FRAMES_IN_SYMBOL) &&
                               frames->at[i].address - start < size;
             i++) {
            named += !frames->at[i].name;
            frames->at[i].name = profile_string(profile, end + 1);
        }
    }
    return named;
}

static size_t name_from_map(struct profile *profile, const struct locator *locator,
                            const struct jit_source *source, generated_vec *frames)
{
    AUTO_FREE char *name = text_format("perf-%d.map", source->own_pid);
    FILE *map = locator->options.open_for_us ? NULL : open_map(locator, source, name);
    if (!map)
        return 0;
    vec_sort(frames, by_address);
    size_t named = read_map(map, profile, frames);
    fclose(map);
    if (named && !source->is_live)
        notes_add(&profile->notes, NOTE_BINARY_UNVERIFIED,
                  "the names of generated code are from %s, and unverified: another process with "
                  "that PID could have written it; remove it if so",
                  name);
    return named;
}

void jit_name_frames(struct profile *profile, const struct locator *locator,
                     const struct jit_source *source)
{
    AUTO_VEC generated_vec frames = {0};
    for (uint32_t i = 0; i < profile->locations.len; i++)
        if (location_is_generated(profile, &profile->locations.at[i]))
            vec_push(&frames, {profile->locations.at[i].address, i, 0});
    if (!frames.len)
        return;
    size_t named = locator && source ? name_from_map(profile, locator, source, &frames) : 0;
    vec_each (frame, &frames) {
        struct location *location = &profile->locations.at[frame->location];
        struct function function = {frame->name ? frame->name : profile_string(profile, FRAME_JIT),
                                    0, 0, 0};
        location->first_line = (uint32_t)profile->lines.len;
        location->line_count = 1;
        profile->mappings.at[location->mapping].has_functions = true;
        vec_push(&profile->lines, {profile_add_function(profile, function), 0});
    }
    notes_add_fact(&profile->notes, NOTE_JIT_CODE, "jit",
                   "a stack that reaches generated code usually ends there%s",
                   named < frames.len ? "; for its names, have the runtime write /tmp/perf-PID.map"
                                      : "");
}
