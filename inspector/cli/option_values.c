#include "cli/option_values.h"

#include "base/text.h"
#include "output/format.h"
#include "snapshot/snapshot.h"

static bool switch_on(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return true;
}

static bool switch_off(const char *text, void *field)
{
    (void)text;
    *(bool *)field = false;
    return true;
}

static bool never_hold(const char *text, void *field)
{
    (void)text;
    *(enum hold *)field = HOLD_NEVER;
    return true;
}

static bool take_text(const char *text, void *field)
{
    *(const char **)field = text;
    return true;
}

static bool take_nonempty_text(const char *text, void *field)
{
    return *text && take_text(text, field);
}

static bool take_preload(const char *text, void *field)
{
    return take_text(text ? text : DEFAULT_PRELOAD, field);
}

static bool take_allocator(const char *text, void *field)
{
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        if (!strcmp((*allocator)->name, text))
            return take_text(text, field);
    return false;
}

static bool take_number(const char *text, void *field)
{
    return parse_unsigned(text, 10, field);
}

static bool take_positive_number(const char *text, void *field)
{
    return take_number(text, field) && *(uint64_t *)field;
}

static bool take_size(const char *text, void *field)
{
    return parse_size(text, field);
}

static bool take_positive_size(const char *text, void *field)
{
    return take_size(text, field) && *(uint64_t *)field;
}

static bool take_address(const char *text, void *field)
{
    return parse_unsigned(text, 16, field);
}

static bool take_seconds(const char *text, void *field)
{
    return parse_seconds(text, field);
}

static bool take_milliseconds(const char *text, void *field)
{
    AUTO_FREE char *with_unit = text_format("%sms", text);
    return parse_seconds(with_unit, field) || parse_seconds(text, field);
}

static bool append_text(const char *text, void *field)
{
    vec_push((name_vec *)field, text);
    return true;
}

static bool append_field_type(const char *text, void *field)
{
    return strchr(text, '=') && *text != '=' && !ends_with(text, "=") && append_text(text, field);
}

bool parse_pid(const char *text, int *pid)
{
    uint64_t number;
    if (!parse_unsigned(text, 10, &number) || !number || number > INT32_MAX)
        return false;
    *pid = (int)number;
    return true;
}

static bool take_pid(const char *text, void *field)
{
    return parse_pid(text, field);
}

static bool take_format(const char *text, void *field)
{
    const struct format *format = format_named(text);
    *(const struct format **)field = format;
    return format;
}

static bool take_grouping(const char *text, void *field)
{
    for (enum grouping by = 0; by < GROUPINGS; by++) {
        if (!strcmp(text, grouping_name(by))) {
            *(enum grouping *)field = by;
            return true;
        }
    }
    return false;
}

static bool add_pattern(const char *text, void *field)
{
    struct pattern *pattern = field;
    char *joined = pattern->text ? text_format("%s|%s", pattern->text, text) : text_copy(text);
    pattern_free(pattern);
    pattern->text = joined;
    pattern->is_compiled = !regcomp(&pattern->compiled, joined, REG_EXTENDED | REG_NOSUB);
    return pattern->is_compiled;
}

regex_t *pattern_if_given(struct pattern *pattern)
{
    return pattern->is_compiled ? &pattern->compiled : NULL;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->is_compiled)
        regfree(&pattern->compiled);
    alloc_free(pattern->text);
    *pattern = (struct pattern){0};
}

#define A_SIZE "a size such as 4096, 512K or 1.5G"

const struct option_kind option_switch_on = {switch_on, NULL};
const struct option_kind option_switch_off = {switch_off, NULL};
const struct option_kind option_never_hold = {never_hold, NULL};
const struct option_kind option_text = {take_text, NULL};
const struct option_kind option_preload = {take_preload, NULL};
const struct option_kind option_file = {take_nonempty_text, "a file name"};
const struct option_kind option_folder = {take_nonempty_text, "a folder"};
const struct option_kind option_cgroup = {take_nonempty_text, "a cgroup"};
const struct option_kind option_allocator = {take_allocator, "the name of an allocator"};
const struct option_kind option_number = {take_number, "a number"};
const struct option_kind option_positive_number = {take_positive_number, "a number above zero"};
const struct option_kind option_size = {take_size, A_SIZE};
const struct option_kind option_positive_size = {take_positive_size, A_SIZE};
const struct option_kind option_address = {take_address, "a hexadecimal address"};
const struct option_kind option_seconds = {take_seconds, "seconds, or a time such as 500ms or 5m"};
const struct option_kind option_milliseconds = {take_milliseconds, "milliseconds"};
const struct option_kind option_texts = {append_text, NULL};
const struct option_kind option_field_types = {append_field_type,
                                               "FIELD=TYPE, such as 'job.data=request'"};
const struct option_kind option_pid = {take_pid, "a process id"};
const struct option_kind option_format = {take_format, "one of " FORMAT_NAMES};
const struct option_kind option_grouping = {take_grouping, "function, line, library or thread"};
const struct option_kind option_pattern = {add_pattern, "an extended regular expression"};

char *option_kind_describe(const struct option_kind *kind)
{
    if (kind != &option_allocator)
        return text_copy(kind->expected);
    char *names = text_copy("");
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        text_append(&names, allocator[1] ? ", " : " or ", "%s", (*allocator)->name);
    return names;
}
