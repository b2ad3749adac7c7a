#include "suspects/accumulation.h"

#include "graph/described/described.h"
#include "suspects/chain.h"
#include "suspects/makeup.h"

enum {
    /* The descent goes into an element that has one part in so many of its container's weight, and
     * into a field that has one part in so many of its object's. */
    ELEMENT_SHARE = 2,
    FIELD_SHARE = 4,
    /* It ends above any object that has less than this share of what the root holds. */
    ROOT_SHARE = 8,
    /* A class that comes this often on the way down makes a linked structure. Containers nest more
     * deeply without being one. */
    REPEATS_OF_CLASS = 3,
    REPEATS_OF_CONTAINER = 8,
    MAX_STEPS = 64,
    EXAMPLES = 2,
};

struct descent {
    const struct tree *tree;
    const struct graph *graph;
    struct intern *strings;
    bool shows_contents;
    u32_vec path;     /* From the root's object down; empty while the descent is at the root. */
    u32_vec children; /* What the last of those owns, itself or through what is inside it. */
    u32_vec shared;   /* What it refers to in the same way, but something else owns. */
};

/* Parts and native memory count as the inside of whatever owns them. */
static void take_object(struct descent *self, uint32_t object, u32_vec *inside)
{
    bool is_child = is_described(self->graph, object) && !graph_is_inside(self->graph, object);
    if (self->tree->held[object])
        vec_push(is_child ? &self->children : inside, object);
}

static void list_below(struct descent *self, u32_vec *inside)
{
    const struct graph *graph = self->graph;
    AUTO_FREE uint64_t *owned = bits_new(graph->count), *seen = bits_new(graph->count);
    while (inside->len) {
        uint32_t object = inside->at[--inside->len];
        graph_each_edge (edge, graph, object) {
            uint32_t target = edge_target(*edge);
            if (graph->owner[target] == object && bits_add(owned, target))
                take_object(self, target, inside);
            else if (edge_strength(*edge) == EDGE_START && is_described(graph, target) &&
                     bits_add(seen, target))
                vec_push(&self->shared, target);
        }
    }
    size_t kept = 0;
    vec_each (object, &self->shared)
        if (!bits_has(owned, *object))
            self->shared.at[kept++] = *object;
    self->shared.len = kept;
}

static void list_children_of_root(struct descent *self, uint32_t name)
{
    const struct graph *graph = self->graph;
    AUTO_VEC u32_vec inside = {0};
    vec_each (root, &graph->roots)
        if (root->name == name && graph_root_of(graph, edge_target(root->edge)) == root)
            take_object(self, edge_target(root->edge), &inside);
    list_below(self, &inside);
}

static void list_children(struct descent *self, uint32_t top)
{
    AUTO_VEC u32_vec inside = {0};
    self->children.len = self->shared.len = 0;
    vec_push(&inside, top);
    list_below(self, &inside);
}

static uint32_t heaviest_child(const struct descent *self, uint64_t *total)
{
    const uint64_t *held = self->tree->held;
    uint32_t heaviest = NONE;
    *total = 0;
    vec_each (child, &self->children) {
        *total += held[*child];
        heaviest = heaviest == NONE || held[*child] > held[heaviest] ? *child : heaviest;
    }
    return heaviest;
}

uint32_t accumulation_root(const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    uint32_t name = 0;
    for (uint32_t each = 0; each < graph->root_names.list.len; each++)
        name = tree->held_by_root[each] > tree->held_by_root[name] ? each : name;
    if (!graph->described || !tree->bytes)
        return NONE;
    struct descent self = {.tree = tree, .graph = graph};
    list_children_of_root(&self, name);
    uint64_t total;
    heaviest_child(&self, &total);
    vec_free(&self.children);
    vec_free(&self.shared);
    return 2 * total > tree->held_by_root[name] ? name : NONE;
}

static const struct object_kind *kind_at(const struct descent *self, uint32_t object)
{
    return graph_type_info(self->graph, object)->kind;
}

/* Returns the place in the path at which a linked structure starts, or NONE. */
static uint32_t find_recursion(const struct descent *self)
{
    uint32_t last = *vec_last(&self->path), first = NONE, repeats = 0;
    for (uint32_t i = (uint32_t)self->path.len; i--;) {
        if (graph_class(self->graph, self->path.at[i])->name ==
            graph_class(self->graph, last)->name) {
            first = i;
            repeats++;
        }
    }
    return repeats >= (kind_at(self, last)->is_container ? REPEATS_OF_CONTAINER : REPEATS_OF_CLASS)
               ? first
               : NONE;
}

/* Returns whether it has ended at the top of a linked structure. */
static bool descend(struct descent *self, uint64_t of_root)
{
    const uint64_t *held = self->tree->held;
    for (;;) {
        uint64_t total;
        uint32_t child = heaviest_child(self, &total),
                 parent = self->path.len ? *vec_last(&self->path) : NONE;
        bool is_container = parent == NONE || kind_at(self, parent)->is_container;
        uint64_t share =
            is_container && self->children.len >= MIN_MANY ? ELEMENT_SHARE : FIELD_SHARE;
        if (child == NONE || self->path.len == MAX_STEPS ||
            held[child] < (parent == NONE ? total : held[parent]) / share ||
            held[child] < of_root / ROOT_SHARE)
            return false;
        vec_push(&self->path, child);
        uint32_t first = find_recursion(self);
        self->path.len = first == NONE ? self->path.len : first + 1;
        list_children(self, *vec_last(&self->path));
        if (first != NONE)
            return true;
    }
}

static const char *label_of(const struct graph *graph, uint32_t object)
{
    return classes_text(&graph->classes, graph_class(graph, object)->label);
}

static bool is_element(const struct graph *graph, uint32_t object)
{
    return !graph_class(graph, object)->label || !strcmp(label_of(graph, object), LABEL_OF_ELEMENT);
}

/* The wrappers of a native library all point into its state, and which of them is nearest is
 * chance. So native memory is charged to the last object that the programmer has a name for. */
static void back_up_from_native(struct descent *self)
{
    uint64_t total;
    heaviest_child(self, &total);
    if (!self->path.len || kind_at(self, *vec_last(&self->path))->is_container ||
        2 * total >= self->tree->held[*vec_last(&self->path)])
        return;
    for (size_t i = 1; i < self->path.len; i++)
        if (is_element(self->graph, self->path.at[i]) &&
            !kind_at(self, self->path.at[i - 1])->is_container)
            self->path.len = i;
    list_children(self, *vec_last(&self->path));
}

/* The steps as a programmer would write them: ".queues['mail'].pending". */
static const char *write_path(const struct descent *self)
{
    const struct graph *graph = self->graph;
    const struct described *described = graph->described;
    char *path = text_copy("");
    for (size_t i = 1; i < self->path.len; i++) {
        uint32_t owner = self->path.at[i - 1], object = self->path.at[i];
        const char *label = is_element(graph, object) ? "" : label_of(graph, object);
        AUTO_FREE char *key =
            self->shows_contents && !*label
                ? described->rules->key_of(described->reader, described_address(graph, owner),
                                           described_address(graph, object))
                : NULL;
        if (*label)
            text_append(&path, "", "%s", label);
        else if (kind_at(self, owner)->is_container)
            text_append(&path, "", "[%s]", key ? key : "...");
        else
            text_append(&path, "", ".<%s>", kind_at(self, object)->brief);
    }
    return intern_take(self->strings, path);
}

static struct anchor write_anchor(const struct descent *self, uint32_t root_name)
{
    const struct root_name *name = &vec_at(&self->graph->root_names.list, root_name);
    bool is_verdict = name->storage == STORAGE_OTHER && name->is_of_runtime;
    return (struct anchor){
        .storage = name->storage,
        .root = intern_copy(self->strings, name->subject),
        .path = write_path(self),
        .function = name->function ? intern_copy(self->strings, name->function) : NULL,
        .is_described = true,
        .is_named = name->storage == STORAGE_OTHER ? is_verdict : !name->is_address,
        .advice = name->is_garbage ? self->graph->described->rules->advice_on_garbage : NULL};
}

static bool is_key(const struct graph *graph, uint32_t object)
{
    return !strcmp(label_of(graph, object), LABEL_OF_KEY);
}

/* The keys of a table tell more than its values do. */
static void find_texts(const struct descent *self, struct texts *texts)
{
    const struct described *described = self->graph->described;
    size_t found = 0;
    for (int wants_keys = 1; wants_keys >= 0 && !found; wants_keys--) {
        for (size_t i = 0; i < MIN(self->children.len, 16) && found < EXAMPLES; i++) {
            uint32_t child = self->children.at[i];
            char *text = is_key(self->graph, child) == wants_keys
                             ? described->rules->text(described->reader,
                                                      described_address(self->graph, child))
                             : NULL;
            found += text != NULL;
            if (text && self->shows_contents)
                texts->names[found - 1] = intern_copy(self->strings, text);
            alloc_free(text);
        }
    }
    texts->exists = found;
}

/* The values of a table are its elements, unless only its keys weigh anything. */
static void describe_container(const struct descent *self, uint32_t container,
                               struct suspect_summary *suspect)
{
    const struct graph *graph = self->graph;
    AUTO_VEC u32_vec values = {0};
    vec_each (child, &self->children)
        if (container == NONE || is_element(graph, *child))
            vec_push(&values, *child);
    struct group elements = makeup_main_group(self->tree, &values, self->strings);
    uint64_t length = container == NONE
                          ? values.len
                          : graph->described->rules->length(graph->described->reader,
                                                            described_address(graph, container));
    uint32_t example = elements.count ? index_find(&graph->index, elements.example).object : NONE;
    vec_each (other, &self->shared)
        elements.count += example != NONE && elements.count < length &&
                          kind_at(self, *other) == kind_at(self, example);
    suspect->collection = (struct collection){.count = 1, .length = length};
    if (container != NONE) {
        suspect->collection.type = intern_copy(self->strings, kind_at(self, container)->shown);
        suspect->collection.is_checked = true;
    }
    /* The elements have a name only if nearly all share it. */
    if (container == NONE || (elements.count <= length && 20 * elements.count >= 19 * length)) {
        suspect->elements = elements;
        suspect->collection.length = container == NONE ? elements.count : length;
    }
    find_texts(self, &suspect->texts);
}

static void add_steps(const struct descent *self, struct suspect_summary *suspect)
{
    const struct graph *graph = self->graph;
    vec_each (object, &self->path)
        vec_push(&suspect->steps,
                 {intern_copy(self->strings, classes_text(&graph->classes,
                                                          graph_class(graph, *object)->path_name)),
                  NONE, 1, self->tree->held[*object], address_of_object(graph, *object)});
    const struct group *below[] = {&suspect->elements, &suspect->middle, &suspect->bulk};
    for (size_t i = 0; i < COUNT_OF(below); i++)
        if (below[i]->count > 1 && below[i]->type)
            vec_push(&suspect->steps,
                     {below[i]->type, NONE, below[i]->count, below[i]->bytes, below[i]->example});
}

struct suspect_summary accumulation_describe(const struct tree *tree, uint32_t root_name,
                                             bool shows_contents, uint64_t *contents,
                                             struct intern *strings)
{
    struct descent self = {
        .tree = tree, .graph = tree->graph, .strings = strings, .shows_contents = shows_contents};
    list_children_of_root(&self, root_name);
    bool is_linked = descend(&self, tree->held_by_root[root_name]);
    back_up_from_native(&self);
    uint32_t top = self.path.len ? *vec_last(&self.path) : NONE;
    const u32_vec *tops = top == NONE ? &self.children : &(u32_vec){&top, 1, 1};
    struct suspect_summary suspect = {.root_name = root_name,
                                      .anchor = write_anchor(&self, root_name),
                                      .address = address_of_object(tree->graph, vec_at(tops, 0))};
    vec_each (object, tops) {
        bits_add(contents, *object);
        suspect.bytes += tree->held[*object];
    }
    tree_add_descendants(tree, contents, NULL);
    if (top == NONE || (kind_at(&self, top)->is_container && !is_linked))
        describe_container(&self, top, &suspect);
    else
        suspect.elements = makeup_main_group(tree, tops, strings);
    makeup_describe_below(tree, contents, is_linked, &suspect, strings);
    add_steps(&self, &suspect);
    vec_free(&self.path);
    vec_free(&self.shared);
    vec_free(&self.children);
    return suspect;
}
