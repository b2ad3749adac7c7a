#include "runtime/last_words.h"

#include "base/text.h"

/* A sentence has room for no more. */
enum { MAX_MESSAGE_LEN = 300 };

bool dying_is_in(const struct dying_thread *dying, const char *function)
{
    for (size_t i = 0; i < dying->frame_count; i++)
        if (!strcmp(dying->frames[i].function, function))
            return true;
    return false;
}

static bool is_constant(const struct dying_thread *dying, const char *text)
{
    const struct module *searched = NULL;
    for (size_t i = 0; i < dying->frame_count; i++) {
        const struct module *module = dying->frames[i].module;
        if (module && module != searched && module->binary &&
            elf_file_has_constant(module->binary->file, text))
            return true;
        searched = module;
    }
    return false;
}

void last_words_offer(struct last_words *words, const struct dying_thread *dying, char *text)
{
    if (text && *text && (dying->shows_contents || is_constant(dying, text))) {
        words->message = text;
        return;
    }
    words->is_withheld = text && *text;
    alloc_free(text);
}

char *dying_text(const struct dying_thread *dying, uint64_t address)
{
    char text[MAX_MESSAGE_LEN];
    if (!memory_string(dying->image.memory, address, text, sizeof text))
        return NULL;
    return text_as_utf8(text, strlen(text) - ends_with(text, "\n"));
}
