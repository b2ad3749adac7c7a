#include "output/paragraphs.h"

#include "base/text.h"
#include "output/escape.h"

enum { KEY_COLUMNS = 11 };

void gap_print(struct output_style style, FILE *out)
{
    if (!style.is_html)
        fputc('\n', out);
}

void paragraph_print(const char *text, size_t indent, struct output_style style, FILE *out)
{
    if (style.is_html) {
        put_element(out, "<p>", text, "</p>\n");
        return;
    }
    AUTO_FREE char *printable = text_printable(text);
    size_t column = indent;
    for (const char *word = printable; *word;) {
        size_t length = strcspn(word + 1, " ") + 1;
        if (style.width && column > indent && column + length > style.width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
            word++;
            length--;
        }
        fwrite(word, 1, length, out);
        column += length;
        word += length;
    }
    fputc('\n', out);
}

void facts_print(const note_vec *notes, struct output_style style, FILE *out)
{
    vec_each (note, notes) {
        if (note->level != LEVEL_FACT || note->code == NOTE_FOR_MACHINES)
            continue;
        size_t key = strspn(note->text, "abcdefghijklmnopqrstuvwxyz0123456789_ ");
        key = starts_with(note->text + key, ": ") ? key + 2 : 0;
        if (style.is_html) {
            fprintf(out, "<p class=\"fact\"><b>%.*s</b>", (int)key, note->text);
            put_element(out, "", note->text + key, "</p>\n");
            continue;
        }
        if (key)
            fprintf(out, "%-*.*s", KEY_COLUMNS, (int)key, note->text);
        paragraph_print(note->text + key, key ? MAX(key, KEY_COLUMNS) : 0, style, out);
    }
}
