#include "graph/typing/validate.h"

#include "graph/typing/container_state.h"
#include "runtime/image.h"

enum { MAX_STEPS = 512, ELEMENTS_VALIDATED = 8, FURTHEST_BASE = 1 << 24 };

struct trial {
    struct typer *typer;
    unsigned steps_left;
    bool sees_targets;
};

/* Real objects have pointers that were never set, so a few bad ones are let pass. */
static bool tally_is_sound(struct tally_of_words tally)
{
    return !tally.bad || tally.bad < tally.good;
}

static void validate_target(struct typer *typer, const struct step *step, uint64_t value,
                            struct tally_of_words *tally)
{
    struct slot slot = index_find(&typer->graph->index, value);
    if (slot.object == NONE)
        return;
    struct plan *plan = plan_of(&typer->planner, step->type);
    if (step->type->form == TYPE_CHARACTER &&
        cache_text_length(&typer->cache, value, MIN(slot.size, 16)) >= MIN(slot.size / 2, 8))
        tally->exact += value == slot.start;
    else if (!plan->size || type_is_scalar(step->type) || step->type->form == TYPE_POINTER)
        tally->vague++;
    else if ((plan->is_polymorphic && vtables_find(&typer->vtables, &typer->cache, slot)) ||
             (value == slot.start &&
              (slot_fits(slot, plan->size) || (plan->has_tail && plan->size <= slot.size))))
        tally->exact++;
    else if (value == slot.start)
        tally->misfits++;
}

static struct step *choose(struct trial *trial, struct step *choice, uint64_t base);

static void validate(struct trial *trial, struct step *first, struct step *end, uint64_t base,
                     struct tally_of_words *tally)
{
    struct typer *typer = trial->typer;
    steps_each (step, first, end) {
        if (!trial->steps_left)
            return;
        trial->steps_left--;
        struct step *inner;
        enum validity validity = VALIDITY_NEUTRAL;
        if (step->action == DO_CONTAINER) {
            validity = container_read(typer, step, base + step->offset).validity;
            tally->exact += validity == VALIDITY_GOOD;
        } else if (step->action == DO_POINTER || step->action == DO_CHECK) {
            uint64_t value = cache_word(&typer->cache, base + step->offset);
            bool is_number = !step->type->number && value <= UINT32_MAX; /* as a void * often is */
            validity = is_number && !range_has(typer->graph->index.extent, value)
                           ? VALIDITY_NEUTRAL
                           : pointer_validity(typer->graph, &typer->last_mapping, value);
            if (validity == VALIDITY_GOOD && step->action == DO_POINTER && trial->sees_targets)
                validate_target(typer, step, value, tally);
        } else if (step->action == DO_ARRAY) {
            for (uint64_t i = 0; i < MIN(step->value, ELEMENTS_VALIDATED); i++)
                validate(trial, step + 1, step + 1 + step->nested, base + i * step->stride, tally);
        } else if (step->action >= DO_SWITCH && (inner = choose(trial, step, base))) {
            validate(trial, inner + 1, inner + 1 + inner->nested, base, tally);
        }
        tally->good += validity == VALIDITY_GOOD;
        tally->bad += validity == VALIDITY_BAD;
    }
}

static struct step *choose_by_tag(struct typer *typer, struct step *choice, uint64_t base)
{
    uint64_t tag = 0, mask = choice->value < 8 ? (1ULL << 8 * choice->value) - 1 : UINT64_MAX;
    struct step *otherwise = NULL;
    if (choice->value && !cache_uint(&typer->cache, base + choice->offset, choice->value, &tag))
        return NULL;
    nested_each (option, choice) {
        if (!option->is_default && (option->value & mask) == tag)
            return option;
        otherwise = option->is_default ? option : otherwise;
    }
    return otherwise;
}

/* A case that has the only pointers of its union needs less proof than one among others. */
static struct step *choose_by_content(struct trial *trial, struct step *choice, uint64_t base)
{
    struct step *found = NULL;
    nested_each (option, choice) {
        struct tally_of_words tally = {0};
        struct trial closer = {trial->typer, trial->steps_left, true};
        validate(&closer, option + 1, option + 1 + option->nested, base, &tally);
        trial->steps_left = closer.steps_left;
        if (option->nested + 1 == choice->nested)
            return tally.good && tally_is_sound(tally) ? option : NULL;
        if (!tally.exact || tally.bad || tally.misfits)
            continue;
        if (found)
            return NULL;
        found = option;
    }
    return trial->steps_left ? found : NULL;
}

static struct step *choose(struct trial *trial, struct step *choice, uint64_t base)
{
    return choice->action == DO_SWITCH ? choose_by_tag(trial->typer, choice, base)
                                       : choose_by_content(trial, choice, base);
}

static void charge(const struct trial *trial)
{
    trial->typer->budget -= MIN(trial->typer->budget, MAX_STEPS - trial->steps_left);
}

struct tally_of_words validate_steps(struct typer *typer, struct step *first, struct step *end,
                                     uint64_t base)
{
    struct trial trial = {typer, MAX_STEPS, true};
    struct tally_of_words tally = {0};
    validate(&trial, first, end, base, &tally);
    charge(&trial);
    return tally;
}

bool validate_pointers(struct typer *typer, struct plan *plan, uint64_t address)
{
    struct trial trial = {typer, MAX_STEPS, false};
    struct tally_of_words tally = {0};
    if (plan->steps.len)
        validate(&trial, plan->steps.at, plan->steps.at + plan->steps.len, address, &tally);
    charge(&trial);
    return tally_is_sound(tally);
}

struct step *validate_choose(struct typer *typer, struct step *choice, uint64_t base)
{
    struct trial trial = {typer, MAX_STEPS, true};
    struct step *chosen = choose(&trial, choice, base);
    charge(&trial);
    return chosen;
}

uint64_t virtual_base_offset(struct typer *typer, const struct step *step, uint64_t base)
{
    uint64_t offset, vtable = cache_word(&typer->cache, base + step->offset);
    return image_word(graph_image(typer->graph), vtable - step->value, &offset) &&
                   offset < FURTHEST_BASE
               ? offset
               : 0;
}
