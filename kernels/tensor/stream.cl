// Hopper's pipeline. A work-group is persistent: it takes tile after tile of C. It has one more
// warp-group, in which one item, the producer, has the TMA stream the steps of all those tiles
// through a ring of STAGES slots. The others are its consumers, and get its registers.
//
// mbarriers in local memory say when a slot is full and when it is empty again. Each flips its parity
// when all have arrived, and all the bytes that it expects.

#define WARPS (ITEMS / WARP)
#define GROUP_ITEMS (ITEMS + 128)

INLINE void mbarrier_init(local ulong *at, uint arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(address_of(at)), "r"(arrivals) : "memory");
}

INLINE void mbarrier_wait(local ulong *at, uint parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(address_of(at)), "r"(parity) : "memory");
}

// Once for the warp, when all its lanes have come this far.
INLINE void warp_arrives(local ulong *at, bool wanted) {
  sync_warp();
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }"
               :: "r"(address_of(at)), "r"((int)(wanted && LANE == 0)) : "memory");
}

typedef struct {
  ulong full[STAGES], empty[STAGES];
  ulong planes;  // for form_bfloat16.cl
} Barriers;

// The producer's or a consumer's view of the ring.
typedef struct {
  local uchar *ring;
  int slot_bytes;
  local Barriers *barriers;
  int steps;  // of a tile
  uint slot, parity;
  uint last;  // the slot before
  uint planes_parity;
} Stream;

INLINE void init_barriers(local Barriers *barriers) {
  for (int slot = 0; slot < STAGES; slot++) {
    mbarrier_init(barriers->full + slot, 1);
    mbarrier_init(barriers->empty + slot, WARPS);
  }
  mbarrier_init(&barriers->planes, WARPS);
  publish();
}

#define BECOME_PRODUCER asm volatile("//90a setmaxnreg.dec.sync.aligned.u32 %0;\n" :: "n"(PRODUCER_REGISTERS))
#define BECOME_CONSUMER asm volatile("//90a setmaxnreg.inc.sync.aligned.u32 %0;\n" :: "n"(CONSUMER_REGISTERS))

INLINE local uchar *next_slot(Stream *feed) {
  feed->last = feed->slot;
  feed->parity ^= feed->slot == STAGES - 1;
  feed->slot = feed->slot == STAGES - 1 ? 0 : feed->slot + 1;
  return feed->ring + feed->last * feed->slot_bytes;
}

// For the producer: the next slot, once it is empty. Its loads report their `bytes` to FULL_BARRIER.
INLINE local uchar *claim_slot(Stream *feed, uint bytes) {
  mbarrier_wait(feed->barriers->empty + feed->slot, feed->parity ^ 1);
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(address_of(feed->barriers->full + feed->slot)), "r"(bytes) : "memory");
  return next_slot(feed);
}
#define FULL_BARRIER(feed) address_of((feed)->barriers->full + (feed)->last)

// For the consumers, as raw.cl has them.
INLINE local uchar *stream_await(Stream *feed, int step) {
  mbarrier_wait(feed->barriers->full + feed->slot, feed->parity);
  return next_slot(feed);
}

INLINE void stream_refill(Stream *feed, int step) {}

// Without the fence, the TMA can overwrite the slot before an ordinary load from it has been made.
INLINE void stream_release(Stream *feed) {
  publish();
  warp_arrives(feed->barriers->empty + feed->last, true);
}

// For a slot that only wgmma has read, and has finished with.
INLINE void release_after_wgmma(Stream *feed, uint slot, bool wanted) { warp_arrives(feed->barriers->empty + slot, wanted); }
