#include "output/pprof_version1.h"

#include "base/text.h"

static const struct {
    const char *opening;
    enum note_code code;
} facts[] = {
    {"process: ", NOTE_PROCESS},
    {"source: ", NOTE_SOURCE},
    {"died: ", NOTE_DIED},
    {"before: ", NOTE_BEFORE},
    {"after: ", NOTE_AFTER},
    {"coverage: ", NOTE_COVERAGE},
    {"uncut: without its binary, ", NOTE_UNCUT},
    {"census: all of jemalloc's memory by arena, ", NOTE_CENSUS},
};

static void migrate_fact(struct note *note)
{
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (starts_with(note->text, facts[i].opening))
            note->code = facts[i].code;
}

/* Such a warning holds the module's file name or its build ID. */
static void migrate_symbols_warning(const struct profile *profile, struct note *note)
{
    if (strstr(note->text, " has no symbol for "))
        note->code = NOTE_ADDRESSES_UNNAMED;
    vec_each (mapping, &profile->mappings) {
        const char *path = profile_text(profile, mapping->path);
        AUTO_FREE char *word = text_format("/%s ", path_base(path));
        if (strstr(note->text, word) ||
            (mapping->build_id && strstr(note->text, profile_text(profile, mapping->build_id)))) {
            alloc_free(note->module);
            note->module = text_copy(path);
            return;
        }
    }
}

/* A difference of two censuses has lost their facts, but not their labels. */
static bool has_census_labels(const struct profile *profile)
{
    const struct sample *first = profile->samples.at;
    return profile->samples.len && profile_find_label(profile, first, "arena") &&
           profile_find_label(profile, first, "state");
}

void version1_migrate(struct profile *profile, bool has_our_strings)
{
    note_vec *notes = &profile->notes;
    vec_each (note, notes) {
        if (note->level == LEVEL_FACT)
            migrate_fact(note);
        else if (note->level == LEVEL_SYMBOLS)
            migrate_symbols_warning(profile, note);
    }
    /* A difference from an empty profile has no sample that shows it. */
    profile->is_difference =
        has_our_strings && notes_find(notes, NOTE_AFTER) && notes->at[0].code == NOTE_BEFORE;
    if (notes_find(notes, NOTE_CENSUS) || (profile->is_difference && has_census_labels(profile)))
        profile->kind = PROFILE_OF_CENSUS;

    const char *process = profile_process(profile);
    const char *bracket = process ? strrchr(process, '(') : NULL;
    if (bracket && starts_with(bracket, "(pid "))
        profile->run.pid = (int)(strtoul(bracket + strlen("(pid "), NULL, 10) & INT32_MAX);
}
