/* The command as one of several ranks. All of them run the same verb, and rank 0, which leads,
 * alone prints and writes. Without join_ranks it is alone, and none of these sends anything. */
#ifndef HM_COMMAND_RANKS_H
#define HM_COMMAND_RANKS_H

#include "command.h"

typedef struct {
    size_t rank, count;
    hm_sum_callback *sum;
    void (*leave)(void); /* tells the others that a signal ends this one */
} rank_group;

hm_status join_ranks(rank_group group);
/* 0 without join_ranks. */
size_t rank_count(void);
bool leads(void);
void leave_ranks(void);

/* Replaces each value by its sum over the ranks. */
hm_status add_up(int64_t *values, size_t count);
/* Fails unless `value` is the same as rank 0's. */
hm_status match_leader(int64_t value, const char *what);

/* Before any work: refuses what ranks cannot do, and flags that differ among them. */
hm_status check_ranks(const verb *action, const invocation *call);
/* Says which device each rank has. */
hm_status note_devices(const char *device, const char *kernel);

#endif
