/* Guesses at vectors and strings from their words alone. */
#include "base/units.h"
#include "runtime/cxx/cxx.h"

/* libstdc++'s string, from GCC 5 on, is _M_p, _M_string_length, and two words that hold either
 * _M_local_buf or, in the first of them, _M_allocated_capacity. */
enum { LOCAL_BUFFER_BYTES = 16 };
enum { SECOND_WORD = 1 << 1, THIRD_WORD = 1 << 2, FOURTH_WORD = 1 << 3 };

/* Where objects have no headers, the end of one is the start of the next. A vector keeps its start,
 * the end of its elements and the end of its buffer. An iterator of a deque keeps its place, and
 * the start and the end of its block. A pair alone proves nothing: that is any array of pointers,
 * and a rule on pairs called thousands of live Python objects lost. */
static unsigned find_ends(const struct pointer_context *pointer)
{
    const uint64_t *word = pointer->word;
    uint64_t start = pointer->target.start, size = pointer->target.size, end = start + size;
    if (!pointer->after)
        return 0;
    /* The links of a node lead to its neighbours, which have its own size. */
    if (size == pointer->source_size && (word[1] == start || word[1] == end))
        return 0;
    bool is_vector = pointer->after >= 2 && word[2] == end && word[1] - start <= size;
    if (is_vector)
        return word[1] == end ? SECOND_WORD | THIRD_WORD : THIRD_WORD;
    bool is_iterator = pointer->before && word[1] == end && word[-1] - start < size;
    return is_iterator ? SECOND_WORD : 0;
}

static void find_buffer(const struct pointer_context *pointer, struct word_pattern *pattern)
{
    struct sequence vector = sequence_decode(SHAPE_RANGE, pointer->word, 1),
                    string = sequence_decode(SHAPE_STRING, pointer->word, 1);
    if (string.length <= string.capacity && string.capacity >= LOCAL_BUFFER_BYTES &&
        heap_object_fits(pointer->target, string.capacity + 1)) {
        pattern->content = BUFFER_OF_TEXT;
        pattern->used = string.length;
        pattern->unused |= FOURTH_WORD;
    } else if (vector.length <= vector.capacity &&
               heap_object_fits(pointer->target, vector.capacity)) {
        pattern->content = BUFFER_OF_ELEMENTS;
        pattern->used = vector.length;
    }
}

static bool is_short_string(const struct pointer_context *pointer)
{
    return pointer->after >= 3 && pointer->word[0] == pointer->address + 2 * WORD &&
           pointer->word[1] < LOCAL_BUFFER_BYTES;
}

struct word_pattern cxx_match_words(const struct pointer_context *pointer)
{
    struct word_pattern pattern = {0};
    if (pointer->target.size)
        pattern.ends = find_ends(pointer);
    if (pointer->target.size && pointer->after >= 2)
        find_buffer(pointer, &pattern);
    if (is_short_string(pointer))
        pattern.unused |= THIRD_WORD | FOURTH_WORD;
    return pattern;
}
