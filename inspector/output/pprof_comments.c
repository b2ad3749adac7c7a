#include "output/pprof_comments.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#include "base/text.h"
#include "output/pprof_version1.h"

#define OURS "#heapinspect "
#define FORMAT OURS "format 2 "
#define RUN OURS "run "
#define NOTE OURS "note "

/* These names are in stored files, and must never change. */
static const char *const kind_names[PROFILE_KINDS] = {
    [PROFILE_OF_STACKS] = "stacks",   [PROFILE_OF_CENSUS] = "census",
    [PROFILE_OF_HOLDERS] = "holders", [PROFILE_OF_LEAKS] = "leaks",
    [PROFILE_OF_THREADS] = "threads", [PROFILE_OF_TYPES] = "types"};

static uint32_t checksum(const char *text)
{
    return (uint32_t)crc32_z(0, (const Bytef *)text, strlen(text));
}

/* pprof prints comments to a terminal as they are. */
static void add_printable(text_vec *comments, char *text)
{
    vec_push(comments, text_printable(text));
    alloc_free(text);
}

void comments_write(const struct profile *profile, text_vec *comments)
{
    struct run_id run = profile->run;
    vec_each (note, &profile->notes)
        add_printable(comments, text_format("%s%s", note_prefix(note->level), note->text));
    vec_push(comments, text_format(FORMAT "%s%s", kind_names[profile->kind],
                                   profile->is_difference ? " difference" : ""));
    if (run.pid)
        vec_push(comments, text_format(RUN "%d %" PRIx64 " %" PRIu64 " %" PRIx64, run.pid, run.boot,
                                       run.start, run.image));
    for (size_t i = 0; i < profile->notes.len; i++) {
        const struct note *note = &profile->notes.at[i];
        add_printable(comments, text_format(NOTE "%08x %s%s%s", checksum(comments->at[i]),
                                            note_code_name(note->code), note->module ? " " : "",
                                            note->module ? note->module : ""));
    }
}

static void read_format(struct profile *profile, const char *words)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        if (starts_with(words, kind_names[kind]))
            profile->kind = kind;
    profile->is_difference = ends_with(words, " difference");
}

static struct run_id read_run(const char *numbers)
{
    char *next;
    struct run_id run = {.pid = (int)(strtoul(numbers, &next, 10) & INT32_MAX)};
    run.boot = strtoull(next, &next, 16);
    run.start = strtoull(next, &next, 10);
    run.image = strtoull(next, &next, 16);
    return run;
}

/* `typed` is what follows the checksum in the comment that gives the code, or "". */
static void read_note(struct profile *profile, const char *comment, const char *typed)
{
    enum note_level level = LEVELS - 1;
    while (!starts_with(comment, note_prefix(level)))
        level--;
    typed += strspn(typed, " ");
    size_t length = strcspn(typed, " ");
    AUTO_FREE char *name = text_copy_n(typed, length);
    notes_add_about(&profile->notes, note_code_named(name, level),
                    typed[length] ? typed + length + 1 : NULL, "%s",
                    comment + strlen(note_prefix(level)));
}

/* Keeps a foreign file's comments out of a report's header if they are meant for programs, such as
 * "executableInfo=3;0;0", JSON, or those with "#" that pprof itself hides. Comments that are too
 * long or too many for a header are treated alike. */
static void set_machine_comments_aside(note_vec *notes)
{
    enum { MAX_IN_HEADER = 8, MAX_IN_HEADER_LEN = 300 };
    size_t shown = 0;
    vec_each (note, notes) {
        const char *text = note->text;
        if (note->code == NOTE_COMMENT &&
            (strchr("#{[", *text) || text[strcspn(text, "= ")] == '=' ||
             strlen(text) > MAX_IN_HEADER_LEN || shown++ >= MAX_IN_HEADER))
            note->code = NOTE_FOR_MACHINES;
    }
}

void comments_read(struct profile *profile, const name_vec *comments, bool has_our_strings)
{
    CLEANUP(map_free) struct map typed_of_checksum = {0};
    AUTO_VEC name_vec typed = {0};
    bool is_typed = false;
    vec_each (comment, comments) {
        if (starts_with(*comment, FORMAT)) {
            read_format(profile, *comment + strlen(FORMAT));
            is_typed = true;
        } else if (starts_with(*comment, RUN)) {
            profile->run = read_run(*comment + strlen(RUN));
        } else if (starts_with(*comment, NOTE)) {
            char *rest;
            uint64_t sum = strtoull(*comment + strlen(NOTE), &rest, 16);
            *map_at(&typed_of_checksum, sum) = (uint32_t)typed.len;
            vec_push(&typed, rest);
        }
    }
    vec_each (comment, comments) {
        uint32_t index = map_get(&typed_of_checksum, checksum(*comment));
        if (!starts_with(*comment, OURS))
            read_note(profile, *comment, index < typed.len ? typed.at[index] : "");
    }
    if (!is_typed)
        version1_migrate(profile, has_our_strings);
    profile->is_foreign = !is_typed && !has_our_strings;
    if (profile->is_foreign)
        set_machine_comments_aside(&profile->notes);
    /* pprof's own -diff_base marks only the samples. */
    vec_each (sample, &profile->samples)
        profile->is_difference |= sample->is_base;
}
