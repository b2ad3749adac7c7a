#include "input/folded_read.h"
#include "input/heap_lines.h"
#include "input/line_reader.h"
#include "profile/sampling.h"

/* This many lines decide whether a text is folded stacks. */
enum { LINES_SNIFFED = 100 };
/* These bound the memory that one file can take. */
enum { MAX_STACKS = 1 << 23, MAX_NAMES = 1 << 22, MAX_FRAMES = 1 << 27 };

struct folded_parser {
    struct profile *profile;
    struct map location_of_name;
    double carry;
};

/* Returns the start of the number that ends at `end`, or null if the last word is no number. */
static const char *find_value(const char *line, const char *end)
{
    const char *start = end;
    while (start > line && strchr("0123456789", start[-1]))
        start--;
    /* "1.024" may mean a thousand and twenty-four, so a number with three decimals is refused. */
    if (start > line && start[-1] == '.' && end - start != 3)
        for (start--; start > line && strchr("0123456789", start[-1]);)
            start--;
    bool has_digits = start < end && *start != '.';
    start -= start > line && start[-1] == '-';
    return has_digits && start > line + 1 && strchr(" \t", start[-1]) ? start : NULL;
}

/* Returns the value on a line, or null if the line is no stack. "Content-Length: 31" is none. */
static const char *value_of_stack(const char *line)
{
    bool is_prose = !strchr(line, ';') && (strstr(line, ": ") || starts_with(line, "HTTP/"));
    return *line == '#' || is_prose ? NULL : find_value(line, line + strlen(line));
}

bool folded_sniff(struct bytes text)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, text);
    size_t lines = 0, stacks = 0, deep = 0, spaced = 0;
    for (const char *line; lines < LINES_SNIFFED && (line = line_reader_next(&reader)); lines++) {
        const char *value = value_of_stack(line), *separator = strchr(line, ';');
        stacks += value != NULL;
        deep += value && separator && separator[1] != ' ';
        spaced += value && separator;
    }
    /* A line such as "a;b 1" is strong evidence, so a fifth of the lines being stacks is enough.
     * "a; b 1" could be prose, so in that case every line must be a stack. */
    return (deep && 5 * stacks >= lines) || (spaced && stacks == lines);
}

static uint32_t location_of(struct folded_parser *parser, const char *start, const char *end)
{
    static const char inlined[] = "[inline]";
    size_t suffix = strlen(inlined);
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    if ((size_t)(end - start) > suffix && !memcmp(end - suffix, inlined, suffix))
        end -= suffix;
    uint32_t name = profile_string_n(parser->profile, start, length_without_address(start, end));
    uint32_t *location = map_at(&parser->location_of_name, name);
    if (*location == NONE)
        *location = profile_add_marker(parser->profile, profile_text(parser->profile, name));
    return *location;
}

/* Returns the last semicolon that separates two frames, or null. The one in Rust's "[u8; 4]" does
 * not, unless its bracket turns out never to have been opened. */
static const char *find_separator(const char *line, const char *end)
{
    const char *last = NULL;
    size_t depth = 0;
    for (const char *at = end; at-- > line;) {
        if (*at == ';' && !(depth && at[1] == ' '))
            return last && depth ? last : at;
        last = *at == ';' && !last ? at : last;
        depth += *at == ']';
        if (*at == '[' && depth && !--depth)
            last = NULL;
    }
    return last;
}

/* Returns false if the stack is too deep. */
static bool add_stack(struct folded_parser *parser, const char *line, const char *value)
{
    struct profile *profile = parser->profile;
    struct sample sample = {.first_frame = (uint32_t)profile->frames.len};
    const char *end = value;
    while (end > line && strchr(" \t", end[-1]))
        end--;
    for (const char *start; end > line && sample.depth <= MAX_STACK_DEPTH; end = start - 1) {
        const char *separator = find_separator(line, end);
        start = separator ? separator + 1 : line;
        if (start < end) {
            vec_push(&profile->frames, location_of(parser, start, end));
            sample.depth++;
        }
        if (!separator)
            break;
    }
    *profile_add_sample(profile, sample) =
        round_carrying(fmax(strtod(value, NULL), -MAX_TOTAL), &parser->carry);
    return sample.depth <= MAX_STACK_DEPTH;
}

static bool read_lines(struct folded_parser *parser, struct line_reader *reader,
                       struct error *error)
{
    struct profile *profile = parser->profile;
    size_t passed = 0, stray = 0, with_two_values = 0;
    for (const char *line; (line = line_reader_next(reader));) {
        const char *value = value_of_stack(line);
        if (!value && strchr(line, ';') && *line != '#' && !reader->ended_with_newline) {
            notes_add(&profile->notes, NOTE_INPUT_CUT,
                      "the file is cut at line %zu, so later stacks may be missing; copy it again",
                      reader->number);
        } else if (!value) {
            /* Other text may stand above and below the stacks. But a line that has frames is a
             * stack whose number is damaged, wherever it stands. */
            bool has_frames = strchr(line, ';') && strchr(line, ';')[1] != ' ';
            stray = !stray && *line != '#' && (has_frames || profile->samples.len) ? reader->number
                                                                                   : stray;
            passed++;
            if (!has_frames || *line == '#')
                continue;
        }
        if (stray && (value || reader->ended_with_newline))
            return fail(error,
                        "line %zu is no folded stack, such as \"main;fill 2048\"; mend or "
                        "remove it",
                        stray);
        if (!value)
            continue;
        with_two_values += find_value(line, value - 1) != NULL;
        if (!add_stack(parser, line, value))
            return fail(error, "line %zu: a stack exceeds the limit of %s frames; remove it",
                        reader->number, human_count(MAX_STACK_DEPTH).text);
        if (profile->samples.len > MAX_STACKS || profile->locations.len > MAX_NAMES ||
            profile->frames.len > MAX_FRAMES)
            return fail(error,
                        "line %zu: the file exceeds the limit of 8 million stacks, 4 million "
                        "names or 134 million frames; leave out the smallest stacks",
                        reader->number);
    }
    if (with_two_values > 1 && with_two_values == profile->samples.len)
        return fail(error,
                    "each folded stack here has two values, as in a difference; give the two "
                    "sides to 'heapinspect diff'");
    if (passed)
        notes_add(&profile->notes, NOTE_PASSED_OVER, "passed over %zu line%s around the stacks",
                  passed, plural(passed));
    return profile_totals_fit(profile) ||
           fail(error, "its counts are too large to be true; copy the file again");
}

bool folded_read(struct bytes text, struct profile *profile, struct error *error)
{
    struct folded_parser parser = {.profile = profile};
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, text);
    profile_init(profile);
    vec_push(&profile->types,
             {profile_string(profile, "inuse_space"), profile_string(profile, "bytes")});
    notes_add(&profile->notes, NOTE_UNIT_ASSUMED,
              "folded stacks have no unit, and are taken as bytes in use; check what made them");
    bool is_read = read_lines(&parser, &reader, error);
    map_free(&parser.location_of_name);
    return is_read;
}
