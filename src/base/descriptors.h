/* Opening descriptors in a process that is the program's. */
#pragma once

/* Call it before opening anything that can be written. Where the program has closed a standard
 * stream, that number would be given out, and the program's next printf would land in a socket, a
 * file or shared memory. So it gets a stand-in, on which reading and writing fail as before. */
void descriptors_shield_streams(void);

/* The same, before a descriptor that the job cannot do without. If all are in use it raises the
 * soft limit, and at the hard limit it ends the job. */
void descriptors_make_room(void);

/* What to add to the text of that errno; mostly nothing. */
const char *descriptors_advice(int error);
