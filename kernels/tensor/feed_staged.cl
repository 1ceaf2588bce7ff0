// The feed of packed tiles for other cards, where 48 KB of local memory is all that is certain. The
// ring has one slot, and the next step waits in registers while this one is multiplied.

#define AHEAD 1

INLINE void feed_fetch(Feed *feed, int step) {
  UNROLL for (int i = 0; i < HELD; i++) {
    global const uchar *tile = (i < HELD / 2 ? feed->a : feed->b) + (long)step * TILE_BYTES;
    feed->held[i] = ((global const uint4 *)tile)[i % (HELD / 2) * ITEMS + ID];
  }
}

INLINE void feed_open(Feed *feed) {}

// `feed_await` sees to the later ones.
INLINE void feed_request(Feed *feed, int step) {
  if (step == 0) feed_fetch(feed, 0);
}

INLINE void feed_await(Feed *feed, int step) {
  MEET(ITEMS);
  UNROLL for (int i = 0; i < HELD; i++) ((local uint4 *)feed->ring)[i * ITEMS + ID] = feed->held[i];
  MEET(ITEMS);
  feed_fetch(feed, min(step + 1, feed->steps - 1));
}

INLINE void feed_release(Feed *feed, int step) {}
INLINE void feed_close(Feed *feed, int awaited) { MEET(ITEMS); }
