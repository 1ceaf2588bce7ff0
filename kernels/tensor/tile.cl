// The start and the end of every multiplying kernel: which tile is ours, and how it reaches C.

// The finished tile takes the ring's place, in one pass or, if the ring is small, in two.
#define TILE_PITCH (TILE_N + 8)
#define PASS_ROWS (STAGES > 1 ? BLOCK : BLOCK / 2)
#define RING_BYTES (STAGES > 1 ? STAGES * SLOT_BYTES : PASS_ROWS * TILE_PITCH * 4)

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uint4 ring[RING_BYTES / 16];
  ulong barriers[2 * STAGES];
#if BITS == 32
  Record records[2 * BLOCK];  // of our rows, then of our columns
  uint findings[6];
#endif
} Memory;

// One side of a tile of C. Lines past the edge repeat the last: their sums are never stored.
typedef struct {
  Operand operand;
  long first_line, last_line;
} Side;

#define BEGIN_TILE \
  local Memory memory __attribute__((aligned(1024))); \
  const int id = get_local_id(0); \
  const int2 place = tile_of_group((n + TILE_N - 1) / TILE_N, BAND); \
  const long top = (long)place.x * BLOCK, left = (long)place.y * TILE_N; \
  Feed state = {(local uchar *)memory.ring, memory.barriers, packed_a + packed_a_offset, packed_b + packed_b_offset, top, left, \
                BLOCK_BYTES(k), PART_START / STAGE_DEPTH, STAGES_IN(PART_END - PART_START)}; \
  Feed *feed = &state; \
  local float *tile = (local float *)memory.ring

INLINE void feed_start(Feed *feed) {
  feed_open(feed);
  for (int step = 0; step < AHEAD; step++) feed_request(feed, step);
}

#if BITS < 64
// Going through local memory turns the engines' scattered elements into whole rows.
INLINE void gather_rows(local float *tile, const float *sums, int first_row) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ROW_OF(0) / PASS_ROWS == first_row / PASS_ROWS) {
    UNROLL for (int i = 0; i < SUMS; i += 2)
      *(local float2 *)(tile + (ROW_OF(i) - first_row) * TILE_PITCH + COLUMN_OF(i)) = (float2)(sums[i], sums[i + 1]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Makes EMIT's choices once, outside the loop, so that its stores can follow one another at once.
#define UNSWITCHED(loop) if (IS_SPLIT) { loop; } else if (beta == 0) { loop; } else { loop; }

INLINE void emit_rows(local const float *tile, long top, long left, long m, long n, real alpha, real beta, MATRIX(, c),
                      global real *restrict parts) {
  const int id = get_local_id(0), rows = min(m - top, (long)PASS_ROWS);
  if ((c_offset | c_stride | n) % 4 == 0) {
    const int column = id % (TILE_N / 4) * 4, step = 4 * ITEMS / TILE_N;
    if (left + column < n)
      for (int first = id / (TILE_N / 4); first < rows; first += 8 * step) {
        float4 sums[8];
        UNROLL for (int i = 0; i < 8; i++) sums[i] = *(local const float4 *)(tile + (first + i * step) * TILE_PITCH + column);
        UNSWITCHED(UNROLL for (int i = 0; i < 8; i++) if (first + i * step < rows) EMIT4(top + first + i * step, left + column, sums[i]));
      }
  } else {
    const int column = id % TILE_N, step = ITEMS / TILE_N;
    if (left + column < n)
      for (int first = id / TILE_N; first < rows; first += 8 * step) {
        float sums[8];
        UNROLL for (int i = 0; i < 8; i++) sums[i] = tile[(first + i * step) * TILE_PITCH + column];
        UNSWITCHED(UNROLL for (int i = 0; i < 8; i++) if (first + i * step < rows) EMIT(top + first + i * step, left + column, sums[i]));
      }
  }
}
#define EMIT_ROWS(first_row) emit_rows(tile, top + (first_row), left, m, n, alpha, beta, c, c_offset, c_stride, parts)
#endif
