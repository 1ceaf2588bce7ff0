// The feed that reads A and B where they lie: all items copy each step into the ring with
// cp.async, several steps ahead. Whatever lies past an edge arrives as zeros.
//
// A tile keeps the direction that it is stored in, and its rows are padded to avoid bank conflicts.
// With ALIGNED_A or ALIGNED_B, the host knows that stored rows are whole pieces of 16 bytes. Others
// may have to go an element at a time, as does the real form of complex numbers. cp.async cannot
// move a lone 16-bit number, so those go through registers, one step ahead.

// One side of a tile of C, over our part of k.
typedef struct {
  Operand operand;
  int lines;  // in a tile
  int count;  // of those that exist
  bool in_pieces;
} Side;

// Under wgmma, B is read 16 bytes at a time, and not as fragments.
#define PITCH(is_b, along_k, lines) \
  (BITS == 64 ? ((along_k) ? TILE_K : (lines)) + 4 : (along_k) ? TILE_K + (WGMMA && (is_b) ? 4 : 8) : ((lines) / PIECE | 1) * PIECE)
#define RAW_ELEMENTS(is_b, along_k, lines) (((along_k) ? (lines) : TILE_K) * PITCH(is_b, along_k, lines))
#define RAW_A RAW_ELEMENTS(false, ALONG_A, TILE_M)
#define RAW_SLOT (RAW_A + RAW_ELEMENTS(true, ALONG_B, TILE_N))
#define RAW_RING_BYTES (STAGES * RAW_SLOT * sizeof(raw))
#define HELD_RUNS (2 * CEIL_DIV(MAX(TILE_M, TILE_N) * TILE_K / PIECE, ITEMS))
#define IS_HELD(x) (BITS == 16 && !((x).operand.is_b ? ALIGNED_B : ALIGNED_A))

typedef struct {
  Side a, b;
  local raw *ring;
  int depth, steps;
#if BITS == 16
  Loose *held;  // HELD_RUNS of A, then of B
#endif
} Copier;

INLINE Side side_of(global const stored *origin, long stride, bool is_b, long first_line, long all_lines, long start, long k) {
  const bool along_k = is_b ? ALONG_B : ALONG_A;
  const Operand x = operand_of(origin + place_of(is_b, along_k, stride, first_line, start), stride, is_b);
  const int lines = is_b ? TILE_N : TILE_M;
  const bool whole = (is_b ? ALIGNED_B : ALIGNED_A) || (x.aligned && (along_k ? k : all_lines) % PIECE == 0);
  const Side side = {x, lines, min(all_lines - first_line, (long)lines), whole && !(COMPLEX && (is_b || !along_k))};
  return side;
}

// It uses the names of BEGIN_TILE.
#define COPIER(ring) \
  {side_of(a + a_offset, a_stride, false, top, m, K_START, k), side_of(b + b_offset, b_stride, true, left, n, K_START, k), \
   (local raw *)(ring), K_END - K_START, CEIL_DIV((int)(K_END - K_START), TILE_K)}

INLINE int pitch_of(Side x) { return PITCH(x.operand.is_b, x.operand.along_k, x.lines); }

INLINE local raw *raw_tile(Copier *feed, Side x, int step) {
  return feed->ring + (uint)step % STAGES * RAW_SLOT + (x.operand.is_b ? RAW_A : 0);
}

#define NEXT_POWER(x) (1 << (((x) > 1) + ((x) > 2) + ((x) > 4) + ((x) > 8) + ((x) > 16) + ((x) > 32) + ((x) > 64) + ((x) > 128)))

// Runs `action` for each of an item's runs of `length` elements in a step. It has their `turn`, where
// they come `from` and go `to`, and the `count` of the elements that exist from there on.
// Here and below, constants are added to a pointer last, so that they end up in the instructions.
#define FOR_OWN_RUNS(x, length, action) \
  do { \
    const Operand o = x.operand; \
    const int rows = o.along_k ? x.lines : TILE_K, width = o.along_k ? TILE_K : x.lines; \
    const int span = MIN(ITEMS, NEXT_POWER(width / (length))), apart = ITEMS / span; \
    const int row = (uint)ID / span, column = (uint)ID % span * (length), depth_left = feed->depth - step * TILE_K; \
    const int rows_left = (o.along_k ? x.count : depth_left) - row, columns_left = (o.along_k ? depth_left : x.count) - column; \
    global const raw *own = o.origin + RUN_AT(row, column) + (ulong)(uint)step * place_of(o.is_b, o.along_k, o.stride, 0, TILE_K); \
    local raw *own_slot = raw_tile(feed, x, step) + (row * pitch_of(x) + column); \
    int turn = 0; \
    UNROLL for (int across = 0; across < width; across += span * (length)) { \
      global const raw *from = own + RUN_AT(0, across); \
      UNROLL for (int down = 0; down < rows; down += apart, turn++) { \
        local raw *to = own_slot + (down * pitch_of(x) + across); \
        const int count = down < rows_left ? columns_left - across : 0; \
        if ((width % (span * (length)) == 0 || column + across < width) && (rows % apart == 0 || row + down < rows)) action; \
        from += COMPLEX && apart == 1 ? RUN_AT(down + 1, column) - RUN_AT(down, column) : RUN_AT(apart, 0); \
      } \
    } \
  } while (0)
#define RUN_AT(row, column) place_of(o.is_b, o.along_k, o.stride, o.along_k ? (row) : (column), o.along_k ? (column) : (row))

INLINE void request_side(Copier *feed, Side x, int step) {
  if (IS_HELD(x)) return;
  if (BITS == 16 || x.in_pieces) FOR_OWN_RUNS(x, PIECE, copy_async(to, from, 16, count > 0));
  else FOR_OWN_RUNS(x, 1, copy_async(to, from, sizeof(raw), count > 0));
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
  _Pragma("unroll 1") for (int step = 0; step < STAGES - 1; step++) request(feed, step);
  hold(feed, feed->a, 0);
  hold(feed, feed->b, 0);
}

// Its barrier also says that all have finished with the step before.
INLINE void copier_await(Copier *feed, int step) {
  if (STAGES == 1) {
    MEET(ITEMS);
    request(feed, step);
  }
  put_down(feed, feed->a, step);
  put_down(feed, feed->b, step);
  COPIES_WAIT(MAX(STAGES - 2, 0));
  MEET(ITEMS);
}

// After `copier_await`: fills the slot that has come free.
INLINE void copier_refill(Copier *feed, int step) {
  if (STAGES > 1) request(feed, step + STAGES - 1);
  hold(feed, feed->a, step + 1);
  hold(feed, feed->b, step + 1);
}

// Runs `action` for each of this warp's slices of each step. They are `depth` deep, and `a` and `b`
// start at its lines, `first` before them. The feed has been started.
#define FOR_OWN_SLICES(feed, depth, action) \
  _Pragma("unroll 1") for (int step = 0; step < (feed)->steps; step++) { \
    copier_await(feed, step); \
    copier_refill(feed, step); \
    const Raw a = moved(ARRIVED(feed, a, step), WARP_TOP, OWN_SLICE * (depth)); \
    const Raw b = moved(ARRIVED(feed, b, step), WARP_LEFT, OWN_SLICE * (depth)); \
    UNROLL for (int first = 0; first < TILE_K; first += SLICES * (depth)) action; \
  }

// A tile that has arrived, from one of its lines on.
typedef struct {
  Side side;
  local const raw *tile;
  int line;
} Raw;

#define ARRIVED(feed, name, step) (Raw){(feed)->name, raw_tile(feed, (feed)->name, step), 0}

INLINE local const raw *raw_at(Raw x, int line, int i) {
  return x.tile + (x.side.operand.along_k ? line * pitch_of(x.side) + i : i * pitch_of(x.side) + line);
}

INLINE Raw moved(Raw x, int lines, int depth) {
  const Raw there = {x.side, raw_at(x, lines, depth), x.line + lines};
  return there;
}

#if BITS > 16
// Elements i and i + 1 of a line, at an even place along k.
INLINE VECTOR(2) pair_at(Raw x, int line, int i) {
  const VECTOR(2) pair = x.side.operand.along_k ? *(local const VECTOR(2) *)raw_at(x, line, i)
                                                : (VECTOR(2))(*raw_at(x, line, i), *raw_at(x, line, i + 1));
  return COMPLEX && x.side.operand.is_b ? pair * (VECTOR(2))(sign_of(true, x.line + line, 0), sign_of(true, x.line + line, 1)) : pair;
}
#endif
