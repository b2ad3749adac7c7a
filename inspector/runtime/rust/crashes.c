/* A panic passes a pointer to its core::panic::Location from frame to frame. That is a constant of
 * the binary: the file's name and its length, and then the line and the column in 32 bits each. */
#include "runtime/rust/crashes.h"

#include "base/text.h"
#include "base/units.h"

/* From `abort` out to the function that panicked, a panic takes about a dozen frames. */
enum { FRAMES_OF_A_PANIC = 16, MAX_STACK_SEARCHED = 4096, MAX_FILE_LEN = 1024 };
/* One pointer to a location may be left over from an earlier call. */
enum { MIN_POINTERS = 2 };

struct location_search {
    struct image image;
    struct map pointers; /* from a location to how many were seen, less one */
    uint64_t best;
    uint32_t most;
};

/* Returns a new string, or null unless a location is at the address. */
static char *read_location(struct image image, uint64_t address)
{
    uint64_t file, length, place;
    if (address % WORD || !image_word(image, address, &file) ||
        !image_word(image, address + WORD, &length) || length > MAX_FILE_LEN ||
        !image_word(image, address + 2 * WORD, &place) || !(uint32_t)place || !(place >> 32))
        return NULL;
    AUTO_FREE char *text = image_text(image, file);
    if (!text || strlen(text) < length)
        return NULL;
    text[length] = '\0';
    return ends_with(text, ".rs")
               ? text_format("%s:%u:%u", text, (unsigned)place, (unsigned)(place >> 32))
               : NULL;
}

static bool count_pointer(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct location_search *search = context;
    AUTO_FREE char *location = read_location(search->image, words[0]);
    uint32_t count = location ? ++*map_at(&search->pointers, words[0]) + 1 : 0;
    if (count > search->most) {
        search->most = count;
        search->best = words[0];
    }
    return true;
}

static bool is_in_any(const struct dying_thread *dying, const char *part)
{
    for (size_t i = 0; i < dying->frame_count && !dying->frames[i].own.name; i++)
        if (strstr(dying->frames[i].function, part))
            return true;
    return false;
}

static struct last_words last_words(const struct dying_thread *dying)
{
    if (is_in_any(dying, "handle_alloc_error"))
        return (struct last_words){.kind = WORDS_NO_MEMORY};
    bool is_panic = is_in_any(dying, "panicking::") || is_in_any(dying, "rust_panic"),
         lacks_names = false;
    struct location_search search = {.image = dying->image};
    for (size_t i = 0; i < MIN(dying->frame_count, FRAMES_OF_A_PANIC); i++) {
        const struct named_frame *frame = &dying->frames[i];
        if (frame->own.name && *frame->own.name)
            break;
        lacks_names |= frame->own.name != NULL;
        if (frame->state.top - frame->state.bottom <= MAX_STACK_SEARCHED)
            memory_scan(search.image.memory, (struct range){frame->state.bottom, frame->state.top},
                        count_pointer, &search);
    }
    map_free(&search.pointers);
    if (!is_panic && !(lacks_names && search.most >= MIN_POINTERS))
        return (struct last_words){0};
    return (struct last_words){
        .kind = is_in_any(dying, "capacity_overflow") ? WORDS_IMPOSSIBLE_SIZE : WORDS_PANIC,
        .subject =
            is_in_any(dying, "capacity_overflow") ? NULL : read_location(search.image, search.best),
        .is_guess = !is_panic};
}

static bool owns_function(const char *name, const char *file)
{
    static const char *const prefixes[] = {
        "core::",        "<core::",  "alloc::",     "<alloc::",   "<std::",
        "__rust",        "__rdl_",   "__rg_",       "rust_panic", "rust_begin_unwind",
        "panic_abort::", "rust_oom", "hashbrown::", NULL};
    return starts_with_any(name, prefixes) || starts_with(file, "/rustc/") ||
           starts_with(file, "library/");
}

const struct crash_rules rust_crashes = {owns_function, last_words};
