/* A container that is split into shards reaches its elements by ways that differ from shard to
 * shard, and the descent takes only one of them. */
#pragma once

#include "suspects/chain.h"

/* If nothing on the way has a type, but the elements do, this puts all the elements directly below
 * the container. */
void shards_join(struct chain *chain, const struct tree *tree);
