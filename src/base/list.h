/* Intrusive circular lists. The head is a node of its own, so no operation branches. */
#pragma once

typedef struct List {
    struct List *next, *previous;
} List;

/* The body may remove `node`, but no other. */
#define LIST_FOR_EACH(node, head)                                                                  \
    for (List *node = (head)->next, *node##_next = node->next; node != (head);                     \
         node = node##_next, node##_next = node->next)

static inline void list_init(List *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const List *head)
{
    return head->next == head;
}

static inline void list_append(List *head, List *node)
{
    List *last = head->previous;
    node->previous = last;
    node->next = head;
    last->next = node;
    head->previous = node;
}

static inline void list_remove(List *node)
{
    List *next = node->next, *previous = node->previous;
    previous->next = next;
    next->previous = previous;
}

/* To the end of a list, which may be the one that it is in. */
static inline void list_move(List *head, List *node)
{
    list_remove(node);
    list_append(head, node);
}

/* Leaves the node as an empty list, which then tells that it is in none. */
static inline void list_withdraw(List *node)
{
    list_remove(node);
    list_init(node);
}
