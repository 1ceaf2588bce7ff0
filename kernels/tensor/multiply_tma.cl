// One launch on Hopper that reads aligned operands where they lie, for any dtype: see stream.cl.

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uchar ring[STAGES * RAW_SLOT_BYTES];
#if BOXES
  uchar boxes[WARPS][BOXES * OUT_BOX_BYTES];
#endif
#if BITS == 32
  uint4 planes[MAX(PLANES_BYTES, COPIER_BYTES) / 16];
#endif
  uint drafts[3][MAP_BYTES / 4];
  Barriers barriers;
  uint word;
} Memory;

#if BITS == 16

INLINE ulong slice_of(local uchar *slot, bool is_b, int slice) {
  const uint start = start_of(raw_tile(slot, is_b).base + (is_b ? 0 : group_top()) * BOX_ROW_BYTES);
  return descriptor(start + (ALONG(is_b) ? 2 : 128) * slice, ALONG(is_b) ? 16 : TILE_K * BOX_ROW_BYTES, 1024, true);
}

// One more macro, so that PTX_TYPE is expanded before it is spelt.
#define MULTIPLY_SLOT(type) MULTIPLY_TILES(type, sums, slice_of(slot, false, slice), !ALONG_A, slice_of(slot, true, slice), !ALONG_B, step || slice)

// A step is released once the next is under way.
INLINE void multiply_tile(float *sums, Stream *feed) {
  _Pragma("unroll 1") for (int step = 0; step < feed->steps; step++) {
    const uint last = feed->last;
    local uchar *slot = stream_await(feed, step);
    products_begin();
    UNROLL for (int slice = 0; slice < TILE_K / 16; slice++) MULTIPLY_SLOT(PTX_TYPE);
    products_commit();
    PRODUCTS_WAIT(1);
    release_after_wgmma(feed, last, step);
  }
  PRODUCTS_WAIT(0);
  settle(sums);
  release_after_wgmma(feed, feed->last, true);
}

#elif BITS == 64

INLINE void multiply_tile(double *sums, Stream *feed) {
  ZERO(sums);
  FOR_OWN_SLICES(stream, feed, 16, multiply_double(sums, a, b, first))
}

#endif

INLINE bool join_sums(real *sums, bool wanted, Parts parts, local uint *word) {
  if (!JOINS) return true;
  bunch values[SUMS / BUNCH];
  UNROLL for (int i = 0; i < SUMS / BUNCH; i++) values[i] = JOIN(vload, BUNCH)(i, sums);
  const bool ours = join_parts(values, SUMS / BUNCH, wanted, parts, word);
  UNROLL for (int i = 0; i < SUMS / BUNCH; i++) JOIN(vstore, BUNCH)(values[i], i, sums);
  return ours;
}

#define STORED(name, bytes, shape) (Stored){name + name##_offset, bytes, (shape).x, (shape).y, name##_stride, batch, name##_step}

// The scratch memory has three tensor maps for each work-group, and then what split-k needs.
kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))
void multiply(GEMM_ARGUMENTS, long part_depth, global uchar *scratch, long batch) {
  local Memory memory __attribute__((aligned(1024)));
  global uchar *maps = scratch + (get_group_id(1) * get_num_groups(0) + get_group_id(0)) * 3 * MAP_BYTES;
  scratch += get_num_groups(1) * get_num_groups(0) * 3 * MAP_BYTES;
  const Tiles tiles = tiles_of(m, n, batch);
  Stream feed = {memory.ring, RAW_SLOT_BYTES, &memory.barriers, CEIL_DIV((int)(K_END - K_START), TILE_K)};
  const bool by_boxes = BOXES && IS_ZERO(beta) && ((size_t)(c + c_offset) / OUT_BYTES | c_stride | c_step | n) % (16 / OUT_BYTES) == 0;

  const int warp = own_warp();
  if (warp == 0) draft_map(memory.drafts[0], STORED(a, RAW_BYTES, stored_at(false, m, k)), box_rows(false, m));
  if (warp == 1) draft_map(memory.drafts[1], STORED(b, RAW_BYTES, stored_at(true, n, k)), box_rows(true, n));
  if (warp == 2 && BOXES) draft_map(memory.drafts[2], STORED(c, OUT_BYTES, (long2)(m, n)), 16);
  if (ID == ITEMS) init_barriers(&memory.barriers);
  follow_last_kernel();
  if (warp < 2 + (BOXES > 0)) write_map(maps + warp * MAP_BYTES, memory.drafts[warp]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (warp >= WARPS) {
    BECOME_PRODUCER;
    if (ID == ITEMS) produce(&feed, tiles, m, n, K_START, maps, a_step, b_step);
    return;
  }

  BECOME_CONSUMER;
  if (LANE == 0 && by_boxes) acquire_map(maps + 2 * MAP_BYTES);
  sync_warp();
  real sums[SUMS];
  ZERO(sums);
  uint turn = 0;
  FOR_OWN_TILES(tiles) {
    const Parts parts = parts_of(scratch, tile, SUMS * ITEMS * sizeof(real));
    if (JOINS) begin_parts(parts);
    if (JOINS) sync_warp();
#if BITS == 32
    if (!bfloat16_form(sums, &feed, memory.planes, &memory.word)) {
      const int3 corner = corner_of(tiles, forgotten(tile));
      Copier copier = COPIER(memory.planes, corner);
      copier_start(&copier);
      float64_form(sums, &copier);
    }
#else
    multiply_tile(sums, &feed);
#endif
    const int3 corner = corner_of(tiles, forgotten(tile));
    const int top = corner.x + warp % WARPS_M * WARP_M, left = corner.y + warp / WARPS_M * WARP_N;
    const Target to = {top, left, corner.z, (int)m - top, (int)n - left};
    if (!join_sums(sums, to.rows > 0, parts, &memory.word) || to.rows <= 0) continue;
#if BOXES
    if (by_boxes) store_by_tma(sums, to, memory.boxes[warp], &turn, maps + 2 * MAP_BYTES, alpha, bias ? bias + bias_offset + left : 0);
    else store_by_lanes(sums, to, memory.boxes[warp], alpha, beta, c, c_offset, c_stride, c_step, bias, bias_offset, 0, 0);
#else
    store_fragments(sums, to, alpha, beta, c, c_offset, c_stride, c_step, bias, bias_offset, 0, 0);
#endif
  }
  if (BOXES && LANE == 0) STORES_WAIT(0);
}
