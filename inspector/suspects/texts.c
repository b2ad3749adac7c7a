#include "suspects/texts.h"

#include <ctype.h>
#include <stdio.h>

#include "suspects/shape.h"

enum {
    BYTES_READ = 2048,
    MIN_NAME = 4,
    /* Numbers and hashes make shorter runs of letters by chance. */
    MIN_EMBEDDED_NAME = 6,
    MAX_SHOWN = 48,
    MAX_OBJECTS_READ = 2000,
    MAX_TARGETS = 96,
    /* A small object that is mostly text is a string, and not a struct with a buffer in it. */
    MAX_STRING_OBJECT = 256,
    MIN_SHARING_PREFIX = 60, /* percent */
};

struct run {
    const char *start;
    size_t length;
    bool is_whole; /* A null byte ends it. */
};

/* Pointers are blanked, since their bytes are often letters. Returns the number of bytes read. */
static size_t read_without_pointers(struct image image, struct range range, uint64_t *words)
{
    size_t count = MIN(range.end - range.start, BYTES_READ) / WORD;
    if (!memory_read(image.memory, range.start, words, count * WORD))
        return 0;
    for (size_t i = 0; i < count; i++) {
        enum word_sort sort = word_sort_of(image.scope, NULL, words[i]);
        if (words[i] > UINT32_MAX && (sort == WORD_POINTER || sort == WORD_CONSTANT))
            words[i] = 0;
    }
    return count * WORD;
}

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* Finds the next run of printable bytes from `*at` on, without a length or a flag before it.
 * `has_header` says that the pointers to these bytes do not point at the first. */
static bool next_run(const char *bytes, size_t size, bool has_header, size_t *at, struct run *run)
{
    while (*at < size && !isalnum((unsigned char)bytes[*at]) &&
           !(bytes[*at] && strchr("/.{<", bytes[*at])))
        ++*at;
    size_t start = *at;
    while (*at < size && is_printable(bytes[*at]))
        ++*at;
    *run = (struct run){bytes + start, *at - start, *at < size && !bytes[*at]};
    /* A byte before a short string may hold its length, alone or above three bits of flags. */

    if (run->length > 1 && (start % WORD || has_header) &&
        ((size_t)bytes[start] == run->length - 1 || (size_t)bytes[start] == (run->length - 1) << 3))
        *run = (struct run){run->start + 1, run->length - 1, run->is_whole};
    return run->length;
}

/* Words have vowels and few changes of case, and random bytes have neither. */
static bool reads_like_words(struct run run)
{
    size_t letters = 0, vowels = 0, odd = 0, changes = 0;
    bool is_one_letter = true;
    for (size_t i = 0; i < run.length; i++) {
        unsigned char byte = (unsigned char)run.start[i],
                      before = (unsigned char)run.start[i - (i > 0)];
        letters += isalpha(byte) != 0;
        vowels += strchr("aeiouyAEIOUY", byte) != NULL;
        odd += !isalnum(byte) && !strchr("_-.:/@ ,=\"", byte);
        changes += isupper(byte) && (islower(before) || isdigit(before));
        is_one_letter &= byte == before;
    }
    return letters >= 3 && vowels && !is_one_letter && 8 * odd <= run.length &&
           5 * changes <= run.length;
}

struct candidate {
    char text[MAX_SHOWN + sizeof "..."];
    int score;
};

struct visit {
    uint32_t object;
    int score, hops;
    bool is_interior;
};

struct name_search {
    const struct graph *graph;
    struct candidate best[MAX_TEXTS];
};

/* Returns the length of the start that two texts have in common. */
static size_t common_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* One name stands for those that differ from it only in their ends, such as in a number. */
static void offer(struct name_search *self, struct candidate offered)
{
    for (size_t i = 0; i < MAX_TEXTS; i++) {
        const char *known = self->best[i].text;
        if (!*known || (2 * common_length(known, offered.text) < strlen(known) &&
                        !strstr(known, offered.text)))
            continue;
        if (offered.score <= self->best[i].score)
            return;
        memmove(self->best + i, self->best + i + 1, (MAX_TEXTS - 1 - i) * sizeof offered);
        self->best[MAX_TEXTS - 1] = (struct candidate){0};
        break;
    }
    for (size_t i = 0; i < MAX_TEXTS; i++) {
        struct candidate other = self->best[i];
        if (!*other.text || offered.score > other.score) {
            self->best[i] = offered;
            offered = other;
        }
        if (!*offered.text)
            return;
    }
}

/* A name is near, is the object's own, and is a string by itself. */
static void read_names(struct name_search *self, struct visit visit)
{
    enum { IS_A_STRING = 3, IS_WHOLE = 1, IS_SHORT = 1, IS_IN_A_BLOCK = -4 };
    uint64_t words[BYTES_READ / WORD];
    struct range range = index_range(&self->graph->index, visit.object);
    size_t size = read_without_pointers(graph_image(self->graph), range, words);
    struct run run;
    for (size_t at = 0; next_run((const char *)words, size, visit.is_interior, &at, &run);) {
        bool is_a_string = size <= MAX_STRING_OBJECT && 4 * run.length >= size;
        bool is_first_line = run.start == (const char *)words && run.length <= MAX_SHOWN;
        if (run.length < (is_a_string ? MIN_NAME : MIN_EMBEDDED_NAME) || !reads_like_words(run))
            continue;
        struct candidate candidate = {
            .score = visit.score + (is_a_string || is_first_line) * IS_A_STRING +
                     run.is_whole * IS_WHOLE + (run.length <= MAX_SHOWN) * IS_SHORT +
                     (range.end - range.start > BYTES_READ && !is_first_line) * IS_IN_A_BLOCK};
        /* The end of a path says more than its start. */
        bool keeps_end =
            run.length > MAX_SHOWN && is_a_string && memchr(run.start, '/', run.length);
        snprintf(candidate.text, sizeof candidate.text, "%s%.*s%s", keeps_end ? "..." : "",
                 (int)MIN(run.length, MAX_SHOWN),
                 run.start + (keeps_end ? run.length - MAX_SHOWN : 0),
                 run.length > MAX_SHOWN && !keeps_end ? "..." : "");
        offer(self, candidate);
    }
}

void texts_find_names(struct texts *texts, const struct graph *graph, const u32_vec *objects,
                      const uint64_t *contents, bool stays_inside, struct intern *strings)
{
    enum { FOR_A_HOP = 2, FOR_SHARING = 3, HOPS = 2, MAX_BEHIND = 2 };
    struct name_search self = {.graph = graph};
    CLEANUP(map_free) struct map seen = {0};
    AUTO_VEC VEC(struct visit) queue = {0};
    vec_each (object, objects)
        if (map_add(&seen, *object))
            vec_push(&queue, {.object = *object});
    for (size_t i = 0; i < queue.len; i++) {
        struct visit each = queue.at[i];
        read_names(&self, each);
        size_t targets = 0;
        graph_each_edge (edge, graph, each.object) {
            uint32_t target = edge_target(*edge);
            if (each.hops == HOPS || queue.len == MAX_OBJECTS_READ || targets++ == MAX_TARGETS)
                break;
            if (edge_strength(*edge) != EDGE_DOUBTFUL &&
                bits_has(contents, target) == stays_inside && map_add(&seen, target))
                vec_push(&queue,
                         {target,
                          each.score - FOR_A_HOP -
                              (!stays_inside && graph->owner[target] != each.object) * FOR_SHARING,
                          each.hops + 1, edge_strength(*edge) == EDGE_INTERIOR});
        }
    }
    texts->exists |= *self.best[0].text != '\0';
    for (size_t i = 0; strings && i < MAX_TEXTS && *self.best[i].text &&
                       self.best[i].score >= self.best[0].score - MAX_BEHIND;
         i++)
        texts->names[i] = intern_copy(strings, self.best[i].text);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct candidate *)left)->text, ((const struct candidate *)right)->text);
}

void texts_find_prefix(struct texts *texts, struct image image, const range_vec *samples,
                       struct intern *strings)
{
    enum { MAX_PREFIX = 24 };
    AUTO_VEC VEC(struct candidate) firsts = {0};
    vec_each (sample, samples) {
        uint64_t words[BYTES_READ / WORD];
        size_t size = read_without_pointers(image, *sample, words), at = 0;
        struct run run;
        while (next_run((const char *)words, size, false, &at, &run) &&
               run.length < MIN_EMBEDDED_NAME)
            continue;
        struct candidate first = {0};
        memcpy(first.text, run.start, MIN(run.length, MAX_PREFIX));
        vec_push(&firsts, first);
    }
    /* Once they are sorted, what a run of them has in common is what its two ends have. */
    vec_sort(&firsts, by_text);
    size_t needed = (firsts.len * MIN_SHARING_PREFIX + 99) / 100, longest = 0, best = 0;
    for (size_t i = 0; needed && i + needed <= firsts.len; i++) {
        size_t length = common_length(firsts.at[i].text, firsts.at[i + needed - 1].text);
        best = length > longest ? i : best;
        longest = MAX(longest, length);
    }
    const char *text = longest ? firsts.at[best].text : "";
    if (longest < MIN_NAME || !memcmp(text, text + 1, longest - 1))
        return;
    texts->exists = true;
    if (strings)
        texts->prefix = intern_take(strings, text_copy_n(text, longest));
}
