/* Between the checker's two halves: search.c picks what happens, and memory.c says what may. */
#pragma once

#include <stdint.h>

#include "models/checker/checker.h"

enum { THREADS = MODEL_THREADS + 1 };

/* Where another thread may run first. */
void search_preempt(void);

/* 0, or at the cost of one deviation any other number below `count`. */
int search_deviate(int count);

/* Adds to the running thread's history. Runs whose threads have equal histories are alike. */
void search_record(const char *what, uint64_t value, uint64_t identity);

/* Names the running thread's next event. */
uint64_t search_next_event(void);

bool search_omits_store(void);
bool search_is_thread_local(const void *address);

void memory_reset(void);
void memory_start_threads(void);
void memory_join_threads(void);

/* Whether a thread could now see more than it has since its last wait, and letting it. */
bool memory_has_news(int thread);
void memory_take_news(void);
