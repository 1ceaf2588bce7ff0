// simd for a product with a narrow side. Each element of the other, wide operand has few uses, so a
// pass to pack it would cost as much as the arithmetic. It is read once, where it lies.
//
// How it is stored decides the micro-kernel. simd_tall.cl takes it as an A whose rows run along k,
// and simd_wide.cl as a B whose rows run across k. Either follows this file, and has `sum_block`.
//
//   TALL      whether it is the former
//   FLIPPED   whether the host has swapped the operands to make it so. The sums are then those of
//             the transpose of C, which is m x n here, while C and the bias lie as they were.

// A block of the product, over a part of k.
typedef struct {
  global const stored *a, *b;
  long a_stride, b_stride, depth;
  int rows, columns;
} Block;

// A thread's scratch memory. The sums of a block wait in `totals`, in rows that are `pitch` apart.
// `recent` has those that are yet to join them.
typedef struct {
  global real *totals, *packed_a, *packed_b, *recent;
  long pitch;
} Room;

// `again` says that B is as it was in this thread's last call.
INLINE void sum_block(Block x, Room room, int block_k, bool again);

INLINE void add_to(global real *totals, vec sums, bool begins) {
  JOIN(vstore, WIDTH)(begins ? sums : sums + JOIN(vload, WIDTH)(0, totals), 0, totals);
}

// A row and a column, or two sides, as C has them.
INLINE long2 as_in_c(long row, long column) { return FLIPPED ? (long2)(column / COMPONENTS, row * COMPONENTS) : (long2)(row, column); }

INLINE global const real *total_at(Room room, int row, int column) {
  return room.totals + place_of(false, !FLIPPED, room.pitch, row, column);
}

// As many vectors of `width` as fit a row of C between j and `right`. These are `write_out`'s names.
#define WRITE_VECTORS(width) \
  for (; j + width <= right; j += width) { \
    global const real *first = total_at(room, row, j); \
    real gathered[width]; \
    UNROLL for (int i = 0; i < width; i++) gathered[i] = first[place_of(false, !FLIPPED, room.pitch, 0, i)]; \
    const VECTOR(width) sums = FLIPPED ? JOIN(vload, width)(0, gathered) : JOIN(vload, width)(0, first); \
    if (partials) JOIN(vstore, width)(sums, 0, partials + row * stride + j); \
    else UPDATE_VECTOR(width, _VECTOR, c + row * stride + j, sums, BIASES_AT(width, j)); \
  }

// Through the epilogue to C, or to the partial sums of split-k if there are any.
INLINE void write_out(Room room, long2 sides, global stored_c *c, global real *partials, long stride, global const stored_c *bias,
                      number alpha, number beta) {
  const long bias_offset = 0, bias_stride = 0;
  const int rows = sides.x, columns = sides.y;
  // Flipped, a band of columns is a few rows of the totals, which stay in the L1 cache.
  const int band = FLIPPED ? 2 * WIDTH : columns;
  for (int left = 0; left < columns; left += band)
    for (int row = 0; row < rows; row++) {
      const int right = min(left + band, columns);
      int j = left;
      WRITE_VECTORS(WIDTH)
      WRITE_VECTORS(4)
      for (; j < right; j += COMPONENTS) {
        const number sum = NUMBER_AT(total_at(room, row, j));
        if (partials) *(global number *)(partials + row * stride + j) = sum;
        else update(c + row * stride + j, sum, alpha, beta, BIAS_AT(0, j));
      }
    }
}

// The wide side is cut into blocks of `block`, and each thread takes a run of those of the batch.
// From `first_room` on, the scratch memory has `each` reals for each thread and part of k.
kernel FULL_WIDTH ONE_ITEM
void simd_narrow(GEMM_ARGUMENTS, long batch, long block, long block_k, long part_depth, global real *scratch, long first_room,
                 long pitch, long a_at, long b_at, long recent_at, long each) {
  const long thread = get_global_id(0), threads = get_global_size(0), part = get_group_id(1);
  global real *own = scratch + first_room + (part * threads + thread) * each;
  const Room room = {own, own + a_at, own + b_at, own + recent_at, pitch};
  const long blocks = ((TALL ? m : n) + block - 1) / block;
  const long first = batch * blocks * thread / threads, end = batch * blocks * (thread + 1) / threads;

  for (long turn = first; turn < end; turn++) {
    const long product = BATCHED ? turn / blocks : 0;
    const long start = (turn - product * blocks) * block, top = TALL ? start : 0, left = TALL ? 0 : start;
    const Block x = {a + a_offset + product * a_step + place_of(false, !TRANS_A, a_stride, top, K_START),
                     b + b_offset + product * b_step + place_of(true, TRANS_B, b_stride, left, K_START),
                     a_stride, b_stride, K_END - K_START, TALL ? min(block, m - top) : m, TALL ? n : min(block, n - left)};
    sum_block(x, room, block_k, TALL && turn > first && (start || !b_step));

    const long2 corner = as_in_c(top, left);
    const long stride = IS_SPLIT ? as_in_c(m, n).y : c_stride, at = corner.x * stride + corner.y;
    write_out(room, as_in_c(x.rows, x.columns), c + c_offset + product * c_step + at,
              IS_SPLIT ? scratch + (product * get_num_groups(1) + part) * m * n + at : 0, stride,
              BIAS && bias ? bias + bias_offset + corner.y : 0, alpha, beta);
  }
}
