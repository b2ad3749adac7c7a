#include "report/death_document.h"

#include "report/damage_findings.h"
#include "report/death_findings.h"
#include "target/target.h"

static struct value holders_of(const struct block *block)
{
    struct value holders = value_list();
    for (size_t i = 0; i < block->owner_count; i++)
        value_append(&holders, value_name(block->owners[i].holder));
    return holders;
}

static void add_block(struct document *document, const char *key, const struct block *block)
{
    if (!block->range.end) {
        document_add(document, key, NULL, value_null());
        return;
    }
    struct document *record = document_add_record(document, key);
    document_add(record, "address", NULL, value_address(block->range.start));
    document_add(
        record, "size", NULL,
        value_if(block->is_size_known, value_bytes(block->range.end - block->range.start)));
    document_add(record, "type", NULL, value_name(block->type));
    document_add(record, "field", NULL, value_name(block->field ? block->field + 1 : NULL));
    document_add(record, "holders", NULL, holders_of(block));
    document_add(record, "site", NULL, value_name(block->site));
}

static void add_recursion(struct document *document, const struct recursion *recursion)
{
    if (!recursion->function_count) {
        document_add(document, "recursion", NULL, value_null());
        return;
    }
    struct document *record = document_add_record(document, "recursion");
    struct value functions = value_list();
    for (size_t i = 0; i < recursion->function_count; i++)
        value_append(&functions, value_name(recursion->functions[i]));
    document_add(record, "functions", NULL, functions);
    document_add(record, "depth", NULL, value_count(recursion->depth));
    document_add(record, "start", NULL, value_name(recursion->start.function));
}

void death_add_record(struct document *document, const struct death *death)
{
    if (!death->kind) {
        document_add(document, "death", NULL, value_null());
        return;
    }
    struct document *record = document_add_record(document, "death");
    AUTO_FREE char *sentence = death_sentence(death);
    document_add(record, "signal", NULL, value_text(signal_name(death->signal)));
    document_add(record, "address", NULL,
                 value_if(death->has_address, value_address(death->address)));
    document_add(record, "message", NULL,
                 value_text(death->message ? death->message : death->subject));
    document_add(record, "kind", NULL, value_text(death_kind_name(death->kind)));
    document_add(record, "certain", NULL, value_bool(!death->is_guess));
    document_add(record, "frame", NULL, value_name(death->frame.function));
    document_add(record, "file", NULL, value_path(death->frame.file));
    document_add(record, "line", NULL,
                 value_if(death->frame.line, value_integer(death->frame.line)));
    document_add(record, "tid", NULL, value_if(death->tid, value_integer(death->tid)));
    document_add(record, "subject", NULL, value_name(death->subject));
    document_add(record, "requested_bytes", NULL,
                 value_if(death->requested, value_bytes(death->requested)));
    add_recursion(record, &death->recursion);
    add_block(record, "block", &death->block);
    add_block(record, "overflowed_block", &death->culprit);
    document_add(record, "sentence", NULL, value_text(sentence));
}

static const char *name_of_damage(const struct damage_report *damage)
{
    if (!damage->block.range.end)
        return damage->kind == DAMAGE_HEADER ? "header" : "free_list";
    return damage->is_block_live                ? "overflow"
           : damage->kind == DAMAGE_FREED_TWICE ? "double_free"
                                                : "write_after_free";
}

void heap_check_add_tables(struct document *document, const struct heap_check *check,
                           bool shows_dangling)
{
    struct document_table *table =
        document_add_table(document, "damage", "Damage, the likeliest cause first");
    vec_each (damage, &check->damage) {
        struct document *row = table_add_row(table);
        AUTO_FREE char *clause = damage_clause(damage);
        document_add(row, "address", "address", value_address(damage->address));
        document_add(row, "kind", "kind", value_text(name_of_damage(damage)));
        document_add(row, NULL, "type", value_name(damage->block.type));
        document_add(row, NULL, "holders", holders_of(&damage->block));
        add_block(row, "block", &damage->block);
        document_add(row, "description", NULL, value_text(clause));
    }
    table = document_add_table(
        document, "dangling_pointers",
        shows_dangling ? "Pointers to freed objects, which do no harm unless they are followed"
                       : NULL);
    vec_each (dangling, &check->dangling) {
        struct document *row = table_add_row(table);
        document_add(row, "count", "pointers", value_count(dangling->count));
        document_add(row, "target", "example", value_address(dangling->target));
        document_add(row, "address", NULL,
                     value_if(dangling->address, value_address(dangling->address)));
        document_add(row, "type", "type", value_name(dangling->type));
        document_add(row, "holder", "holder", value_name(dangling->holder));
    }
}
