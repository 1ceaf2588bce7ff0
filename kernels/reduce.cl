// A matrix times a vector, and the sum of magnitudes. Each element is used once, so the whole
// task is to keep enough wide loads in flight, in the order in which the matrix is stored.
//
//   GROUP      items in a work-group: 1 on a CPU
//   WIDTH      elements in a load
//   ALIGNED    whether such loads are aligned
//   LOADS      independent loads that an item has in flight
//   ALONG      whether A is stored by rows
//   MAGNITUDE  sum |A| instead of multiplying by B
//
// B is a column with k elements, `b_stride` apart, and C has m elements, `c_stride` apart.

#if WIDTH == 1
typedef real vec;
#define LOAD_WIDE(pointer) LOAD(pointer, 0)
#define SPILL(vector, array) ((array)[0] = (vector))
#else
typedef VECTOR(WIDTH) vec;
#define LOAD_WIDE(pointer) (ALIGNED ? LOAD_ALIGNED(WIDTH, pointer) : LOAD_VECTOR(WIDTH, pointer))
#define SPILL(vector, array) JOIN(vstore, WIDTH)(vector, 0, array)
#endif

#if MAGNITUDE
#define TERM(from_a, from_b) fabs(from_a)
#undef IS_SPLIT
#define IS_SPLIT true  // add_parts.cl writes C, which is wider than float16 data
#else
#define TERM(from_a, from_b) ((from_a) * (from_b))
#endif

// Lane 0 gets the total of `lanes` items, which lie `apart` from one another in the work-group.
INLINE real sum_of_lanes(local real *shared, real sum, int lane, int lanes, int apart) {
#if GROUP > 1
  for (int rest = lanes / 2; rest > 0; rest /= 2) {
    if (lane >= rest && lane < 2 * rest) shared[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < rest) sum += shared[get_local_id(0) + rest * apart];
  }
#endif
  return sum;
}

#if ALONG

// A is stored by rows: `lanes` neighbouring items walk along one row, then add up their sums.
// A WIDTH above 1 needs the elements of B side by side.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduce(GEMM_ARGUMENTS, PARTS_ARGUMENTS, long lanes) {
  local real shared[GROUP];
  const int lane = get_local_id(0) & (lanes - 1), step = lanes * WIDTH;
  const long row = get_global_id(0) >> (63 - clz(lanes));
  const int depth = row < m ? PART_END - PART_START : 0;
  a += a_offset + row * a_stride + PART_START;
  b += b_offset + PART_START * b_stride;
  const long b_step = WIDTH > 1 ? 1 : b_stride;

  vec sums[LOADS];
  UNROLL for (int j = 0; j < LOADS; j++) sums[j] = 0;
  int i = lane * WIDTH;
  for (; i + (LOADS - 1) * step + WIDTH <= depth; i += LOADS * step)
    UNROLL for (int j = 0; j < LOADS; j++) sums[j] += TERM(LOAD_WIDE(a + i + j * step), LOAD_WIDE(b + (i + j * step) * b_step));
  for (; i + WIDTH <= depth; i += step) sums[0] += TERM(LOAD_WIDE(a + i), LOAD_WIDE(b + i * b_step));
  real sum = 0, scalars[WIDTH];
  for (; i < depth; i++) sum += TERM(LOAD(a, i), LOAD(b, i * b_step));  // less than a vector is left
  UNROLL for (int j = 1; j < LOADS; j++) sums[0] += sums[j];
  SPILL(sums[0], scalars);
  UNROLL for (int j = 0; j < WIDTH; j++) sum += scalars[j];

  sum = sum_of_lanes(shared, sum, lane, lanes, 1);
  if (lane == 0 && row < m) EMIT(row, 0, sum);
}

#else

#define RUN 8  // columns that are fetched together

INLINE void add_column(vec *sums, global const stored *column, int step, real factor) {
  UNROLL for (int j = 0; j < LOADS; j++) sums[j] += factor * LOAD_WIDE(column + j * step);
}

// A is stored by columns: an item keeps the sums of LOADS vectors of rows, and walks along k, which
// it shares with `lanes` - 1 others.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduce(GEMM_ARGUMENTS, PARTS_ARGUMENTS, long lanes) {
  local real shared[LOADS * WIDTH][GROUP];
  const int across = GROUP / (int)lanes, lane = (int)get_local_id(0) / across;
  const int step = across * WIDTH, depth = PART_END - PART_START;
  const long top = get_group_id(0) * LOADS * step + (int)get_local_id(0) % across * WIDTH;
  a += a_offset + PART_START * a_stride + top;
  b += b_offset + PART_START * b_stride;

  real scalars[LOADS * WIDTH];
  if (top + (LOADS - 1) * step + WIDTH <= m) {
    vec sums[LOADS];
    UNROLL for (int j = 0; j < LOADS; j++) sums[j] = 0;
    int i = lane;
    for (; i + (RUN - 1) * lanes < depth; i += RUN * lanes)
      UNROLL for (int r = 0; r < RUN; r++) add_column(sums, a + (i + r * lanes) * a_stride, step, LOAD(b, (i + r * lanes) * b_stride));
    for (; i < depth; i += lanes) add_column(sums, a + i * a_stride, step, LOAD(b, i * b_stride));
    UNROLL for (int j = 0; j < LOADS; j++) SPILL(sums[j], scalars + j * WIDTH);
  } else {  // at the edge
    UNROLL for (int j = 0; j < LOADS * WIDTH; j++) scalars[j] = 0;
    for (int i = lane; i < depth && top < m; i += lanes)
      UNROLL for (int j = 0; j < LOADS * WIDTH; j++)
        scalars[j] += LOAD(b, i * b_stride) * LOAD(a, i * a_stride + min((long)(j / WIDTH * step + j % WIDTH), m - 1 - top));
  }
  UNROLL for (int j = 0; j < LOADS * WIDTH; j++) {
    const long row = top + j / WIDTH * step + j % WIDTH;
    const real sum = sum_of_lanes(shared[j], scalars[j], lane, lanes, across);
    if (lane == 0 && row < m) EMIT(row, 0, sum);
  }
}

#endif
