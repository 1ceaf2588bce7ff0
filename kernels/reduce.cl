// A matrix times a vector, and the sum of magnitudes. Each element is used once, so the whole
// task is to keep enough wide loads in flight, in the order in which the matrix is stored.
//
//   GROUP      items in a work-group: 1 on a CPU
//   WIDTH      elements in a load
//   ALIGNED    whether such loads are aligned
//   LOADS      independent loads that an item has in flight
//   ALONG      whether A is stored by rows
//   MAGNITUDE  sum |A| instead of multiplying by B

#if MAGNITUDE
#define TERM(times, from_a, from_b) fabs(from_a)
#else
#define TERM(times, from_a, from_b) times(from_a, from_b)
#endif

// A few loads are made whether or not they are wanted: behind branches, each would wait for the last.
#define ADD_IF(type, wanted, sum, term) \
  do { \
    const type added_ = sum + (term); \
    sum = (wanted) ? added_ : sum; \
  } while (0)

// Lane 0 gets the totals of `lanes` items, which lie `apart` from one another in the work-group.
INLINE void sum_lanes(local number *shared, number *sums, int count, int lane, int lanes, int apart) {
#if GROUP > 1
  // Eight to one at a time, since a small product has no time for more barriers.
  while (lanes > 1) {
    const int rest = max(lanes / 8, 1);
    UNROLL for (int j = 0; j < count; j++)
      if (lane >= rest && lane < lanes) shared[j * GROUP + get_local_id(0)] = sums[j];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < rest) {
      UNROLL for (int other = 1; other < 8; other++)
        UNROLL for (int j = 0; j < count; j++)
          ADD_IF(number, other * rest < lanes, sums[j], shared[j * GROUP + get_local_id(0) + min(other * rest, lanes - rest) * apart]);
    }
    lanes = rest;
  }
#endif
}

#if ALONG

// A is stored by rows: `lanes` neighbouring items walk along one row, then add up their sums.
// A WIDTH above 1 needs the elements of B side by side.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduce(REDUCE_ARGUMENTS, long lanes) {
  local number shared[GROUP];
  SELECT_PRODUCT_OF_GROUP(groups);
  const int lane = get_local_id(0) & (lanes - 1);
  const int step = lanes * WIDTH;
  const long row = ((long)GROUP_IN_PRODUCT(groups) * GROUP + get_local_id(0)) >> (63 - clz(lanes));
  const int depth = row < m ? K_END - K_START : 0;
  const long apart = WIDTH > 1 ? 1 : b_stride;
  a += a_offset + row * a_stride + K_START;
  b += b_offset + K_START * b_stride;
  follow_last_kernel();

  vec sums[LOADS];
  UNROLL for (int j = 0; j < LOADS; j++) sums[j] = 0;
  int i = lane * WIDTH;
  for (; i + (LOADS - 1) * step + WIDTH <= depth; i += LOADS * step)
    UNROLL for (int j = 0; j < LOADS; j++)
      sums[j] += TERM(TIMES_WIDE, LOAD_WIDE(a + i + j * step), LOAD_WIDE(b + (i + j * step) * apart));
  if (i + WIDTH <= depth) {
    const int first = i;
    UNROLL for (int j = 0; j < LOADS - 1; j++) {
      const bool wanted = i + WIDTH <= depth;
      const int own = wanted ? i : first;
      ADD_IF(vec, wanted, sums[j], TERM(TIMES_WIDE, LOAD_WIDE(a + own), LOAD_WIDE(b + own * apart)));
      i += wanted ? step : 0;
    }
  }
  number sum = 0;
  for (; i < depth; i++) sum += TERM(TIMES, LOAD(a, i), LOAD(b, i * apart));  // less than a vector is left

  number scalars[WIDTH];
  UNROLL for (int j = 1; j < LOADS; j++) sums[0] += sums[j];
  SPILL(sums[0], scalars);
  UNROLL for (int j = 0; j < WIDTH; j++) sum += scalars[j];
  sum_lanes(shared, &sum, 1, lane, lanes, 1);
  if (lane == 0 && row < m) EMIT(row, 0, sum);
}

#else

#define RUN 8  // columns that are fetched together

INLINE void add_column(vec *sums, global const stored *column, int step, number factor, bool wanted) {
  UNROLL for (int j = 0; j < LOADS; j++) ADD_IF(vec, wanted, sums[j], TIMES_WIDE(LOAD_WIDE(column + j * step), splat(factor)));
}

// A is stored by columns: an item keeps the sums of LOADS vectors of rows, and walks along k, which
// it shares with `lanes` - 1 others.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduce(REDUCE_ARGUMENTS, long lanes) {
  local number shared[LOADS * WIDTH * GROUP];
  SELECT_PRODUCT_OF_GROUP(groups);
  const int across = GROUP / (int)lanes;
  const int lane = (int)get_local_id(0) / across;
  const int step = across * WIDTH;
  const int depth = K_END - K_START;
  const long top = (long)GROUP_IN_PRODUCT(groups) * LOADS * step + (int)get_local_id(0) % across * WIDTH;
  a += a_offset + K_START * a_stride + top;
  b += b_offset + K_START * b_stride;
  follow_last_kernel();

  number scalars[LOADS * WIDTH];
  if (top + (LOADS - 1) * step + WIDTH <= m) {
    vec sums[LOADS];
    UNROLL for (int j = 0; j < LOADS; j++) sums[j] = 0;
    int i = lane;
    for (; i + (RUN - 1) * lanes < depth; i += RUN * lanes)
      UNROLL for (int r = 0; r < RUN; r++)
        add_column(sums, a + (i + r * lanes) * a_stride, step, LOAD(b, (i + r * lanes) * b_stride), true);
    if (i < depth) {
      UNROLL for (int r = 0; r < RUN - 1; r++) {
        const int own = i + r * lanes < depth ? i + r * lanes : i;
        add_column(sums, a + own * a_stride, step, LOAD(b, own * b_stride), own > i || r == 0);
      }
    }
    UNROLL for (int j = 0; j < LOADS; j++) SPILL(sums[j], scalars + j * WIDTH);
  } else {  // at the edge, rows past the last repeat it
    UNROLL for (int j = 0; j < LOADS * WIDTH; j++) scalars[j] = 0;
    for (int i = lane; i < depth && top < m; i += lanes)
      UNROLL for (int j = 0; j < LOADS * WIDTH; j++) {
        const long own = min((long)(j / WIDTH * step + j % WIDTH), m - 1 - top);
        scalars[j] += TIMES(LOAD(a, i * a_stride + own), LOAD(b, i * b_stride));
      }
  }
  sum_lanes(shared, scalars, LOADS * WIDTH, lane, lanes, across);
  UNROLL for (int j = 0; j < LOADS * WIDTH; j++) {
    const long row = top + j / WIDTH * step + j % WIDTH;
    if (lane == 0 && row < m) EMIT(row, 0, scalars[j]);
  }
}

#endif
