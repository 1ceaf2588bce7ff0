// Large products of float32, from what pack.cl made. A work-group takes up to 32 tiles of C in turn.
// Each gets the float16 form, and is stored through the slot of its last step while the first steps
// of the next arrive. Those that fail their review are put off until the ring is free, and then take
// the bfloat16 form or the float64 form.

#define SLOT_BYTES MAX(2 * STEP_BYTES, CEIL_DIV(PASS_BYTES, 1024) * 1024)

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uint4 ring[MAX(STAGES * SLOT_BYTES, COPIER_BYTES + PLANES_BYTES) / 16];
  Review review;
#if WGMMA
  Barriers barriers;
#endif
  uint word;
} Memory;

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))
void multiply(GEMM_ARGUMENTS, long part_depth, global uchar *scratch, long batch, PACKED(a), PACKED(b)) {
  local Memory memory __attribute__((aligned(1024)));
  local Review *review = &memory.review;
  const Tiles tiles = tiles_of(m, n, batch);
  const Packed packed = {packed_a, packed_b, packed_a_step, packed_b_step, k, K_START};
  const int steps = CEIL_DIV((int)(K_END - K_START), WAIT_DEPTH);
  clear_summary(review, 0);
#if WGMMA
  Feed feed = {(local uchar *)memory.ring, SLOT_BYTES, &memory.barriers, steps};
  if (ID == ITEMS) init_barriers(&memory.barriers);
  follow_last_kernel();
  barrier(CLK_LOCAL_MEM_FENCE);
  if (own_warp() >= WARPS) {
    BECOME_PRODUCER;
    if (ID == ITEMS) produce(&feed, tiles, packed);
    return;
  }
  BECOME_CONSUMER;
#else
  Feed feed = {(local uchar *)memory.ring, steps};
  follow_last_kernel();
#endif

  float sums[SUMS];
  uint put_off = 0, too_large = 0, turn = 0;  // a bit for each turn
  FOR_OWN_TILES(tiles) {
    int3 corner = corner_of(tiles, tile);
    feed_begin(&feed, packed, corner);
    fetch_records(review, packed, corner, m, n);
    begin_passes(scratch, tile);
    float16_form(sums, &feed);

    local float *rows = (local float *)last_slot(&feed);
    corner = corner_of(tiles, forgotten(tile));
    Copier copier = COPIER(memory.ring, corner);
    Summary summary = summary_of_tile(review, turn);
    if (passes_review(sums, review, &summary, turn, &copier)) {
      undo_scales(sums, review, summary.flags);
      FOR_EACH_PASS(rows, sums, redo(rows, pass * PASS_ROWS, review, summary, &copier));
      publish();  // since the TMA is to overwrite them
    } else {
      put_off |= 1u << turn;
      too_large |= (uint)((summary.flags & IN_EITHER(LARGE)) != 0) << turn;
    }
    feed_release(&feed);
    turn++;
  }

  for (uint tile = get_group_id(0); put_off; tile += get_num_groups(0), put_off >>= 1, too_large >>= 1) {
    if (put_off % 2 == 0) continue;
    const int3 corner = corner_of(tiles, tile);
    Copier copier = COPIER(memory.ring, corner);
    MEET(ITEMS);
    if (too_large % 2 == 0) copier_start(&copier);
    if (too_large % 2 || !bfloat16_form(sums, &copier, memory.ring + COPIER_BYTES / 16, &memory.word)) {
      copier_start(&copier);
      float64_form(sums, &copier);
    }
    FOR_EACH_PASS((local float *)memory.ring, sums, );
  }
}
