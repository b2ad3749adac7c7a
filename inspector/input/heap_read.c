/* Follows a dump from part to part, and tells its lines from those of the text around it. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "input/heap_read.h"
#include "input/heap_rows.h"
#include "input/line_reader.h"
#include "profile/edit.h"

/* jemalloc's default limit on the frames of a stack. A stack of this depth was probably cut. */
enum { FRAME_LIMIT = 128 };
/* These bound the memory that one dump can take. */
enum { MAX_ROWS = 1 << 23, MAX_FRAMES = 1 << 27, MAX_ADDRESSES = 1 << 22 };
enum { MAX_THREADS = 1 << 20, MAX_MAPPINGS = 1 << 21 };
/* A list of mappings with this many lines is taken for the kernel's, not one written by hand. */
enum { LINES_IN_ANY_REAL_MAP = 12 };

/* The parts of a dump, in the order in which they come. The code compares them by that order. */
enum part { START, SYMBOLS, THREADS, STACKS, MAPS };

struct parser {
    struct profile *profile;
    struct heap_file *file;
    struct line_reader reader;
    struct heap_rows rows;
    enum part part;
    struct row total;  /* the header's row for all threads */
    bool is_first;     /* no other dump comes before this one in the text */
    char *build;       /* what $build stands for in a path */
    bool has_body;     /* some line after the header was the dump's own */
    bool is_shortened; /* an ellipsis stood among the stacks */

    /* For a dump in a log. */
    bool may_have_prefix; /* the header had other text before it on its line */
    bool has_prefix;      /* so had a later line of the dump */
    struct map stacks_seen;
    struct map threads_seen; /* in the current stack */
    bool is_in_repeat;       /* the current stack was seen before */

    /* A stray is a line that is not the dump's own. */
    size_t strays;        /* since the last line of the dump */
    size_t strays_within; /* before that line */
    /* These three describe the first of `strays`. */
    size_t first_stray;
    char first_stray_text[64];
    bool stray_is_cut; /* it starts like a line of the dump, so it is probably one that was cut */
};

static bool exceeds_limits(const struct parser *parser, struct error *error)
{
    const struct profile *profile = parser->profile;
    const struct {
        size_t count, most;
        const char *what;
    } limits[] = {
        {MAX(profile->samples.len + parser->rows.rows.len, profile->lines.len), MAX_ROWS, "rows"},
        {profile->frames.len, MAX_FRAMES, "frames"},
        {profile->locations.len + parser->rows.symbol_of_address.len, MAX_ADDRESSES, "addresses"},
        {profile->label_sets.entries.len, MAX_THREADS, "threads"},
        {parser->file->mappings.list.len, MAX_MAPPINGS, "mappings"}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].count > limits[i].most)
            return !fail(
                error, "line %zu: the profile exceeds the limit of %s %s; raise lg_prof_sample",
                parser->reader.number, human_count((double)limits[i].most).text, limits[i].what);
    return false;
}

static void take_symbol(struct parser *parser, const char *line)
{
    uint64_t address;
    line = strstr(line, "0x");
    if (!line || !take_address(&line, &address))
        return;
    if (*line && !starts_with(line, "0x") && strcmp(line, "??") != 0)
        *map_at(&parser->rows.symbol_of_address, address) = profile_string(parser->profile, line);
    parser->file->has_names = true;
}

/* Takes a line up to and including the header. Returns false for one that has no place there. */
static bool take_preamble(struct parser *parser, const char *text)
{
    struct heap_line line = heap_line_parse(text, true);
    if (line.kind == LINE_HEADER || line.kind == LINE_LEGACY_HEADER) {
        parser->profile->period = (int64_t)MIN(line.period, INT64_MAX);
        parser->rows.is_legacy = parser->file->is_legacy = line.kind == LINE_LEGACY_HEADER;
        parser->total = line.kind == LINE_HEADER ? (struct row){0} : line.row;
        parser->may_have_prefix = heap_line_parse(text, false).kind != line.kind;
        parser->part = THREADS;
    } else if (line.kind == LINE_SYMBOLS) {
        parser->part = SYMBOLS;
    } else if (parser->part == SYMBOLS) {
        take_symbol(parser, text);
    }
    return parser->part != START || starts_with(text, "---");
}

static bool take_mapping(struct parser *parser, const char *text)
{
    const char *variable = parser->build ? strstr(text, "$build") : NULL;
    if (starts_with(text, "build=")) {
        alloc_free(parser->build);
        parser->build = text_copy_n(text + strlen("build="), PATH_MAX);
        return true;
    }
    AUTO_FREE char *expanded = variable ? text_format("%.*s%s%s", (int)(variable - text), text,
                                                      parser->build, variable + strlen("$build"))
                                        : NULL;
    return heap_line_add_mapping(&parser->file->mappings, expanded ? expanded : text);
}

/* A log shipper that retries sends lines twice. A dump has each stack once, and each thread once in
 * a stack, so a second copy is dropped. This holds only for the first dump in a log: in a later
 * one, a stack that comes twice may belong to the earlier dump. */
static bool is_repeat(struct parser *parser, const struct heap_line *line)
{
    if (!parser->has_prefix || !parser->is_first || parser->rows.is_legacy)
        return false;
    if (line->kind == LINE_STACK) {
        map_free(&parser->threads_seen);
        parser->is_in_repeat =
            !map_add(&parser->stacks_seen, hash_bytes(line->rest, strlen(line->rest)) >> 1);
        return parser->is_in_repeat;
    }
    return line->kind == LINE_COUNTS && parser->part == STACKS &&
           (parser->is_in_repeat ||
            !map_add(&parser->threads_seen, (uint64_t)line->row.thread + 1));
}

static bool take_counts(struct parser *parser, const struct heap_line *line)
{
    if (parser->part == STACKS && !*line->rest)
        vec_push(&parser->rows.rows, line->row);
    else if (parser->part == THREADS && line->row.thread == ALL_THREADS)
        parser->total = line->row;
    else if (parser->part == THREADS)
        heap_rows_name_thread(&parser->rows, line->row.thread, line->rest);
    return parser->part == THREADS || !*line->rest;
}

/* Takes a line after the header. Returns false for one that has no place in the current part. */
static bool take_line(struct parser *parser, const struct heap_line *line)
{
    bool is_legacy = parser->rows.is_legacy;
    if (parser->part == MAPS)
        return line->kind == LINE_MAPPING && take_mapping(parser, line->rest);
    if (is_repeat(parser, line))
        return true;
    switch (line->kind) {
    case LINE_COUNTS:
        return !is_legacy && take_counts(parser, line);
    case LINE_STACK:
    case LINE_LEGACY_ROW:
        if (is_legacy != (line->kind == LINE_LEGACY_ROW))
            return false;
        parser->part = STACKS;
        if (!heap_rows_begin_stack(&parser->rows, line->rest))
            return false;
        if (is_legacy)
            vec_push(&parser->rows.rows, line->row);
        return true;
    case LINE_COMMENT:
        if (is_legacy)
            heap_rows_add_comment(&parser->rows, line->rest);
        return is_legacy;
    case LINE_MAPS_FOLLOW:
        heap_rows_end_stack(&parser->rows);
        parser->part = MAPS;
        return true;
    default:
        return line->kind == LINE_ASIDE;
    }
}

static bool starts_like_ours(const struct parser *parser, const char *text)
{
    if (parser->part == MAPS)
        return !parser->reader.ended_with_newline &&
               text[strspn(text, "0123456789abcdef")] <= '-' && isxdigit((unsigned char)*text);
    return *text == '@' || (*text == 't' && strchr("*0123456789", text[1])) ||
           starts_with("MAPPED_LIBRARIES:", text) ||
           (parser->rows.is_legacy && isdigit((unsigned char)*text));
}

static void note_stray(struct parser *parser, const char *text)
{
    if (parser->strays++)
        return;
    parser->first_stray = parser->reader.number;
    parser->stray_is_cut = !parser->has_prefix && starts_like_ours(parser, text);
    snprintf(parser->first_stray_text, sizeof parser->first_stray_text, "%.60s", text);
}

static bool refuse_stray(const struct parser *parser, struct error *error)
{
    return fail(error,
                "line %zu is not part of a %s profile: \"%s\"; mend or remove it, or copy the file "
                "again",
                parser->first_stray, parser->rows.is_legacy ? "heap" : "heap_v2",
                parser->first_stray_text);
}

/* A log has other lines between those of the dump, and they are passed over. In a plain dump, a
 * stray line among the counts is damage, and is an error once the dump goes on after it. */
static bool take_body(struct parser *parser, const char *text, struct error *error)
{
    enum part part = parser->part;
    struct heap_line line = heap_line_parse(text, false);
    if ((!line.kind || line.kind == LINE_COMMENT) && parser->may_have_prefix &&
        (parser->has_prefix || !parser->has_body)) {
        line = heap_line_parse(text, true);
        parser->has_prefix |= line.kind != LINE_OTHER;
    }
    parser->has_body |= line.kind != LINE_OTHER;
    if (line.kind == LINE_ELLIPSIS && !parser->strays) {
        parser->is_shortened |= part != MAPS;
        parser->strays_within++;
        return true;
    }
    if (!take_line(parser, &line)) {
        note_stray(parser, text);
        return parser->rows.stack.depth < MAX_STACK_DEPTH ||
               fail(
                   error,
                   "line %zu: a stack exceeds the limit of %s frames; lower prof_bt_max, or remove "
                   "that stack",
                   parser->reader.number, human_count(MAX_STACK_DEPTH).text);
    }
    if (parser->strays && part != MAPS && !parser->has_prefix && line.kind != LINE_COMMENT)
        return refuse_stray(parser, error);
    parser->strays_within += parser->strays;
    parser->strays = 0;
    parser->stray_is_cut = false;
    return true;
}

/* The kernel's list of mappings has the main thread's stack near its end, so a list without that
 * stack was cut. A list that was written by hand need not have it. Such a list is known by being
 * short, or by having only code. */
static bool maps_are_cut(const struct parser *parser, bool ends_with_newline)
{
    const struct mappings *mappings = &parser->file->mappings;
    bool has_data = false, runs_past = false;
    vec_each (mapping, &mappings->list) {
        if (starts_with(mapping->path, "[stack"))
            return false;
        has_data |= !(mapping->access & MAY_EXECUTE);
    }
    vec_each (location, &parser->profile->locations)
        runs_past |=
            mappings->list.len && location->address >= vec_last(&mappings->list)->range.end;
    return (has_data && mappings->list.len >= LINES_IN_ANY_REAL_MAP) ||
           (runs_past && (has_data || !ends_with_newline));
}

static void drop_cumulative_types(struct profile *profile)
{
    for (size_t i = 0; i < profile->samples.len; i++)
        memmove(profile->values.at + i * INUSE_TYPES, profile->values.at + i * ACCUM_TYPES,
                sizeof(int64_t[INUSE_TYPES]));
    profile->types.len = INUSE_TYPES;
    profile->values.len = profile->samples.len * INUSE_TYPES;
}

/* Ends the last stack, and marks the profile as partial if any part of the dump is missing. Fails
 * only if the lines of two dumps are mixed. */
static bool check_ending(struct parser *parser, struct error *error)
{
    note_vec *notes = &parser->profile->notes;
    struct heap_rows *rows = &parser->rows;
    size_t last = parser->reader.number;
    bool ends_well = parser->reader.ended_with_newline, is_open = parser->part != MAPS;

    bool is_whole = heap_rows_stack_is_whole(rows) && !(is_open && parser->stray_is_cut);
    /* Some of the last stack's threads may be lost, and the rest must not get their share. */
    if (!is_whole && rows->rows.len && rows->rows.at[0].thread == ALL_THREADS)
        rows->rows.len = 1;
    heap_rows_end_stack(rows);
    bool adds_up = !rows->has_gap && heap_rows_reach(rows, &parser->total);
    /* In a log, the rest of an earlier dump may run on into this one. */
    if (parser->has_prefix && !parser->is_first && heap_rows_exceed(rows, &parser->total))
        return fail(error, "the lines of two dumps are mixed, or lines are repeated; take one "
                           "process's lines out with grep");
    if (parser->has_prefix && heap_rows_exceed(rows, &parser->total))
        notes_add(notes, NOTE_INPUT_CUT,
                  "the stacks add up to more than the dump's own total, so the log has lines twice "
                  "or from another dump; get the file as it was written");
    if (parser->is_shortened || (!is_open && (rows->has_gap || (parser->has_prefix && !adds_up))))
        notes_add(notes, NOTE_INPUT_CUT,
                  "lines of the dump were left out or lost, so its stacks do not add up to the "
                  "whole; get the file as it was written");
    else if (is_open && (!is_whole || !adds_up || !parser->has_body))
        notes_add(notes, NOTE_INPUT_CUT,
                  "the file is cut at line %zu, so later stacks and the list of mappings may be "
                  "missing; copy it again",
                  last);
    else if (!is_open && (parser->stray_is_cut || maps_are_cut(parser, ends_well)))
        notes_add(notes, NOTE_INPUT_CUT,
                  "the file is cut at line %zu, inside MAPPED_LIBRARIES: the counts are whole, but "
                  "names may be missing",
                  last);
    return true;
}

static void note_passed_over(const struct parser *parser, struct dump_text dump)
{
    size_t counts[] = {dump.is_first ? dump.lines_above : 0, parser->strays_within,
                       parser->stray_is_cut ? 0 : parser->strays};
    static const char *const places[] = {"above", "within", "below"};
    AUTO_FREE char *list = text_copy(parser->has_prefix || parser->may_have_prefix
                                         ? "what stands before the dump's own text on a line"
                                         : "");
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i])
            text_append(&list, ", and ", "%zu line%s %s the dump", counts[i], plural(counts[i]),
                        places[i]);
    if (*list)
        notes_add(&parser->profile->notes, NOTE_PASSED_OVER, "passed over %s", list);
}

static bool parse(struct parser *parser, struct error *error)
{
    for (const char *text; (text = line_reader_next(&parser->reader));) {
        if (parser->part > SYMBOLS) {
            if (!take_body(parser, text, error))
                return false;
        } else if (!take_preamble(parser, text) && parser->reader.ended_with_newline) {
            note_stray(parser, text);
            return refuse_stray(parser, error);
        }
        if (exceeds_limits(parser, error))
            return false;
    }
    if (parser->part <= SYMBOLS)
        return fail(error, "the file ends before its heap_v2 line does, or holds no heap profile; "
                           "copy it again");
    mappings_sort(&parser->file->mappings);
    if (!check_ending(parser, error))
        return false;
    if (!parser->rows.accumulates)
        drop_cumulative_types(parser->profile);
    if (!parser->rows.is_legacy)
        profile_mark_truncated(parser->profile, 0, FRAME_LIMIT);
    return profile_totals_fit(parser->profile) ||
           fail(error, "its counts are too large to be true; copy the file again");
}

bool heap_read(struct dump_text dump, struct profile *profile, struct heap_file *file,
               struct error *error)
{
    profile_init_heap(profile, true, 0);
    *file = (struct heap_file){0};
    struct parser parser = {
        .profile = profile, .file = file, .rows.profile = profile, .is_first = dump.is_first};
    line_reader_open(&parser.reader, dump.text);
    parser.reader.number = dump.lines_above;
    bool parsed = parse(&parser, error);
    note_passed_over(&parser, dump);
    line_reader_close(&parser.reader);
    heap_rows_free(&parser.rows);
    map_free(&parser.stacks_seen);
    map_free(&parser.threads_seen);
    alloc_free(parser.build);
    return parsed;
}
