// Hopper's barriers in local memory, which say when a slot of a ring is full and when it is empty
// again. Each flips its parity when all have arrived, and all the bytes that it expects.

INLINE void mbarrier_init(uint at, uint arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(at), "r"(arrivals) : "memory");
}

INLINE void mbarrier_wait(uint at, uint parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(at), "r"(parity) : "memory");
}

INLINE void mbarrier_arrive(uint at, bool wanted) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" :: "r"(at), "r"((int)wanted) : "memory");
}

// It also arrives.
INLINE void mbarrier_expect(uint at, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(at), "r"(bytes) : "memory");
}

// Once for the warp, when all its lanes have come this far.
INLINE void warp_arrives(uint at) {
  sync_warp();
  mbarrier_arrive(at, LANE == 0);
}
