/* Rows of bits times a tile: each row's sum of the lines that it selects. There are two ways.
 *
 * Lists   suit sparse or few rows. A row adds the line of each of its set bits.
 * Tables  suit the rest ("four Russians"). The 16 sums of every 4 lines are worked out once, and a
 *         row adds one of them for every 4 of its bits.
 *
 * Both add in 16 bits, wrapping freely, and recover the exact sum afterwards. */
#ifndef HM_BACKEND_CPU_KERNELS_PRODUCT_H
#define HM_BACKEND_CPU_KERNELS_PRODUCT_H

#include "vector.h"

/* Bytes are between -255 and 255. The others' values are how many such weights add up in 16 bits.
 */
typedef enum { OF_BYTES, OF_WEIGHTS = 1, OF_15_BITS = 2, OF_14_BITS = 4 } line_kind;

enum {
    LIST_STEP = 4,      /* lists are filled up to a multiple of this */
    LIST_RUN = 128,     /* bytes whose sum fits 16 bits */
    SHORTEST_LIST = 20, /* on average, if lists are cut into blocks */
    BLOCK_WORDS = 16,   /* two blocks fit any second-level cache */
    TABLES = 64 / 4,    /* for one word */
};

/* ---- Tasks ---- */

typedef struct {
    size_t first_row, rows, tile;
    bool prepared; /* the workspace's last task had the same rows */
} part;

INLINE part begin_part(hm_split split, uint32_t task, hm_workspace *workspace)
{
    const size_t chunk = task / split.tiles;
    const size_t first = chunk * split.chunk_rows;
    const bool prepared = workspace->prepared == split.first_stamp + chunk;
    workspace->prepared = split.first_stamp + chunk;
    return (part){first, hm_smaller(split.chunk_rows, split.rows - first), task % split.tiles,
                  prepared};
}

/* How many of a tile's units are not padding. */
INLINE size_t tile_units(const hm_rbm *rbm, int side, size_t tile)
{
    return hm_smaller(HM_TILE, rbm->units[side] - tile * HM_TILE);
}

/* ---- Lists ---- */

/* Writes in fours, so that the loop's length is easier to predict; the excess is overwritten. */
INLINE uint32_t *list_word(uint64_t word, size_t first_line, uint32_t *list)
{
    uint32_t *const end = list + __builtin_popcountll(word);
    for (; list < end; list += 4)
        UNROLLED (i, 4) {
            list[i] = (first_line + __builtin_ctzll(word | UINT64_C(1) << 63)) * sizeof(hm_line);
            word &= word - 1;
        }
    return end;
}

/* Chooses the cheaper way, by the count of set bits. */
static void prepare_selection(hm_selection *selection, hm_bits of, size_t height, line_kind kind)
{
    size_t count = 0;
    for (size_t word = 0; word < of.words; word++)
        for (size_t row = 0; row < of.rows; row++)
            count += __builtin_popcountll(of.bits[word * of.pitch + row]);
    const size_t by_tables = of.words * (TABLE_COST + (size_t)of.rows * LOOKUP_COST);
    const size_t by_lists = count * (kind == OF_BYTES ? BYTE_LINE_COST : WEIGHT_LINE_COST);
    selection->of = of;
    selection->listed =
        by_lists <= by_tables && 2 * count + (size_t)LIST_STEP * (HM_CHUNK + 1) <= HM_LIST_CAPACITY;
    if (!selection->listed) {
        uint64_t last = 1;
        for (size_t row = 0; row < of.rows; row++)
            last |= of.bits[(of.words - 1) * of.pitch + row];
        selection->last_tables = TABLES - __builtin_clzll(last) / 4;
        return;
    }

    /* Blocks pay only while their lists stay long. */
    const size_t most = hm_smaller(HM_MAX_BLOCKS, 1 + count / of.rows / SHORTEST_LIST);
    selection->block_words =
        hm_ceil_div(of.words, hm_smaller(most, hm_ceil_div(of.words, BLOCK_WORDS)));
    selection->blocks = hm_ceil_div(of.words, selection->block_words);
    uint32_t *start = selection->starts;
    for (size_t first = 0; first < of.words; first += selection->block_words)
        for (size_t row = 0; row < of.rows; row++) {
            uint32_t *end = selection->offsets + *start;
            for (size_t word = first; word < hm_smaller(of.words, first + selection->block_words);
                 word++)
                end = list_word(of.bits[word * of.pitch + row], (of.first_word + word) * 64, end);
            UNROLLED (i, LIST_STEP)
                end[i] = height * sizeof(hm_line);
            *++start = hm_round_up(end - selection->offsets, LIST_STEP);
        }
}

/* At most LIST_RUN lines, of which a term is as many as add up in 16 bits. The sum of the terms'
 * high bytes is exact, and what it leaves of the wrapped sum is that of their low bytes. */
INLINE void add_run(const hm_line *tile, const uint32_t *list, const uint32_t *end, line_kind kind,
                    bool first, ints *sums)
{
    const size_t term_lines = kind == OF_BYTES ? 1 : kind;
    ushorts wrapped[LINE_VECTORS] = {0};
    ushorts high[LINE_VECTORS] = {0};
    ushorts term[LINE_VECTORS] = {0};
    for (; list < end; list += LIST_STEP)
        UNROLLED (i, LIST_STEP) {
            const ushorts *line = (const ushorts *)((const char *)tile + list[i]);
            UNROLLED (v, LINE_VECTORS) {
                term[v] = line[v] + (term[v] & (uint16_t)(i % term_lines ? -1 : 0));
                if ((i + 1) % term_lines)
                    continue;
                wrapped[v] += term[v];
                SETTLE(wrapped[v]);
                if (kind != OF_BYTES) {
                    high[v] += (ushorts)((shorts)term[v] >> 8);
                    SETTLE(high[v]);
                }
            }
        }
    UNROLLED (v, LINE_VECTORS) {
        const shorts low = (shorts)(wrapped[v] - (high[v] << 8));
        const shorts top = (shorts)high[v];
        const ints halves[2] = {low_shorts(low) + low_shorts(top) * 256,
                                high_shorts(low) + high_shorts(top) * 256};
        UNROLLED (i, 2)
            sums[2 * v + i] = halves[i] + (sums[2 * v + i] & (first ? 0 : -1));
    }
}

INLINE void add_list(const hm_selection *selection, size_t index, const hm_line *tile,
                     line_kind kind, bool first, hm_sums sums)
{
    const uint32_t *list = selection->offsets + selection->starts[index];
    const size_t count = selection->starts[index + 1] - selection->starts[index];
    if (first)
        add_run(tile, list, list + hm_smaller(count, LIST_RUN), kind, true, (ints *)sums);
    for (size_t done = first ? LIST_RUN : 0; done < count; done += LIST_RUN)
        add_run(tile, list + done, list + hm_smaller(count, done + LIST_RUN), kind, false,
                (ints *)sums);
}

/* A block's lines are read in no order that the hardware could foresee. So if most of them will be
 * used, the rows of each block fetch the next one. */
INLINE void add_lists(const hm_selection *selection, const hm_line *tile, line_kind kind,
                      hm_sums *sums)
{
    const size_t rows = selection->of.rows;
    const size_t lines = (size_t)selection->block_words * 64;
    const size_t ahead = selection->starts[rows] > 2 * lines ? hm_ceil_div(lines, rows) : 0;
    for (size_t block = 0; block < selection->blocks; block++) {
        const char *next =
            (const char *)(tile + (size_t)selection->of.first_word * 64 + (block + 1) * lines);
        for (size_t row = 0; row < rows; row++) {
            for (size_t i = 0; block + 1 < selection->blocks && i < ahead;
                 i++, next += sizeof(hm_line)) {
                __builtin_prefetch(next, 0, 2);
                __builtin_prefetch(next + 64, 0, 2);
            }
            add_list(selection, block * rows + row, tile, kind, block == 0, sums[row]);
        }
    }
}

/* ---- Tables ---- */

/* Tables cover a strip: TABLE_VECTORS of each of one word's 64 lines. */
typedef ushorts table[16][TABLE_VECTORS];

typedef enum { WHOLE, LOW_BYTES, HIGH_BYTES } plane;

/* In each column, any sum of the lines is between -depth and their magnitudes' sum less depth. So
 * 16 bits tell it if the magnitudes' sum is below 65535, which this returns. */
INLINE bool fill_tables(const hm_line *lines, size_t strip, plane which, size_t count,
                        table *tables, ushorts depth[TABLE_VECTORS])
{
    ints overflow = {0};
    UNROLLED (v, TABLE_VECTORS) {
        ushorts magnitude = {0};
        depth[v] = (ushorts){0};
        for (size_t t = 0; t < count; t++) {
            ushorts entries[16] = {0};
            UNROLLED (bit, 4) {
                shorts x = ((const shorts *)&lines[4 * t + bit])[strip + v];
                if (which == LOW_BYTES)
                    x &= 255;
                if (which == HIGH_BYTES)
                    x >>= 8;
                magnitude = add_magnitude(magnitude, x);
                depth[v] -= (ushorts)(x & x >> 15);
                const size_t known = 1U << bit;
                UNROLLED (i, known)
                    entries[known + i] = entries[i] + (ushorts)x;
            }
            UNROLLED (i, 16)
                tables[t][i][v] = entries[i];
        }
        overflow |= (ints)(magnitude == UINT16_MAX);
    }
    return !any(overflow);
}

INLINE void look_up(const uint64_t *words, size_t rows, size_t count, const table *tables,
                    const ushorts depth[TABLE_VECTORS], size_t strip, int shift, bool first,
                    const hm_line *next, hm_sums *sums)
{
    for (size_t row = 0; row < rows; row++) {
        UNROLLED (i, sizeof tables[0][0] / 64)
            __builtin_prefetch((const char *)((const ushorts *)&next[row % 64] + strip) + 64 * i, 0,
                               2);
        const uint64_t word = words[row];
        ushorts raised[TABLE_VECTORS];
        UNROLLED (v, TABLE_VECTORS)
            raised[v] = depth[v];
        UNROLLED (t, TABLES) {
            if (t == count)
                break;
            /* One rotation and one mask give the entry's offset. */
            const unsigned turn = (4 * t - __builtin_ctz(sizeof tables[0][0])) % 64;
            const size_t offset = (word >> turn | word << -turn % 64) & 15 * sizeof tables[0][0];
            const ushorts *entry = (const ushorts *)((const char *)tables[t] + offset);
            UNROLLED (v, TABLE_VECTORS) {
                raised[v] += entry[v];
                SETTLE(raised[v]);
            }
        }
        uints *out = (uints *)sums[row] + 2 * strip;
        UNROLLED (v, TABLE_VECTORS) {
            const uints halves[2] = {((uints)raised[v] & 0xffff) - ((uints)depth[v] & 0xffff),
                                     ((uints)raised[v] >> 16) - ((uints)depth[v] >> 16)};
            UNROLLED (i, 2)
                out[2 * v + i] = (halves[i] << shift) + (out[2 * v + i] & (first ? 0 : UINT32_MAX));
        }
    }
}

/* The last word comes first, and sets the sums. */
INLINE void add_word(const hm_selection *selection, size_t word, bool last, const hm_line *tile,
                     size_t strip, table *tables, hm_sums *sums)
{
    const hm_bits of = selection->of;
    const size_t count = last ? selection->last_tables : TABLES;
    const hm_line *lines = tile + (of.first_word + word) * 64;
    const uint64_t *words = of.bits + word * of.pitch;
    const hm_line *next = tile + (of.first_word + (last ? 0 : word + 1)) * 64;
    ushorts depth[TABLE_VECTORS];
    if (fill_tables(lines, strip, WHOLE, count, tables, depth)) {
        look_up(words, of.rows, count, (const table *)tables, depth, strip, 0, last, next, sums);
        return;
    }
    for (plane which = LOW_BYTES; which <= HIGH_BYTES; which++) {
        fill_tables(lines, strip, which, count, tables, depth);
        look_up(words, of.rows, count, (const table *)tables, depth, strip,
                which == HIGH_BYTES ? 8 : 0, last && which == LOW_BYTES, next, sums);
    }
}

static void add_tables(const hm_selection *selection, const hm_line *tile, size_t columns,
                       table *tables, hm_sums *sums)
{
    const size_t last = selection->of.words - 1;
    if (columns < HM_TILE)
        memset(sums, 0, selection->of.rows * sizeof *sums);
    for (size_t strip = 0; strip * 2 * WIDTH < columns; strip += TABLE_VECTORS) {
        add_word(selection, last, true, tile, strip, tables, sums);
        for (size_t word = 0; word < last; word++)
            add_word(selection, word, false, tile, strip, tables, sums);
    }
}

/* ---- Products ---- */

/* Beyond the first `columns`, a sum may be left at 0. */
INLINE void multiply(const hm_selection *selection, const hm_line *tile, size_t columns,
                     line_kind kind, hm_workspace *workspace, hm_sums *sums)
{
    _Static_assert(TABLES * sizeof(table) <= sizeof workspace->table, "the tables must fit");
    if (!selection->listed)
        add_tables(selection, tile, columns, (table *)workspace->table, sums);
    else if (kind == OF_14_BITS)
        add_lists(selection, tile, OF_14_BITS, sums);
    else if (kind == OF_15_BITS)
        add_lists(selection, tile, OF_15_BITS, sums);
    else if (kind == OF_WEIGHTS)
        add_lists(selection, tile, OF_WEIGHTS, sums);
    else
        add_lists(selection, tile, OF_BYTES, sums);
}

/* Writes the workspace's bits: `words` words of each of the part's rows. */
typedef void bit_source(const hm_product_job *job, part own, size_t first_word, size_t words,
                        hm_workspace *workspace);

INLINE bool is_long(const hm_rbm *rbm, int target)
{
    return rbm->stride[!target] > HM_SPAN;
}

INLINE line_kind tile_kind(const hm_rbm *rbm, int target, size_t tile)
{
    uint8_t top = 0;
    for (size_t other = 0; other < rbm->stride[!target] / HM_TILE; other++)
        top |=
            target == HM_HIDDEN ? *hm_top_bits(rbm, other, tile) : *hm_top_bits(rbm, tile, other);
    if (top == 0)
        return OF_14_BITS;
    return top == 1 ? OF_15_BITS : OF_WEIGHTS;
}

/* Leaves the inputs of a part's first `units` in the workspace: in its first sums unless they are
 * long, and in its totals if they are long or `totals` asks for it. */
static void sum_weights(const hm_product_job *job, int target, part own, size_t units,
                        bit_source *source, bool totals, hm_workspace *workspace)
{
    const hm_matrix grid = hm_grid(job->rbm, target);
    const bool long_sums = is_long(job->rbm, target);
    hm_selection *selection = workspace->selections;
    hm_sums *sums = workspace->sums[0];
    for (size_t first = 0; first < grid.height; first += HM_SPAN) {
        if (long_sums || !own.prepared) {
            const hm_bits bits = {workspace->bits[0], HM_BIT_PITCH, own.rows, first / 64,
                                  hm_smaller(HM_SPAN, grid.height - first) / 64};
            source(job, own, bits.first_word, bits.words, workspace);
            prepare_selection(selection, bits, grid.height, OF_WEIGHTS);
        }
        multiply(selection, hm_tile(grid, own.tile), units, tile_kind(job->rbm, target, own.tile),
                 workspace, sums);
        for (size_t row = 0; (long_sums || totals) && row < own.rows; row++)
            for (size_t i = 0; i < HM_TILE; i++)
                workspace->totals[row][i] = (first ? workspace->totals[row][i] : 0) + sums[row][i];
    }
}

/* Rounds totals, as hm_whole does. */
INLINE floats totals_to_floats(const int64_t *totals)
{
    typedef int64_t longs __attribute__((vector_size(2 * VECTOR_BYTES), aligned(8), may_alias));
    typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    return __builtin_convertvector(
        (doubles)(*(const longs *)totals + 0x4338000000000000) - 0x1.8p52, floats);
}

/* Turns the totals of a lane's first `chains` rows into a tile of hm_units.inputs. */
INLINE void report_totals(const hm_workspace *workspace, size_t row, size_t chains,
                          int64_t *restrict inputs)
{
    for (size_t i = 0; chains >= HM_LANE && i < HM_TILE; i++)
        UNROLLED (chain, HM_LANE)
            inputs[i * HM_LANE + chain] = workspace->totals[row + chain][i];
    for (size_t chain = 0; chains < HM_LANE && chain < chains; chain++)
        for (size_t i = 0; i < HM_TILE; i++)
            inputs[i * HM_LANE + chain] = workspace->totals[row + chain][i];
}

/* Likewise the first sums of a whole lane. */
INLINE void report_sums(const hm_workspace *workspace, size_t row, int64_t *restrict inputs)
{
    for (size_t first = 0; first < HM_TILE; first += WIDTH) {
        int32_t turned[WIDTH][HM_LANE + WIDTH];
        for (size_t chain = 0; chain < HM_LANE; chain += WIDTH) {
            uints square[WIDTH];
            UNROLLED (i, WIDTH)
                square[i] = *(const uints *)&workspace->sums[0][row + (chain + i) % HM_LANE][first];
            transpose(square);
            UNROLLED (i, WIDTH)
                *(uints *)&turned[i][chain] = square[i];
        }
        UNROLLED (i, WIDTH)
            HM_EACH_CHAIN (chain)
                inputs[(first + i) * HM_LANE + chain] = turned[i][chain];
    }
}

#endif
