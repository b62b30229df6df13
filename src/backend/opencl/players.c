/* Chooses the programs that play tapes. One serves all shapes, but takes about half a second to
 * build for each of its operations. So each operation starts with a program of its own, which all
 * jobs share, and only a job that keeps repeating some gets one for them together. */
#include "backend/opencl/cache.h"
#include "backend/opencl/opencl.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>

/* A spell ends after so many operations, or after LONG_SPELL seconds without a build if many of
 * them have broken a tape off. */
enum { SPELL = 4000, MANY_BREAKS = SPELL / 20 };
static const double LONG_SPELL = .1;
enum { LISTED = 64, MOST_SPARE = 4 };

static bool agree(uint32_t a, uint32_t b)
{
    return !a || !b || a == b;
}

static bool same_edition(hm_cl_repertoire a, hm_cl_repertoire b)
{
    return agree(a.edition.reals, b.edition.reals) && agree(a.edition.widest, b.edition.widest);
}

static bool covers(hm_cl_repertoire has, hm_cl_repertoire needed)
{
    return !(needed.operations & ~has.operations) && same_edition(has, needed);
}

bool hm_cl_add_repertoire(hm_cl_repertoire *to, hm_cl_repertoire more)
{
    if (!same_edition(*to, more))
        return false;
    to->operations |= more.operations;
    to->edition.reals |= more.edition.reals;
    to->edition.widest |= more.edition.widest;
    return true;
}

cl_kernel hm_cl_find_player(const hm_cl_players *players, hm_cl_repertoire needed)
{
    for (size_t i = 0; i < HM_CL_PLAYERS && players->built[i].kernel; i++)
        if (covers(players->built[i].has, needed))
            return players->built[i].kernel;
    return NULL;
}

cl_kernel hm_cl_build_player(hm_cl *cl, hm_cl_players *players, hm_cl_repertoire needed)
{
    cl_kernel kernel = hm_cl_find_player(players, needed);
    if (kernel)
        return kernel;
    needed.operations |= UINT64_C(1) << HM_DO_copy_words;
    const bool wgmma =
        needed.operations >> (HM_DO_activate + HM_64_BY_128 * HM_WAYS) & ((1U << HM_WAYS) - 1);
    kernel = hm_cl_kernel(
        cl, wgmma ? "nvidia/hopper.cl nvidia/tape.cl" : "nvidia/tape.cl", "play_tape",
        "-DTAPE -DGROUP=%d -DSM=%u -DOPERATIONS=%#" PRIx64 " -DREALS=%d -DWIDEST=%u -DWGMMA=%d",
        HM_CREW, cl->device.nvidia, needed.operations, needed.edition.reals > 1,
        needed.edition.widest ? needed.edition.widest : 2, wgmma);
    memmove(players->built + 1, players->built, sizeof players->built - sizeof *players->built);
    players->built->has = needed;
    players->built->kernel = kernel;
    players->start = hm_seconds();
    return kernel;
}

/* A job's spells fall differently from run to run, so the cache lists the repertoires that have
 * been built, and one with a few operations to spare will do. Otherwise it builds and lists the one
 * that is wanted, if it may. */
static void build_listed(hm_cl *cl, hm_cl_players *players, hm_cl_repertoire wanted, bool may_add)
{
    uint64_t key = hm_hash(hm_cache_key(0, cl->device.name), cl->device.nvidia);
    for (const hm_cl_source *source = hm_cl_sources; source->name; source++)
        key = hm_cache_key(key, source->text);
    hm_cl_repertoire list[1 + LISTED] = {wanted};
    size_t size = 0;
    unsigned char *bytes = hm_cache_load(key, &size);
    size = bytes ? hm_smaller(size, LISTED * sizeof *list) : 0;
    if (size)
        memcpy(list + 1, bytes, size);
    free(bytes);
    for (size_t i = 1; i <= size / sizeof *list; i++)
        if (covers(list[i], wanted) &&
            __builtin_popcountll(list[i].operations & ~wanted.operations) <= MOST_SPARE) {
            hm_cl_build_player(cl, players, list[i]);
            return;
        }
    if (may_add && hm_cl_build_player(cl, players, wanted))
        hm_cache_store(key, (const unsigned char *)list, sizeof *list + size);
}

/* Two spells with many breaks, of which the second brings nothing new, make a job a repeating one.
 * What begins a run may be rarer than that, so it is not forgotten. */
void hm_cl_count_operation(hm_cl *cl, hm_cl_players *players, hm_cl_repertoire own, bool breaks)
{
    const uint64_t beginning =
        1U << HM_DO_expand_lists | 1U << HM_DO_gather_values | 1U << HM_DO_gather_states;
    const bool same = hm_cl_add_repertoire(&players->seen, own);
    players->breaks += breaks;
    if (same && breaks && players->breaks == MANY_BREAKS) /* one from the cache need not wait */
        build_listed(cl, players, players->seen, false);
    const bool costly = same && players->breaks >= MANY_BREAKS;
    if (same && ++players->operations < SPELL &&
        !(costly && hm_seconds() > players->start + LONG_SPELL))
        return;
    if (costly)
        build_listed(cl, players, players->seen, covers(players->seen_before, players->seen));
    players->seen_before = costly ? players->seen : (hm_cl_repertoire){0};
    own.operations |= players->seen.operations & beginning;
    players->seen = own;
    players->operations = players->breaks = 0;
    players->start = hm_seconds();
}
