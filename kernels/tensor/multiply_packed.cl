// Large products of float32, from what pack.cl made. Each tile of C takes the fastest of three forms
// that is right for its own rows of A and columns of B: float16, bfloat16 or float64.

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uint4 ring[MAX(MAX(PACKED_STAGES * SLOT_BYTES, COPIER_BYTES + PLANES_BYTES), PASS_BYTES) / 16];
  Review review;
  ulong barriers[2 * PACKED_STAGES];
  uint word;
} Memory;

// Products with a banded matrix, as of a stencil, are often exact in ordinary arithmetic.
INLINE bool is_banded(uint flags) { return (flags & (SPARSE | DENSE)) == SPARSE; }

#define FIRST_TILE(name, line) (packed_##name + line / BLOCK * BLOCK_BYTES(k) + K_START / STAGE_DEPTH * TILE_BYTES)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void multiply(GEMM_ARGUMENTS, long part_depth, global uchar *scratch, PACKED(a), PACKED(b)) {
  local Memory memory __attribute__((aligned(1024)));
  local Review *review = &memory.review;
  BEGIN_TILE;
  packed_a += product * packed_a_step;
  packed_b += product * packed_b_step;
  Feed feed = {(local uchar *)memory.ring, memory.barriers, FIRST_TILE(a, top), FIRST_TILE(b, left), STAGES_IN(K_END - K_START)};
  if (ID == 0) review->flags = review->count = review->most[0] = review->most[1] = 0;
  feed_open(&feed);
  follow_last_kernel();
  for (int step = 0; step < AHEAD; step++) feed_request(&feed, step);  // the loads overlap with finding the form
  MEET(ITEMS);

  const bool is_row = ID < BLOCK;
  const long line = (is_row ? top : left) + ID % BLOCK;
  Record own = {0};
  if (line < (is_row ? m : n)) own = RECORD(is_row ? packed_a : packed_b, line, k);
  begin_passes(scratch);
  review->records[ID] = own;
  const uint found = own.flags << (is_row ? 0 : 8) | (own.flags & WHOLE && own.bits > 11 ? MANY_BITS : 0);
  const uint in_warp = warp_or(found), most = warp_max(as_uint(own.total));
  if (ID % WARP == 0) atomic_or(&review->flags, in_warp), atomic_max(review->most + !is_row, most);
  MEET(ITEMS);

  float sums[SUMS];
  const uint flags = review->flags;
  bool fast = !(flags & IN_EITHER(HAS_INFINITY) || is_banded(flags) || is_banded(flags >> 8));
  if (fast) float16_form(sums, &feed);
  else feed_close(&feed, 0);

  Copier copier = COPIER(memory.ring, product, top, left);
  fast = fast && passes_review(sums, review, &copier);
  if (fast) {
    undo_scales(sums, review);
  } else {
    const bool may_overflow = flags & IN_EITHER(LARGE);
    if (!may_overflow) copier_start(&copier);
    if (may_overflow || !bfloat16_form(sums, &copier, memory.ring + COPIER_BYTES / 16, &memory.word)) float64_form(sums, &copier);
  }

  local float *tile = (local float *)memory.ring;
  UNROLL for (int pass = 0; pass < PASSES; pass++) {
    if (pass) MEET(ITEMS);
    gather_rows(tile, sums, pass);
    if (fast && flags & IN_EITHER(LISTED)) redo_listed(tile, pass * PASS_ROWS, review->records, &copier);
    if (fast) redo_doubtful(tile, pass * PASS_ROWS, review, &copier);
    FINISH_ROWS(tile, pass, &memory.word);
  }
}
