// The ceiling of the tensor cores: an engine multiplies the same tiles again and again.
// They hold zeros, which draw the least power, so the clock stays at its highest.

#define PROBED_BYTES ((TILE_M + TILE_N) * 128)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void arithmetic(long steps, global real *out) {
  real sums[SUMS];
  ZERO(sums);
#if WGMMA
  local uint4 tiles[PROBED_BYTES / 16] __attribute__((aligned(1024)));
  for (int i = ID; i < PROBED_BYTES / 16; i += ITEMS) tiles[i] = (uint)(steps < 0);
  publish();
  MEET(ITEMS);
  const ulong a = descriptor(start_of(tiles + group_top() * 8), 16, 1024, true), b = descriptor(start_of(tiles + TILE_M * 8), 16, 1024, true);
  for (int step = 0; step < (int)steps; step++) {
    products_begin();
    UNROLL for (int slice = 0; slice < TILE_K / 16; slice++) MULTIPLY_TILES(f16, sums, a + 2 * slice, 0, b + 2 * slice, 0, true);
    products_commit();
    PRODUCTS_WAIT(1);
  }
  PRODUCTS_WAIT(0);
  settle(sums);
#else
  local uint4 tiles[RAW_SLOT_BYTES / 16];
  for (int i = ID; i < RAW_SLOT_BYTES / 16; i += ITEMS) tiles[i] = (uint)(steps < 0);
  MEET(ITEMS);
  const Raw a = raw_tile((local uchar *)tiles, false), b = raw_tile((local uchar *)tiles, true);
  for (int step = 0; step < (int)steps; step++)
    UNROLL for (int first = 0; first < TILE_K; first += 16) multiply_native(sums, a, b, first);
#endif
  UNROLL for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
  out[get_global_id(0)] = sums[0];
}
