// Hopper's feed of packed tiles: one work-item asks the TMA for them whole.

#define AHEAD (PACKED_STAGES - STEPS_PER_WAIT)  // the slot to refill has been released, so nobody waits for it

INLINE uint full_barrier(Feed *feed, uint step) { return address_of(feed->barriers + step % PACKED_STAGES); }
INLINE uint empty_barrier(Feed *feed, uint step) { return full_barrier(feed, step) + 8 * PACKED_STAGES; }

INLINE void feed_open(Feed *feed) {
  if (ID != 0) return;
  for (int step = 0; step < PACKED_STAGES; step++) {
    mbarrier_init(full_barrier(feed, step), 1);
    mbarrier_init(empty_barrier(feed, step), ITEMS / WARP);
  }
  publish();
}

INLINE void feed_request(Feed *feed, int step) {
  if (ID != 0 || step >= feed->steps) return;
  if (step >= PACKED_STAGES) mbarrier_wait(empty_barrier(feed, step), ((uint)step / PACKED_STAGES - 1) & 1);
  mbarrier_expect(full_barrier(feed, step), SLOT_BYTES);
  UNROLL for (int is_b = 0; is_b < 2; is_b++)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :: "r"(address_of(slot_of(feed, step)) + is_b * TILE_BYTES), "l"((is_b ? feed->b : feed->a) + (long)step * TILE_BYTES),
                    "n"(TILE_BYTES), "r"(full_barrier(feed, step)) : "memory");
}

INLINE void feed_await(Feed *feed, int step) { mbarrier_wait(full_barrier(feed, step), (uint)step / PACKED_STAGES & 1); }

INLINE void feed_release(Feed *feed, int step) { mbarrier_arrive(empty_barrier(feed, step), LANE == 0); }

INLINE void feed_close(Feed *feed, int awaited) {
  for (int step = awaited; step < min(awaited + AHEAD, feed->steps); step++) feed_await(feed, step);
  MEET(ITEMS);
}
