#include "output/summary.h"

#include <stdio.h>

#include "output/escape.h"
#include "profile/sampling.h"
#include "view/call_tree.h"

struct short_text summary_change(const struct profile *profile, double value)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s%.38s", value > 0 ? "+" : "",
             profile_amount(profile, value).text);
    return out;
}

struct value summary_amount(const struct profile *profile, int64_t value)
{
    return value_shown_as(value_integer(value), "%s", profile_amount(profile, (double)value).text);
}

struct value summary_change_value(const struct profile *profile, int64_t value)
{
    return value_shown_as(value_integer(value), "%s", summary_change(profile, (double)value).text);
}

static const char *total_label(const struct profile *profile)
{
    const char *name = profile_type_name(profile);
    if (profile->kind == PROFILE_OF_LEAKS)
        return "lost";
    /* A census has the free memory too, which its sentences do not call in use. */
    if (profile->kind == PROFILE_OF_CENSUS && !strcmp(name, "inuse_space"))
        return "all states";
    return starts_with(name, "inuse_")   ? "in use"
           : starts_with(name, "alloc_") ? "allocated"
           : starts_with(name, "freed_") ? "freed"
                                         : "total";
}

static void add_totals(const struct profile *profile, const struct tally *total, note_vec *facts)
{
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    struct short_text value = profile_amount(profile, (double)total->value);
    if (profile->is_difference)
        notes_add_fact(facts, NOTE_DETAIL, total_label(profile),
                       "%s before, %s after, a change of %s%s",
                       profile_amount(profile, (double)total->before).text,
                       profile_amount(profile, (double)(total->before + total->value)).text,
                       summary_change(profile, (double)total->value).text,
                       total->value && tally_is_noise(total) ? " (within sampling noise)" : "");
    else if (pair.objects == NONE || pair.objects == pair.type)
        notes_add_fact(facts, NOTE_DETAIL, total_label(profile), "%s (%s)", value.text,
                       profile_type_name(profile));
    else
        notes_add_fact(facts, NOTE_DETAIL, total_label(profile), "%s in %s object%s", value.text,
                       human_count((double)total->objects).text, plural((uint64_t)total->objects));
}

static void add_sampling(const struct profile *profile, const struct tally *total, note_vec *facts)
{
    if (profile->period <= 0 ||
        strcmp(profile_text(profile, profile->period_type.unit), "bytes") != 0)
        return;
    if (profile->period == 1)
        notes_add_fact(facts, NOTE_DETAIL, "sampling",
                       "every allocation (a period of 1 B), so the counts are exact");
    else if (total->samples < 0.5 && total->value)
        notes_add_fact(facts, NOTE_DETAIL, "sampling", "a period of %s",
                       human_bytes((double)profile->period).text);
    else if (total->samples < 0.5) /* three periods go unsampled one time in twenty */
        notes_add_fact(facts, NOTE_DETAIL, "sampling",
                       "a period of %s; there is no sample, so up to about %s may be unseen",
                       human_bytes((double)profile->period).text,
                       human_bytes(3 * (double)profile->period).text);
    else
        notes_add_fact(facts, NOTE_DETAIL, "sampling",
                       "a period of %s; estimated from %s sample%s, give or take %s",
                       human_bytes((double)profile->period).text, human_count(total->samples).text,
                       plural(total->samples < 1.5 && total->samples > 0.5),
                       profile_amount(profile, sampling_noise(total->variance)).text);
}

static bool names_the_source(enum note_code code)
{
    return code == NOTE_PROCESS || code == NOTE_SOURCE || code == NOTE_DIED || code == NOTE_CAUSE ||
           code == NOTE_LAST_SEEN || code == NOTE_BEFORE || code == NOTE_AFTER;
}

void summary_facts(const struct profile *profile, const struct tally *total, note_vec *facts)
{
    vec_each (note, &profile->notes)
        if (names_the_source(note->code))
            notes_copy_one(facts, note);
    add_totals(profile, total, facts);
    add_sampling(profile, total, facts);
    notes_copy(facts, &profile->notes);
    notes_drop_code(facts, NOTE_FOR_MACHINES);
    if (notes_are_partial(&profile->notes))
        notes_add_fact(facts, NOTE_DETAIL, "partial",
                       "some memory may be missing; see the warnings");
}

char *summary_title(const struct profile *profile)
{
    const char *process = profile_process(profile);
    if (!process)
        process = profile->mappings.len
                      ? path_base(profile_text(profile, profile->mappings.at[0].path))
                      : "";
    static const char *const titles[PROFILE_KINDS] = {[PROFILE_OF_STACKS] = "Heap profile",
                                                      [PROFILE_OF_CENSUS] = "Census of the heap",
                                                      [PROFILE_OF_HOLDERS] = "What holds the heap",
                                                      [PROFILE_OF_LEAKS] = "Lost memory",
                                                      [PROFILE_OF_THREADS] = "Threads",
                                                      [PROFILE_OF_TYPES] = "The heap by type"};
    return text_format("%s (%s)%s%s",
                       !profile->is_difference              ? titles[profile->kind]
                       : profile->kind == PROFILE_OF_CENSUS ? "Change in the census"
                                                            : "Heap change",
                       profile_type_name(profile), *process ? ": " : "", process);
}

const char *summary_group_name(const struct profile *profile, const struct view *view)
{
    static const char *const of_kind[PROFILE_KINDS] = {[PROFILE_OF_CENSUS] = "state and size class",
                                                       [PROFILE_OF_TYPES] = "type",
                                                       [PROFILE_OF_LEAKS] =
                                                           "function, or type if none is known",
                                                       [PROFILE_OF_HOLDERS] = "holder"};
    const char *name = view->by == BY_THREAD ? NULL : of_kind[profile->kind];
    return name ? name : grouping_name(view->by);
}

struct value summary_source_line(const struct profile *profile, const struct location *location,
                                 uint32_t line)
{
    if (!location->line_count)
        return value_path("");
    const char *file = profile_text(profile, profile_line_function(profile, location, line)->file);
    return value_source_line(file, profile->lines.at[location->first_line + line].number);
}

struct value summary_stack(const struct names *names, struct stack stack)
{
    struct value list = value_list();
    for (size_t i = 0; i < stack.len; i++)
        value_append(&list, value_name(names_text(names, stack.at[i])));
    return list;
}

char *summary_stack_text(const struct names *names, struct stack stack, size_t callers)
{
    return names->profile->kind == PROFILE_OF_HOLDERS ? names_join_path(names, stack)
                                                      : names_join(names, stack, callers);
}

char *summary_link(const struct names *names, const char *site, struct stack stack)
{
    char *link = site ? text_printable(site) : NULL;
    for (size_t i = 0; i < MIN(stack.len, MAX_DEPTH); i++) {
        AUTO_FREE char *name = text_printable(names_text(names, stack.at[i]));
        text_append(&link, "\n", "%s", name);
    }
    return link;
}
