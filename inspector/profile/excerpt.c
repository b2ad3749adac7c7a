#include "profile/excerpt.h"

void holder_tree_free(struct holder_tree *tree)
{
    vec_free(&tree->nodes);
    intern_free(&tree->strings);
}

void excerpt_free(struct excerpt *excerpt)
{
    vec_each (object, &excerpt->objects) {
        vec_free(&object->references);
        vec_free(&object->referrers);
    }
    vec_free(&excerpt->objects);
    intern_free(&excerpt->strings);
}
