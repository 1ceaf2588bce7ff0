// C = A B, through square tiles in local memory. A work-item computes PPT elements of a column.
#ifndef TILE
#define TILE 16
#endif
#ifndef PPT
#define PPT 1
#endif
#define ROWS (TILE / PPT)

kernel __attribute__((reqd_work_group_size(TILE, ROWS, 1)))
void tiles(int m, int n, int k, global const float *a, global const float *b, global float *c) {
  local float from_a[TILE][TILE], from_b[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_global_id(0), top = get_group_id(1) * TILE;
  float sums[PPT] = {0};
  for (int first = 0; first < k; first += TILE) {
    for (int row = y; row < TILE; row += ROWS) {
      from_a[row][x] = top + row < m && first + x < k ? a[(top + row) * k + first + x] : 0;
      from_b[row][x] = first + row < k && column < n ? b[(first + row) * n + column] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; i++)
      for (int j = 0; j < PPT; j++) sums[j] += from_a[y + j * ROWS][i] * from_b[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int j = 0; j < PPT; j++)
    if (top + y + j * ROWS < m && column < n) c[(top + y + j * ROWS) * n + column] = sums[j];
}
