// The feed of packed tiles for other cards, where 48 KB of local memory is all that is certain. The
// ring has one slot, and the next step waits in registers while this one is multiplied.

#define GROUP_ITEMS ITEMS
#define HELD (2 * STEP_BYTES / 16 / ITEMS)

typedef struct {
  local uchar *ring;
  int steps;
  global const uchar *a, *b;  // our first tiles
  uint4 held[HELD];
} Feed;

INLINE void feed_fetch(Feed *feed, int step) {
  UNROLL for (int i = 0; i < HELD; i++) {
    global const uchar *tile = (i < HELD / 2 ? feed->a : feed->b) + (long)step * STEP_BYTES;
    feed->held[i] = ((global const uint4 *)tile)[i % (HELD / 2) * ITEMS + ID];
  }
}

INLINE void feed_begin(Feed *feed, Packed packed, int3 corner) {
  feed->a = first_tile(packed, corner, false);
  feed->b = first_tile(packed, corner, true);
  feed_fetch(feed, 0);
}

INLINE local uchar *feed_await(Feed *feed, int step) {
  MEET(ITEMS);
  UNROLL for (int i = 0; i < HELD; i++) ((local uint4 *)feed->ring)[i * ITEMS + ID] = feed->held[i];
  MEET(ITEMS);
  feed_fetch(feed, min(step + 1, feed->steps - 1));
  return feed->ring;
}

INLINE void feed_release(Feed *feed) {}
INLINE local uchar *last_slot(Feed *feed) { return feed->ring; }
