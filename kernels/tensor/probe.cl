// The ceiling of the tensor cores: an engine multiplies one slot of the ring again and again.
// The slot holds zeros, which draw the least power, so the clock stays at its highest.

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void arithmetic(long steps, global real *out) {
  local uint4 tiles[SLOT_BYTES / 16] __attribute__((aligned(1024)));
  for (int i = get_local_id(0); i < SLOT_BYTES / 16; i += ITEMS) tiles[i] = (uint)(steps < 0);
  publish();
  barrier(CLK_LOCAL_MEM_FENCE);

  local const uchar *slot = (local const uchar *)tiles;
  real sums[SUMS];
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = 0;
  for (int step = 0; step < (int)steps; step++) {
    products_begin();
    UNROLL for (int slice = 0; slice < 4; slice++) PRODUCT(f16, sums, slot, slice, slot + TILE_BYTES, slice, true);
    products_commit();
    PRODUCTS_WAIT(1);
  }
  PRODUCTS_WAIT(0);
  settle(sums);
  UNROLL for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
  out[get_global_id(0)] = sums[0];
}
