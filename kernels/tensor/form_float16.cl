// The fast form of float32: three products of the float16 halves that pack.cl made.
//
//   a b = high(a) high(b) + (high(a) low(b) + low(a) high(b)) / LOW_SCALE
//
// Tensor cores truncate as they add. So `recent` gathers the large products of only FLUSH steps
// before it joins `sums` in a rounded addition. The small products are 2^11 times smaller, and
// truncating them does no harm. While one half of the work-group adds, the other multiplies.

INLINE void float16_form(float *sums, Feed *feed, local const Record *records) {
  float recent[SUMS], small[SUMS];
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = recent[i] = small[i] = 0;

  for (int first = 0; first < feed->steps; first += BATCH) {
    UNROLL for (int s = 0; s < BATCH; s++) feed_await(feed, first + s);
    local const uchar *a = slot_of(feed, first), *b = a + TILE_BYTES;
    products_begin();
    UNROLL for (int s = 0; s < 4 * BATCH; s++)
      PRODUCT(f16, small, a + s / 4 * SLOT_BYTES, s % 4, b + s / 4 * SLOT_BYTES, s % 4 ^ 2, true);
    UNROLL for (int s = 0; s < 2 * BATCH; s++)
      PRODUCT(f16, recent, a + s / 2 * SLOT_BYTES, s % 2, b + s / 2 * SLOT_BYTES, s % 2, s || first % FLUSH);
    products_commit();
    UNROLL for (int s = 0; s < BATCH; s++) feed_request(feed, first + s + AHEAD);
    PRODUCTS_WAIT(0);
    settle(recent), settle(small);
    UNROLL for (int s = 0; s < BATCH; s++) feed_release(feed, first + s);
    if ((first + BATCH) % FLUSH == 0 || first + BATCH >= feed->steps) {
      UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
    }
  }
  feed_close(feed, feed->steps);

  UNROLL for (int i = 0; i < SUMS; i++)
    sums[i] = (sums[i] + small[i] * (1 / LOW_SCALE)) * (records[ROW_OF(i)].scale * records[BLOCK + COLUMN_OF(i)].scale);
}

// Adds the products of the elements that packing left out, to rows that start at `first_row`.
INLINE void add_strays(local float *tile, int first_row, local const Record *records, Side a, Side b) {
  const int column = get_local_id(0) % BLOCK;
  const long b_line = min(b.first_line + column, b.last_line);
  for (int row = get_local_id(0) / BLOCK; row < PASS_ROWS; row += ITEMS / BLOCK) {
    const long a_line = min(a.first_line + first_row + row, a.last_line);
    const int in_a = records[first_row + row].stray, in_b = records[BLOCK + column].stray;
    local float *sum = tile + row * TILE_PITCH + column;
    if (in_a >= 0) *sum += *element_at(a.operand, a_line, in_a) * *element_at(b.operand, b_line, in_a);
    if (in_b >= 0 && in_b != in_a) *sum += *element_at(a.operand, a_line, in_b) * *element_at(b.operand, b_line, in_b);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
