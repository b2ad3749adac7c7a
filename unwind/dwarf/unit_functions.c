#include "unwind/dwarf/unit_functions.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/vec.h"

/* The limits bound our tables if the DWARF is damaged. */
enum { MAX_CODES = 1 << 20, MAX_ATTRIBUTES = 1024, PREFETCH_BYTES = 1024 };
/* What size_of_form() returns for a form that has no fixed size. */
enum { SIZE_VARIES = -1, SIZE_UNKNOWN = -2 };

/* How to step over a DIE that has this abbreviation. */
struct abbreviation {
    uint32_t fixed;             /* bytes before the first form whose size varies */
    uint32_t first_form, forms; /* the remaining forms, in the skimmer's `forms` */
    uint32_t sibling;           /* the offset of DW_AT_sibling in the fixed bytes, or NONE */
    bool is_known, has_code, is_namespace;
};

struct skimmer {
    Dwarf_CU *unit;
    struct bytes bytes; /* from its header on */
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    VEC(struct abbreviation) abbreviations; /* by code */
    u32_vec forms;                          /* 0 stands for a DW_AT_sibling */
    bool has_skipped_children;
};

// clang-format off
static int size_of_form(const struct skimmer *self, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_ref_sup4: case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sup8: case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return self->address_size;
    case DW_FORM_ref_addr:
        return self->version == 2 ? self->address_size : self->offset_size;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup: case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
        return self->offset_size;
    case DW_FORM_string: case DW_FORM_exprloc: case DW_FORM_block: case DW_FORM_block1:
    case DW_FORM_block2: case DW_FORM_block4: case DW_FORM_sdata: case DW_FORM_udata:
    case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx: case DW_FORM_loclistx:
    case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index: case DW_FORM_GNU_str_index:
    case DW_FORM_indirect:
        return SIZE_VARIES;
    default:
        return SIZE_UNKNOWN;
    }
}
// clang-format on

static void skip_value(const struct skimmer *self, struct cursor *cursor, uint64_t form)
{
    form = form == DW_FORM_indirect ? cursor_varint(cursor) : form;
    int size = size_of_form(self, form);
    if (size != SIZE_VARIES)
        cursor_take(cursor, size == SIZE_UNKNOWN ? UINT64_MAX : (uint64_t)size);
    else if (form == DW_FORM_string)
        cursor_string(cursor);
    else if (form == DW_FORM_exprloc || form == DW_FORM_block)
        cursor_take(cursor, cursor_varint(cursor));
    else if (form == DW_FORM_block1 || form == DW_FORM_block2 || form == DW_FORM_block4)
        cursor_take(cursor, cursor_uint(cursor, form == DW_FORM_block1   ? 1
                                                : form == DW_FORM_block2 ? 2
                                                                         : 4));
    else
        while (cursor_uint(cursor, 1) >= 0x80)
            continue;
}

static struct abbreviation learn_abbreviation(struct skimmer *self, Dwarf_Die entry)
{
    int tag = dwarf_tag(&entry);
    struct abbreviation abbreviation = {.first_form = (uint32_t)self->forms.len,
                                        .sibling = NONE,
                                        .is_known = tag != DW_TAG_invalid,
                                        .is_namespace = tag == DW_TAG_namespace};
    unsigned name, form;
    for (size_t i = 0;
         abbreviation.is_known && !dwarf_getabbrevattr(entry.abbrev, i, &name, &form, NULL); i++) {
        int size = size_of_form(self, form);
        abbreviation.is_known = i < MAX_ATTRIBUTES;
        abbreviation.has_code |=
            tag == DW_TAG_subprogram && (name == DW_AT_low_pc || name == DW_AT_ranges);
        if (name == DW_AT_sibling && form == DW_FORM_ref4 && !abbreviation.forms)
            abbreviation.sibling = abbreviation.fixed;
        if (size >= 0 && !abbreviation.forms) {
            abbreviation.fixed += (uint32_t)size;
        } else {
            vec_push(&self->forms, name == DW_AT_sibling && form == DW_FORM_ref4 ? 0 : form);
            abbreviation.forms++;
        }
    }
    return abbreviation;
}

static const struct abbreviation *abbreviation_of(struct skimmer *self, uint64_t code,
                                                  Dwarf_Die entry)
{
    if (code >= MAX_CODES)
        return NULL;
    while (self->abbreviations.len <= code)
        vec_push(&self->abbreviations, {0});
    struct abbreviation *abbreviation = &self->abbreviations.at[code];
    if (!abbreviation->is_known)
        *abbreviation = learn_abbreviation(self, entry);
    return abbreviation->is_known ? abbreviation : NULL;
}

/* Steps over an entry's values, and returns the place of its sibling in the unit, or 0. */
static uint64_t skip_values(const struct skimmer *self, const struct abbreviation *abbreviation,
                            struct cursor *cursor)
{
    const uint8_t *fixed = cursor_take(cursor, abbreviation->fixed);
    uint64_t sibling =
        fixed && abbreviation->sibling != NONE ? load_u32(fixed + abbreviation->sibling) : 0;
    for (uint32_t i = 0; i < abbreviation->forms; i++) {
        uint32_t form = vec_at(&self->forms, abbreviation->first_form + i);
        if (form)
            skip_value(self, cursor, form);
        else
            sibling = cursor_uint(cursor, 4);
    }
    return sibling;
}

enum ending { AT_THE_END, WHEN_TOLD, AT_DAMAGE };

/* Visits the DIEs in the order in which they are stored. A DIE's children directly follow it, so
 * the depth need not be tracked. */
static enum ending skim(struct skimmer *self, uint64_t start, bool may_skip_children,
                        bool (*visit)(void *context, Dwarf_Die *function), void *context)
{
    struct cursor cursor = cursor_at(self->bytes, start);
    while (cursor.left) {
        Dwarf_Die entry = {.addr = (void *)cursor.at, .cu = self->unit};
        __builtin_prefetch(cursor.at + MIN(cursor.left, PREFETCH_BYTES));
        uint64_t code = cursor_varint(&cursor);
        if (!code)
            continue;
        const struct abbreviation *abbreviation = abbreviation_of(self, code, entry);
        if (!abbreviation)
            return AT_DAMAGE;
        uint64_t sibling = skip_values(self, abbreviation, &cursor);
        if (abbreviation->has_code && !visit(context, &entry))
            return WHEN_TOLD;
        if (may_skip_children && !abbreviation->is_namespace &&
            sibling > self->bytes.len - cursor.left) {
            cursor = cursor_at(self->bytes, sibling);
            self->has_skipped_children = true;
        }
    }
    return cursor.overrun ? AT_DAMAGE : AT_THE_END;
}

/* Returns the bytes of the unit, or none if its header claims more than the section has. */
static struct bytes bytes_of(Dwarf_Die *unit, size_t offset_size)
{
    const uint8_t *header = (const uint8_t *)unit->addr - dwarf_cuoffset(unit);
    uint64_t size = offset_size == 8 ? 12 + load_u64(header + 4) : 4ULL + load_u32(header),
             first = dwarf_dieoffset(unit) - dwarf_cuoffset(unit);
    Dwarf_Die last;
    bool is_whole = size > dwarf_cuoffset(unit) && size < SIZE_MAX - first &&
                    dwarf_offdie(dwarf_cu_getdwarf(unit->cu), first + size - 1, &last) &&
                    last.addr == header + size - 1;
    return (struct bytes){header, is_whole ? size : 0};
}

bool unit_each_function(Dwarf_Die *unit, bool (*visit)(void *context, Dwarf_Die *function),
                        void *context)
{
    struct skimmer self = {.unit = unit->cu};
    Dwarf_Die top;
    if (!dwarf_cu_die(unit->cu, &top, &self.version, NULL, &self.address_size, &self.offset_size,
                      NULL, NULL))
        return false;
    self.bytes = bytes_of(&top, self.offset_size);
    enum ending ending = skim(&self, dwarf_cuoffset(&top), true, visit, context);
    if (ending == AT_THE_END && self.has_skipped_children)
        ending = skim(&self, dwarf_cuoffset(&top), false, visit, context);
    vec_free(&self.abbreviations);
    vec_free(&self.forms);
    return ending != AT_DAMAGE;
}
