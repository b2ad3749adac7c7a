#include "base/text.h"
#include "format/heap.h"
#include "format/line_reader.h"
#include "model/edit.h"
#include "model/sampling.h"

enum { FRAME_LIMIT = 128, MOST_ROWS = 1 << 23, MOST_FRAMES = 1 << 27, MOST_ADDRESSES = 1 << 22 };
enum { MOST_THREADS = 1 << 20, MOST_MAPPINGS = 1 << 21, LINES_IN_ANY_REAL_MAP = 12 };
enum part { START, SYMBOLS, THREADS, STACKS, MAPS };
#define ALL_THREADS UINT64_MAX

/* Live objects and bytes, then the cumulative pair. */
struct row {
    uint64_t thread, counts[4];
};

struct parser {
    struct profile *profile;
    struct heap_file *file;
    enum part part;
    struct map location_of_address, labels_of_thread, symbol_of_address;
    struct sample stack;
    VEC(struct row) rows; /* of the stack being read */
    double carry[ACCUM_TYPES];
    bool accumulates;
};

static bool is_heap_start(const char *line)
{
    return starts_with(line, "heap_v2/") || starts_with(line, "--- symbol") ||
           starts_with(line, "--- heap");
}

bool heap_sniff(struct bytes start)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, start);
    const char *line = line_reader_next(&reader);
    return line && is_heap_start(line);
}

static const char *skip_space(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Steps over a decimal number and the character `after` it, with any space between. */
static bool take_count(const char **text, uint64_t *value, char after)
{
    const char *start = skip_space(*text), *end = start;
    for (*value = 0; *end >= '0' && *end <= '9' && end - start < 19; end++)
        *value = *value * 10 + (uint64_t)(*end - '0');
    *text = skip_space(end);
    return end > start && **text == after && (!after || (*text)++);
}

static bool parse_row(const char **text, struct row *row)
{
    ++*text;
    row->thread = ALL_THREADS;
    if (starts_with(*text, "*:"))
        *text += 2;
    else if (!take_count(text, &row->thread, ':'))
        return false;
    return take_count(text, &row->counts[0], ':') && take_count(text, &row->counts[1], '[') &&
           take_count(text, &row->counts[2], ':') && take_count(text, &row->counts[3], ']');
}

static uint8_t hex_digit(char character)
{
    uint8_t digit = (uint8_t)(character - '0'), letter = (uint8_t)((character | 0x20) - 'a');
    return digit < 10 ? digit : letter < 6 ? letter + 10 : 16;
}

static bool take_address(const char **text, uint64_t *address)
{
    const char *start = *text + ((*text)[0] == '0' && ((*text)[1] | 0x20) == 'x' ? 2 : 0),
               *end = start;
    *address = 0;
    for (uint8_t digit; (digit = hex_digit(*end)) < 16; end++)
        *address = *address << 4 | digit;
    *text = skip_space(end);
    return end > start && end - start <= 16 && (*text > end || !*end);
}

/* jeprof tells functions of one name apart as name<0000000000002a60>. */
static size_t length_without_address(const char *start, const char *end)
{
    enum { SUFFIX = 18 };
    bool has_address = end - start > SUFFIX && end[-SUFFIX] == '<' && end[-1] == '>' &&
                       strspn(end - SUFFIX + 1, "0123456789abcdef") == SUFFIX - 2;
    return (size_t)(end - start) - (has_address ? SUFFIX : 0);
}

/* jeprof joins inlined names with "--", outermost first. */
static void name_location(struct parser *parser, struct location *location, const char *joined)
{
    struct profile *profile = parser->profile;
    location->first_line = (uint32_t)profile->lines.len;
    for (const char *end = joined + strlen(joined); end > joined && location->line_count < 1024;) {
        const char *start = end;
        while (start > joined &&
               !(start - joined > 2 && start < end && !strncmp(start - 2, "--", 2) &&
                 *start != '-' && !(start - joined >= 10 && !strncmp(start - 10, "operator", 8))))
            start--;
        struct function function = {
            .name = profile_string_n(profile, start, length_without_address(start, end))};
        function.system_name = function.name;
        vec_push(&profile->lines, {profile_add_function(profile, function), 0});
        location->line_count++;
        end = start > joined ? start - 2 : joined;
    }
}

static uint32_t add_location(struct parser *parser, uint64_t address)
{
    struct location location = {.address = address ? address - 1 : 0, .mapping = NONE};
    /* jeprof subtracts one from every address but a stack's first. */
    uint32_t symbol = map_get(&parser->symbol_of_address, location.address);
    if (symbol == NONE)
        symbol = map_get(&parser->symbol_of_address, address);
    if (symbol != NONE)
        name_location(parser, &location, profile_text(parser->profile, symbol));
    vec_push(&parser->profile->locations, location);
    return (uint32_t)parser->profile->locations.len - 1;
}

static bool parse_stack(struct parser *parser, const char *text)
{
    struct profile *profile = parser->profile;
    parser->stack = (struct sample){.first_frame = (uint32_t)profile->frames.len};
    for (text = skip_space(text + 1); *text; parser->stack.depth++) {
        uint64_t address;
        if (parser->stack.depth == MOST_STACK_DEPTH || !take_address(&text, &address))
            return false;
        uint32_t *location = map_at(&parser->location_of_address, address);
        if (*location == NONE)
            *location = add_location(parser, address);
        vec_push(&profile->frames, *location);
    }
    return true;
}

static uint32_t thread_labels(struct parser *parser, uint64_t thread, const char *name)
{
    uint32_t *labels = map_at(&parser->labels_of_thread, thread);
    if (*labels == NONE || *name)
        *labels = profile_thread_labels(parser->profile, thread, name, "");
    return *labels;
}

static void scale_row(const struct parser *parser, const struct row *row, double scaled[4])
{
    for (size_t i = 0; i < 4; i += 2) {
        double objects = (double)row->counts[i], bytes = (double)row->counts[i + 1];
        double scale = jeprof_scale(objects, bytes, (double)parser->profile->period);
        scaled[i] = objects * scale;
        scaled[i + 1] = bytes * scale;
        /* At a period of 1 every object is counted, in whole words. Only 5.3 lowers the bytes of
         * the tiniest, to suit jeprof's formula, and that shows. */
        bool was_lowered = row->counts[i + 1] % 8 && bytes < 32 * objects;
        if (parser->profile->period == 1) {
            scaled[i] = was_lowered ? round(scaled[i]) : objects;
            scaled[i + 1] = was_lowered ? 8 * round(scaled[i + 1] / 8) : bytes;
        }
    }
}

static void add_sample(struct parser *parser, const struct row *row, const double values[4])
{
    struct sample sample = parser->stack;
    sample.labels = row->thread == ALL_THREADS ? 0 : thread_labels(parser, row->thread, "");
    sample.sampled = row->counts[0];
    parser->accumulates |= row->counts[2] != 0;
    sampling_fill_values(profile_add_sample(parser->profile, sample), ACCUM_TYPES,
                         (struct weights){values[0], values[1]},
                         (struct weights){values[2], values[3]}, parser->carry);
}

/* The t* row sets the stack's estimate, as in jeprof, and the threads' rows share it out. */
static void finish_stack(struct parser *parser)
{
    const struct row *whole = NULL;
    double total[4] = {0}, shares[4] = {0}, scaled[4];
    vec_each (row, &parser->rows) {
        whole = row->thread == ALL_THREADS ? row : whole;
        scale_row(parser, row, scaled);
        for (size_t i = 0; i < 4; i++)
            (row->thread == ALL_THREADS ? total : shares)[i] += scaled[i];
    }
    bool by_thread = true;
    for (size_t i = 0; whole && i < 4; i++)
        by_thread &= shares[i] > 0 || !(total[i] > 0);
    vec_each (row, &parser->rows) {
        if ((row->thread == ALL_THREADS) == by_thread ||
            !(row->counts[0] | row->counts[1] | row->counts[2]))
            continue;
        scale_row(parser, row, scaled);
        for (size_t i = 0; by_thread && whole && i < 4; i++)
            scaled[i] = shares[i] > 0 ? total[i] * (scaled[i] / shares[i]) : 0;
        add_sample(parser, row, scaled);
    }
    parser->rows.len = 0;
}

static bool parse_counts(struct parser *parser, const char *line)
{
    struct row row;
    if (!parse_row(&line, &row))
        return false;
    if (parser->part == THREADS && row.thread != ALL_THREADS)
        thread_labels(parser, row.thread, skip_space(line));
    else if (parser->part == STACKS && !*line)
        vec_push(&parser->rows, row);
    return parser->part == THREADS || !*line;
}

static bool parse_preamble(struct parser *parser, const char *line)
{
    uint64_t number;
    if (starts_with(line, "heap_v2/")) {
        line += strlen("heap_v2/");
        if (!take_count(&line, &number, '\0') || number > INT64_MAX)
            return false;
        parser->profile->period = (int64_t)number;
        parser->part = THREADS;
    } else if (starts_with(line, "--- symbol")) {
        parser->part = SYMBOLS;
    } else if (parser->part == SYMBOLS && starts_with(line, "0x") && take_address(&line, &number)) {
        if (*line && !starts_with(line, "0x") && strcmp(line, "??") != 0)
            *map_at(&parser->symbol_of_address, number) = profile_string(parser->profile, line);
        parser->file->has_names = true;
    } else {
        return starts_with(line, "---") || (parser->part == SYMBOLS && strchr(line, '='));
    }
    return true;
}

static bool parse_line(struct parser *parser, const char *line)
{
    if (parser->part <= SYMBOLS)
        return parse_preamble(parser, line);
    if (parser->part == MAPS)
        return mappings_add_line(&parser->file->mappings, line) || starts_with(line, "build=");
    if (line[0] == 't')
        return parse_counts(parser, line);
    bool maps_follow = !strcmp(line, "MAPPED_LIBRARIES:") || !strcmp(line, "--- Memory map: ---");
    if (line[0] != '@' && !maps_follow)
        return false;
    finish_stack(parser);
    parser->part = maps_follow ? MAPS : STACKS;
    return maps_follow || parse_stack(parser, line);
}

static bool exceeds_limits(const struct parser *parser)
{
    const struct profile *profile = parser->profile;
    return profile->samples.len + parser->rows.len > MOST_ROWS ||
           profile->frames.len > MOST_FRAMES ||
           profile->locations.len + parser->symbol_of_address.len > MOST_ADDRESSES ||
           profile->lines.len > MOST_ROWS || profile->label_sets.entries.len > MOST_THREADS ||
           parser->file->mappings.list.len > MOST_MAPPINGS;
}

/* The kernel's list has the main thread's stack near its end. One written by hand need not. */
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

static bool parse(struct parser *parser, struct line_reader *reader, struct error *error)
{
    struct profile *profile = parser->profile;
    bool last_line_is_cut = false;
    for (const char *line; (line = line_reader_next(reader));) {
        last_line_is_cut = !parse_line(parser, line);
        if (last_line_is_cut && reader->ended_with_newline)
            return fail(error,
                        "line %zu is not part of a heap_v2 profile: \"%.60s\"; mend or remove it, "
                        "or copy the file again",
                        reader->number, line);
        if (exceeds_limits(parser))
            return fail(error,
                        "line %zu: the profile exceeds the limit of 8 million rows or 4 million "
                        "addresses; raise lg_prof_sample",
                        reader->number);
    }
    if (parser->part <= SYMBOLS)
        return fail(error, "the file ends before its heap_v2 line does; copy it again");
    mappings_sort(&parser->file->mappings);
    if (parser->part != MAPS) {
        /* Some of the last stack's threads may be lost, and the rest must not get their share. */
        if (parser->rows.len && parser->rows.at[0].thread == ALL_THREADS)
            parser->rows.len = 1;
        finish_stack(parser);
        notes_add(&profile->notes, NOTE_INPUT_CUT,
                  "the file is cut at line %zu, before MAPPED_LIBRARIES: later stacks are missing, "
                  "and no frame can be named",
                  reader->number);
    } else if (last_line_is_cut || maps_are_cut(parser, reader->ended_with_newline)) {
        notes_add(&profile->notes, NOTE_INPUT_CUT,
                  "the file is cut at line %zu, inside MAPPED_LIBRARIES: the counts are whole, but "
                  "names may be missing",
                  reader->number);
    }
    if (!parser->accumulates)
        drop_cumulative_types(profile);
    profile_mark_truncated(profile, 0, FRAME_LIMIT);
    return profile_totals_fit(profile) ||
           fail(error, "its counts are too large to be true; copy the file again");
}

bool heap_read(struct bytes text, struct profile *profile, struct heap_file *file,
               struct error *error)
{
    profile_init_heap(profile, true, 0);
    *file = (struct heap_file){0};
    struct parser parser = {.profile = profile, .file = file};
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, text);
    bool parsed = parse(&parser, &reader, error);
    map_free(&parser.location_of_address);
    map_free(&parser.labels_of_thread);
    map_free(&parser.symbol_of_address);
    vec_free(&parser.rows);
    return parsed;
}
