/* Which of the library's links this host offers, and why not. */
#pragma once

void links_show(const char *sysfs);
