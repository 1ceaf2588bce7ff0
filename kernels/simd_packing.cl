// simd's packed operands, and the step of a micro-kernel on them.
//
//   STRIP     rows of A that are packed at a time, a multiple of ROWS
//   BLOCK_K   the longest stretch of k that is packed

// B as [panel of COLUMNS columns][k][COLUMNS].
INLINE void pack_b(global vec *to, global const stored *b, long stride, int depth, int columns) {
  const int whole = columns / COLUMNS;
#if TRANS_B
  for (int panel = 0; panel < whole; panel++)
    for (int v = 0; v < VECTORS; v++) {
      global const stored *from = b + place_of(true, true, stride, panel * COLUMNS + v * WIDTH, 0);
      for (int i = 0; i < depth; i++) {
        real gathered[WIDTH];
        UNROLL for (int j = 0; j < WIDTH; j++) gathered[j] = element_of(from, true, true, stride, j, i);
        FETCH_FAR(from + place_of(true, true, stride, WIDTH + i % WIDTH, i));
        to[(panel * depth + i) * VECTORS + v] = JOIN(vload, WIDTH)(0, gathered);
      }
    }
#else
  // A few rows at a time, so that the stores fill whole cache lines of each panel.
  for (int first = 0; first < depth; first += 8 * COMPONENTS)
    for (int panel = 0; panel < whole; panel++)
      for (int i = first; i < min(first + 8 * COMPONENTS, depth); i += COMPONENTS)
        UNROLL for (int v = 0; v < VECTORS; v++) {
          global const stored *from = b + i / COMPONENTS * stride + panel * COLUMNS + v * WIDTH;
          if (v * WIDTH % LINE == 0) FETCH_FAR(from + 8 * stride);
          UNROLL for (int j = 0; j < COMPONENTS; j++) to[(panel * depth + i + j) * VECTORS + v] = vector_of_b(from, j);
        }
#endif
  if (columns % COLUMNS) {
    global real *edge = (global real *)(to + whole * depth * VECTORS);
    for (int i = 0; i < depth; i++)
      for (int j = 0; j < COLUMNS; j++) {
        const int column = whole * COLUMNS + j;
        edge[i * COLUMNS + j] = column < columns ? element_of(b, true, TRANS_B, stride, column, i) : 0;
      }
  }
}

// A keeps the direction that it is stored in, since the micro-kernel reads it a scalar at a time.
// The padding keeps the rows in different sets of the cache.
#if TRANS_A
#define PACKED_A(row, i) (((i) / COMPONENTS * STRIP + (row)) * COMPONENTS + (i) % COMPONENTS)
#else
#define PACKED_A(row, i) ((row) * (BLOCK_K + 16) + (i))
#endif

// Some rows of A over a stretch of k, as `count` runs of neighbours in memory.
typedef struct {
  global const stored *first;
  long stride;
  int length, count;
} Runs;

INLINE Runs runs_of(global const stored *a, long stride, long row, long i, int rows, int depth) {
  const Runs runs = {a + place_of(false, !TRANS_A, stride, row, i), stride, TRANS_A ? rows * COMPONENTS : depth,
                     rows <= 0 ? 0 : TRANS_A ? depth / COMPONENTS : rows};
  return runs;
}

INLINE void pack_a(global real *to, Runs a, int rows, int depth) {
  for (int run = 0; run < a.count; run++) {
    global const stored *from = a.first + run * a.stride;
    global real *into = to + (TRANS_A ? PACKED_A(0, run * COMPONENTS) : PACKED_A(run, 0));
    int i = 0;
    for (; i + WIDTH <= a.length; i += WIDTH) JOIN(vstore, WIDTH)(LOAD_VECTOR(WIDTH, from + i), 0, into + i);
    for (; i < a.length; i++) into[i] = LOAD(from, i);
  }
  for (int row = rows; row % ROWS; row++)
    for (int i = 0; i < depth; i++) to[PACKED_A(row, i)] = 0;
}

// One number along k, which is two steps of the real form.
INLINE void accumulate(vec sums[ROWS][VECTORS], global const real *a, global const vec *b, int i) {
  UNROLL for (int j = 0; j < COMPONENTS; j++)
    UNROLL for (int r = 0; r < ROWS; r++)
      UNROLL for (int v = 0; v < VECTORS; v++)
        sums[r][v] += a[PACKED_A(r, i * COMPONENTS) + j] * b[(i * COMPONENTS + j) * VECTORS + v];
}

// What the micro-kernel prefetches as it goes, a cache line at a time: the next strip of A.
typedef struct {
  Runs runs;
  int at;
} Ahead;

INLINE void fetch_ahead(Ahead *ahead) {
  if (ahead->runs.count <= 0) return;
  FETCH_FAR(ahead->runs.first + ahead->at);
  ahead->at += LINE;
  if (ahead->at >= ahead->runs.length + LINE) {
    ahead->at = 0;
    ahead->runs.first += ahead->runs.stride;
    ahead->runs.count--;
  }
}
