#include "report/address.h"

char *address_describe(const struct address_answer *answer, bool is_sampled)
{
    const struct place *place = &answer->place;
    AUTO_FREE char *type = answer->type ? text_format("Its type is %s, by %s. ", answer->type,
                                                      evidence_name(answer->evidence))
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
            "0x%llx is in a freed object of %llu bytes at 0x%llx, which lies in a thread cache.",
            address, size, start);
    case PLACE_FREE:
        return text_format(
            "0x%llx is in no live allocation: it is free space of %s's, in arena %u.", address,
            answer->allocator, place->arena);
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

void address_write_json(struct json *json, const struct address_answer *answer, bool is_sampled)
{
    AUTO_FREE char *outside = text_format("outside %s", answer->allocator);
    const char *const states[] = {outside, "live", "thread cache", "free", "metadata", "damaged"};
    AUTO_FREE char *text = address_describe(answer, is_sampled);
    json_open(json, "allocation", '{');
    json_string(json, "state", states[answer->place.kind]);
    if (answer->place.kind != PLACE_OUTSIDE) {
        json_address(json, "address", answer->place.range.start);
        json_integer(json, "size", (int64_t)(answer->place.range.end - answer->place.range.start));
        json_integer(json, "offset", (int64_t)(answer->address - answer->place.range.start));
    }
    json_string(json, "allocator", answer->place.kind == PLACE_OUTSIDE ? NULL : answer->allocator);
    json_string(json, "type", answer->type);
    json_string(json, "evidence", evidence_name(answer->evidence));
    json_bool(json, "sampled", is_sampled);
    json_string(json, "description", text);
    json_close(json, '}');
}
