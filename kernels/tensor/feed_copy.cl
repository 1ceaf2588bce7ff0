// The feed that takes any operands: all items copy each step into the ring with cp.async, several
// steps ahead. Whatever lies past an edge arrives as zeros.
//
// With ALIGNED_A or ALIGNED_B, the host knows that stored rows are whole pieces of 16 bytes. Others
// may have to go an element at a time. cp.async cannot move a lone 16-bit number, so those go through
// registers, one step ahead.

// Beside another feed, it serves only the forms that a tile falls back on.
#define COPIER_STAGES (BY_TMA ? 1 : PACKS && WGMMA ? 4 : STAGES)
#define COPIER_BYTES (COPIER_STAGES * RAW_SLOT_BYTES)
#define HELD_RUNS (2 * CEIL_DIV(MAX(TILE_M, TILE_N) * TILE_K / PIECE, ITEMS))
#define IS_HELD(x) (BITS == 16 && !((x).operand.is_b ? ALIGNED_B : ALIGNED_A))

// One side of a tile of C, over our part of k.
typedef struct {
  Operand operand;
  int count;  // of the lines that exist
  bool in_pieces;
} Side;

typedef struct {
  Side a, b;
  local uchar *ring;
  int depth, steps;
#if BITS == 16
  Loose *held;  // HELD_RUNS of A, then of B
#endif
} Copier;

INLINE Side side_of(global const stored *origin, long stride, bool is_b, long first_line, long all_lines, long start, long k) {
  const Operand x = operand_of(origin + place_of(is_b, ALONG(is_b), stride, first_line, start), stride, is_b);
  const bool whole = (is_b ? ALIGNED_B : ALIGNED_A) || (x.aligned && stored_at(is_b, all_lines, k).y % PIECE == 0);
  const Side side = {x, min(all_lines - first_line, (long)LINES(is_b)), whole};
  return side;
}

// It uses the names of a kernel's arguments.
#define COPIER(ring, corner) \
  {side_of(a + a_offset + (corner).z * a_step, a_stride, false, (corner).x, m, K_START, k), \
   side_of(b + b_offset + (corner).z * b_step, b_stride, true, (corner).y, n, K_START, k), \
   (local uchar *)(ring), K_END - K_START, CEIL_DIV((int)(K_END - K_START), TILE_K)}

INLINE local uchar *copier_slot(Copier *feed, int step) { return feed->ring + (uint)step % COPIER_STAGES * RAW_SLOT_BYTES; }

#define NEXT_POWER(x) (1 << (((x) > 1) + ((x) > 2) + ((x) > 4) + ((x) > 8) + ((x) > 16) + ((x) > 32) + ((x) > 64) + ((x) > 128)))

// Runs `action` for each of an item's runs of `length` elements in a step. It has their `turn`, where
// they come `from` and go `to`, and the `count` of the elements that exist from there on. The items
// that copy are a power of two, as the swizzle needs.
#define FOR_OWN_RUNS(x, length, action) \
  do { \
    const Operand o = x.operand; \
    const int rows = RAW_ROWS(o.is_b), width = RAW_WIDTH(o.is_b), copiers = NEXT_POWER(ITEMS / 64 + 1) * 32; \
    const int span = MIN(copiers, NEXT_POWER(width / (length))), apart = copiers / span; \
    const int row = (uint)ID / span, column = (uint)ID % span * (length); \
    const int2 left = convert_int2(stored_at(o.is_b, x.count, feed->depth - step * TILE_K)) - (int2)(row, column); \
    global const raw *own = o.origin + (row * o.stride + column) + (ulong)(uint)step * place_of(o.is_b, o.along_k, o.stride, 0, TILE_K); \
    const Raw own_place = moved_as_stored(raw_tile(copier_slot(feed, step), o.is_b), row, column); \
    if (copiers < ITEMS && ID >= copiers) break; \
    int turn = 0; \
    UNROLL for (int across = 0; across < width; across += span * (length)) { \
      global const raw *from = own + across; \
      UNROLL for (int down = 0; down < rows; down += apart, turn++, from += apart * o.stride) { \
        local raw *to = address_in_tile(moved_as_stored(own_place, down, across)); \
        const int count = down < left.x ? left.y - across : 0; \
        if ((width % (span * (length)) == 0 || column + across < width) && (rows % apart == 0 || row + down < rows)) action; \
      } \
    } \
  } while (0)

INLINE void request_side(Copier *feed, Side x, int step) {
  if (IS_HELD(x)) return;
  if (BITS == 16 || x.in_pieces) FOR_OWN_RUNS(x, PIECE, copy_async(to, from, 16, count > 0));
  else FOR_OWN_RUNS(x, 1, copy_async(to, from, RAW_BYTES, count > 0));
}

INLINE void request(Copier *feed, int step) {
  if (step < feed->steps) {
    request_side(feed, feed->b, step);
    request_side(feed, feed->a, step);
  }
  copies_commit();
}

// These two take a step through the registers.
INLINE void hold(Copier *feed, Side x, int step) {
#if BITS == 16
  if (IS_HELD(x) && step < feed->steps) FOR_OWN_RUNS(x, PIECE, feed->held[o.is_b * HELD_RUNS + turn] = load_loose(from, count));
#endif
}

INLINE void put_down(Copier *feed, Side x, int step) {
#if BITS == 16
  if (IS_HELD(x)) FOR_OWN_RUNS(x, PIECE, *(local uint4 *)to = tightened(feed->held[o.is_b * HELD_RUNS + turn], from, count));
#endif
}

INLINE void copier_start(Copier *feed) {
  _Pragma("unroll 1") for (int step = 0; step < COPIER_STAGES - 1; step++) request(feed, step);
  hold(feed, feed->a, 0);
  hold(feed, feed->b, 0);
}

// Its barrier also says that all have finished with the step before.
INLINE local uchar *copier_await(Copier *feed, int step) {
  if (COPIER_STAGES == 1) {
    MEET(ITEMS);
    request(feed, step);
  }
  put_down(feed, feed->a, step);
  put_down(feed, feed->b, step);
  COPIES_WAIT(MAX(COPIER_STAGES - 2, 0));
  MEET(ITEMS);
  return copier_slot(feed, step);
}

INLINE void copier_refill(Copier *feed, int step) {
  if (COPIER_STAGES > 1) request(feed, step + COPIER_STAGES - 1);
  hold(feed, feed->a, step + 1);
  hold(feed, feed->b, step + 1);
}

INLINE void copier_release(Copier *feed) {}
