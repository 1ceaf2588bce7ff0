// The sums of planes.cl, from operands that are split as they arrive.

#if WGMMA

// A's planes stay in registers. All items split B, into [plane][8 k][line] in local memory, where two
// steps take turns: one is split while the other is multiplied.
#define PLANE_CHUNKS (TILE_K / 8 * TILE_N)  // of 16 bytes
#define PLANES_BYTES (2 * 3 * PLANE_CHUNKS * 16)
#define DEEP (TILE_K / 16)
#define SHARES_OF_B CEIL_DIV(TILE_K / 8, ITEMS / TILE_N)
#define SHARES (SHARES_OF_B + DEEP)

INLINE local uint4 *planes_of(Copier *feed, int step) {
  return (local uint4 *)(feed->ring + STAGES * RAW_SLOT) + (step & 1) * 3 * PLANE_CHUNKS;
}

INLINE void split_share(uint from_a[DEEP][12], Copier *feed, int step, int share) {
  if (share >= SHARES_OF_B) {
    split_fragment(from_a[share - SHARES_OF_B], moved(ARRIVED(feed, a, step), WARP_TOP, 0), 0, 16, (share - SHARES_OF_B) * 16);
    return;
  }
  const int apart = ITEMS / TILE_N, own = (uint)ID / TILE_N, first = share * apart * 8;  // chunks along k
  if ((ITEMS % TILE_N && own >= apart) || (TILE_K / 8 % apart && share * apart + own >= TILE_K / 8)) return;
  const Raw b = moved(ARRIVED(feed, b, step), (uint)ID % TILE_N, own * 8);
  uint words[12];
  UNROLL for (int i = 0; i < 4; i += 2) {
    float4 four;
    if (ALONG_B && !COMPLEX) four = *(local const float4 *)raw_at(b, 0, first + 2 * i);
    else four = (float4)(pair_at(b, 0, first + 2 * i), pair_at(b, 0, first + 2 * i + 2));
    split_pair(words + i, 4, four.lo);
    split_pair(words + i + 1, 4, four.hi);
  }
  UNROLL for (int plane = 0; plane < 3; plane++) {
    const uint *four = words + 4 * plane;
    (planes_of(feed, step) + ID)[plane * PLANE_CHUNKS + share * apart * TILE_N] = (uint4)(four[0], four[1], four[2], four[3]);
  }
}

// Multiplies a step and, if there is `more`, splits the next in between.
INLINE void multiply_step(float *sums, float *recent, uint from_a[DEEP][12], uint next[DEEP][12], Copier *feed, int step, bool more) {
  if (more) copier_await(feed, step + 1);
  else MEET(ITEMS);
  local const uint4 *planes = planes_of(feed, step) + group_left();
  products_begin();
  UNROLL for (int i = 0; i < 6 * DEEP; i++) {
    const int product = i / DEEP, slice = i % DEEP;
    const ulong b = descriptor(planes + PLANE_OF_B(product) * PLANE_CHUNKS + 2 * slice * TILE_N, 16 * TILE_N, 128, false);
    MULTIPLY_REGISTERS(bf16, recent, from_a[slice] + 4 * PLANE_OF_A(product), b, i);
    if (i == 6 * DEEP - 1) products_commit();
    if (more && i == 1) copier_refill(feed, step + 1);
    UNROLL for (int share = 0; share < SHARES; share++)
      if (more && i == 2 + share * (6 * DEEP - 3) / (SHARES - 1)) split_share(next, feed, step + 1, share);
  }
  if (more) publish();
  PRODUCTS_WAIT(0);
  settle(recent);
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
}

INLINE void sum_planes(float *sums, Copier *feed) {
  float recent[SUMS];
  uint even[DEEP][12], odd[DEEP][12];  // a copy from one to the other would make ptxas serialise wgmma
  ZERO(recent);
  copier_await(feed, 0);
  copier_refill(feed, 0);
  UNROLL for (int share = 0; share < SHARES; share++) split_share(even, feed, 0, share);
  publish();
  int step = 0;
  _Pragma("unroll 1") for (; step + 2 < feed->steps; step += 2) {
    multiply_step(sums, recent, even, odd, feed, step, true);
    multiply_step(sums, recent, odd, even, feed, step + 1, true);
  }
  if (step + 1 < feed->steps) {
    multiply_step(sums, recent, even, odd, feed, step, true);
    multiply_step(sums, recent, odd, even, feed, step + 1, false);
  } else {
    multiply_step(sums, recent, even, odd, feed, step, false);
  }
}

#else

#define PLANES_BYTES 0

INLINE void sum_planes(float *sums, Copier *feed) { FOR_OWN_SLICES(feed, 16, multiply_planes(sums, a, b, first)) }

#endif

// Whether all sums of the tile are finite, and so right. The feed has been started, and `overflow`
// cleared. It ends with a barrier.
INLINE bool bfloat16_form(float *sums, Copier *feed, local uint *overflow) {
  ZERO(sums);
  sum_planes(sums, feed);
  float zero = 0;  // or NaN
  UNROLL for (int i = 0; i < SUMS; i++) {
    zero = fma(sums[i], 0.0f, zero);
    sums[i] *= 1 / (HEADROOM * HEADROOM);
  }
  if (zero != 0) *overflow = 1;
  MEET(ITEMS);
  return !*overflow;
}
