#include "base/text.h"
#include "output/format.h"
#include "view/names.h"

void folded_write(const struct profile_output *output, FILE *out)
{
    CLEANUP(names_close) struct names names;
    CLEANUP(stacks_free) struct stacks stacks;
    names_open(&names, output->profile, output->view->by);
    stacks_group(&stacks, &names, NULL);

    /* The format has no escape for its separator. */
    CLEANUP(texts_free) text_vec safe = {0};
    for (uint32_t id = 0; id < names_count(&names); id++) {
        vec_push(&safe, text_printable(names_text(&names, id)));
        for (char *separator = safe.at[id]; (separator = strchr(separator, ';'));)
            *separator = ':';
    }
    for (size_t i = 0; i < stacks.tallies.len; i++) {
        struct stack stack = stacks_get(&stacks, i);
        if (!stacks.tallies.at[i].value || !safe.at)
            continue;
        while (stack.len--) {
            fputs_unlocked(safe.at[stack.at[stack.len]], out);
            putc_unlocked(stack.len ? ';' : ' ', out);
        }
        fprintf(out, "%lld\n", (long long)stacks.tallies.at[i].value);
    }
}
