#include "report/address.h"
#include "base/text.h"

static char *describe(const struct address_answer *answer, bool is_sampled)
{
    const struct place *place = &answer->place;
    AUTO_FREE char *type = answer->type ? text_format("Its type is %s, by %s. ", answer->type,
                                                      evidence_name(answer->evidence))
                                        : text_copy("");
    AUTO_FREE char *former =
        answer->type ? text_format(" What still points to it takes it for %s.", answer->type)
                     : text_copy("");
    unsigned long long address = answer->address, start = place->range.start,
                       size = place->range.end - start;
    switch (place->kind) {
    case PLACE_OBJECT:
        return text_format("0x%llx is %llu bytes into a live allocation of %llu bytes at 0x%llx, "
                           "in arena %u. %s%s",
                           address, address - start, size, start, place->arena, type,
                           is_sampled ? "It was sampled."
                                      : "It was not sampled, so who made it is unknown.");
    case PLACE_CACHE:
        return text_format(
            "0x%llx is in a freed object of %llu bytes at 0x%llx, which lies in a thread cache.%s",
            address, size, start, former);
    case PLACE_FREE:
        return text_format(
            "0x%llx is in no live allocation: it is free space of %s's, in arena %u.%s", address,
            answer->allocator, place->arena, former);
    case PLACE_METADATA:
        return text_format("0x%llx is in no live allocation: it is in %s's metadata.", address,
                           answer->allocator);
    case PLACE_DAMAGED:
        return text_format("0x%llx is in a part of %s's heap that cannot be walked, since the "
                           "header before 0x%llx is damaged.",
                           address, answer->allocator, start);
    default:
        return text_format("0x%llx is in no allocation of %s's: it is %s%s.", address,
                           answer->allocator,
                           !answer->mapping   ? "not mapped"
                           : *answer->mapping ? "in "
                                              : "in other anonymous memory",
                           answer->mapping ? answer->mapping : "");
    }
}

void address_document(struct document *document, const struct address_answer *answer,
                      bool is_sampled)
{
    static const char *const states[] = {
        [PLACE_OUTSIDE] = "outside", [PLACE_OBJECT] = "live",       [PLACE_CACHE] = "thread cache",
        [PLACE_FREE] = "free",       [PLACE_METADATA] = "metadata", [PLACE_DAMAGED] = "damaged"};
    const struct place *place = &answer->place;
    bool is_inside = place->kind != PLACE_OUTSIDE;
    AUTO_FREE char *text = describe(answer, is_sampled);
    document_add_paragraph(document, "%s", text);
    struct document *record = document_add_record(document, "allocation");
    document_add(record, "state", NULL, value_text(states[place->kind]));
    if (is_inside) {
        document_add(record, "address", NULL, value_address(place->range.start));
        document_add(record, "size", NULL, value_bytes(place->range.end - place->range.start));
        document_add(record, "offset", NULL, value_bytes(answer->address - place->range.start));
    }
    document_add(record, "allocator", NULL, value_text(is_inside ? answer->allocator : NULL));
    document_add(record, "type", NULL, value_name(answer->type));
    document_add(record, "evidence", NULL, value_text(evidence_name(answer->evidence)));
    document_add(record, "sampled", NULL, value_bool(is_sampled));
    document_add(record, "description", NULL, value_text(text));
}
