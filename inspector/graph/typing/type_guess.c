#include "graph/typing/type_guess.h"

#include "base/bits.h"
#include "base/units.h"
#include "graph/typing/read_cache.h"
#include "graph/typing/text_objects.h"

/* A signature covers the first SIGNATURE_WORDS of an object. It is learned from a sample of the
 * reachable objects, and is trusted only if there are MIN_MODELS of them, since fewer do not show
 * how a word varies. */
enum { SIGNATURE_WORDS = 32, MAX_MODELS = 256, MIN_MODELS = 4, MAX_SIGNATURES_OF_A_SIZE = 256 };
/* A pointer scores 2 and another telling word 1, so one pointer alone names no type. */
enum { MIN_SCORE = 3 };
#define DISPUTED (NONE - 1)

enum word_form {
    WORD_ZERO = 1 << 0,
    WORD_SMALL = 1 << 1,
    WORD_TWO_SMALL = 1 << 2,
    WORD_TEXT = 1 << 3,
    WORD_REAL = 1 << 4,
    WORD_OTHER = 1 << 5,
    WORD_TO_HEAP = 1 << 6,
    WORD_TO_SELF = 1 << 7,
    WORD_TO_ELSEWHERE = 1 << 8,
    WORD_POINTER = WORD_TO_HEAP | WORD_TO_SELF | WORD_TO_ELSEWHERE,
};

/* What each word may be, in the reachable objects of one type and size. */
struct signature {
    uint32_t type_info, next; /* of the same size */
    uint32_t models, words;
    uint16_t forms[SIGNATURE_WORDS];
};

struct guesser {
    struct graph *graph;
    const struct origins *origins;
    struct read_cache cache;
    uint64_t *is_lost;
    struct map has_lost; /* for each size of them: whether one has an owner */
    /* Each gives a type_info, or DISPUTED if there are several. */
    struct map of_site, of_holder;
    struct map signature_of_type, first_signature, guess_of_name;
    VEC(struct signature) signatures;
};

static enum word_form classify(const struct graph *graph, uint64_t word, struct range object)
{
    enum { MIN_EXPONENT = 1023 - 64, EXPONENTS = 128, SMALL_BITS = 24 };
    if (word < 1ULL << SMALL_BITS)
        return word ? WORD_SMALL : WORD_ZERO;
    if (index_find(&graph->index, word).size)
        return range_has(object, word) ? WORD_TO_SELF : WORD_TO_HEAP;
    if (mappings_find(&graph->scope->target->mappings, word))
        return WORD_TO_ELSEWHERE;
    if (!(word >> (32 + SMALL_BITS)) && !((uint32_t)word >> SMALL_BITS))
        return WORD_TWO_SMALL;
    bool is_text = true;
    for (uint64_t rest = word; rest; rest >>= 8)
        is_text &= (uint8_t)rest >= ' ' && (uint8_t)rest <= '~';
    return is_text                                        ? WORD_TEXT
           : (word << 1 >> 53) - MIN_EXPONENT < EXPONENTS ? WORD_REAL
                                                          : WORD_OTHER;
}

static void read_forms(struct guesser *self, struct range object, uint16_t forms[SIGNATURE_WORDS])
{
    for (size_t i = 0; i < SIGNATURE_WORDS && object.start + WORD * i < object.end; i++)
        forms[i] = (uint16_t)classify(self->graph,
                                      cache_word(&self->cache, object.start + WORD * i), object);
}

static uint32_t name_of(const struct guesser *self, uint32_t type_info)
{
    return vec_at(&self->graph->classes.type_infos, type_info).name;
}

/* An object without a type disputes nothing: it may be of the same. */
static void vote(struct guesser *self, struct map *votes, uint64_t key, uint32_t type_info)
{
    uint32_t *known = map_at(votes, key);
    *known =
        *known == NONE || (*known != DISPUTED && name_of(self, *known) == name_of(self, type_info))
            ? type_info
            : DISPUTED;
}

static struct signature *signature_for(struct guesser *self, uint32_t object)
{
    const struct object_class *class = graph_class(self->graph, object);
    uint64_t used = graph_type_info(self->graph, object)->used;
    uint32_t *index = map_at(&self->signature_of_type, key_pair(class->name, class->bare));
    if (*index == NONE) {
        uint32_t *first = map_at(&self->first_signature, class->bare);
        vec_push(&self->signatures, {.type_info = class->type_info,
                                     .next = *first,
                                     .words = (uint32_t)MIN(used / WORD, SIGNATURE_WORDS)});
        *first = *index = (uint32_t)self->signatures.len - 1;
    }
    return &vec_at(&self->signatures, *index);
}

static void learn_signature(struct guesser *self, struct signature *signature, uint32_t object)
{
    /* The first few, and then ever fewer of the others. */
    if (++signature->models > MAX_MODELS &&
        (uint32_t)hash_word(object) * (uint64_t)signature->models >> 32 >= MAX_MODELS)
        return;
    uint16_t forms[SIGNATURE_WORDS] = {0};
    read_forms(self, index_range(&self->graph->index, object), forms);
    for (size_t i = 0; i < signature->words; i++)
        signature->forms[i] |= forms[i];
}

static uint64_t holder_key(const struct graph *graph, uint32_t object)
{
    uint32_t owner = graph->owner[object];
    return key_pair(owner < graph->count ? graph_type_info(graph, owner)->name : 0,
                    graph_class(graph, object)->bare);
}

/* The objects from `first` up to `end` have one class. */
static void learn(struct guesser *self, uint32_t first, uint32_t end)
{
    const struct graph *graph = self->graph;
    const struct object_class *class = graph_class(graph, first);
    const struct type_info *type_info = graph_type_info(graph, first);
    uint32_t has_owned = map_get(&self->has_lost, class->bare);
    if (!type_info->name || type_info->kind || has_owned == NONE)
        return;
    struct signature *signature = NULL;
    for (uint32_t object = first; object < end; object++) {
        if (bits_has(self->is_lost, object))
            continue;
        const struct origin *origin =
            self->origins->list.len ? origins_find(self->origins, object) : NULL;
        if (origin)
            vote(self, &self->of_site, key_pair(origin->sample, class->bare), class->type_info);
        if (has_owned)
            __builtin_prefetch(&graph->class_of[graph_owner_or_self(graph, object + 2 * AHEAD)]);
        if (has_owned && holder_key(graph, object) >> 32)
            vote(self, &self->of_holder, holder_key(graph, object), class->type_info);
        if (type_info->used)
            learn_signature(self, signature = signature ? signature : signature_for(self, object),
                            object);
    }
}

/* A word counts if it tells this type from others: most of all, one that is always a pointer. */
static bool has_signature(const struct signature *signature, const uint16_t *forms)
{
    unsigned score = 0;
    for (size_t i = 0; i < signature->words; i++) {
        uint16_t seen = signature->forms[i], form = forms[i];
        bool is_pointer = (seen & WORD_POINTER) && !(seen & ~(WORD_POINTER | WORD_ZERO));
        if (!(form & seen) && !(form == WORD_ZERO && (seen & (WORD_SMALL | WORD_TO_HEAP))))
            return false;
        if (form != WORD_ZERO &&
            (is_pointer || __builtin_popcount(seen & ~(unsigned)WORD_ZERO) == 1))
            score += is_pointer ? 2 : form != WORD_OTHER && form != WORD_TEXT;
    }
    return score >= MIN_SCORE;
}

static uint32_t match_signature(struct guesser *self, uint32_t object)
{
    uint32_t found = NONE,
             index = map_get(&self->first_signature, graph_class(self->graph, object)->bare);
    uint16_t forms[SIGNATURE_WORDS] = {0};
    if (index != NONE)
        read_forms(self, index_range(&self->graph->index, object), forms);
    for (size_t tried = 0; index != NONE; index = vec_at(&self->signatures, index).next) {
        const struct signature *signature = &vec_at(&self->signatures, index);
        if (++tried > MAX_SIGNATURES_OF_A_SIZE)
            return NONE;
        if (!has_signature(signature, forms))
            continue;
        if (found != NONE || signature->models < MIN_MODELS)
            return NONE;
        found = signature->type_info;
    }
    return found;
}

static void assume(struct guesser *self, uint32_t object, struct type_info like)
{
    struct graph *graph = self->graph;
    uint32_t *guess = map_at(&self->guess_of_name, like.name);
    like.evidence = EVIDENCE_LIKENESS;
    like.spare = 0;
    *guess = *guess == NONE ? classes_add_type_info(&graph->classes, like) : *guess;
    graph->class_of[object] = classes_change(&graph->classes, graph->class_of[object], *guess,
                                             graph_class(graph, object)->label);
}

static void guess_lost(struct guesser *self, uint32_t object)
{
    const struct origin *origin = origins_find(self->origins, object);
    uint32_t like = origin
                        ? map_get(&self->of_site,
                                  key_pair(origin->sample, graph_class(self->graph, object)->bare))
                        : NONE;
    like = like < DISPUTED ? like : map_get(&self->of_holder, holder_key(self->graph, object));
    like = like < DISPUTED ? like : match_signature(self, object);
    if (like < DISPUTED)
        assume(self, object, vec_at(&self->graph->classes.type_infos, like));
}

static void guess_text(struct guesser *self, bool lost_only)
{
    struct graph *graph = self->graph;
    struct type_info text = {.name = classes_name(&graph->classes, "text"), .is_text = true};
    AUTO_FREE uint64_t *is_text = text_objects_find(graph, lost_only ? self->is_lost : NULL);
    for (uint32_t object = 0, before = NONE, after = NONE; object < graph->count; object++) {
        if (!is_text[object / 64])
            object |= 63;
        else if (bits_has(is_text, object) && graph->class_of[object] == before)
            graph->class_of[object] = after;
        else if (bits_has(is_text, object)) {
            before = graph->class_of[object];
            assume(self, object, text);
            after = graph->class_of[object];
        }
    }
}

void type_guess_all(struct graph *graph, const struct origins *origins, bool lost_only)
{
    struct guesser self = {.graph = graph, .origins = origins, .is_lost = bits_new(graph->count)};
    read_cache_open(&self.cache, graph, 0);
    for (uint32_t i = graph->reached; i < graph->count; i++) {
        bits_add(self.is_lost, graph->order[i]);
        if (graph_type_info(graph, graph->order[i])->name)
            continue;
        uint32_t *has_owned = map_at(&self.has_lost, graph_class(graph, graph->order[i])->bare);
        *has_owned = *has_owned == true || graph->owner[graph->order[i]] < graph->count;
    }
    for (uint32_t first = 0, end; self.has_lost.len && first < graph->count; first = end)
        learn(&self, first, end = end_of_run(graph->class_of, first, graph->count));
    for (uint32_t i = graph->reached; i < graph->count; i++)
        if (!graph_type_info(graph, graph->order[i])->name)
            guess_lost(&self, graph->order[i]);
    guess_text(&self, lost_only);
    read_cache_close(&self.cache);
    alloc_free(self.is_lost);
    struct map *maps[] = {&self.has_lost,          &self.of_site,         &self.of_holder,
                          &self.signature_of_type, &self.first_signature, &self.guess_of_name};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    vec_free(&self.signatures);
}
