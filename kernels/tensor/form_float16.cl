// The fast form of float32: three products of the float16 halves that pack.cl made.
//
//   a b = high(a) high(b) + (high(a) low(b) + low(a) high(b)) / LOW_SCALE
//
// Tensor cores truncate as they add. So `recent` gathers the large products of only FLUSH steps
// before it joins `sums` in a rounded addition. The small products are 2^11 times smaller, and
// truncating them does no harm. While one warp-group adds, the other multiplies.

#if WGMMA

INLINE ulong packed_slice(bool along_k, uint start, int slice) {
  return descriptor(start + slice / 4 * (TILE_BYTES / 16) + slice % 4 * (along_k ? 2 : 16), along_k ? 16 : 128, 1024, along_k);
}

INLINE void multiply_packed(float *sums, local const uchar *slot, int a_slice, int b_slice, bool add) {
  MULTIPLY_TILES(f16, sums, packed_slice(ALONG_A, start_of(slot) + group_top() * 8, a_slice), 0,
                 packed_slice(ALONG_B, start_of(slot) + STEP_BYTES / 16, b_slice), 0, add);
}

#else  // nothing runs in the background

INLINE void multiply_packed(float *sums, local const uchar *slot, int a_slice, int b_slice, bool add) {
  if (!add) ZERO(sums);
  multiply_slice(sums, slot, a_slice, slot + STEP_BYTES, b_slice);
}

INLINE void products_begin(void) {}
INLINE void products_commit(void) {}
#define PRODUCTS_WAIT(pending)
INLINE void settle(float *sums) {}

#endif

// The sums are left scaled. The last step is not released.
INLINE void float16_form(float *sums, Feed *feed) {
  float recent[SUMS], small[SUMS];
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = recent[i] = small[i] = 0;

  _Pragma("unroll 1") for (int step = 0; step < feed->steps; step++) {
    local const uchar *slot = feed_await(feed, step);
    products_begin();
    // A stage's slices are high, high, low, low: slice s meets the other kind at s ^ 2.
    UNROLL for (int s = 0; s < 4 * STEPS_PER_WAIT; s++) multiply_packed(small, slot, s, s ^ 2, true);
    UNROLL for (int s = 0; s < 2 * STEPS_PER_WAIT; s++) multiply_packed(recent, slot, s + s / 2 * 2, s + s / 2 * 2, s || step % FLUSH);
    products_commit();
    PRODUCTS_WAIT(0);
    settle(recent);
    settle(small);
    const bool more = step + 1 < feed->steps;
    if (more) feed_release(feed);
    if ((step + 1) % FLUSH == 0 || !more) {
      UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
    }
  }
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] += small[i] * (1 / LOW_SCALE);
}
