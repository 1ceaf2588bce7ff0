// Large products of the 16-bit types on Hopper. A work-group is persistent: it takes tile after
// tile. One more warp is the producer, which keeps the ring full through the TMA, also while the
// others store a tile.
//
// Lines along k arrive as one box. Lines across k arrive in boxes of 64 lines, as [k][line].

#define WARPS (ITEMS / WARP)
#define A_BYTES (TILE_M * BOX_ROW_BYTES)
#define SLOT_BYTES ((TILE_M + TILE_N) * BOX_ROW_BYTES)
#define ACROSS_BOX_BYTES (TILE_K * BOX_ROW_BYTES)

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uchar ring[STAGES][SLOT_BYTES];
  uchar boxes[WARPS][BOXES * OUT_BOX_BYTES];
  uint drafts[3][MAP_BYTES / 4];
  ulong full[STAGES], empty[STAGES];
  uint is_last;
} Memory;

typedef struct {
  uint slot, parity;
} Cursor;

INLINE void advance(Cursor *at) {
  at->parity ^= at->slot == STAGES - 1;
  at->slot = at->slot == STAGES - 1 ? 0 : at->slot + 1;
}

// The tiles of the whole batch.
typedef struct {
  uint rows, columns, count;
} Tiles;

#define FOR_OWN_TILES(tiles) _Pragma("unroll 1") for (uint tile = get_group_id(0); tile < (tiles).count; tile += get_num_groups(0))

// Its top, its left and its product.
INLINE int3 corner_of(Tiles tiles, uint tile) {
  const uint product = tile / (tiles.rows * tiles.columns);
  const int2 place = tile_at(tile - product * tiles.rows * tiles.columns, tiles.rows, tiles.columns, BAND);
  return (int3)(place.x * TILE_M, place.y * TILE_N, product);
}

// The TMA takes as long over a row of zeros as over any other, so a narrow operand has short boxes.
// The rest of its tile then holds anything, and feeds only sums that are never stored.
INLINE int box_rows(bool along_k, int lines, long all_lines) { return along_k ? min((long)lines, all_lines) : TILE_K; }
INLINE int bytes_of_tile(bool along_k, int lines, long all_lines) { return (along_k ? box_rows(true, lines, all_lines) : lines) * BOX_ROW_BYTES; }

INLINE void load_tile(uint to, global const uchar *map, bool along_k, int lines, int line, int first, int product, uint full) {
  UNROLL for (int box = 0; box < (along_k ? 1 : lines / 64); box++)
    tma_load(to + box * ACROSS_BOX_BYTES, map, along_k ? first : line + 64 * box, along_k ? line : first, product, full);
}

INLINE ulong slice_of(bool along_k, local const uchar *tile, int line, int slice) {
  return descriptor(tile + line * BOX_ROW_BYTES, along_k ? 16 : ACROSS_BOX_BYTES, 1024, true) + (along_k ? 2 : 128) * slice;
}

#define MULTIPLY_SLOT(type, slice) \
  MULTIPLY_TILES(type, sums, slice_of(ALONG_A, slot, group_top(), slice), !ALONG_A, slice_of(ALONG_B, slot + A_BYTES, group_left(), slice), \
                 !ALONG_B, step || slice)

INLINE void multiply_tile(float *sums, local Memory *memory, Cursor *at, int steps) {
  uint last = 0;
  _Pragma("unroll 1") for (int step = 0; step < steps; step++, advance(at)) {
    local const uchar *slot = memory->ring[at->slot];
    mbarrier_wait(address_of(memory->full + at->slot), at->parity);
    products_begin();
    UNROLL for (int slice = 0; slice < TILE_K / 16; slice++) MULTIPLY_SLOT(PTX_TYPE, slice);
    products_commit();
    PRODUCTS_WAIT(1);
    if (step && LANE == 0) mbarrier_arrive(last);
    last = address_of(memory->empty + at->slot);
  }
  PRODUCTS_WAIT(0);
  settle(sums);
  if (LANE == 0) mbarrier_arrive(last);
}

INLINE bool join_sums(float *sums, bool wanted, Parts parts, local uint *is_last) {
  if (!JOINS) return true;
  float4 values[SUMS / 4];
  UNROLL for (int i = 0; i < SUMS; i += 4) values[i / 4] = (float4)(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]);
  const bool ours = join_parts(values, SUMS / 4, wanted, parts, is_last);
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = i % 4 == 0 ? values[i / 4].x : i % 4 == 1 ? values[i / 4].y : i % 4 == 2 ? values[i / 4].z : values[i / 4].w;
  return ours;
}

#define STORED(name, transposed, rows, columns, bytes) \
  (Stored){name + name##_offset, bytes, transposed ? columns : rows, transposed ? rows : columns, name##_stride, batch, name##_step}

// The scratch memory has three tensor maps for each work-group, and then what split-k needs.
kernel __attribute__((reqd_work_group_size(ITEMS + WARP, 1, 1)))
void multiply(GEMM_ARGUMENTS, long part_depth, global uchar *scratch, long batch) {
  local Memory memory __attribute__((aligned(1024)));
  global uchar *maps = scratch + (get_group_id(1) * get_num_groups(0) + get_group_id(0)) * 3 * MAP_BYTES;
  scratch += get_num_groups(1) * get_num_groups(0) * 3 * MAP_BYTES;
  const uint rows = CEIL_DIV((uint)m, TILE_M), columns = CEIL_DIV((uint)n, TILE_N);
  const Tiles tiles = {rows, columns, rows * columns * batch};
  const int steps = CEIL_DIV((int)(K_END - K_START), TILE_K), warp = own_warp();
  const bool stores_boxes = WARP_N % 64 == 0 && beta == 0 && ((size_t)(c + c_offset) / OUT_BYTES | c_stride | c_step | n) % (16 / OUT_BYTES) == 0;

  if (warp == 0) draft_map(memory.drafts[0], STORED(a, TRANS_A, m, k, 2), box_rows(ALONG_A, TILE_M, m));
  if (warp == 1) draft_map(memory.drafts[1], STORED(b, TRANS_B, k, n, 2), box_rows(ALONG_B, TILE_N, n));
  if (warp == 2) draft_map(memory.drafts[2], STORED(c, false, m, n, OUT_BYTES), 16);
  if (ID == ITEMS) {
    for (int slot = 0; slot < STAGES; slot++) {
      mbarrier_init(address_of(memory.full + slot), 1);
      mbarrier_init(address_of(memory.empty + slot), WARPS);
    }
    publish();
  }
  follow_last_kernel();
  if (warp < 3) write_map(maps + warp * MAP_BYTES, memory.drafts[warp]);
  barrier(CLK_LOCAL_MEM_FENCE);

  Cursor at = {0, 0};
  if (ID == ITEMS) {
    acquire_map(maps);
    acquire_map(maps + MAP_BYTES);
    FOR_OWN_TILES(tiles) {
      const int3 corner = corner_of(tiles, tile);
      _Pragma("unroll 1") for (int step = 0, first = K_START; step < steps; step++, first += TILE_K, advance(&at)) {
        const uint to = address_of(memory.ring[at.slot]), full = address_of(memory.full + at.slot);
        mbarrier_wait(address_of(memory.empty + at.slot), at.parity ^ 1);
        mbarrier_expect(full, bytes_of_tile(ALONG_A, TILE_M, m) + bytes_of_tile(ALONG_B, TILE_N, n));
        load_tile(to, maps, ALONG_A, TILE_M, corner.x, first, a_step ? corner.z : 0, full);
        load_tile(to + A_BYTES, maps + MAP_BYTES, ALONG_B, TILE_N, corner.y, first, b_step ? corner.z : 0, full);
      }
    }
  } else if (warp < WARPS) {
    if (LANE == 0 && stores_boxes) acquire_map(maps + 2 * MAP_BYTES);
    float sums[SUMS];
    ZERO(sums);
    uint turn = 0;
    FOR_OWN_TILES(tiles) {
      const Parts parts = parts_of(scratch, tile, SUMS * ITEMS * 4);
      if (JOINS) begin_parts(parts);
      multiply_tile(sums, &memory, &at, steps);
      const int3 corner = corner_of(tiles, tile);
      const int top = corner.x + warp % WARPS_M * 16, left = corner.y + group_left();
      const Target to = {top, left, corner.z, (int)m - top, (int)n - left, memory.boxes[warp]};
      if (!join_sums(sums, to.rows > 0, parts, &memory.is_last) || to.rows <= 0) continue;
      if (stores_boxes) store_by_tma(sums, to, &turn, maps + 2 * MAP_BYTES, alpha, bias ? bias + bias_offset + left : 0);
      else store_by_lanes(sums, to, alpha, beta, c, c_offset, c_stride, c_step, bias, bias_offset, 0, 0);
    }
    if (LANE == 0) STORES_WAIT(0);
  }
}
