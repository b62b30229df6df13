/* The PTX instructions that OpenCL C lacks. All 32 threads of a warp must reach those that act on
 * the warp together. */
#include "cl/portable/cell.cl"

#define MMA(types, c, a, b0, b1)                                                                   \
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 "                        \
                     "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"                          \
                     : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])                              \
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

/* C (16 x 8) += A (16 x 32 bytes) * B (32 x 8 bytes). With g = thread / 4 and q = thread % 4:
 *   a.x, a.z   row g of A; a.y, a.w: row g + 8. The first has bytes 4q .. 4q+3, the second 16 more
 *   b0, b1     column g of B, the same bytes
 *   c[0], c[1] row g of C, columns 2q and 2q + 1; c[2], c[3]: row g + 8 */
HM_INLINE void mma_signed(int c[4], uint4 a, uint b0, uint b1)
{
    MMA("s8.u8", c, a, b0, b1);
}

HM_INLINE void mma_unsigned(int c[4], uint4 a, uint b0, uint b1)
{
    MMA("u8.u8", c, a, b0, b1);
}

/* Each hexadecimal digit of `order` picks one of the 8 bytes of low and high. */
HM_INLINE uint pick_bytes(uint low, uint high, uint order)
{
    uint picked;
    __asm__("prmt.b32 %0,%1,%2,%3;" : "=r"(picked) : "r"(low), "r"(high), "r"(order));
    return picked;
}

HM_INLINE uint reverse_bits(uint x)
{
    uint reversed;
    __asm__("brev.b32 %0,%1;" : "=r"(reversed) : "r"(x));
    return reversed;
}

/* The value of the thread whose number differs from this one's in the bits of `mask`. */
HM_INLINE uint exchange(uint value, uint mask)
{
    uint other;
    __asm__ volatile("shfl.sync.bfly.b32 %0,%1,%2,31,0xffffffff;"
                     : "=r"(other)
                     : "r"(value), "r"(mask));
    return other;
}

HM_INLINE uint value_of(uint thread, uint value)
{
    uint other;
    __asm__ volatile("shfl.sync.idx.b32 %0,%1,%2,31,0xffffffff;"
                     : "=r"(other)
                     : "r"(value), "r"(thread));
    return other;
}

HM_INLINE long exchange_long(long value, uint mask)
{
    const uint2 halves = as_uint2(value);
    return as_long((uint2)(exchange(halves.x, mask), exchange(halves.y, mask)));
}

HM_INLINE uint largest_in_warp(uint value)
{
    uint largest;
    __asm__ volatile("redux.sync.max.u32 %0,%1,0xffffffff;" : "=r"(largest) : "r"(value));
    return largest;
}

HM_INLINE bool any_in_warp(uint value)
{
    uint result;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p,%1,0; vote.sync.any.pred p,p,0xffffffff;"
                     "selp.u32 %0,1,0,p;}"
                     : "=r"(result)
                     : "r"(value));
    return result;
}

/* A bit from each thread. */
HM_INLINE uint vote(uint value)
{
    uint bits;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p,%1,0; vote.sync.ballot.b32 %0,p,0xffffffff;}"
                     : "=r"(bits)
                     : "r"(value));
    return bits;
}

HM_INLINE void sync_warp(void)
{
    __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

/* hm_within, in one instruction from sm_86 on. */
HM_INLINE float within(float x, float limit)
{
#if SM >= 86
    __asm__("min.xorsign.abs.f32 %0,%0,%1;" : "+f"(x) : "f"(limit));
    return x;
#else
    return hm_within(x, limit);
#endif
}

/* Has a word's sector fetched into the multiprocessor's cache, if it is `wanted`. */
HM_INLINE void bring_near(global const void *address, bool wanted)
{
    __asm__ volatile(
        "{.shared .b32 unused; cp.async.ca.shared.global [unused],[%0],4,%1;}" ::"l"(address),
        "r"(wanted ? 4 : 0));
}

HM_INLINE void prefetch_l2(global const void *address)
{
    __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* Accesses to what the shared cache should give up first. */

HM_INLINE float4 load_streaming(global const float4 *address)
{
    float x[4];
    __asm__ volatile("ld.global.cs.v4.f32 {%0,%1,%2,%3},[%4];"
                     : "=f"(x[0]), "=f"(x[1]), "=f"(x[2]), "=f"(x[3])
                     : "l"(address));
    return pack4(x);
}

HM_INLINE void store_streaming(global float4 *address, float4 x)
{
    __asm__ volatile("st.global.cs.v4.f32 [%0],{%1,%2,%3,%4};" ::"l"(address), "f"(x.x), "f"(x.y),
                     "f"(x.z), "f"(x.w));
}

/* Accesses that other work-groups see while the launch runs. Mailboxes use them without fences,
 * within the memory model of the PTX ISA (9.1, chapter 8):
 *
 * - A vector access counts as one access to each element (8.2.4). Every element of a mailbox is
 *   stored and loaded whole, relaxed and with the GPU's scope. So these accesses are morally
 *   strong (8.7), and there is no race, least of all one of mixed sizes (8.7.2).
 * - A load then gets all of one store (8.10.3). Each element has its own tag, so the order among
 *   elements does not matter, and nothing else is read on the strength of a tag.
 * - A later load cannot go back to an earlier store (8.10.5). Nor can a load see the next message,
 *   which depends on the reader's own answer (8.10.4). So a tag of one bit is enough. */

HM_INLINE uint2 load_shared_pair(global const void *address)
{
    uint x;
    uint y;
    __asm__ volatile("ld.relaxed.gpu.global.v2.u32 {%0,%1},[%2];"
                     : "=r"(x), "=r"(y)
                     : "l"(address)
                     : "memory");
    return (uint2)(x, y);
}

HM_INLINE uint4 load_shared_four(global const uint4 *address)
{
    uint words[4];
    __asm__ volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3},[%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "l"(address)
                     : "memory");
    return (uint4)(words[0], words[1], words[2], words[3]);
}

HM_INLINE ulong2 load_shared_longs(global const ulong2 *address)
{
    ulong x;
    ulong y;
    __asm__ volatile("ld.relaxed.gpu.global.v2.u64 {%0,%1},[%2];"
                     : "=l"(x), "=l"(y)
                     : "l"(address)
                     : "memory");
    return (ulong2)(x, y);
}

HM_INLINE void store_shared_longs(global ulong2 *address, ulong2 value)
{
    __asm__ volatile("st.relaxed.gpu.global.v2.u64 [%0],{%1,%2};" ::"l"(address), "l"(value.x),
                     "l"(value.y)
                     : "memory");
}

HM_INLINE void store_shared_word(global uint *address, uint value)
{
    __asm__ volatile("st.relaxed.gpu.global.u32 [%0],%1;" ::"l"(address), "r"(value) : "memory");
}

HM_INLINE uint load_acquire(global const uint *address)
{
    uint value;
    __asm__ volatile("ld.acquire.gpu.global.u32 %0,[%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

HM_INLINE void increment_release(global uint *address)
{
    __asm__ volatile("red.release.gpu.global.add.u32 [%0],1;" ::"l"(address) : "memory");
}

HM_INLINE void add_to_long(global long *address, long value)
{
    __asm__ volatile("red.relaxed.gpu.global.add.u64 [%0],%1;" ::"l"(address), "l"(value)
                     : "memory");
}

/* Leaves 0. */
HM_INLINE long take_long(global long *address)
{
    long value;
    __asm__ volatile("atom.relaxed.gpu.global.exch.b64 %0,[%1],0;"
                     : "=l"(value)
                     : "l"(address)
                     : "memory");
    return value;
}

/* Counts modulo `period`, and gives the count before. It both releases and acquires. */
HM_INLINE uint count_round(global uint *address, uint period)
{
    uint before;
    __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0,[%1],%2;"
                     : "=r"(before)
                     : "l"(address), "r"(period - 1)
                     : "memory");
    return before;
}

/* Copies to local memory that run in the background, in groups that a commit closes. */

HM_INLINE uint local_address(local const void *pointer)
{
    return (uint)(size_t)pointer;
}

/* The same address, which the compiler now keeps, where it would work it out at every use. */
HM_INLINE local void *kept(local const void *pointer)
{
    return (local void *)(size_t)value_of(get_local_id(0), local_address(pointer));
}

/* Writes zeros, and reads nothing, unless `inside`. */
HM_INLINE void copy_async(local uint4 *to, global const void *from, bool inside)
{
    __asm__ volatile("cp.async.cg.shared.global [%0],[%1],16,%2;" ::"r"(local_address(to)),
                     "l"(from), "r"(inside ? 16 : 0)
                     : "memory");
}

/* The same for what the multiprocessor will want again. */
HM_INLINE void copy_through_cache(local uint4 *to, global const void *from, bool inside)
{
    __asm__ volatile("cp.async.ca.shared.global [%0],[%1],16,%2;" ::"r"(local_address(to)),
                     "l"(from), "r"(inside ? 16 : 0)
                     : "memory");
}

HM_INLINE void commit_copies(void)
{
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

#define WAIT_FOR_COPIES(pending)                                                                   \
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

/* Threads 8m to 8m + 7 name the rows of matrix m. Thread (g, q) gets word q of each one's row g. */
HM_INLINE uint4 load_matrices(local const uint4 *row)
{
    uint words[4];
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3},[%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(local_address(row))
                     : "memory");
    return (uint4)(words[0], words[1], words[2], words[3]);
}

/* A barrier of its own for `warps` warps. Number 0 is the work-group's. */
HM_INLINE void sync_warps(uint number, uint warps)
{
    __asm__ volatile("bar.sync %0,%1;" ::"r"(number), "r"(32 * warps) : "memory");
}

HM_INLINE uint cycles(void)
{
    uint now;
    __asm__ volatile("mov.u32 %0,%%clock;" : "=r"(now)::"memory");
    return now;
}

HM_INLINE void pause(uint duration)
{
    const uint start = cycles();
    while (cycles() - start < duration)
        __asm__ volatile("nanosleep.u32 20;");
}

/* For shorter times than a sleep can keep. */
HM_INLINE void spin(uint duration)
{
    const uint start = cycles();
    while (cycles() - start < duration) {
    }
}
