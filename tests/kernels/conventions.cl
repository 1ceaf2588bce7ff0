// Right kernels, each of which needs another description than the default one.
#define TILE 8
#define EACH 2
#define ABC global const float *a, global const float *b, global float *c
#define MNK int m, int n, int k

float dot_at(global const float *a, int a_step, global const float *b, int b_step, int k) {
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[i * a_step] * b[i * b_step];
  return sum;
}
#define ELEMENT(row, column) dot_at(a + (row) * k, 1, b + (column), n, k)

// It asks for dimension 1, and makes no use of it.
kernel void by_row(MNK, ABC) {
  int row = get_global_id(0), column = get_global_id(1);
  for (column = 0; row < m && column < n; column++) c[row * n + column] = ELEMENT(row, column);
}

kernel void by_column(MNK, ABC) {
  const int column = get_global_id(0);
  for (int row = 0; column < n && row < m; row++) c[row * n + column] = ELEMENT(row, column);
}

kernel void flat(MNK, ABC) {
  const int i = get_global_id(0);
  if (i < m * n) c[i] = ELEMENT(i / n, i % n);
}

kernel void striding(MNK, ABC) {
  for (int i = get_global_id(0); i < m * n; i += get_global_size(0)) c[i] = ELEMENT(i / n, i % n);
}

// A work-item beyond the edge does the last columns again.
kernel void clamped(MNK, ABC) {
  const int row = min((int)get_global_id(1), m - 1);
  for (int j = 0; j < EACH; j++) {
    const int column = min((int)get_global_id(0) * EACH + j, n - 1);
    c[row * n + column] = ELEMENT(row, column);
  }
}

kernel void adds_transposed(MNK, ABC) {
  const int row = get_global_id(1), column = get_global_id(0);
  c[row * n + column] += dot_at(a + row, m, b + column * k, 1, k);
}

kernel void batched(global float *out, int offset, global const float *lhs, int stride_a, global const float *rhs,
                    int stride_b, int rows, int inner, int columns, float scale) {
  const int product = get_global_id(0), row = get_global_id(1), column = get_global_id(2);
  const float sum = dot_at(lhs + product * stride_a + row * inner, 1, rhs + product * stride_b + column, columns, inner);
  out[offset + (product * rows + row) * columns + column] = scale * sum;
}

// A is m x n here, and B is n x k. Each row of A goes through local memory.
kernel void row_in_local(MNK, ABC, local float *line) {
  const int row = get_group_id(0);
  for (int i = get_local_id(0); i < n; i += get_local_size(0)) line[i] = a[row * n + i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int column = get_local_id(0); column < k; column += get_local_size(0)) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += line[i] * b[i * k + column];
    c[row * k + column] = sum;
  }
}

// By columns, for whole tiles. A work-item has EACH columns.
kernel void whole_tiles(MNK, ABC) {
  local float from_a[TILE][TILE], from_b[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1) * EACH;
  const int row = get_group_id(0) * TILE + x, left = get_group_id(1) * TILE;
  float sums[EACH] = {0};
  for (int first = 0; first < k; first += TILE) {
    for (int j = y; j < y + EACH; j++) from_a[j][x] = a[(first + j) * m + row], from_b[j][x] = b[(left + j) * k + first + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < EACH; j++)
      for (int i = 0; i < TILE; i++) sums[j] += from_a[i][x] * from_b[y + j][i];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int j = 0; j < EACH; j++) c[(left + y + j) * m + row] = sums[j];
}

#define SIDE 24
kernel void sized(ABC) {
  const int row = get_global_id(1), column = get_global_id(0);
  c[row * SIDE + column] = dot_at(a + row * SIDE, 1, b + column, SIDE, SIDE);
}

// By rows, for whole tiles, whose room the host gives.
kernel void tiles_in_arguments(MNK, ABC, local float *from_a, local float *from_b) {
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;
  float sum = 0;
  for (int first = 0; first < k; first += TILE) {
    from_a[y * TILE + x] = a[row * k + first + x], from_b[y * TILE + x] = b[(first + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; i++) sum += from_a[y * TILE + i] * from_b[i * TILE + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
