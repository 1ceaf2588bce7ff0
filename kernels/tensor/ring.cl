// Packed tiles reach a work-group through a ring of PACKED_STAGES slots in local memory, each with
// a tile of A and one of B. A feed (feed_bulk.cl or feed_staged.cl) fills it:
//   feed_open      before anything else
//   feed_request   start to fetch a step; one past the last is ignored
//   feed_await     wait for a step
//   feed_release   this warp has no more use for a step
//   feed_close     wait for the steps that were requested and never awaited, and end

#define SLOT_BYTES (2 * TILE_BYTES)
#define HELD (SLOT_BYTES / 16 / ITEMS)

typedef struct {
  local uchar *ring;
  local ulong *barriers;      // two for each slot
  global const uchar *a, *b;  // our first tiles
  int steps;
  uint4 held[HELD];  // an item's share of a step, for the feed that goes through registers
} Feed;

INLINE local uchar *slot_of(Feed *feed, uint step) { return feed->ring + step % PACKED_STAGES * SLOT_BYTES; }
