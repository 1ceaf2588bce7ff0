// The forms that tutorials and vendors' samples commonly take.

#ifdef BLOCK_SIZE
// Square matrices whose side is a multiple of BLOCK_SIZE * PPT. `scratch` holds two tiles.
__kernel void multiply(__global float *res, __global const float *a, __global const float *b,
                       unsigned long size, __local float *scratch) {
  const int side = BLOCK_SIZE * PPT, x = get_local_id(0) * PPT, y = get_local_id(1) * PPT;
  const size_t left = get_group_id(0) * side, top = get_group_id(1) * side;
  __local float *from_a = scratch, *from_b = scratch + side * side;
  float sums[PPT * PPT] = {0};
  for (size_t first = 0; first < size; first += side) {
    for (int e = 0; e < PPT * PPT; e++) {
      const int row = y + e / PPT, column = x + e % PPT;
      from_a[row * side + column] = a[(top + row) * size + first + column];
      from_b[row * side + column] = b[(first + row) * size + left + column];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < side; i++)
      for (int e = 0; e < PPT * PPT; e++) sums[e] += from_a[(y + e / PPT) * side + i] * from_b[i * side + x + e % PPT];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int e = 0; e < PPT * PPT; e++) res[(top + y + e / PPT) * size + left + x + e % PPT] = sums[e];
}
#endif

__kernel void sgemm(__global const float *a, __global const float *b, __global float *c,
                    uint m, uint k, uint n, float alpha, float beta) {
  const uint row = get_global_id(1), column = get_global_id(0);
  if (row >= m || column >= n) return;
  float sum = 0;
  for (uint i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
  c[row * n + column] = alpha * sum + (beta == 0 ? 0 : beta * c[row * n + column]);
}

// Fortran's order, with dimension 0 over the rows.
__kernel void by_columns(int m, int n, int k, __global const float *a, int lda, __global const float *b, int ldb,
                         __global float *c, int ldc) {
  const int row = get_global_id(0), column = get_global_id(1);
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[i * lda + row] * b[column * ldb + i];
  c[column * ldc + row] = sum;
}
