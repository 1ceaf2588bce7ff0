// blocked for a batch of products that are much smaller than a tile. A work-item computes 4 x 4
// elements straight from global memory, so a work-group takes many products, and their few items
// share what they read through the cache.

typedef VECTOR(4) quad;

// Four lines by four k, as [line][k]. Whatever lies past an edge is zero.
INLINE void load_block(real block[4][4], global const stored *origin, long stride, bool is_b, bool aligned, int line, int lines, int first, int k) {
  const bool along_k = is_b ? TRANS_B : !TRANS_A;
  UNROLL for (int row = 0; row < 4; row++) {
    quad four = 0;
    if (aligned && (along_k ? line + row < lines : first + row < k))
      four = LOAD_ALIGNED(4, origin + place_of(is_b, along_k, stride, line + along_k * row, first + !along_k * row));
    const real values[4] = {four.x, four.y, four.z, four.w};
    UNROLL for (int column = 0; column < 4; column++) {
      const int i = along_k ? row : column, j = along_k ? column : row;
      const bool alone = !aligned && line + i < lines && first + j < k;
      block[i][j] = alone ? element_of(origin, is_b, along_k, stride, line + i, first + j) : values[column];
    }
  }
}

kernel void blocked_small(GEMM_ARGUMENTS, SPLIT_K_ARGUMENTS, long batch) {
  const uint across = (n + 3) / 4, each = (m + 3) / 4 * across;
  const long product = get_global_id(0) / each;
  if (product >= batch) return;
  const uint own = get_global_id(0) - product * each;
  const int top = own / across * 4, left = own % across * 4;
  SELECT_PRODUCT(product);

  quad sums[4] = {(quad)0, (quad)0, (quad)0, (quad)0};
  _Pragma("unroll 2") for (int first = 0; first < k; first += 4) {
    real from_a[4][4], from_b[4][4];
    load_block(from_a, a + a_offset, a_stride, false, ALIGNED_A, top, m, first, k);
    load_block(from_b, b + b_offset, b_stride, true, ALIGNED_B, left, n, first, k);
    UNROLL for (int i = 0; i < 4; i++)
      UNROLL for (int row = 0; row < 4; row++) sums[row] += from_a[row][i] * (quad)(from_b[0][i], from_b[1][i], from_b[2][i], from_b[3][i]);
  }
  UNROLL for (int row = 0; row < 4; row++) EMIT_QUAD(top + row, left, sums[row]);
}
