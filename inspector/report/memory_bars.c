/* Each bar takes a part of the one above it apart. */
#include "report/memory_bars.h"

#include "output/escape.h"

enum { MAX_PARTS = 8, HOLDERS_DRAWN = 5, MAX_NAME = 80 };

struct bar {
    struct share parts[MAX_PARTS];
    size_t count;
    uint64_t total;
};

static void add(struct bar *bar, const char *name, uint64_t bytes)
{
    if (!bytes || bar->count == MAX_PARTS)
        return;
    bar->parts[bar->count++] = (struct share){name, bytes};
    bar->total += bytes;
}

static void put_bar(const struct bar *bar, const char *title, FILE *out)
{
    if (!bar->total)
        return;
    put_element(out, "<figure><figcaption>", title, "");
    fprintf(out, ": %s</figcaption>\n<div class=\"bar\" aria-hidden=\"true\">",
            human_bytes((double)bar->total).text);
    for (size_t i = 0; i < bar->count; i++) {
        double percent = 100 * (double)bar->parts[i].bytes / (double)bar->total;
        fprintf(out, "<span class=\"c%zu\" style=\"width:%.2f%%\">", i, percent);
        put_element(out, "", percent >= 8 ? bar->parts[i].name : "", "</span>");
    }
    fputs("</div>\n<p class=\"key\">", out);
    for (size_t i = 0; i < bar->count; i++) {
        AUTO_FREE char *name = text_shortened(bar->parts[i].name, MAX_NAME, false);
        fprintf(out, "<span><i class=\"c%zu\"></i>", i);
        put_markup(out, name);
        fprintf(out, " <b>%s</b></span> ", human_bytes((double)bar->parts[i].bytes).text);
    }
    fputs("</p></figure>\n", out);
}

static void put_process(const struct census *census, FILE *out)
{
    struct bar bar = {0};
    bool is_known = census->knows_resident;
    for (const struct census *each = census; each && !each->is_unread; each = each->next) {
        uint64_t in_use = 0;
        for (enum use use = 0; use < USES; use++)
            in_use += use == USE_RETAINED ? 0 : each->total.bytes[use];
        add(&bar, each->allocator, is_known ? each->resident[AREA_HEAP] : in_use);
    }
    add(&bar, "other anonymous memory",
        is_known ? census_other_anonymous(census, true) : census->written[AREA_ANONYMOUS]);
    add(&bar, "thread stacks", (is_known ? census->resident : census->written)[AREA_STACKS]);
    add(&bar, "files", census->resident[AREA_FILES]);
    put_bar(&bar,
            is_known ? "Resident memory"
                     : "Memory in use, without files (a core does not say what was resident)",
            out);
}

static void put_allocator(const struct census *census, FILE *out)
{
    struct bar bar = {0};
    for (enum use use = 0; use < USES; use++)
        if (use != USE_RETAINED && census->terms->names[use])
            add(&bar, census->terms->names[use], census->total.bytes[use]);
    AUTO_FREE char *title = text_format("%s's memory, touched or not", census->allocator);
    put_bar(&bar, title, out);
}

static void put_holders(const struct holders *holders, FILE *out)
{
    struct bar bar = {0};
    vec_each (holder, &holders->list)
        if (!holder->inner && bar.count < HOLDERS_DRAWN &&
            holder->bytes >= holders->live_bytes / 100)
            add(&bar, holder->name, holder->bytes);
    add(&bar, "smaller holders", holders->live_bytes - MIN(bar.total, holders->live_bytes));
    put_bar(&bar, "Live objects, by holder", out);
}

void memory_bars_write(const struct findings *findings, FILE *out)
{
    const struct census *census = findings->has_census ? &findings->census : NULL;
    if (census)
        put_process(census, out);
    for (; census && !census->is_unread; census = census->next)
        put_allocator(census, out);
    if (findings->has_graph)
        put_holders(&findings->holders, out);
}
