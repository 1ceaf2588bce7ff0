// New idea, for CPUs: one work-item is one thread, with vector registers and caches of its own.
//
// A work-item computes a block of C. For each stretch of k, it packs its part of B
// into the order in which it will be read, where it stays in the cache. Then it packs
// strips of A, and a micro-kernel multiplies ROWS rows by COLUMNS columns with all its sums in
// vector registers. Packing also pads the edges with zeros, undoes transposes, widens 16-bit
// types and makes the real form of complex ones, so the micro-kernel has one form.
//
// simd_vectors.cl has the micro-kernel's shape, and simd_packing.cl the packed operands.
//   STRIP     rows of A that are packed at a time, a multiple of ROWS
//   BLOCK_N   the most columns of B that are packed at a time
//   CARRIES   whether C is too narrow to hold sums

#define RUN 32  // steps of k between prefetches: of the next strip of A, and at first of a row of C each
#define CHAIN (6 * RUN)  // see set_aside
// Cache lines of A each time. That has the next strip in the cache before this one ends.
#define FETCHES (ROWS * COLUMNS * RUN / (LINE * BLOCK_N) + 2)

// The micro-kernel's part of C. `rows` and `columns` count all that is left from there on.
typedef struct {
  global stored_c *c;
  long stride;
  global const stored_c *bias;  // null unless this stretch of k adds it
  int rows, columns;
} Target;

INLINE void finish(vec sums[ROWS][VECTORS], Target to, number alpha, number beta) {
  global const stored_c *bias = to.bias;
  const long bias_offset = 0, bias_stride = 0;
  if (to.rows >= ROWS && to.columns >= COLUMNS) {
    UNROLL for (int r = 0; r < ROWS; r++)
      UNROLL for (int v = 0; v < VECTORS; v++)
        UPDATE_VECTOR(WIDTH, _VECTOR, to.c + r * to.stride + v * WIDTH, sums[r][v], BIASES_AT(WIDTH, v * WIDTH));
    return;
  }
  real edge[ROWS][COLUMNS];
  UNROLL for (int r = 0; r < ROWS; r++)
    UNROLL for (int v = 0; v < VECTORS; v++) JOIN(vstore, WIDTH)(sums[r][v], v, edge[r]);
  const int columns = min(to.columns, COLUMNS);
  for (int r = 0; r < min(to.rows, ROWS); r++) {
    int j = 0;
    for (; j + WIDTH <= columns; j += WIDTH)
      UPDATE_VECTOR(WIDTH, _VECTOR, to.c + r * to.stride + j, JOIN(vload, WIDTH)(0, edge[r] + j), BIASES_AT(WIDTH, j));
    for (; j < columns; j += COMPONENTS) update(to.c + r * to.stride + j, NUMBER_AT(edge[r] + j), alpha, beta, BIAS_AT(0, j));
  }
}

// Between stretches of k the sums wait in C. A 16-bit C would round them, so there the kernel
// CARRIES them in scratch memory. Otherwise `carry` holds only those of this stretch's chains.
INLINE void micro_kernel(global const real *a, global const vec *b, int depth, bool begins, bool ends, global vec *carry,
                         Target to, number alpha, number beta, Ahead *ahead) {
  bool held = CARRIES && !begins;  // whether `carry` has earlier sums
  vec sums[ROWS][VECTORS];
  clear(sums);
  int i = 0;
  for (; i + RUN <= depth; i += RUN) {
    if (i && i % CHAIN == 0) {
      set_aside(sums, carry, held);
      held = true;
      clear(sums);
    }
    if (i < ROWS * RUN) {
      UNROLL for (int j = 0; j < COLUMNS + LINE; j += LINE) FETCH_FAR(to.c + i / RUN * to.stride + min(j, COLUMNS - 1));
    }
    fetch_ahead(ahead, FETCHES);
    _Pragma("unroll 1") for (int j = 0; j < RUN / COMPONENTS; j++) accumulate(sums, a + PACKED_A(0, i), b + i * VECTORS, j);
  }
  for (; i < depth; i += COMPONENTS) accumulate(sums, a, b, i / COMPONENTS);

  if (CARRIES && !ends) {
    set_aside(sums, carry, held);
    return;
  }
  if (held) UNROLL for (int j = 0; j < ROWS * VECTORS; j++) sums[j / VECTORS][j % VECTORS] += carry[j];
  if (!ends) to.bias = 0;
  finish(sums, to, alpha, CARRIES || begins ? beta : ONE);
}

// Each thread has `each` reals of scratch memory: packed B, then packed A, then the carried sums.
kernel FULL_WIDTH ONE_ITEM
void simd(GEMM_ARGUMENTS, long batch, long block_m, long block_n, long block_k, global real *scratch, long a_at, long carry_at,
          long each) {
  scratch += get_global_id(0) * each;
  global vec *packed_b = (global vec *)scratch;
  global real *packed_a = scratch + a_at;
  global vec *carry = (global vec *)(scratch + carry_at);
  long packed_block = -1;  // a B that all products share stays packed

  const long across = (n + block_n - 1) / block_n;
  const long blocks = across * ((m + block_m - 1) / block_m);
  // Each thread takes a run of a batch, so that its reads and writes are long streams.
  const long thread = get_global_id(0), threads = get_global_size(0);
  const long last_turn = BATCHED ? batch * blocks * (thread + 1) / threads : blocks;
  for (long turn = BATCHED ? batch * blocks * thread / threads : thread; turn < last_turn; turn += BATCHED ? 1 : threads) {
    const long product = BATCHED ? turn / blocks : 0;
    const long block = turn - product * blocks;
    const long top = block / across * block_m;
    const long left = block % across * block_n;
    const long bottom = min(top + block_m, m);
    const int columns = min(block_n, n - left);
    global const stored *own_a = a + a_offset + product * a_step;
    global const stored *own_b = b + b_offset + product * b_step;
    global stored_c *own_c = c + c_offset + product * c_step;

    for (long first = 0; first < k; first += block_k) {
      const int depth = min(block_k, k - first);
      global const stored *from_b = own_b + place_of(true, TRANS_B, b_stride, left, first);
      if (!BATCHED || b_step || block_k < k || block != packed_block) pack_b(packed_b, from_b, b_stride, depth, columns);
      packed_block = block;

      for (long strip = top; strip < bottom; strip += STRIP) {
        const int rows = min((long)STRIP, bottom - strip);
        const int next_rows = min((long)STRIP, bottom - strip - STRIP);
        pack_a(packed_a, runs_of(own_a, a_stride, strip, first, rows, depth), rows, depth);
        Ahead ahead = {runs_of(own_a, a_stride, strip + STRIP, first, next_rows, depth), 0};

        for (int row = 0; row < rows; row += ROWS)
          for (int column = 0; column < columns; column += COLUMNS) {
            const Target to = {own_c + (strip + row) * c_stride + left + column, c_stride,
                               BIAS && bias ? bias + bias_offset + left + column : 0, rows - row, columns - column};
            global vec *own_carry = carry + (CARRIES ? ((strip - top + row) * block_n + column * ROWS) / WIDTH : 0);
            micro_kernel(packed_a + PACKED_A(row, 0), packed_b + column / WIDTH * depth, depth, first == 0, first + depth == k,
                         own_carry, to, alpha, beta, &ahead);
          }
      }
    }
  }
}
