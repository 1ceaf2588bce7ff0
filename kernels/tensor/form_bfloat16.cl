// The sums of planes.cl, from operands that are split as they arrive.

#if BY_TMA
typedef Stream Source;
#define SOURCE(action) stream_##action
#else
typedef Copier Source;
#define SOURCE(action) copier_##action
#endif

#if WGMMA

// A's planes stay in registers. All items split B, into [plane][8 k][line] in local memory, where
// steps take turns: one is split while the one before is multiplied. With a third turn, and an
// mbarrier in the place of a barrier, one warp-group can multiply while the other adds.
#define PLANE_TURNS (BY_TMA && ITEMS > 128 ? 3 : 2)
#define PLANE_CHUNKS (4 * TILE_N)  // of 16 bytes, since a step is 32 deep
#define PLANES_BYTES (PLANE_TURNS * 3 * PLANE_CHUNKS * 16)
#define CHUNKS_AT_ONCE MIN(NEXT_POWER(ITEMS / TILE_N / 2 + 1), 4)
#define SHARES_OF_B (4 / CHUNKS_AT_ONCE)
#define SHARES (SHARES_OF_B + 2)

// Any order of k will do if A and B agree. Chunk c has the four from 4 c on, and then those at 4 c ^ 20,
// so that A's fragments are read without bank conflicts.
#define OTHER_FOUR 20

INLINE void planes_are_written(Source *feed) {
  publish();
#if PLANE_TURNS > 2
  warp_arrives(&feed->barriers->planes, true);
#endif
}

// Where the feed has no barrier that says so.
INLINE void await_planes(Source *feed, bool awaited_feed) {
#if PLANE_TURNS > 2
  mbarrier_wait(&feed->barriers->planes, feed->planes_parity);
  feed->planes_parity ^= 1;
#else
  if (BY_TMA || !awaited_feed) MEET(ITEMS);
#endif
}

INLINE void split_share(uint from_a[2][12], local uint4 *planes, local uchar *slot, int share) {
  if (share >= SHARES_OF_B) {
    const int slice = share - SHARES_OF_B;
    const Raw a = moved(raw_tile(slot, false), WARP_TOP + LANE / 4, LANE % 2 * 2 + LANE / 2 % 2 * OTHER_FOUR);
    UNROLL for (int word = 0; word < 4; word++) split_pair(from_a[slice] + word, 4, pair_at(a, word % 2 * 8, 8 * slice + word / 2 * 4));
    UNROLL for (int word = 0; word < 12; word++) asm volatile("" : "+r"(from_a[slice][word]));  // or it is put off until needed
    return;
  }
  const int own = (uint)ID / TILE_N, first = 4 * share * CHUNKS_AT_ONCE;
  if (CHUNKS_AT_ONCE * TILE_N < ITEMS && own >= CHUNKS_AT_ONCE) return;
  uint words[12];
  UNROLL for (int i = 0; i < 2; i++) {
    const Raw b = moved(raw_tile(slot, true), (uint)ID % TILE_N, 4 * own ^ i * OTHER_FOUR);
    const float4 four = ALONG_B && !COMPLEX ? *(local const float4 *)raw_at(b, 0, first) : (float4)(pair_at(b, 0, first), pair_at(b, 0, first + 2));
    split_pair(words + 2 * i, 4, four.lo);
    split_pair(words + 2 * i + 1, 4, four.hi);
  }
  UNROLL for (int plane = 0; plane < 3; plane++) {
    const uint *four = words + 4 * plane;
    (planes + ID)[plane * PLANE_CHUNKS + share * CHUNKS_AT_ONCE * TILE_N] = (uint4)(four[0], four[1], four[2], four[3]);
  }
}

INLINE local uint4 *planes_of(local uint4 *all, int step) { return all + (uint)step % PLANE_TURNS * 3 * PLANE_CHUNKS; }

// Multiplies a step and, if there is `more`, splits the next. A branch between the products would
// make each wait for the last, so a share of B that not all items have is split after them.
INLINE void multiply_step(float *sums, float *recent, uint from_a[2][12], uint next[2][12], Source *feed, local uint4 *all, int step, bool more) {
  local uchar *slot = more ? SOURCE(await)(feed, step + 1) : 0;
  await_planes(feed, more);
  const uint planes = start_of(planes_of(all, step));
  const bool b_is_late = CHUNKS_AT_ONCE * TILE_N < ITEMS;
  products_begin();
  UNROLL for (int i = 0; i < 12; i++) {
    const ulong b = descriptor(planes + PLANE_OF_B(i / 2) * PLANE_CHUNKS + i % 2 * 2 * TILE_N, 16 * TILE_N, 128, false);
    MULTIPLY_REGISTERS(bf16, recent, from_a[i % 2] + 4 * PLANE_OF_A(i / 2), b, i);
    UNROLL for (int share = b_is_late ? SHARES_OF_B : 0; more && share < SHARES; share++)
      if (i == 1 + share * 9 / (SHARES - 1)) {
        split_share(next, planes_of(all, step + 1), slot, share);
        if (share == SHARES_OF_B - 1) planes_are_written(feed);
        products_begin();
      }
  }
  products_commit();
  if (more) {
    UNROLL for (int share = 0; b_is_late && share < SHARES_OF_B; share++) split_share(next, planes_of(all, step + 1), slot, share);
    if (b_is_late) planes_are_written(feed);
    SOURCE(release)(feed);
    SOURCE(refill)(feed, step + 1);  // last, since the fence for the planes would wait for cp.async
  }
  PRODUCTS_WAIT(0);
  settle(recent);
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
}

INLINE void sum_planes(float *sums, Source *feed, local uint4 *all) {
  float recent[SUMS];
  uint even[2][12], odd[2][12];  // a copy from one to the other would make ptxas serialise wgmma
  ZERO(recent);
  local uchar *slot = SOURCE(await)(feed, 0);
  UNROLL for (int share = 0; share < SHARES; share++) split_share(even, all, slot, share);
  planes_are_written(feed);
  SOURCE(release)(feed);
  SOURCE(refill)(feed, 0);
  int step = 0;
  _Pragma("unroll 1") for (; step + 2 < feed->steps; step += 2) {
    multiply_step(sums, recent, even, odd, feed, all, step, true);
    multiply_step(sums, recent, odd, even, feed, all, step + 1, true);
  }
  if (step + 1 < feed->steps) {
    multiply_step(sums, recent, even, odd, feed, all, step, true);
    multiply_step(sums, recent, odd, even, feed, all, step + 1, false);
  } else {
    multiply_step(sums, recent, even, odd, feed, all, step, false);
  }
}

#else

#define PLANES_BYTES 0

INLINE void sum_planes(float *sums, Source *feed, local uint4 *all) { FOR_OWN_SLICES(copier, feed, 16, multiply_planes(sums, a, b, first)) }

#endif

// Whether all sums of the tile are finite, and so right. The feed has been started, and there is
// `room` for PLANES_BYTES. It ends with a barrier.
INLINE bool bfloat16_form(float *sums, Source *feed, local uint4 *room, local uint *word) {
  ZERO(sums);
  sum_planes(sums, feed, room);
  float zero = 0;  // or NaN
  UNROLL for (int i = 0; i < SUMS; i++) {
    zero = fma(sums[i], 0.0f, zero);
    sums[i] *= 1 / (HEADROOM * HEADROOM);
  }
  return !MEET_ANY(ITEMS, zero != 0, word);
}
