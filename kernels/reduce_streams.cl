// A matrix times a vector on a CPU, whose prefetcher wants a few long streams from each thread.
// A work-item takes `span` rows of C, and reads STREAMS stored rows of A side by side.
// WIDTH, ALONG and the arguments are as in reduce.cl.

#define PER_LINE (LINE / COMPONENTS)  // numbers in a cache line
#define AHEAD (32 * PER_LINE)         // how far the prefetches run ahead in each stream
#define CHAIN 32                      // sums join the totals after this many steps, or twice as many, to round less

// Of the numbers in a vector, by halves.
INLINE number total_of(vec sums) {
#if WIDTH == 1
  return sums;
#else
#if REALS == 16
  const VECTOR(8) eight = sums.lo + sums.hi;
#elif REALS == 8
  const VECTOR(8) eight = sums;
#endif
#if REALS >= 8
  const VECTOR(4) four = eight.lo + eight.hi;
#else
  const VECTOR(4) four = sums;
#endif
  const VECTOR(2) two = four.lo + four.hi;
#if COMPLEX
  return two;
#else
  return two.x + two.y;
#endif
#endif
}

kernel FULL_WIDTH __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(VECTOR(4)))) void reduce(REDUCE_ARGUMENTS, long span) {
  SELECT_PRODUCT_OF_GROUP(groups);
  const long top = GROUP_IN_PRODUCT(groups) * span;
  const int rows = min(span, m - top);
  const int depth = K_END - K_START;
  b += b_offset + K_START * b_stride;

#if ALONG
  a += a_offset + top * a_stride + K_START;
  const int whole = depth / WIDTH * WIDTH;
  for (int first = 0; first < rows; first += STREAMS) {
    global const stored *from[STREAMS];
    vec totals[STREAMS];
    UNROLL for (int s = 0; s < STREAMS; s++) {
      from[s] = a + min(first + s, rows - 1) * a_stride;
      totals[s] = 0;
    }
    for (long i = 0; i < whole;) {
      vec sums[STREAMS];
      UNROLL for (int s = 0; s < STREAMS; s++) sums[s] = 0;
      _Pragma("unroll 1") for (const long end = min(i + 2 * CHAIN * WIDTH, (long)whole); i < end; i += WIDTH) {
        if (i % PER_LINE == 0) UNROLL for (int s = 0; s < STREAMS; s++) FETCH_FAR(from[s] + further_on(i, AHEAD, depth, STREAMS * a_stride));
        const vec factors = LOAD_WIDE(b + i * (WIDTH > 1 ? 1 : b_stride));
        UNROLL for (int s = 0; s < STREAMS; s++) sums[s] += TIMES_WIDE(LOAD_WIDE(from[s] + i), factors);
      }
      UNROLL for (int s = 0; s < STREAMS; s++) totals[s] += sums[s];
    }

    number sums[STREAMS];
    UNROLL for (int s = 0; s < STREAMS; s++) sums[s] = 0;
    for (int j = whole; j < depth; j++) UNROLL for (int s = 0; s < STREAMS; s++) sums[s] += TIMES(LOAD(from[s], j), LOAD(b, j * b_stride));
    UNROLL for (int s = 0; s < STREAMS; s++) sums[s] += total_of(totals[s]);
    for (int s = 0; s < min(STREAMS, rows - first); s++) EMIT(top + first + s, 0, sums[s]);
  }
#else
  a += a_offset + K_START * a_stride + top;
  union { vec whole[LONGEST_SPAN / WIDTH]; number each[LONGEST_SPAN]; } sums, totals;  // the former in the L1 cache
  const int vectors = rows / WIDTH, padded = (rows + WIDTH - 1) / WIDTH, ahead = min(AHEAD, rows);
  for (int j = 0; j < padded; j++) sums.whole[j] = totals.whole[j] = 0;
  for (int i = 0; i < depth;) {
    const int end = min(i + CHAIN * STREAMS, depth);
    for (; i + STREAMS <= end; i += STREAMS, a += STREAMS * a_stride) {
      number factors[STREAMS];
      UNROLL for (int s = 0; s < STREAMS; s++) factors[s] = LOAD(b, (i + s) * b_stride);
      for (long j = 0; j < vectors; j++) {
        if (j * WIDTH % PER_LINE == 0)
          UNROLL for (int s = 0; s < STREAMS; s++) FETCH_FAR(a + s * a_stride + further_on(j * WIDTH, ahead, rows, STREAMS * a_stride));
        vec sum = 0;
        UNROLL for (int s = 0; s < STREAMS; s++) sum += TIMES_WIDE(LOAD_WIDE(a + s * a_stride + j * WIDTH), splat(factors[s]));
        sums.whole[j] += sum;
      }
      for (int j = vectors * WIDTH; j < rows; j++) {
        number sum = 0;
        UNROLL for (int s = 0; s < STREAMS; s++) sum += TIMES(LOAD(a, s * a_stride + j), factors[s]);
        sums.each[j] += sum;
      }
    }
    for (; i < end; i++, a += a_stride)
      for (int j = 0; j < rows; j++) sums.each[j] += TIMES(LOAD(a, j), LOAD(b, i * b_stride));
    for (int j = 0; j < padded; j++) {
      totals.whole[j] += sums.whole[j];
      sums.whole[j] = 0;
    }
  }
  for (int j = 0; j < rows; j++) EMIT(top + j, 0, totals.each[j]);
#endif
}
