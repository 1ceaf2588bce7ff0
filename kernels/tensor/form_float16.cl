// The fast form of float32: three products of the float16 halves that pack.cl made.
//
//   a b = high(a) high(b) + (high(a) low(b) + low(a) high(b)) / LOW_SCALE
//
// Tensor cores truncate as they add. So `recent` gathers the large products of only FLUSH steps
// before it joins `sums` in a rounded addition. The small products are 2^11 times smaller, and
// truncating them does no harm. While one warp-group adds, the other multiplies.

#if WGMMA

INLINE ulong packed_slice(bool along_k, local const uchar *tile, int slice) {
  return descriptor(tile, along_k ? 16 : 128, 1024, along_k) + (along_k ? 2 : 16) * slice;
}

INLINE void multiply_packed(float *sums, local const uchar *slot, int a_slice, int b_slice, bool add) {
  MULTIPLY_TILES(f16, sums, packed_slice(ALONG_A, slot + group_top() * 128, a_slice), 0, packed_slice(ALONG_B, slot + TILE_BYTES, b_slice), 0, add);
}

#else  // nothing runs in the background

INLINE void multiply_packed(float *sums, local const uchar *slot, int a_slice, int b_slice, bool add) {
  if (!add) ZERO(sums);
  multiply_slice(sums, slot, a_slice, slot + TILE_BYTES, b_slice);
}

INLINE void products_begin(void) {}
INLINE void products_commit(void) {}
#define PRODUCTS_WAIT(pending)
INLINE void settle(float *sums) {}

#endif

// The sums are left scaled. It ends with a barrier.
INLINE void float16_form(float *sums, Feed *feed) {
  float recent[SUMS], small[SUMS];
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = recent[i] = small[i] = 0;

  for (int first = 0; first < feed->steps; first += STEPS_PER_WAIT) {
    UNROLL for (int s = 0; s < STEPS_PER_WAIT; s++) feed_await(feed, first + s);
    local const uchar *slot = slot_of(feed, first);
    products_begin();
    // A stage's slices are high, high, low, low: slice s meets the other kind at s ^ 2.
    UNROLL for (int s = 0; s < 4 * STEPS_PER_WAIT; s++) multiply_packed(small, slot + s / 4 * SLOT_BYTES, s % 4, s % 4 ^ 2, true);
    UNROLL for (int s = 0; s < 2 * STEPS_PER_WAIT; s++) multiply_packed(recent, slot + s / 2 * SLOT_BYTES, s % 2, s % 2, s || first % FLUSH);
    products_commit();
    UNROLL for (int s = 0; s < STEPS_PER_WAIT; s++) feed_request(feed, first + s + AHEAD);
    PRODUCTS_WAIT(0);
    settle(recent);
    settle(small);
    UNROLL for (int s = 0; s < STEPS_PER_WAIT; s++) feed_release(feed, first + s);
    if ((first + STEPS_PER_WAIT) % FLUSH == 0 || first + STEPS_PER_WAIT >= feed->steps) {
      UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
    }
  }
  feed_close(feed, feed->steps);
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] += small[i] * (1 / LOW_SCALE);
}
