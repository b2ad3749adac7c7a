/* protobuf-c would unpack the whole message at once, at many times its size. So the outer
 * message is stepped through here, and protobuf-c unpacks each part. */
#include "output/pprof.h"
#include "output/pprof_comments.h"
#include "profile.pb-c.h"
#include "profile/sampling.h"

/* The numbers of the fields of Profile in profile.proto, and the wire types of protocol buffers. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, DROP_FRAMES, KEEP_FRAMES };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_TYPE, DOC_URL };
enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
/* These bound the memory that one file can take. */
enum {
    MAX_PART_BYTES = 1 << 20,
    MAX_ENTRIES = 1 << 22,
    MAX_SAMPLES = 1 << 23,
    MAX_COMMENTS = 4096
};
enum { MAX_VALUES = 1 << 25, MAX_FRAMES = 1 << 27, MAX_LINES = 1 << 24, MAX_LABELS = 1 << 22 };

struct field {
    uint64_t number, wire_type, value;
    struct bytes bytes;
};

struct reader {
    struct profile *profile;
    u32_vec strings;
    struct map mappings, functions, locations; /* by id */
    struct type_pair in_use;
    int64_t default_type, drop_frames, keep_frames;
    size_t labels;
    name_vec comments;
    const char *fault; /* the first thing that was wrong, or null; reading stops there */
    size_t limit;      /* if the fault is that a limit was exceeded; `fault` then says of what */
};

static bool next_field(struct cursor *cursor, struct field *field)
{
    uint64_t tag = cursor_varint(cursor);
    *field = (struct field){.number = tag >> 3, .wire_type = tag & 7};
    if (field->wire_type == VARINT || field->wire_type == DELIMITED)
        field->value = cursor_varint(cursor);
    else if (field->wire_type == FIXED64 || field->wire_type == FIXED32)
        cursor_take(cursor, field->wire_type == FIXED64 ? 8 : 4);
    else
        return false;
    if (field->wire_type == DELIMITED)
        field->bytes = (struct bytes){cursor_take(cursor, field->value), field->value};
    return field->number && !cursor->overrun;
}

static bool has_right_type(const struct field *field)
{
    if (field->number == COMMENT)
        return field->wire_type == VARINT || field->wire_type == DELIMITED;
    return field->wire_type ==
           (field->number <= STRING || field->number == PERIOD_TYPE ? DELIMITED : VARINT);
}

bool pprof_sniff(struct bytes start)
{
    struct cursor cursor = cursor_at(start, 0);
    struct field field;
    size_t fields = 0;
    for (; cursor.left && fields < 8; fields++) {
        if (!next_field(&cursor, &field))
            return cursor.overrun && fields >= 2;
        if (field.number > DOC_URL || !has_right_type(&field))
            return false;
    }
    return fields >= 2;
}

static bool check(struct reader *reader, bool condition, const char *fault)
{
    if (!condition && !reader->fault)
        reader->fault = fault;
    return condition;
}

static bool within_limit(struct reader *reader, size_t count, size_t limit, const char *what)
{
    if (count > limit && !reader->fault) {
        reader->fault = what;
        reader->limit = limit;
    }
    return count <= limit;
}

static uint32_t string(struct reader *reader, int64_t index)
{
    bool exists = index >= 0 && (uint64_t)index < reader->strings.len;
    return check(reader, exists, "it refers to a string that it lacks") ? reader->strings.at[index]
                                                                        : 0;
}

static uint32_t look_up(struct reader *reader, const struct map *ids, uint64_t id)
{
    uint32_t index = map_get(ids, id);
    check(reader, index != NONE, "it refers to an id that it lacks");
    return index;
}

static void define(struct reader *reader, struct map *ids, uint64_t id, size_t index)
{
    uint32_t *slot = map_at(ids, id);
    check(reader, id && *slot == NONE, "an id is zero or used twice");
    within_limit(reader, ids->len, MAX_ENTRIES, "locations or functions");
    *slot = (uint32_t)index;
}

static uint32_t line_number(int64_t number)
{
    return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void add_sample_type(struct reader *reader, const void *message)
{
    const Perftools__Profiles__ValueType *type = message;
    vec_push(&reader->profile->types, {string(reader, type->type), string(reader, type->unit)});
    within_limit(reader, reader->profile->types.len, MAX_VALUE_TYPES, "sample types");
}

static void set_period_type(struct reader *reader, const void *message)
{
    const Perftools__Profiles__ValueType *type = message;
    reader->profile->period_type =
        (struct value_type){string(reader, type->type), string(reader, type->unit)};
}

static void add_mapping(struct reader *reader, const void *message)
{
    const Perftools__Profiles__Mapping *mapping = message;
    define(reader, &reader->mappings, mapping->id, reader->profile->mappings.len);
    within_limit(reader, reader->mappings.len, 1 << 16, "mappings");
    vec_push(&reader->profile->mappings, {{mapping->memory_start, mapping->memory_limit},
                                          mapping->file_offset,
                                          string(reader, mapping->filename),
                                          string(reader, mapping->build_id),
                                          mapping->has_functions,
                                          mapping->has_line_numbers});
}

static void add_function(struct reader *reader, const void *message)
{
    const Perftools__Profiles__Function *function = message;
    struct function copy = {string(reader, function->name ? function->name : function->system_name),
                            string(reader, function->system_name),
                            string(reader, function->filename), line_number(function->start_line)};
    define(reader, &reader->functions, function->id, profile_add_function(reader->profile, copy));
}

/* Our writer names a location that has no name after its address, as in "libc.so.6+0x891f4". Such a
 * name is dropped, so that the location can still be symbolized. */
static bool is_placeholder(const struct profile *profile, const struct location *location)
{
    const struct function *function = profile_line_function(profile, location, 0);
    if (location->line_count != 1 || function->system_name || function->file)
        return false;
    AUTO_FREE char *name = profile_address_name(profile, location);
    return !strcmp(name, profile_text(profile, function->name));
}

static void add_location(struct reader *reader, const void *message)
{
    const Perftools__Profiles__Location *source = message;
    struct profile *profile = reader->profile;
    struct location location = {
        source->address,
        source->mapping_id ? look_up(reader, &reader->mappings, source->mapping_id) : NONE,
        (uint32_t)profile->lines.len, (uint32_t)source->n_line};
    for (size_t i = 0; i < source->n_line; i++)
        vec_push(&profile->lines,
                 {look_up(reader, &reader->functions, source->line[i]->function_id),
                  line_number(source->line[i]->line)});
    within_limit(reader, profile->lines.len, MAX_LINES, "lines");
    if (location.line_count && !reader->fault && is_placeholder(profile, &location))
        location.line_count = 0;
    /* Some writers give names and leave the flag clear. */
    if (location.line_count && location.mapping != NONE)
        profile->mappings.at[location.mapping].has_functions = true;
    define(reader, &reader->locations, source->id, profile->locations.len);
    vec_push(&profile->locations, location);
}

static void read_labels(struct reader *reader, const Perftools__Profiles__Sample *source,
                        struct sample *sample)
{
    struct profile *profile = reader->profile;
    AUTO_VEC VEC(struct label) labels = {0};
    for (size_t i = 0; i < source->n_label; i++) {
        const Perftools__Profiles__Label *label = source->label[i];
        struct label copy = {string(reader, label->key), string(reader, label->str), label->num,
                             string(reader, label->num_unit), 0};
        if (!strcmp(profile_text(profile, copy.key), LABEL_BASE))
            sample->is_base = true;
        else if (!strcmp(profile_text(profile, copy.key), LABEL_SAMPLES) && copy.unit &&
                 copy.number >= 0)
            sample->sampled = (uint64_t)copy.number;
        else
            vec_push(&labels, copy);
    }
    size_t known = profile->label_sets.entries.len;
    sample->labels = profile_add_labels(profile, (struct labels){labels.at, labels.len});
    reader->labels += sample->labels == known ? labels.len : 0;
    within_limit(reader, reader->labels, MAX_LABELS, "labels");
}

static void add_sample(struct reader *reader, const void *message)
{
    const Perftools__Profiles__Sample *source = message;
    struct profile *profile = reader->profile;
    if (!check(reader, source->n_value == profile->types.len,
               "a sample has the wrong number of values") ||
        !within_limit(reader, source->n_location_id, MAX_STACK_DEPTH, "frames in a stack") ||
        !within_limit(reader, profile->samples.len, MAX_SAMPLES, "samples") ||
        !within_limit(reader, profile->values.len, MAX_VALUES, "values") ||
        !within_limit(reader, profile->frames.len, MAX_FRAMES, "frames"))
        return;
    struct sample sample = {.first_frame = (uint32_t)profile->frames.len,
                            .depth = (uint32_t)source->n_location_id};
    for (size_t i = 0; i < source->n_location_id; i++)
        vec_push(&profile->frames, look_up(reader, &reader->locations, source->location_id[i]));
    if (reader->in_use.objects != NONE)
        sample.sampled = sampling_infer_count(source->value[reader->in_use.objects],
                                              source->value[reader->in_use.bytes], profile->period);
    read_labels(reader, source, &sample);
    memcpy(profile_add_sample(profile, sample), source->value,
           source->n_value * sizeof *source->value);
}

static void add_comment(struct reader *reader, uint64_t index)
{
    if (reader->comments.len < MAX_COMMENTS)
        vec_push(&reader->comments, profile_text(reader->profile, string(reader, (int64_t)index)));
}

static void read_plain_field(struct reader *reader, const struct field *field)
{
    struct profile *profile = reader->profile;
    if (field->number == STRING && within_limit(reader, reader->strings.len, MAX_LINES, "strings"))
        vec_push(&reader->strings,
                 profile_string_n(profile, (const char *)field->bytes.at, field->bytes.len));
    else if (field->number == TIME)
        profile->time_nanos = (int64_t)field->value;
    else if (field->number == DURATION)
        profile->duration_nanos = (int64_t)field->value;
    else if (field->number == PERIOD)
        profile->period = (int64_t)field->value;
    else if (field->number == DROP_FRAMES)
        reader->drop_frames = (int64_t)field->value;
    else if (field->number == KEEP_FRAMES)
        reader->keep_frames = (int64_t)field->value;
    else if (field->number == DEFAULT_TYPE)
        reader->default_type = (int64_t)field->value;
    else if (field->number == COMMENT && field->wire_type == VARINT)
        add_comment(reader, field->value);
    else if (field->number == COMMENT)
        for (struct cursor packed = cursor_at(field->bytes, 0); packed.left;)
            add_comment(reader, cursor_varint(&packed));
}

/* A part is read in the pass after those that it refers to. */
static const struct {
    unsigned pass;
    const ProtobufCMessageDescriptor *descriptor;
    void (*add)(struct reader *reader, const void *message);
} parts[DOC_URL + 1] = {
    [COMMENT] = {1, NULL, NULL},
    [SAMPLE_TYPE] = {1, &perftools__profiles__value_type__descriptor, add_sample_type},
    [PERIOD_TYPE] = {1, &perftools__profiles__value_type__descriptor, set_period_type},
    [MAPPING] = {1, &perftools__profiles__mapping__descriptor, add_mapping},
    [FUNCTION] = {1, &perftools__profiles__function__descriptor, add_function},
    [LOCATION] = {2, &perftools__profiles__location__descriptor, add_location},
    [SAMPLE] = {3, &perftools__profiles__sample__descriptor, add_sample},
};

static void read_field(struct reader *reader, const struct field *field)
{
    if (!check(reader, has_right_type(field), "a field has the wrong type"))
        return;
    if (!parts[field->number].add) {
        read_plain_field(reader, field);
    } else if (within_limit(reader, field->bytes.len, MAX_PART_BYTES, "bytes in one record")) {
        ProtobufCMessage *message = protobuf_c_message_unpack(parts[field->number].descriptor, NULL,
                                                              field->bytes.len, field->bytes.at);
        if (check(reader, message, "a part of it cannot be decoded"))
            parts[field->number].add(reader, message);
        protobuf_c_message_free_unpacked(message, NULL);
    }
}

/* Reads the fields that belong to one pass. Returns false if the message is cut. */
static bool read_pass(struct reader *reader, struct bytes message, unsigned pass)
{
    struct cursor cursor = cursor_at(message, 0);
    struct field field;
    while (cursor.left && !reader->fault) {
        if (!next_field(&cursor, &field))
            check(reader, cursor.overrun, "it is not a protocol buffer throughout");
        else if (field.number <= DOC_URL && parts[field.number].pass == pass)
            read_field(reader, &field);
    }
    return !cursor.overrun;
}

bool pprof_read(struct bytes message, struct profile *profile, struct error *error)
{
    profile_init(profile);
    struct reader reader = {.profile = profile};
    bool whole = read_pass(&reader, message, 0);
    check(&reader, reader.strings.len && !reader.strings.at[0], "its table of strings is missing");
    read_pass(&reader, message, 1);
    check(&reader, profile->types.len, "it has no sample types");
    read_pass(&reader, message, 2);
    reader.in_use = sampling_in_use(profile);
    read_pass(&reader, message, 3);
    check(&reader, profile_totals_fit(profile), "its values are too large to add up");

    uint32_t type =
        profile_find_type(profile, profile_text(profile, string(&reader, reader.default_type)));
    profile->default_type = type != NONE ? type : (uint32_t)profile->types.len - 1;
    profile->drop_frames = string(&reader, reader.drop_frames);
    profile->keep_frames = string(&reader, reader.keep_frames);
    /* If LABEL_BASE gets an index below this count, the file already held that string. */
    size_t strings = profile->strings.entries.len;
    if (!reader.fault)
        comments_read(profile, &reader.comments, profile_string(profile, LABEL_BASE) < strings);
    vec_free(&reader.comments);
    vec_free(&reader.strings);
    map_free(&reader.mappings);
    map_free(&reader.functions);
    map_free(&reader.locations);
    if (reader.limit)
        return fail(
            error,
            "the pprof file exceeds the limit of %s %s; make a smaller one, as with pprof's -focus",
            human_count((double)reader.limit).text, reader.fault);
    if (reader.fault)
        return fail(error, "not a usable pprof file: %s; copy it again, or make it anew",
                    whole ? reader.fault : "it is cut before its names end");
    if (!whole)
        notes_add(&profile->notes, NOTE_INPUT_CUT,
                  "the pprof file is cut, and only its first %zu samples are left",
                  profile->samples.len);
    return true;
}
