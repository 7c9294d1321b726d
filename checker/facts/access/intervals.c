#include "checker/facts/access/intervals.h"

#include "util/hash.h"

/* Returns whether the node's reach has changed. */
static bool update(struct checker_interval *node)
{
    int64_t before = node->reach;
    node->reach = node->high;
    for (int side = 0; side < 2; side++) {
        if (node->children[side] && node->children[side]->reach > node->reach)
            node->reach = node->children[side]->reach;
    }
    return node->reach != before;
}

static struct checker_interval **link_to(struct checker_interval **root,
                                         const struct checker_interval *node)
{
    return node->parent ? &node->parent->children[node->parent->children[1] == node] : root;
}

/* Rotates `node` into its parent's place. */
static void lift(struct checker_interval **root, struct checker_interval *node)
{
    struct checker_interval *parent = node->parent;
    int side = parent->children[1] == node;
    *link_to(root, parent) = node;
    node->parent = parent->parent;
    parent->children[side] = node->children[!side];
    if (parent->children[side])
        parent->children[side]->parent = parent;
    node->children[!side] = parent;
    parent->parent = node;
    update(parent);
    update(node);
}

void checker_intervals_insert(struct checker_interval **root, struct checker_interval *interval)
{
    interval->reach = interval->high;
    interval->priority = vt_hash_add((uintptr_t)interval, (uint64_t)interval->low);
    interval->parent = interval->children[0] = interval->children[1] = NULL;
    struct checker_interval **link = root;
    for (; *link; link = &(*link)->children[interval->low >= (*link)->low]) {
        interval->parent = *link;
        if ((*link)->reach < interval->high)
            (*link)->reach = interval->high;
    }
    *link = interval;
    while (interval->parent && interval->parent->priority < interval->priority)
        lift(root, interval);
}

void checker_intervals_remove(struct checker_interval **root, struct checker_interval *interval)
{
    struct checker_interval **children = interval->children;
    while (children[0] && children[1])
        lift(root, children[children[1]->priority > children[0]->priority]);
    struct checker_interval *child = children[children[0] == NULL];
    *link_to(root, interval) = child;
    if (child)
        child->parent = interval->parent;
    struct checker_interval *above = interval->parent;
    while (above && update(above))
        above = above->parent;
}

bool checker_intervals_find(struct checker_interval *root, int64_t low, int64_t high,
                            bool (*visit)(struct checker_interval *interval, void *context),
                            void *context)
{
    for (struct checker_interval *node = root; node && node->reach > low;) {
        if (node->low >= high) {
            node = node->children[0];
            continue;
        }
        if ((node->high > low && visit(node, context)) ||
            checker_intervals_find(node->children[0], low, high, visit, context))
            return true;
        node = node->children[1];
    }
    return false;
}
