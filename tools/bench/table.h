/* A run as text. */
#pragma once

#include "run.h"

void table_print(const json_t *run, FILE *output);

/* Lines such as "Library<tab>MPICH 4.2", which say on what a run was made. */
void table_describe(const json_t *run, FILE *rows);

/* "tcp on eth0 (unconfirmed); GPU: staged" */
void table_write_path(const json_t *result, FILE *output);
