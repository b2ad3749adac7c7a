/* Messages that follow one another merge into one. The profile is therefore encoded and compressed
 * in pieces, on several threads, and is never whole in memory. */
#include "base/gzip.h"
#include "base/parallel.h"
#include "output/format.h"
#include "output/pprof.h"
#include "output/pprof_comments.h"
#include "profile.pb-c.h"
#include "profile/sampling.h"

typedef Perftools__Profiles__Profile Message;
typedef Perftools__Profiles__Label Label;
typedef Perftools__Profiles__Location Location;
typedef Perftools__Profiles__Line Line;
typedef Perftools__Profiles__Function Function;
typedef Perftools__Profiles__Mapping Mapping;
typedef Perftools__Profiles__ValueType ValueType;

enum {
    /* One job compresses this many samples, or this many bytes of the head. */
    PIECE_SAMPLES = 2048,
    PIECE_BYTES = 64 << 10,
    /* A profile with more samples is compressed for speed rather than for size. */
    SAMPLES_WORTH_SPEED = 10000,
    /* A tag of one byte and a varint of ten. */
    MAX_FIELD_BYTES = 11
};
/* The numbers of fields in profile.proto, and the wire type of a field that has a length. */
enum { PROFILE_SAMPLE = 2, SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL, DELIMITED = 2 };

struct writer {
    const struct profile *profile;
    /* Strings are numbered again, so that those of dropped frames stay out. */
    struct intern strings;
    u32_vec string_to;
    Label base_label, count_label;
    VEC(Label) labels;
    u32_vec first_label; /* for each set */
    struct type_pair in_use;
    struct gzip_piece *pieces;
    byte_vec head; /* all that comes before the samples */
};

static int64_t add_string(struct writer *writer, const char *text)
{
    return intern_text(&writer->strings, text);
}

static int64_t keep_string(struct writer *writer, uint32_t string)
{
    uint32_t *index = &writer->string_to.at[string];
    if (*index == NONE)
        *index = (uint32_t)add_string(writer, profile_text(writer->profile, string));
    return *index;
}

/* protobuf-c wants an array of pointers to the elements. Returns a new one. */
static void *point_at(void *elements, size_t count, size_t size)
{
    void **pointers = alloc_resize(NULL, count, sizeof *pointers);
    for (size_t i = 0; i < count; i++)
        pointers[i] = (char *)elements + i * size;
    return pointers;
}

#define pointers_to(v) point_at((v)->at, (v)->len, sizeof *(v)->at)

static void append_message(byte_vec *out, const Message *message)
{
    size_t size = perftools__profiles__profile__get_packed_size(message);
    perftools__profiles__profile__pack(message, vec_extend(out, size));
}

static void encode_mappings(struct writer *writer)
{
    AUTO_VEC VEC(Mapping) mappings = {0};
    vec_each (mapping, &writer->profile->mappings) {
        Mapping out = PERFTOOLS__PROFILES__MAPPING__INIT;
        out.id = mappings.len + 1;
        out.memory_start = mapping->range.start;
        out.memory_limit = mapping->range.end;
        out.file_offset = mapping->offset;
        out.filename = keep_string(writer, mapping->path);
        out.build_id = keep_string(writer, mapping->build_id);
        out.has_functions = mapping->has_functions;
        out.has_filenames = out.has_line_numbers = out.has_inline_frames = mapping->has_lines;
        vec_push(&mappings, out);
    }
    Message message = PERFTOOLS__PROFILES__PROFILE__INIT;
    AUTO_FREE Mapping **pointers = pointers_to(&mappings);
    message.mapping = pointers;
    message.n_mapping = mappings.len;
    append_message(&writer->head, &message);
}

typedef VEC(Function) function_vec;

static uint64_t add_function(function_vec *functions, int64_t name)
{
    Function out = PERFTOOLS__PROFILES__FUNCTION__INIT;
    out.id = functions->len + 1;
    out.name = name;
    vec_push(functions, out);
    return out.id;
}

static uint64_t keep_function(struct writer *writer, function_vec *functions, uint64_t *ids,
                              uint32_t index)
{
    const struct function *function = profile_function(writer->profile, index);
    if (!ids[index]) {
        ids[index] = add_function(functions, keep_string(writer, function->name));
        vec_last(functions)->system_name = keep_string(writer, function->system_name);
        vec_last(functions)->filename = keep_string(writer, function->file);
        vec_last(functions)->start_line = function->start_line;
    }
    return ids[index];
}

static void encode_locations(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_VEC function_vec functions = {0};
    AUTO_VEC VEC(Location) locations = {0};
    AUTO_VEC VEC(Line) lines = {0};
    AUTO_FREE uint64_t *function_ids =
        alloc_zeroed(profile->functions.entries.len, sizeof *function_ids);
    vec_each (location, &profile->locations) {
        Location out = PERFTOOLS__PROFILES__LOCATION__INIT;
        out.id = locations.len + 1;
        out.mapping_id = location->mapping == NONE ? 0 : location->mapping + 1;
        out.address = location->address;
        out.n_line = MAX(location->line_count, 1);
        vec_push(&locations, out);
        Line line = PERFTOOLS__PROFILES__LINE__INIT;
        for (uint32_t i = 0; i < location->line_count; i++) {
            struct line source = profile->lines.at[location->first_line + i];
            line.function_id = keep_function(writer, &functions, function_ids, source.function);
            line.line = source.number;
            vec_push(&lines, line);
        }
        /* Without a name, pprof would merge all the addresses of a module into one node. */
        if (!location->line_count) {
            AUTO_FREE char *name = profile_address_name(profile, location);
            line.function_id = add_function(&functions, add_string(writer, name));
            vec_push(&lines, line);
        }
    }
    AUTO_FREE Line **line_pointers = pointers_to(&lines);
    Line **next = line_pointers;
    vec_each (location, &locations) {
        location->line = next;
        next += location->n_line;
    }
    Message message = PERFTOOLS__PROFILES__PROFILE__INIT;
    AUTO_FREE Location **location_pointers = pointers_to(&locations);
    message.location = location_pointers;
    AUTO_FREE Function **function_pointers = pointers_to(&functions);
    message.function = function_pointers;
    message.n_location = locations.len;
    message.n_function = functions.len;
    append_message(&writer->head, &message);
}

static void prepare_labels(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    static const Label blank = PERFTOOLS__PROFILES__LABEL__INIT;
    for (uint32_t set = 0; set < profile->label_sets.entries.len; set++) {
        struct labels labels = profile_labels(profile, set);
        vec_push(&writer->first_label, (uint32_t)writer->labels.len);
        for (size_t i = 0; i < labels.len; i++) {
            Label out = blank;
            out.key = keep_string(writer, labels.at[i].key);
            out.str = keep_string(writer, labels.at[i].text);
            out.num = labels.at[i].number;
            out.num_unit = keep_string(writer, labels.at[i].unit);
            vec_push(&writer->labels, out);
        }
    }
    vec_push(&writer->first_label, (uint32_t)writer->labels.len);
    writer->base_label = writer->count_label = blank;
    writer->base_label.key = add_string(writer, LABEL_BASE);
    writer->base_label.str = add_string(writer, "true");
    writer->count_label.key = add_string(writer, LABEL_SAMPLES);
    writer->count_label.num_unit = add_string(writer, "count");
}

static ValueType value_type(struct writer *writer, struct value_type type)
{
    ValueType out = PERFTOOLS__PROFILES__VALUE_TYPE__INIT;
    out.type = keep_string(writer, type.type);
    out.unit = keep_string(writer, type.unit);
    return out;
}

/* This comes last of the head, since it holds the strings. */
static void encode_description(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_VEC VEC(ValueType) types = {0};
    AUTO_VEC VEC(int64_t) comments = {0};
    AUTO_VEC VEC(char *) strings = {0};
    vec_each (type, &profile->types)
        vec_push(&types, value_type(writer, *type));
    CLEANUP(texts_free) text_vec texts = {0};
    comments_write(profile, &texts);
    vec_each (text, &texts)
        vec_push(&comments, add_string(writer, *text));
    ValueType period_type = value_type(writer, profile->period_type);
    vec_each (entry, &writer->strings.entries)
        vec_push(&strings, (char *)entry->bytes);

    Message message = PERFTOOLS__PROFILES__PROFILE__INIT;
    AUTO_FREE ValueType **type_pointers = pointers_to(&types);
    message.sample_type = type_pointers;
    message.n_sample_type = types.len;
    message.default_sample_type = vec_at(&types, profile->default_type).type;
    message.period_type = &period_type;
    message.period = profile->period;
    message.time_nanos = profile->time_nanos;
    message.duration_nanos = profile->duration_nanos;
    message.comment = comments.at;
    message.n_comment = comments.len;
    message.string_table = strings.at;
    message.n_string_table = strings.len;
    append_message(&writer->head, &message);
}

static bool needs_count(const struct writer *writer, const struct sample *sample)
{
    const int64_t *values = profile_values(writer->profile, sample);
    return !writer->profile->omits_counts && writer->in_use.objects != NONE &&
           sample->sampled != sampling_infer_count(values[writer->in_use.objects],
                                                   values[writer->in_use.bytes],
                                                   writer->profile->period);
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Starts a field that has a length, and returns where its content goes. One byte is left for the
 * length. close_field fills that in, and moves the content if the length needs more bytes. */
static uint8_t *open_field(uint8_t *at, unsigned number)
{
    *at = (uint8_t)(number << 3 | DELIMITED);
    return at + 2;
}

static uint8_t *close_field(uint8_t *start, uint8_t *end)
{
    uint8_t length[MAX_FIELD_BYTES];
    size_t size = (size_t)(end - start), more = (size_t)(put_varint(length, size) - length) - 1;
    if (more) {
        memmove(start + more, start, size);
        memcpy(start, length + 1, more);
    }
    start[-1] = length[0];
    return end + more;
}

static uint8_t *put_label(uint8_t *at, const Label *label)
{
    const int64_t fields[] = {label->key, label->str, label->num, label->num_unit};
    uint8_t *start = at = open_field(at, SAMPLE_LABEL);
    for (unsigned i = 0; i < COUNT_OF(fields); i++)
        if (fields[i])
            at = put_varint(put_varint(at, (i + 1) << 3), (uint64_t)fields[i]);
    return close_field(start, at);
}

/* Samples are nearly all of a large profile, and protobuf-c takes several times as long over them.
 */
static void encode_sample(const struct writer *writer, const struct sample *sample, byte_vec *out)
{
    const struct profile *profile = writer->profile;
    const uint32_t *stack = profile_stack(profile, sample),
                   *labels = &writer->first_label.at[sample->labels];
    vec_reserve(out, MAX_FIELD_BYTES * (16 + sample->depth + profile->types.len +
                                        5 * (size_t)(labels[1] - labels[0])));
    uint8_t *whole = open_field(out->at + out->len, PROFILE_SAMPLE), *at = whole, *start;
    if (sample->depth) {
        start = at = open_field(at, SAMPLE_LOCATIONS);
        for (uint32_t i = 0, depth = sample->depth; i < depth; i++)
            at = put_varint(at, stack[i] + 1);
        at = close_field(start, at);
    }
    start = at = open_field(at, SAMPLE_VALUES);
    for (size_t i = 0; i < profile->types.len; i++)
        at = put_varint(at, (uint64_t)profile_values(profile, sample)[i]);
    at = close_field(start, at);
    for (uint32_t i = labels[0]; i < labels[1]; i++)
        at = put_label(at, &writer->labels.at[i]);
    if (sample->is_base)
        at = put_label(at, &writer->base_label);
    if (needs_count(writer, sample)) {
        Label count = writer->count_label;
        count.num = (int64_t)sample->sampled;
        at = put_label(at, &count);
    }
    out->len = (size_t)(close_field(whole, at) - out->at);
}

static size_t count_head_pieces(const struct writer *writer)
{
    return (writer->head.len + PIECE_BYTES - 1) / PIECE_BYTES;
}

static size_t count_pieces(const struct writer *writer)
{
    return count_head_pieces(writer) +
           (writer->profile->samples.len + PIECE_SAMPLES - 1) / PIECE_SAMPLES;
}

static void make_piece(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct writer *writer = context;
    const struct profile *profile = writer->profile;
    AUTO_VEC byte_vec samples = {0};
    struct bytes plain;
    if (index < count_head_pieces(writer)) {
        plain = (struct bytes){writer->head.at + index * PIECE_BYTES,
                               MIN(writer->head.len - index * PIECE_BYTES, PIECE_BYTES)};
    } else {
        size_t first = (index - count_head_pieces(writer)) * PIECE_SAMPLES;
        for (size_t i = first; i < MIN(first + PIECE_SAMPLES, profile->samples.len); i++)
            encode_sample(writer, &profile->samples.at[i], &samples);
        plain = (struct bytes){samples.at, samples.len};
    }
    bool is_large = writer->head.len > PIECE_BYTES || profile->samples.len > SAMPLES_WORTH_SPEED;
    writer->pieces[index] = gzip_pack(plain, is_large, index + 1 == count_pieces(writer));
}

void pprof_write(const struct profile_output *output, FILE *out)
{
    const struct profile *profile = output->profile;
    struct writer writer = {.profile = profile, .in_use = sampling_in_use(profile)};
    size_t strings = profile->strings.entries.len;
    memset(vec_extend(&writer.string_to, strings), 0xff, strings * sizeof(uint32_t));
    add_string(&writer, "");
    /* Samples come last, so that a file which is cut still has the names of those it holds. */
    encode_mappings(&writer);
    encode_locations(&writer);
    prepare_labels(&writer);
    encode_description(&writer);
    size_t count = count_pieces(&writer);
    writer.pieces = alloc_zeroed(count, sizeof *writer.pieces);
    parallel_for(count, make_piece, &writer);
    gzip_write(writer.pieces, count, out);

    alloc_free(writer.pieces);
    intern_free(&writer.strings);
    vec_free(&writer.string_to);
    vec_free(&writer.labels);
    vec_free(&writer.first_label);
    vec_free(&writer.head);
}
