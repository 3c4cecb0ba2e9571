/* The one order in which every algorithm reduces, so that a result's bits depend only on the
 * operands and on how many there are.
 *
 * It is a perfect binary tree over the largest power of two of leaves that the ranks can fill. The
 * first leaves are pairs of ranks and the others single ones: six ranks fold as
 * ((0 1) (2 3)) (4 5). Lower ranks are always on the left, so no operation has to commute.
 */
#pragma once

static inline int fold_leaves(int ranks)
{
    return 1 << (31 - __builtin_clz((unsigned)ranks));
}

/* The first rank of a leaf; `ranks` for the leaf past the last. */
static inline int fold_first(int ranks, int leaf)
{
    int pairs = ranks - fold_leaves(ranks);
    return leaf + (leaf < pairs ? leaf : pairs);
}

static inline int fold_leaf_of(int ranks, int rank)
{
    int pairs = ranks - fold_leaves(ranks);
    return rank < 2 * pairs ? rank / 2 : rank - pairs;
}

/* How many of two or more ranks are in the left subtree. Any subtree is itself such a tree. */
static inline int fold_left(int ranks)
{
    return fold_first(ranks, fold_leaves(ranks) / 2);
}
