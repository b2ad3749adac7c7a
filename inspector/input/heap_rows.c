#include "input/heap_rows.h"

#include "base/text.h"
#include "profile/sampling.h"

/* Bounds the inlined functions at one address. */
enum { MAX_INLINED = 1024 };

/* Tells whether "--" ends just before `at` and separates two names, unlike that of "operator--". */
static bool follows_separator(const char *joined, const char *at)
{
    bool is_operator = at - joined >= 10 && starts_with(at - 10, "operator--");
    return at - joined > 2 && starts_with(at - 2, "--") && *at != '-' && !is_operator;
}

/* jeprof joins the names of inlined functions with "--", outermost first. */
static void name_location(struct heap_rows *self, struct location *location, const char *joined)
{
    struct profile *profile = self->profile;
    location->first_line = (uint32_t)profile->lines.len;
    for (const char *end = joined + strlen(joined);
         end > joined && location->line_count < MAX_INLINED;) {
        const char *start = end - 1;
        while (start > joined && !follows_separator(joined, start))
            start--;
        struct function function = {
            .name = profile_string_n(profile, start, length_without_address(start, end))};
        function.system_name = function.name;
        vec_push(&profile->lines, {profile_add_function(profile, function), 0});
        location->line_count++;
        end = start > joined ? start - 2 : joined;
    }
}

static uint32_t add_location(struct heap_rows *self, uint64_t address)
{
    struct location location = {.address = address ? address - 1 : 0, .mapping = NONE};
    /* jeprof subtracts one from every address but a stack's first. */
    uint32_t symbol = map_get(&self->symbol_of_address, location.address);
    if (symbol == NONE)
        symbol = map_get(&self->symbol_of_address, address);
    if (symbol != NONE)
        name_location(self, &location, profile_text(self->profile, symbol));
    vec_push(&self->profile->locations, location);
    return (uint32_t)self->profile->locations.len - 1;
}

bool heap_rows_begin_stack(struct heap_rows *self, const char *text)
{
    struct profile *profile = self->profile;
    heap_rows_end_stack(self);
    self->stack = (struct sample){.first_frame = (uint32_t)profile->frames.len};
    self->has_stack = true;
    self->is_from_comments = false;
    for (; *text; self->stack.depth++) {
        uint64_t address;
        if (self->stack.depth == MAX_STACK_DEPTH || !take_address(&text, &address))
            return false;
        uint32_t *location = map_at(&self->location_of_address, address);
        if (*location == NONE)
            *location = add_location(self, address);
        vec_push(&profile->frames, *location);
    }
    return true;
}

uint32_t heap_rows_name_thread(struct heap_rows *self, uint64_t thread, const char *name)
{
    uint32_t *labels = map_at(&self->labels_of_thread, thread);
    if (*labels == NONE || *name)
        *labels = profile_thread_labels(self->profile, thread, name, "");
    return *labels;
}

/* Turns a row's sampled counts into estimates, as the format's own tool does. */
static void scale_row(const struct heap_rows *self, const struct row *row, double scaled[4])
{
    for (size_t i = 0; i < 4; i += 2) {
        double objects = (double)row->counts[i], bytes = (double)row->counts[i + 1];
        double period = (double)self->profile->period;
        if (self->is_legacy) {
            scaled[i] = pprof_estimate(objects, objects, bytes, period);
            scaled[i + 1] = pprof_estimate(bytes, objects, bytes, period);
            continue;
        }
        scaled[i] = objects * jeprof_scale(objects, bytes, period);
        scaled[i + 1] = bytes * jeprof_scale(objects, bytes, period);
        /* At a period of 1 every object is counted, so the row needs no scaling. But jemalloc 5.3
         * lowers the bytes of the smallest objects, so that jeprof's formula restores them. Such a
         * row is known by bytes that are no multiple of 8, as every size class is. */
        bool was_lowered = row->counts[i + 1] % 8 && bytes < 32 * objects;
        if (self->profile->period == 1) {
            scaled[i] = was_lowered ? round(scaled[i]) : objects;
            scaled[i + 1] = was_lowered ? 8 * round(scaled[i + 1] / 8) : bytes;
        }
    }
}

/* The bounds allow for rounding: half an object, or at a period of 1, half of 8 bytes. */
static void add_to_sums(const struct heap_rows *self, const struct row *row, struct row_sums *sums)
{
    double objects = (double)row->counts[0], bytes = (double)row->counts[1], scaled[4],
           period = (double)self->profile->period;
    scale_row(self, row, scaled);
    sums->objects += objects;
    sums->bytes += bytes;
    sums->least += period > 1 ? bytes * jeprof_scale(objects - 0.5, bytes, period) : scaled[1] - 4;
    sums->most += period > 1 ? bytes * jeprof_scale(objects + 0.5, bytes, period) : scaled[1] + 4;
}

/* Tells whether some rows account for their total. Up to jemalloc 5.2, the rows add up as they are
 * written. From 5.3 on only their estimates do, within the rounding and a ten-thousandth.
 *
 * With few samples that rounding is wide, and could hide a lost stack. So the written bytes must
 * also come near: joining rows hardly ever raises them, and a fifth is allowed for that. */
static bool sums_reach(const struct heap_rows *self, const struct row_sums *sums,
                       const struct row *total)
{
    struct row_sums of_total = {0};
    add_to_sums(self, total, &of_total);
    if (sums->objects >= of_total.objects && sums->bytes >= of_total.bytes)
        return true;
    return !self->is_legacy && of_total.least <= 1.0001 * sums->most &&
           of_total.most >= 0.9999 * sums->least && of_total.bytes <= 1.2 * sums->bytes;
}

static void add_sample(struct heap_rows *self, const struct row *row, const double values[4])
{
    struct sample sample = self->stack;
    sample.labels = row->thread == ALL_THREADS ? 0 : heap_rows_name_thread(self, row->thread, "");
    sample.sampled = row->counts[0];
    self->accumulates |= row->counts[2] != 0;
    sampling_fill_values(profile_add_sample(self->profile, sample), ACCUM_TYPES,
                         (struct weights){values[0], values[1]},
                         (struct weights){values[2], values[3]}, self->carry);
}

/* The t* row sets the stack's estimate, as in jeprof, and the threads' rows share it out. */
void heap_rows_end_stack(struct heap_rows *self)
{
    const struct row *whole = NULL;
    double total[4] = {0}, shares[4] = {0}, scaled[4];
    vec_each (row, &self->rows) {
        self->has_gap |= whole && row->thread == ALL_THREADS;
        whole = row->thread == ALL_THREADS ? row : whole;
        scale_row(self, row, scaled);
        for (size_t i = 0; i < 4; i++)
            (row->thread == ALL_THREADS ? total : shares)[i] += scaled[i];
    }
    self->has_gap |= self->has_stack && !self->rows.len;
    self->lists_threads |= self->rows.len > 1;
    self->has_stack = false;
    if (whole)
        add_to_sums(self, whole, &self->sums);
    /* If the threads' rows cannot share out some value, the t* row becomes the only sample. */
    bool by_thread = true;
    for (size_t i = 0; whole && i < 4; i++)
        by_thread &= shares[i] > 0 || !(total[i] > 0);
    vec_each (row, &self->rows) {
        if ((row->thread == ALL_THREADS) == by_thread ||
            !(row->counts[0] | row->counts[1] | row->counts[2]))
            continue;
        scale_row(self, row, scaled);
        for (size_t i = 0; by_thread && whole && i < 4; i++)
            scaled[i] = shares[i] > 0 ? total[i] * (scaled[i] / shares[i]) : 0;
        add_sample(self, row, scaled);
    }
    self->rows.len = 0;
}

/* `text` is what follows the address in "# 0x401100 main.fill+0x20 /src/main.go:9". */
static uint32_t add_commented_location(struct profile *profile, uint64_t address, const char *text)
{
    const char *file = text + strcspn(text, " \t"), *colon = strrchr(file, ':');
    const char *plus = memrchr(text, '+', (size_t)(file - text));
    struct function function = {
        .name = profile_string_n(profile, text, (size_t)((plus ? plus : file) - text))};
    file = skip_space(file);
    function.file = colon ? profile_string_n(profile, file, (size_t)(colon - file)) : 0;
    vec_push(&profile->locations, {address, NONE, (uint32_t)profile->lines.len, *text != '\0'});
    vec_push(&profile->lines, {profile_add_function(profile, function),
                               colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0});
    return (uint32_t)profile->locations.len - 1;
}

void heap_rows_add_comment(struct heap_rows *self, const char *comment)
{
    const char *text = skip_space(comment + 1);
    uint64_t address, key = hash_bytes(text, strlen(text));
    if (!self->has_stack || !starts_with(text, "0x") || !take_address(&text, &address))
        return;
    if (!self->is_from_comments) {
        self->profile->frames.len = self->stack.first_frame;
        self->stack.depth = 0;
        self->is_from_comments = true;
    }
    uint32_t *location = map_at(&self->location_of_comment, key);
    if (*location == NONE)
        *location = add_commented_location(self->profile, address, text);
    if (self->stack.depth < MAX_STACK_DEPTH) {
        vec_push(&self->profile->frames, *location);
        self->stack.depth++;
    }
}

bool heap_rows_stack_is_whole(const struct heap_rows *self)
{
    struct row_sums threads = {0};
    if (!self->has_stack || self->is_legacy)
        return true;
    for (size_t i = 1; i < self->rows.len; i++)
        add_to_sums(self, &self->rows.at[i], &threads);
    return self->rows.len == 1 ? !self->lists_threads
                               : self->rows.len && sums_reach(self, &threads, self->rows.at);
}

bool heap_rows_reach(const struct heap_rows *self, const struct row *header)
{
    return sums_reach(self, &self->sums, header);
}

bool heap_rows_exceed(const struct heap_rows *self, const struct row *header)
{
    struct row_sums total = {0};
    add_to_sums(self, header, &total);
    return total.bytes > 0 && self->sums.bytes > total.bytes && self->sums.least > total.most;
}

void heap_rows_free(struct heap_rows *self)
{
    map_free(&self->location_of_address);
    map_free(&self->location_of_comment);
    map_free(&self->labels_of_thread);
    map_free(&self->symbol_of_address);
    vec_free(&self->rows);
}
