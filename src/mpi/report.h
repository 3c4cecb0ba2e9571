/* The summary that DUNLIN_REPORT asks for. */
#pragma once

#include "coll/coll.h"

void report_begin(void);

/* Collective over the job, and a barrier. If any rank has asked for it, rank 0 prints the report.
 */
void report_conclude(Team *all);
