#include "output/page.h"

#include "output/escape.h"
#include "output/flame.h"

enum { WARNINGS_IN_VIEW = 2 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'; script-src 'unsafe-inline'\">\n";

/* Writes those of the levels from `first` to `last`, so that they leave room for the answer. */
static void put_notes(const note_vec *notes, enum note_level first, enum note_level last,
                      const char *start, FILE *out)
{
    size_t count = 0, said = 0;
    vec_each (note, notes)
        count += note->level >= first && note->level <= last;
    for (enum note_level level = first; level <= last; level++) {
        vec_each (note, notes) {
            if (note->level != level)
                continue;
            if (said++ == WARNINGS_IN_VIEW && count > said)
                fprintf(out, "<details><summary>%zu more warnings</summary>\n", count - said + 1);
            put_element(out, start, note->text, "</p>\n");
        }
    }
    if (count > WARNINGS_IN_VIEW + 1)
        fputs("</details>\n", out);
}

void page_begin(const char *title, const note_vec *notes, FILE *out)
{
    fprintf(out, "%s<style>%s</style>\n", head, page_style);
    put_element(out, "<title>", title, "</title></head>\n<body class=\"page\">\n");
    put_element(out, "<h1>", title, "</h1>\n");
    if (!notes_are_partial(notes))
        return;
    fputs("<div class=\"partial\" role=\"alert\"><b>Partial result: some memory is missing from "
          "these figures.</b>\n",
          out);
    put_notes(notes, LEVEL_PARTIAL, LEVEL_PARTIAL, "<p>", out);
    fputs("</div>\n", out);
}

void page_answer(const text_vec *sentences, FILE *out)
{
    if (!sentences->len)
        return;
    fputs("<ul class=\"answer\">\n", out);
    vec_each (sentence, sentences)
        put_element(out, "<li>", *sentence, "</li>\n");
    fputs("</ul>\n", out);
}

void page_warnings(const note_vec *notes, FILE *out)
{
    put_notes(notes, LEVEL_WARNING, LEVEL_SYMBOLS, "<p class=\"warning\">Warning: ", out);
}

void page_end(FILE *out)
{
    fprintf(out,
            "<noscript><p>The flame graph needs scripts; -f svg draws one without.</p></noscript>\n"
            "<script>\n%s</script>\n</body></html>\n",
            flame_script);
}
