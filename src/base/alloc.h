// Allocation for the supervisor and the analysis. Running out of memory ends gpuwhy, never the job.
#pragma once
#include <stddef.h>
#include <string.h>

extern void (*on_out_of_memory)(void); // if set, it ends the program in its own way

void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t count, size_t size);
char *xstrdup(const char *text); // NULL stays NULL
char *xprintf(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// A growing array; all zeros is an empty one. Release it with free(list.items).
#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

// Appends a zeroed item and gives its address, which holds until the next push.
#define LIST_PUSH(list)                                                                                              \
    ((list)->items = list_grow((list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))), \
     &(list)->items[(list)->count++])

void *list_grow(void *items, size_t count, size_t *capacity, size_t size);

// Open or close a gap in a LIST, keeping its order.
#define LIST_INSERT(list, at)                                                  \
    ((void)LIST_PUSH(list),                                                    \
     memmove((void *)&(list)->items[(at) + 1], (void *)&(list)->items[at],     \
             ((list)->count - 1 - (at)) * sizeof(__typeof__(*(list)->items))), \
     &(list)->items[at])
#define LIST_REMOVE(list, at)                                             \
    memmove((void *)&(list)->items[at], (void *)&(list)->items[(at) + 1], \
            (--(list)->count - (at)) * sizeof(__typeof__(*(list)->items)))
