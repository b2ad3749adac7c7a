#include "output/escape.h"

#include "base/alloc.h"
#include "base/text.h"

void put_json_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        /* Nearly all of a large profile is names in plain ASCII, which need no decoding. */
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
               text[plain] != '\\')
            plain++;
        fwrite_unlocked(text, 1, plain, out);
        text += plain;
        if (!*text)
            break;
        uint32_t character = utf8_next(&text);
        char bytes[4];
        if (character == '"' || character == '\\')
            fprintf(out, "\\%c", (char)character);
        else if (is_control_character(character))
            fprintf(out, "\\u%04x", character);
        else
            fwrite(bytes, 1, utf8_put(bytes, character), out);
    }
    putc_unlocked('"', out);
}

void put_markup(FILE *out, const char *text)
{
    static const char special[] = "<>&\"'";
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    AUTO_FREE char *printable = text_printable(text);
    for (const char *next = printable; *next; next++) {
        const char *found = strchr(special, *next);
        if (found)
            fputs(entities[found - special], out);
        else
            putc_unlocked(*next, out);
    }
}

void put_element(FILE *out, const char *start, const char *text, const char *end)
{
    fputs(start, out);
    put_markup(out, text);
    fputs(end, out);
}

size_t text_columns(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += character_width(utf8_next(&text));
    return columns;
}

char *text_shortened(const char *text, size_t columns, bool keep_end)
{
    size_t left = text_columns(text);
    if (left <= columns)
        return text_copy(text);
    columns -= MIN(columns, 2);
    const char *cut = text;
    for (size_t used = 0; *cut;) {
        const char *next = cut;
        size_t step = character_width(utf8_next(&next));
        if (keep_end ? left - used <= columns : used + step > columns)
            break;
        used += step;
        cut = next;
    }
    return keep_end ? text_format("..%s", cut) : text_format("%.*s..", (int)(cut - text), text);
}
