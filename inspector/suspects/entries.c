#include "suspects/entries.h"

#include "suspects/shape.h"

/* A struct seldom has this many pointers, so their owner is an array whatever they lead to. */
enum { MIN_MIXED_ARRAY = 64, MIN_MIXED_GLOBAL = 1024 };

struct kind_total {
    uint32_t kind;
    uint64_t count, bytes;
};

/* Returns the kind with the most weight, and in `most_objects` the count of the commonest. */
static struct kind_total find_heaviest_kind(const struct tree *tree, const u32_vec *objects,
                                            bool own_only, uint64_t *most_objects)
{
    size_t kinds = tree->graph->classes.names.entries.len;
    AUTO_FREE struct kind_total *totals = alloc_zeroed(kinds, sizeof *totals);
    struct kind_total heaviest = {0};
    *most_objects = 0;
    vec_each (object, objects) {
        uint32_t kind = kind_of(tree->graph, *object);
        struct kind_total *total = &totals[kind];
        *total = (struct kind_total){
            kind, total->count + 1,
            total->bytes + (own_only ? tree_weight(tree, *object) : tree->held[*object])};
        heaviest = total->bytes >= heaviest.bytes ? *total : heaviest;
        *most_objects = MAX(*most_objects, total->count);
    }
    return heaviest;
}

static void take_kind(const struct graph *graph, const u32_vec *objects, uint32_t kind,
                      struct level *level)
{
    vec_each (object, objects)
        if (kind_of(graph, *object) == kind)
            vec_push(&level->objects, *object);
}

static void take_heaviest_of_each(const struct tree *tree, const u32_vec *children, bool is_of_root,
                                  struct level *level)
{
    const uint32_t *owner = tree->graph->owner;
    vec_each (child, children) {
        uint32_t *last = level->objects.len ? vec_last(&level->objects) : NULL;
        if (!last || (!is_of_root && owner[*last] != owner[*child]))
            vec_push(&level->objects, *child);
        else if (tree->held[*child] > tree->held[*last])
            *last = *child;
    }
}

/* The head and the tail of a list each own half of it, and so do the branches of a tree. */
static void take_comparable(const struct tree *tree, const u32_vec *children, struct level *level)
{
    uint32_t first = vec_at(&level->objects, 0);
    vec_each (child, children)
        if (*child != first && kind_of(tree->graph, *child) == kind_of(tree->graph, first) &&
            tree->held[*child] >= tree->held[first] / OUTLIER_FACTOR)
            vec_push(&level->objects, *child);
}

/* A struct may point to several objects of one size by chance. That matters if one of them holds
 * most, since it would be called one among its like. */
static bool are_alike(const struct tree *tree, const u32_vec *children, uint32_t kind)
{
    uint32_t heaviest = vec_at(children, 0);
    uint64_t bytes = 0;
    vec_each (child, children) {
        bytes += tree->held[*child];
        heaviest = tree->held[*child] > tree->held[heaviest] ? *child : heaviest;
    }
    if (2 * tree->held[heaviest] < bytes || children->len >= MIN_MIXED_ARRAY ||
        has_known_type(tree->graph, heaviest))
        return true;
    struct object_words model, words;
    object_words_read(&model, tree->graph, heaviest);
    size_t alike = 0;
    vec_each (child, children) {
        object_words_read(&words, tree->graph, *child);
        alike += kind_of(tree->graph, *child) == kind &&
                 shapes_are_alike(tree->graph, &words, &model, MAX_SHAPE_WORDS);
    }
    return 100 * alike >= DOMINANT * children->len;
}

/* A table may point to other things beside its elements. They are left out if they are of other
 * kinds, and far lighter. Where one element holds most, the light ones are its peers and stay. */
static void take_elements(const struct tree *tree, const u32_vec *children,
                          struct kind_total heaviest, uint64_t bytes, struct level *level)
{
    size_t kinds = tree->graph->classes.names.entries.len;
    AUTO_FREE struct kind_total *totals = alloc_zeroed(kinds, sizeof *totals);
    uint64_t most = 0;
    vec_each (child, children) {
        totals[kind_of(tree->graph, *child)].count++;
        totals[kind_of(tree->graph, *child)].bytes += tree->held[*child];
        most = MAX(most, tree->held[*child]);
    }
    bool keeps_all =
        heaviest.count < MIN_MANY || most > bytes / MAX_OUTLIERS || heaviest.bytes / 9 < bytes / 10;
    vec_each (child, children) {
        struct kind_total total = totals[kind_of(tree->graph, *child)];
        if (keeps_all ||
            total.bytes / total.count >= heaviest.bytes / heaviest.count / MAX_WEIGHT_RATIO)
            vec_push(&level->objects, *child);
    }
}

struct level entries_choose(const struct tree *tree, const u32_vec *children, size_t parents)
{
    uint64_t bytes = 0, most_objects, owners = 0;
    for (size_t i = 0; i < children->len; i++) {
        const uint32_t *owner = tree->graph->owner;
        bytes += tree->held[children->at[i]];
        owners += !i || (parents && owner[children->at[i]] != owner[children->at[i - 1]]);
    }
    struct kind_total heaviest = find_heaviest_kind(tree, children, false, &most_objects);
    bool is_dominant = heaviest.bytes / DOMINANT >= bytes / 100;
    bool is_uniform = children->len >= MIN_MANY * owners &&
                      100 * heaviest.count >= DOMINANT * children->len &&
                      are_alike(tree, children, heaviest.kind);
    /* A large global struct has hundreds of pointers too, but to all sorts of things. */
    bool is_table = children->len >= MIN_MIXED_ARRAY * owners &&
                    (parents || 100 * most_objects >= DOMINANT * children->len ||
                     children->len >= MIN_MIXED_GLOBAL);

    struct level level = {.is_in_array = is_table || is_uniform};
    if (is_table) {
        take_elements(tree, children, heaviest, bytes, &level);
    } else if (is_dominant &&
               (parents > 1 || is_uniform || heaviest.count >= MIN_MANY * MIN_MANY)) {
        take_kind(tree->graph, children, heaviest.kind, &level);
    } else {
        take_heaviest_of_each(tree, children, !parents, &level);
        if (level.objects.len == 1)
            take_comparable(tree, children, &level);
    }
    return level;
}

uint32_t entries_heaviest_kind(const struct tree *tree, const u32_vec *objects)
{
    return find_heaviest_kind(tree, objects, true, &(uint64_t){0}).kind;
}
