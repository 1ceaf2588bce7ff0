// The fast form of float32: three products of the float16 halves that pack.cl made.
//
//   a b = high(a) high(b) + (high(a) low(b) + low(a) high(b)) / LOW_SCALE
//
// Tensor cores truncate as they add. So `recent` gathers the large products of only FLUSH steps
// before it joins `sums` in a rounded addition, which runs while the tensor cores go on with the
// small products. Those are 2^11 times smaller, and truncating them does no harm.

INLINE void float16_form(float *sums, Feed *feed, local const Record *records) {
  float recent[SUMS], small[SUMS];
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = recent[i] = small[i] = 0;

  for (int step = 0; step < feed->steps; step++) {
    local const uchar *a = slot_of(feed, step), *b = a + TILE_BYTES;
    feed_await(feed, step);
    products_begin();
    PRODUCT(f16, recent, a, 0, b, 0, step % FLUSH);
    PRODUCT(f16, recent, a, 1, b, 1, true);
    products_commit();
    UNROLL for (int slice = 0; slice < 4; slice++) PRODUCT(f16, small, a, slice, b, slice ^ 2, true);
    products_commit();
    PRODUCTS_WAIT(1);
    settle(recent);
    if (step) feed_release(feed, step - 1);
    if (step % FLUSH == FLUSH - 1 || step == feed->steps - 1) {
      UNROLL for (int i = 0; i < SUMS; i++) sums[i] += recent[i];
    }
    feed_request(feed, step + AHEAD);
  }
  PRODUCTS_WAIT(0);
  settle(small);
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
