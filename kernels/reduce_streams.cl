// A matrix times a vector on a CPU, whose prefetcher wants a few long streams from each thread.
// A work-item takes `span` rows of C, and reads STREAMS stored rows of A side by side.
// WIDTH, ALONG and the arguments are as in reduce.cl.

#if WIDTH == 1
typedef real vec;
#define LOAD_WIDE(pointer) LOAD(pointer, 0)
#else
typedef VECTOR(WIDTH) vec;
#define LOAD_WIDE(pointer) LOAD_VECTOR(WIDTH, pointer)
#endif

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void reduce(GEMM_ARGUMENTS, PARTS_ARGUMENTS, long span) {
  const long top = get_group_id(0) * span;
  const int rows = min(span, m - top), depth = PART_END - PART_START;
  b += b_offset + PART_START * b_stride;

#if ALONG
  a += a_offset + top * a_stride + PART_START;
  for (int first = 0; first < rows; first += STREAMS) {
    global const stored *from[STREAMS];
    union { vec whole; real each[WIDTH]; } totals[STREAMS];
    vec sums[STREAMS];
    UNROLL for (int s = 0; s < STREAMS; s++) from[s] = a + min(first + s, rows - 1) * a_stride, sums[s] = 0;
    int i = 0;
    for (; i + WIDTH <= depth; i += WIDTH) {
      const vec factors = LOAD_WIDE(b + i * (WIDTH > 1 ? 1 : b_stride));
      UNROLL for (int s = 0; s < STREAMS; s++) sums[s] += LOAD_WIDE(from[s] + i) * factors;
    }
    UNROLL for (int s = 0; s < STREAMS; s++) totals[s].whole = sums[s];
    for (int s = 0; s < min(STREAMS, rows - first); s++) {
      real sum = 0;
      for (int j = i; j < depth; j++) sum += LOAD(a, (first + s) * a_stride + j) * LOAD(b, j * b_stride);
      UNROLL for (int j = 0; j < WIDTH; j++) sum += totals[s].each[j];
      EMIT(top + first + s, 0, sum);
    }
  }
#else
  a += a_offset + PART_START * a_stride + top;
  union { vec whole[LONGEST_SPAN / WIDTH]; real each[LONGEST_SPAN]; } sums;  // in the first cache
  for (int j = 0; j < rows; j++) sums.each[j] = 0;
  int i = 0;
  for (; i + STREAMS <= depth; i += STREAMS, a += STREAMS * a_stride) {
    real factors[STREAMS];
    UNROLL for (int s = 0; s < STREAMS; s++) factors[s] = LOAD(b, (i + s) * b_stride);
    for (int j = 0; j < rows / WIDTH; j++) {
      vec sum = 0;
      UNROLL for (int s = 0; s < STREAMS; s++) sum += factors[s] * LOAD_WIDE(a + s * a_stride + j * WIDTH);
      sums.whole[j] += sum;
    }
    for (int j = rows / WIDTH * WIDTH; j < rows; j++)
      UNROLL for (int s = 0; s < STREAMS; s++) sums.each[j] += factors[s] * LOAD(a, s * a_stride + j);
  }
  for (; i < depth; i++, a += a_stride)
    for (int j = 0; j < rows; j++) sums.each[j] += LOAD(b, i * b_stride) * LOAD(a, j);
  for (int j = 0; j < rows; j++) EMIT(top + j, 0, sums.each[j]);
#endif
}
