/* MPI_COMM_WORLD as Harmonium's ranks. Every sum begins with a roll call, and a rank that has
 * failed or finished answers one last one, so no rank waits for a sum that will not come. */
#ifndef HM_MPI_WORLD_H
#define HM_MPI_WORLD_H

#include "../command/ranks.h"

/* After MPI_Init_thread. */
rank_group world_ranks(void);

/* Given this rank's outcome, returns that of all: the failure of the lowest rank that has one,
 * whose message becomes the command's error. */
hm_status settle_world(hm_status status);

/* Waits for all ranks, and ends MPI. */
void close_world(void);

#endif
