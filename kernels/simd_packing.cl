// simd's packed operands, and the step of a micro-kernel on them.
//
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
  if (columns % COLUMNS == 0) return;
  global vec *edge = to + whole * depth * VECTORS;
  for (int i = 0; i < depth; i++) {
    int column = whole * COLUMNS, v = 0;
    for (; !TRANS_B && column + WIDTH <= columns; column += WIDTH)
      edge[i * VECTORS + v++] = vector_of_b(b + i / COMPONENTS * stride + column, i % COMPONENTS);
    global real *rest = (global real *)(edge + i * VECTORS + v);
    for (; v < VECTORS; v++) edge[i * VECTORS + v] = 0;
    for (; column < columns; column++) *rest++ = element_of(b, true, TRANS_B, stride, column, i);
  }
}

// A keeps the direction that it is stored in, since the micro-kernel reads it a scalar at a time.
// Transposed, it is [ROWS rows][k][ROWS], so that a micro-kernel uses all of each cache line.
// The padding keeps the rows in different sets of the cache.
#define A_PITCH (BLOCK_K + 16)
#if TRANS_A
#define PACKED_A(row, i) ((row) / ROWS * ROWS * A_PITCH + ((i) / COMPONENTS * ROWS + (row) % ROWS) * COMPONENTS + (i) % COMPONENTS)
#else
#define PACKED_A(row, i) ((row) * A_PITCH + (i))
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

// Copies as many vectors of `width` as fit between i and `length`.
#define COPY_VECTORS(width, into, from, i, length) \
  for (; i + width <= length; i += width) JOIN(vstore, width)(LOAD_VECTOR(width, from + i), 0, into + i)

INLINE void copy_run(global real *into, global const stored *from, int length) {
  int i = 0;
  COPY_VECTORS(WIDTH, into, from, i, length);
  COPY_VECTORS(4, into, from, i, length);
  COPY_VECTORS(2, into, from, i, length);
  if (i < length) into[i] = LOAD(from, i);
}

INLINE void pack_a(global real *to, Runs a, int rows, int depth) {
  for (int run = 0; run < a.count; run++) {
    global const stored *from = a.first + run * a.stride;
#if TRANS_A
    global real *into = to + PACKED_A(0, run * COMPONENTS);
    int left = rows;
    for (; left >= ROWS; left -= ROWS, from += ROWS * COMPONENTS, into += PACKED_A(ROWS, 0)) copy_run(into, from, ROWS * COMPONENTS);
    copy_run(into, from, left * COMPONENTS);
#else
    copy_run(to + PACKED_A(run, 0), from, a.length);
#endif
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

// What is prefetched between steps of the micro-kernel: the part of A that is packed next.
typedef struct {
  Runs runs;
  int at;
} Ahead;

INLINE void fetch_ahead(Ahead *ahead, int lines) {
  _Pragma("unroll 1") for (; lines && ahead->runs.count > 0; lines--) {
    FETCH_FAR(ahead->runs.first + ahead->at);
    ahead->at += LINE;
    if (ahead->at >= ahead->runs.length + LINE) {
      ahead->at = 0;
      ahead->runs.first += ahead->runs.stride;
      ahead->runs.count--;
    }
  }
}
