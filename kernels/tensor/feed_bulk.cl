// Hopper's feed of packed tiles, which the TMA copies whole. A slot has STEPS_PER_WAIT of A, then of B.

typedef Stream Feed;

INLINE void produce(Feed *feed, Tiles tiles, Packed packed) {
  FOR_OWN_TILES(tiles) {
    const int3 corner = corner_of(tiles, tile);
    global const uchar *from[2] = {first_tile(packed, corner, false), first_tile(packed, corner, true)};
    _Pragma("unroll 1") for (int step = 0; step < feed->steps; step++) {
      const uint to = address_of(claim_slot(feed, 2 * STEP_BYTES));
      UNROLL for (int is_b = 0; is_b < 2; from[is_b++] += STEP_BYTES)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     :: "r"(to + is_b * STEP_BYTES), "l"(from[is_b]), "n"(STEP_BYTES), "r"(FULL_BARRIER(feed)) : "memory");
    }
  }
}

INLINE void feed_begin(Feed *feed, Packed packed, int3 corner) {}
INLINE local uchar *feed_await(Feed *feed, int step) { return stream_await(feed, step); }
INLINE void feed_release(Feed *feed) { release_after_wgmma(feed, feed->last, true); }
INLINE local uchar *last_slot(Feed *feed) { return feed->ring + forgotten(feed->last) * feed->slot_bytes; }
