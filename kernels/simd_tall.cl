// simd_narrow.cl for a tall A, whose rows run along k, times a B of few columns.
//
// A vector has GROUP steps of k for each of a few columns. So 2 or 35 columns fill their vectors, and
// each sum is GROUP shorter ones, which rounds less. With GROUP = WIDTH, these are dot products.
// GROUP is that, 4 or 1.

#define LANES (WIDTH / GROUP)    // columns in a vector
#define PANEL (VECTORS * LANES)  // and in the micro-kernel

// GROUP neighbours of A, once for each column.
INLINE vec repeated(global const stored *from) {
#if GROUP == 1
  return LOAD(from, 0);
#else
  const VECTOR(GROUP) x = LOAD_VECTOR(GROUP, from);
#if LANES == 1
  return x;
#elif LANES == 2
  return (vec)(x, x);
#else
  return (vec)(x, x, x, x);
#endif
#endif
}

// A vector of packed B that lies wholly within B.
INLINE vec whole_groups(global const stored *b, long stride, long left, long i) {
  real gathered[WIDTH];
#if TRANS_B && !COMPLEX && GROUP > 1
  UNROLL for (int j = 0; j < LANES; j++) JOIN(vstore, GROUP)(LOAD_VECTOR(GROUP, b + (left + j) * stride + i), j, gathered);
#else
  UNROLL for (int j = 0; j < WIDTH; j++) gathered[j] = element_of(b, true, TRANS_B, stride, left + j / GROUP, i + j % GROUP);
#endif
  return JOIN(vload, WIDTH)(0, gathered);
}

// B as [panel][k / GROUP][PANEL][GROUP], padded with zeros.
INLINE void pack_groups(global vec *to, global const stored *b, long stride, int depth, int columns) {
  const int steps = (depth + GROUP - 1) / GROUP, panels = (columns + PANEL - 1) / PANEL;
  const int run = TRANS_B ? steps : 16;  // so that B is read nearly in the order of memory
  for (int first = 0; first < steps; first += run)
    for (int v = 0; v < panels * VECTORS; v++)
      for (int step = first; step < min(first + run, steps); step++) {
        global vec *into = to + (v / VECTORS * steps + step) * VECTORS + v % VECTORS;
        const int left = v * LANES, i = step * GROUP;
        if (left + LANES <= columns && i + GROUP <= depth) {
          *into = whole_groups(b, stride, left, i);
          continue;
        }
        *into = 0;
        for (int j = 0; j < min(LANES, columns - left); j++)
          for (int g = 0; g < min(GROUP, depth - i); g++)
            ((global real *)into)[j * GROUP + g] = element_of(b, true, TRANS_B, stride, left + j, i + g);
      }
}

INLINE void add_groups(vec sums[ROWS][VECTORS], global const stored *rows[ROWS], long i, global const vec *b) {
  UNROLL for (int r = 0; r < ROWS; r++) {
    const vec from_a = repeated(rows[r] + i);
    UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] += from_a * b[v];
  }
}

// The last steps of k, too few for a group.
INLINE void add_rest(vec sums[VECTORS], global const stored *from, int count, global const vec *b) {
  real padded[WIDTH];
  UNROLL for (int j = 0; j < WIDTH; j++) padded[j] = j % GROUP < count ? LOAD(from, min(j % GROUP, count - 1)) : 0;
  UNROLL for (int v = 0; v < VECTORS; v++) sums[v] += JOIN(vload, WIDTH)(0, padded) * b[v];
}

// Adds up each group of a row, by pairs. The last vector ends in zeros, which fall on the next panel.
INLINE void add_row(global real *totals, vec sums[VECTORS], bool begins) {
  UNROLL for (int first = 0; first < VECTORS; first += GROUP) {
    vec tree[2 * GROUP];
    UNROLL for (int v = 0; v < GROUP; v++) tree[GROUP + v] = first + v < VECTORS ? sums[min(first + v, VECTORS - 1)] : (vec)0;
    UNROLL for (int v = GROUP - 1; v > 0; v--) {
      const vec left = tree[2 * v], right = tree[2 * v + 1];
      tree[v] = (vec)(left.even, right.even) + (vec)(left.odd, right.odd);
    }
    add_to(totals + first * LANES, tree[1], begins);
  }
}

#define CHAIN 128          // see set_aside
#define AHEAD (32 * LINE)  // how far the prefetches run ahead in each row, and on into the next rows

// `count` rows of A times a panel of packed B. One panel `fetches` them for all.
INLINE void micro_kernel(global const stored *a, long stride, int count, global const vec *b, int depth, global real *totals,
                         long pitch, bool begins, bool fetches, global vec *kept) {
  global const stored *rows[ROWS];  // those past the last repeat it
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = a + min(r, count - 1) * stride;
  const long whole = depth / GROUP * GROUP;
  long i = 0;
  do {
    vec sums[ROWS][VECTORS];
    clear(sums);
    const bool held = i > 0;
    const long end = min(i + CHAIN * GROUP, whole);
    _Pragma("unroll 1") for (; i + LINE <= end; i += LINE) {
      if (fetches) UNROLL for (int r = 0; r < ROWS; r++) FETCH_FAR(rows[r] + further_on(i, AHEAD, depth, ROWS * stride));
      _Pragma("unroll 1") for (int j = 0; j < LINE; j += GROUP, b += VECTORS) add_groups(sums, rows, i + j, b);
    }
    _Pragma("unroll 1") for (; i < end; i += GROUP, b += VECTORS) add_groups(sums, rows, i, b);
    set_aside(sums, kept, held);
  } while (i < whole);

  // A row at a time, from memory. Unrolled, this needs so many registers that the loop above spills.
  _Pragma("unroll 1") for (int r = 0; r < count; r++) {
    vec row[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) row[v] = kept[r * VECTORS + v];
    if (i < depth) add_rest(row, a + r * stride + i, depth - i, b);
    add_row(totals + r * pitch, row, begins);
  }
}

INLINE void sum_block(Block x, Room room, int block_k, bool again) {
  global vec *packed = (global vec *)room.packed_b;
  for (long first = 0; first < x.depth; first += block_k) {
    const int depth = min((long)block_k, x.depth - first), steps = (depth + GROUP - 1) / GROUP;
    if (!again || x.depth > block_k)
      pack_groups(packed, x.b + place_of(true, TRANS_B, x.b_stride, 0, first), x.b_stride, depth, x.columns);
    for (int top = 0; top < x.rows; top += ROWS)
      for (int left = 0; left < x.columns; left += PANEL)
        micro_kernel(x.a + top * x.a_stride + first, x.a_stride, min(ROWS, x.rows - top), packed + left / LANES * steps, depth,
                     room.totals + top * room.pitch + left, room.pitch, first == 0, left == 0, (global vec *)room.recent);
  }
}
