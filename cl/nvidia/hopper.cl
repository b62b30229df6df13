/* The instructions of sm_90a. No build option selects that target, so they stand behind a comment
 * marker, and the host removes it from the PTX and loads that: see programs.c. */
#include "cl/nvidia/ptx.cl"

#define SM_90A "//sm_90a "

/* A barrier in local memory. It passes to its next phase once `count` threads have arrived, and all
 * bytes that they announced are copied. */

HM_INLINE void start_barrier(local ulong *barrier, uint count)
{
    __asm__ volatile(SM_90A
                     "mbarrier.init.shared.b64 [%0],%1; fence.proxy.async.shared::cta;" ::"r"(
                         local_address(barrier)),
                     "r"(count)
                     : "memory");
}

HM_INLINE void wait_for_phase(local ulong *barrier, uint phase)
{
    __asm__ volatile(
        SM_90A
        "{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p,[%0],%1; @!p bra again;}" ::
            "r"(local_address(barrier)),
        "r"(phase % 2)
        : "memory");
}

/* Arrives, and copies in the background. */
HM_INLINE void copy_bulk(local void *to, global const void *from, uint size, local ulong *barrier)
{
    __asm__ volatile(
        SM_90A
        "mbarrier.arrive.expect_tx.shared.b64 _,[%3],%2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0],[%1],%2,[%3];" ::
            "r"(local_address(to)),
        "l"(from), "r"(size), "r"(local_address(barrier))
        : "memory");
}

/* Describes 32 inputs of a square as a wgmma's B: the next 16 lie 128 bytes on, and the next 8 rows
 * 512. All are counted in 16 bytes. */
HM_INLINE ulong describe_slice(local const void *start)
{
    return as_ulong((uint2)(local_address(start) % 0x40000 / 16 + (128 / 16 << 16), 512 / 16));
}

HM_INLINE ulong slice_after(ulong slice, uint bytes)
{
    return as_ulong(as_uint2(slice) + (uint2)(bytes / 16, 0));
}

#define EIGHT_SUMS(c, i)                                                                           \
    "+r"(c[i]), "+r"(c[i + 1]), "+r"(c[i + 2]), "+r"(c[i + 3]), "+r"(c[i + 4]), "+r"(c[i + 5]),    \
        "+r"(c[i + 6]), "+r"(c[i + 7])
#define SUMS(c, i)                                                                                 \
    EIGHT_SUMS(c, i), EIGHT_SUMS(c, i + 8), EIGHT_SUMS(c, i + 16), EIGHT_SUMS(c, i + 24)
#define FACTORS(a, b) "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"((uint)keep)
#define FIRST_SUMS                                                                                 \
    "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"                                       \
    "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"

/* Four warps multiply together and in the background: start, multiply, commit, wait. Each A must be
 * ready before the start, which `settle` sees to. */

HM_INLINE void settle(uint4 *a)
{
    uint words[4] = {a->x, a->y, a->z, a->w};
    __asm__ volatile("" : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3]));
    *a = (uint4)(words[0], words[1], words[2], words[3]);
}

HM_INLINE void start_products(int *c, const int columns)
{
    UNROLLED_BELOW (i, columns / 64, 2)
        __asm__ volatile("" : SUMS(c, 32 * i));
    __asm__ volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
}

/* C (64 x columns) += A (64 x 32) * B (32 x columns), for 64 or 128 columns. A warp has 16 rows of
 * A and of C, each 8 columns laid out as for an mma. Without `keep`, C starts from 0. */
HM_INLINE void multiply_slice(int *c, const int columns, uint4 a, ulong b, const bool keep)
{
    if (columns == 64)
        __asm__ volatile(SM_90A "{.reg .pred p; setp.ne.u32 p,%37,0;"
                                "wgmma.mma_async.sync.aligned.m64n64k32.s32.u8.s8"
                                " {" FIRST_SUMS "},{%32,%33,%34,%35},%36,p;}"
                         : SUMS(c, 0)
                         : FACTORS(a, b)
                         : "memory");
    else
        __asm__ volatile(SM_90A "{.reg .pred p; setp.ne.u32 p,%69,0;"
                                "wgmma.mma_async.sync.aligned.m64n128k32.s32.u8.s8"
                                " {" FIRST_SUMS ","
                                "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
                                "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
                                "},{%64,%65,%66,%67},%68,p;}"
                         : SUMS(c, 0), SUMS(c, 32)
                         : FACTORS(a, b)
                         : "memory");
}

HM_INLINE void commit_products(void)
{
    __asm__ volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

HM_INLINE void wait_for_products(int *c, const int columns)
{
    __asm__ volatile(SM_90A "wgmma.wait_group.sync.aligned 0;" ::: "memory");
    UNROLLED_BELOW (i, columns / 64, 2)
        __asm__ volatile("" : SUMS(c, 32 * i));
}

HM_INLINE void wait_for_earlier_products(void)
{
    __asm__ volatile(SM_90A "wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

/* Makes a thread's own stores to local memory visible to wgmma. */
HM_INLINE void publish_stores(void)
{
    __asm__ volatile(SM_90A "fence.proxy.async.shared::cta;" ::: "memory");
}
