// Hopper's feed for aligned operands. A work-group is persistent: it takes tile after tile of C, and
// one item, the producer, has the TMA stream all their steps through the ring.
//
// For the 16-bit types the producer has a warp of its own. The others have no registers to spare
// for that, and longer steps, so there the first item produces between its products.

#define PRODUCER (BITS == 16 ? ITEMS : 0)
#define LAG (BITS == 64 && STAGES > 4 ? 2 : 1)  // steps before that item refills a slot, so that it seldom waits
#define WARPS (ITEMS / WARP)

typedef struct {
  uint slot, parity;
} Cursor;

INLINE void advance(Cursor *at) {
  at->parity ^= at->slot == STAGES - 1;
  at->slot = at->slot == STAGES - 1 ? 0 : at->slot + 1;
}

// The tiles of the whole batch.
typedef struct {
  uint rows, columns, count;
} Tiles;

// Its top, its left and its product.
INLINE int3 corner_of(Tiles tiles, uint tile) {
  const uint product = tile / (tiles.rows * tiles.columns);
  const int2 place = tile_at(tile - product * tiles.rows * tiles.columns, tiles.rows, tiles.columns, BAND);
  return (int3)(place.x * TILE_M, place.y * TILE_N, product);
}

typedef struct {
  ulong full[STAGES], empty[STAGES];
  ulong planes;  // for form_bfloat16.cl
} Barriers;

typedef struct {
  local uchar *ring;
  local Barriers *barriers;
  int start, steps;  // of our part of k
  // The producer's.
  global const uchar *maps;  // of A, then of B
  bool a_varies, b_varies;   // from product to product
  int bytes;                 // of a step
  Tiles tiles;
  uint tile;
  int step;
  int3 corner;
  Cursor to;
  // The consumers'.
  Cursor at;
  uint awaited;  // the address of that slot's empty barrier
  uint planes_parity;
} Stream;

// The TMA takes as long over a row of zeros as over any other, so a narrow operand has short boxes.
// The rest of its tile then holds anything, and feeds only sums that are never stored. The bfloat16
// form would take those for an overflow.
INLINE int box_rows(bool is_b, long all_lines) {
  return ALONG(is_b) && BITS != 32 ? min((long)RAW_ROWS(is_b), stored_at(is_b, all_lines, 0).x) : RAW_ROWS(is_b);
}

INLINE int bytes_of_step(long m, long n) {
  return (box_rows(false, m) * RAW_BOXES(false) + box_rows(true, n) * RAW_BOXES(true)) * BOX_ROW_BYTES;
}

INLINE void init_barriers(local Barriers *barriers) {
  for (int slot = 0; slot < STAGES; slot++) {
    mbarrier_init(address_of(barriers->full + slot), 1);
    mbarrier_init(address_of(barriers->empty + slot), WARPS);
  }
  mbarrier_init(address_of(&barriers->planes), WARPS);
  publish();
}

// Asks for one more step, if there is one.
INLINE bool produce(Stream *feed) {
  if (feed->tile >= feed->tiles.count) return false;
  if (feed->step == 0) feed->corner = corner_of(feed->tiles, feed->tile);
  const uint full = address_of(feed->barriers->full + feed->to.slot);
  mbarrier_wait(address_of(feed->barriers->empty + feed->to.slot), feed->to.parity ^ 1);
  mbarrier_expect(full, feed->bytes);
  UNROLL for (int is_b = 0; is_b < 2; is_b++) {
    const uint to = address_of(raw_tile(feed->ring + feed->to.slot * RAW_SLOT_BYTES, is_b).base);
    const int2 from = convert_int2(stored_at(is_b, is_b ? feed->corner.y : feed->corner.x, feed->start + feed->step * TILE_K));
    const int product = (is_b ? feed->b_varies : feed->a_varies) ? feed->corner.z : 0;
    UNROLL for (int box = 0; box < RAW_BOXES(is_b); box++)
      tma_load(to + box * RAW_ROWS(is_b) * BOX_ROW_BYTES, feed->maps + is_b * MAP_BYTES, from.y + box * (BOX_ROW_BYTES / RAW_BYTES), from.x, product, full);
  }
  advance(&feed->to);
  if (++feed->step == feed->steps) {
    feed->step = 0;
    feed->tile += get_num_groups(0);
  }
  return true;
}

// For the producer. With a warp of its own, it stays here to the end.
INLINE void stream_start(Stream *feed) {
  acquire_map(feed->maps);
  acquire_map(feed->maps + MAP_BYTES);
  _Pragma("unroll 1") for (int step = 0; (PRODUCER || step < STAGES - LAG) && produce(feed); step++) {}
}

INLINE local uchar *stream_await(Stream *feed, int step) {
  local uchar *slot = feed->ring + feed->at.slot * RAW_SLOT_BYTES;
  mbarrier_wait(address_of(feed->barriers->full + feed->at.slot), feed->at.parity);
  feed->awaited = address_of(feed->barriers->empty + feed->at.slot);
  advance(&feed->at);
  return slot;
}

INLINE void stream_refill(Stream *feed, int step) {
  if (!PRODUCER && ID == 0) produce(feed);
  sync_warp();
}

INLINE void stream_release(Stream *feed) { warp_arrives(feed->awaited); }
