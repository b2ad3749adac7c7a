#include "heap/tcmalloc/google_samples.h"

#include "base/units.h"
#include "heap/module_search.h"

/* A record starts with a lock, a link to the next, a link that is null while its object is live,
 * and a number that grows with each sample. A recorder is the head of that list, and then a record
 * whose third word is never null. */
enum { NEXT = 1, DEAD = 2, HANDLE = 3, RECORD_WORDS = 79, RECORDER_DEAD = 3 };
/* At the usual period, this many records stand for a heap of 8 TiB. */
enum { MAX_RECORDS = 1 << 22 };
/* A program that switches sampling off as it starts, as MongoDB does, has taken a few samples. */
enum { MAX_SAMPLES_WHEN_OFF = 7 };

/* Indexes of words. The frames follow the depth. A `proxy` of 0 means that there is none. */
static const struct record_layout {
    uint8_t proxy, requested, allocated, weight, time, address, depth;
} layouts[] = {
    {4, 5, 8, 75, 76, 78, 10}, /* Of 2024, as in MongoDB 8. */
    {0, 4, 7, 9, 10, 12, 13},  /* Of 2026. */
};

static const char *const period_symbols[] = {
    "_ZN8tcmalloc17tcmalloc_internal10Parameters22profile_sampling_rate_E",
    "_ZN8tcmalloc17tcmalloc_internal10Parameters26profile_sampling_interval_E"};

static bool read_record(const struct memory *memory, uint64_t address, uint64_t *words)
{
    return google_is_metadata(address) && address % WORD == 0 &&
           memory_read(memory, address, words, RECORD_WORDS * WORD);
}

static bool decode(const struct record_layout *at, const uint64_t *words,
                   struct tcmalloc_sample *sample)
{
    enum { TICKS_IN_NANOSECOND = 4, SMALLEST_PAGE = 4096 };
    *sample = (struct tcmalloc_sample){.address = words[at->address],
                                       .requested = words[at->requested],
                                       .allocated = words[at->allocated],
                                       .weight = words[at->weight],
                                       .time = words[at->time] * 1000000000 +
                                               (uint32_t)words[at->time + 1] / TICKS_IN_NANOSECOND,
                                       .depth = words[at->depth]};
    if (sample->depth > MAX_SAMPLE_DEPTH || sample->requested > sample->allocated ||
        !sample->allocated || sample->allocated >= 1ULL << 47 || !sample->weight ||
        sample->weight >= 1ULL << 48 || !sample->address || sample->address % SMALLEST_PAGE ||
        sample->address >= ADDRESS_LIMIT || !words[HANDLE])
        return false;
    memcpy(sample->frames, words + at->depth + 1, sample->depth * WORD);
    return true;
}

bool google_read_sample(const struct tcmalloc *self, const struct memory *memory, uint64_t record,
                        struct tcmalloc_sample *sample, uint64_t *proxy)
{
    const struct record_layout *at = &layouts[self->sample_layout];
    uint64_t words[RECORD_WORDS];
    if (!read_record(memory, record, words) || words[DEAD] || !decode(at, words, sample))
        return false;
    *proxy = at->proxy ? words[at->proxy] : 0;
    return true;
}

/* Records are only ever added, and at the head. So a reader that is overtaken misses none. */
bool google_each_sample(const struct tcmalloc *self, const struct memory *memory, uint64_t list,
                        sample_visitor *visit, void *context)
{
    uint64_t words[RECORD_WORDS], at, passed = 0;
    bool is_whole = memory_uint(memory, list, WORD, &at);
    for (uint64_t count = 1; at; at = words[NEXT], count++) {
        struct tcmalloc_sample sample;
        if (at == passed || count > MAX_RECORDS || !read_record(memory, at, words))
            return false;
        /* This is Brent's test for a circle. */
        passed = count & (count - 1) ? passed : at;
        if (words[DEAD])
            continue;
        if (decode(&layouts[self->sample_layout], words, &sample))
            visit(context, &sample);
        else
            is_whole = false;
    }
    return is_whole;
}

struct recorder {
    uint64_t head, newest, records, live, least_weight;
};

struct search {
    struct tcmalloc *self;
    struct recorder found[2];
    size_t count;
};

/* A record keeps its fields when its object is freed, so any record shows the layout. */
static bool match_recorder(void *context, uint64_t address, const uint64_t *words)
{
    struct search *search = context;
    const struct memory *memory = &search->self->heap.scope->target->memory;
    struct recorder recorder = {.head = address, .least_weight = UINT64_MAX};
    struct tcmalloc_sample sample;
    uint64_t record[RECORD_WORDS];
    if (!google_is_metadata(words[0]) || words[1 + NEXT] ||
        !(words[RECORDER_DEAD] == address + WORD || google_is_metadata(words[RECORDER_DEAD])) ||
        !read_record(memory, words[0], record))
        return true;
    unsigned layout = 0;
    while (layout < COUNT_OF(layouts) && !decode(&layouts[layout], record, &sample))
        layout++;
    if (layout == COUNT_OF(layouts))
        return true;
    CLEANUP(map_free) struct map seen = {0};
    for (uint64_t at = words[0];
         seen.len < MAX_RECORDS && map_add(&seen, at) && read_record(memory, at, record);
         at = record[NEXT]) {
        if (!decode(&layouts[layout], record, &sample))
            continue;
        recorder.records++;
        recorder.live += !record[DEAD];
        recorder.newest = MAX(recorder.newest, record[HANDLE]);
        recorder.least_weight = MIN(recorder.least_weight, sample.weight);
    }
    search->self->sample_layout = layout;
    search->found[search->count++] = recorder;
    return search->count < COUNT_OF(search->found);
}

/* The list of the peak is a copy of what was live on the other at some time. So the other has the
 * newest sample, and no fewer records. If both are equal in that, it has only lost live ones since.
 */
static bool is_of_peak(struct recorder one, struct recorder other)
{
    if (one.newest != other.newest)
        return one.newest < other.newest;
    return one.records != other.records ? one.records < other.records : one.live > other.live;
}

void google_find_sampling(struct tcmalloc *self, struct module *module, struct range variables)
{
    const struct heap_scope *scope = self->heap.scope;
    struct search search = {.self = self};
    memory_scan(&scope->target->memory, variables, match_recorder, &search);
    bool swaps = search.count == 2 && is_of_peak(search.found[0], search.found[1]);
    struct recorder main = search.found[swaps];
    self->samples = main.head;
    self->peak_samples = search.found[!swaps].head;
    for (size_t i = 0; i < COUNT_OF(period_symbols) && !self->period_variable; i++)
        self->period_variable = module_symbol(scope, module, period_symbols[i]);
    /* A sample's weight is the period, and what its request took beyond the sampling point. */
    self->period = self->period_variable
                       ? memory_pointer(&scope->target->memory, self->period_variable)
                   : main.records ? main.least_weight
                                  : 0;
    bool is_off = self->period_variable && !self->period && main.live <= MAX_SAMPLES_WHEN_OFF;
    if (!self->period && main.records)
        self->period = main.least_weight;
    self->heap.profiling = is_off      ? PROFILING_OFF
                           : main.head ? PROFILING_ON
                                       : PROFILING_NEVER_ACTIVE;
}
