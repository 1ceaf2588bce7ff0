// Hopper's feed: one work-item asks the copy engine for whole tiles, and barriers in local memory
// say when a slot is full and when it is empty again.
//
// With CLUSTER = 2, two work-groups that lie above one another each fetch half of B for both.

#define AHEAD (STAGES - LAG)  // the slot to refill was released LAG steps ago, so nobody waits for it

INLINE uint full_barrier(Feed *feed, uint step) { return address_of(feed->barriers + step % STAGES); }
INLINE uint empty_barrier(Feed *feed, uint step) { return full_barrier(feed, step) + 8 * STAGES; }

INLINE void wait_at(uint barrier_address, uint parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(barrier_address), "r"(parity) : "memory");
}

INLINE void cluster_barrier(void) {
#if CLUSTER > 1
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

INLINE void feed_open(Feed *feed) {
  if (get_local_id(0) == 0) {
    for (int step = 0; step < STAGES; step++) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(full_barrier(feed, step)) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(empty_barrier(feed, step)), "r"(CLUSTER * ITEMS / WARP) : "memory");
    }
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  cluster_barrier();
}

#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"

INLINE void feed_request(Feed *feed, int step) {
  if (get_local_id(0) != 0 || step >= feed->steps) return;
  if (step >= STAGES) wait_at(empty_barrier(feed, step), ((uint)step / STAGES - 1) & 1);
  const uint to = address_of(slot_of(feed, step)), full = full_barrier(feed, step);
  const long offset = (long)step * TILE_BYTES;
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(full), "r"(SLOT_BYTES) : "memory");
  asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" :: "r"(to), "l"(feed->a + offset), "r"(TILE_BYTES), "r"(full) : "memory");
  UNROLL for (int block = 0; block < TILE_N / BLOCK; block++) {
    const uint share = TILE_BYTES / CLUSTER, skip = (uint)get_group_id(0) % CLUSTER * share;
    global const uchar *from = feed->b + block * feed->next_block + offset + skip;
    const uint into = to + (1 + block) * TILE_BYTES + skip;
#if CLUSTER > 1
    asm volatile(BULK_COPY ".multicast::cluster [%0], [%1], %2, [%3], %4;"
                 :: "r"(into), "l"(from), "r"(share), "r"(full), "h"((ushort)3) : "memory");
#else
    asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" :: "r"(into), "l"(from), "r"(share), "r"(full) : "memory");
#endif
  }
}

INLINE void feed_await(Feed *feed, int step) { wait_at(full_barrier(feed, step), (uint)step / STAGES & 1); }

INLINE void feed_release(Feed *feed, int step) {
  const uint lane = get_local_id(0) % WARP;
  if (lane >= CLUSTER) return;
#if CLUSTER > 1
  asm volatile("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [r]; }"
               :: "r"(empty_barrier(feed, step)), "r"(lane) : "memory");
#else
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(empty_barrier(feed, step)) : "memory");
#endif
}

INLINE void feed_close(Feed *feed, int awaited) {
  for (int step = awaited; step < min(awaited + AHEAD, feed->steps); step++) feed_await(feed, step);
  cluster_barrier();
}
