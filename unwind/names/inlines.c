#include "unwind/names/inlines.h"

#include "base/sort.h"
#include "unwind/dwarf/unit_functions.h"
#include "unwind/names/demangle.h"

enum { MAX_NESTING = 512 };

struct walk {
    const struct elf_file *file;
    const u64_vec *addresses;
    uint32_t *innermost;
    call_vec *calls;
    size_t unplaced;
    bool is_damaged;
};

static struct call describe(Dwarf_Die *die, uint32_t caller)
{
    const char *symbol = die_text(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = die_text(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is an assembler label, such as glibc's __GI_ aliases. */
    if (!symbol || !is_mangled(symbol)) {
        const char *name = die_text(die, DW_AT_name);
        symbol = name ? name : symbol;
    }
    struct call call = {caller, symbol, (uint32_t)die_number(die, DW_AT_decl_line, 0), NONE, 0};
    if (caller != NONE) {
        call.call_file = (uint32_t)die_number(die, DW_AT_call_file, NONE);
        call.call_line = (uint32_t)die_number(die, DW_AT_call_line, 0);
    }
    return call;
}

/* Moves the addresses that `die` covers from `caller` to a new call. Returns that call, or NONE if
 * it covers none. */
static uint32_t claim(struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
    const u64_vec *addresses = walk->addresses;
    uint32_t call = NONE;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        for (size_t i = lower_bound(addresses->at, addresses->len, start);
             i < addresses->len && addresses->at[i] < end; i++) {
            if (walk->innermost[i] != caller || !is_live_code(walk->file, start))
                continue;
            if (call == NONE) {
                call = (uint32_t)walk->calls->len;
                vec_push(walk->calls, describe(die, caller));
            }
            walk->innermost[i] = call;
            walk->unplaced -= caller == NONE;
        }
    }
    return call;
}

static void visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t caller, unsigned depth)
{
    Dwarf_Die die;
    int status = depth == MAX_NESTING ? 1 : dwarf_child(parent, &die);
    for (; !status; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint32_t call = tag == DW_TAG_inlined_subroutine ? claim(walk, &die, caller) : NONE;
        if (call != NONE)
            visit_children(walk, &die, call, depth + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                 tag == DW_TAG_catch_block)
            visit_children(walk, &die, caller, depth + 1);
    }
    walk->is_damaged |= status < 0;
}

static bool visit_function(void *context, Dwarf_Die *function)
{
    struct walk *walk = context;
    uint32_t call = claim(walk, function, NONE);
    if (call != NONE)
        visit_children(walk, function, call, 0);
    return walk->unplaced;
}

bool inlines_lookup(const struct elf_file *file, Dwarf_Die *unit, const u64_vec *addresses,
                    uint32_t *innermost, call_vec *calls)
{
    struct walk walk = {file, addresses, innermost, calls, addresses->len, false};
    return unit_each_function(unit, visit_function, &walk) && !walk.is_damaged;
}
