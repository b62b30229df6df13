#include "world.h"

#include "../command/console.h"

#include <mpi.h>
#include <stdlib.h>
#include <time.h>

static const double PATIENCE_SECONDS = 10; /* of a rank that has failed, for the others' next sum */
static const double LISTENING_SECONDS = 2; /* for a lower rank that has also run out of patience */

enum { FINISHED = -1, MOST_IN_A_CALL = 1 << 28 }; /* MPI counts in ints */

static struct {
    int rank, count;
    struct {
        hm_status status;
        char text[8192];
    } failure; /* once all ranks know of one */
} world;

static void describe_failure(hm_status status)
{
    char rank[32] = "";
    if (world.rank)
        snprintf(rank, sizeof rank, "rank %d: ", world.rank);
    world.failure.status = status;
    snprintf(world.failure.text, sizeof world.failure.text, "%s%s", rank, error_text());
}

static void doze(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Of the ranks that come here, the lowest prints its message and ends the job. Each tells all
 * higher ones, which then only wait for that end. */
static _Noreturn void abort_world(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Request_free */
    for (int rank = world.rank + 1; rank < world.count; rank++) {
        MPI_Request notice = MPI_REQUEST_NULL;
        MPI_Isend(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &notice);
        MPI_Request_free(&notice);
    }
    const double deadline = MPI_Wtime() + LISTENING_SECONDS;
    for (int told = 0; told || MPI_Wtime() < deadline; doze())
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE);
    fprintf(stderr, "harmonium: %s\n", world.failure.text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void wait_or_abort(MPI_Request *request)
{
    const double deadline = MPI_Wtime() + PATIENCE_SECONDS;
    int done = 0;
    while (MPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (MPI_Wtime() > deadline)
            abort_world();
        doze();
    }
}

/* `purpose` tells what this rank is about to do, which must be the same for all. */
static hm_status call_roll(hm_status status, int64_t purpose)
{
    if (world.failure.status != HM_OK)
        return world.failure.status;
    enum { FAILED, LEAST, NEGATED_MOST, ANSWERS };
    int64_t answers[ANSWERS] = {status == HM_OK ? world.count : world.rank, purpose, -purpose};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, answers, ANSWERS, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD, &request);
    if (status != HM_OK) {
        describe_failure(status);
        wait_or_abort(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    if (answers[FAILED] < world.count) {
        MPI_Bcast(&world.failure, sizeof world.failure, MPI_BYTE, (int)answers[FAILED],
                  MPI_COMM_WORLD);
    } else if (answers[LEAST] != -answers[NEGATED_MOST]) {
        set_error(
            "the ranks have fallen out of step; give all the same build of harmonium-mpi, and "
            "the same arguments but for the devices");
        describe_failure(HM_ERROR_MISMATCH);
    }
    return world.failure.status;
}

/* MPI ends the job itself if one of its calls fails. */
static hm_status sum(void *integers, size_t count, size_t width, void *context)
{
    (void)context;
    TRY(call_roll(HM_OK, (int64_t)(count * 16 + width)));
    MPI_Datatype type = width == 2 ? MPI_INT16_T : width == 4 ? MPI_INT32_T : MPI_INT64_T;
    for (size_t first = 0; first < count; first += MOST_IN_A_CALL)
        MPI_Allreduce(MPI_IN_PLACE, (char *)integers + first * width,
                      count - first < MOST_IN_A_CALL ? (int)(count - first) : MOST_IN_A_CALL, type,
                      MPI_SUM, MPI_COMM_WORLD);
    return HM_OK;
}

hm_status settle_world(hm_status status)
{
    const hm_status agreed = call_roll(status, FINISHED);
    if (agreed != HM_OK)
        set_error("%s", world.failure.text);
    return agreed;
}

/* A launcher kills all ranks once one has ended badly, so none may end before rank 0 is done. */
void close_world(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

static void leave(void)
{
    settle_world(FAIL(HM_ERROR_IO, "stopped by a signal"));
    close_world();
}

rank_group world_ranks(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.count);
    return (rank_group){(size_t)world.rank, (size_t)world.count, sum, leave};
}
