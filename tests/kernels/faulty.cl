// A plain kernel with the fault that FAULT names planted in it.
enum { none, transposed, last_column, no_bounds, past_c, reads_c, short_sum, by_columns, swapped, no_alpha,
       spoils_a, few_bits, crash, endless, talks, unguarded_read };

kernel void gemm(int m, int n, int k, float alpha, float beta, global float *a, global const float *b, global float *c) {
  const int row = get_global_id(FAULT != swapped), column = get_global_id(FAULT == swapped);
  volatile float unused = FAULT == unguarded_read ? a[row * k] : 0;
  if (FAULT != no_bounds && (row >= m || column >= n - (FAULT == last_column))) return;
  float sum = 0;
  for (int i = 0; i < (FAULT == short_sum ? k / 4 * 4 : k); i++)
    sum += a[FAULT == by_columns ? i * m + row : row * k + i]
         * b[FAULT == transposed || FAULT == by_columns ? column * k + i : i * n + column];
  if (FAULT == few_bits) sum = as_float(as_uint(sum) & 0xfffff000);
  global float *to = c + (FAULT == by_columns ? column * m + row : row * n + column);
  *to = (FAULT == no_alpha ? 1 : alpha) * sum + (beta != 0 || FAULT == reads_c ? beta * *to : 0);
  if (row + column) return;
  if (FAULT == past_c) c[m * n] = 0;
  if (FAULT == spoils_a) a[0] = 0;
  if (FAULT == crash) c[(long)m << 44] = 0;
  if (FAULT == endless) while (*(volatile global float *)a < INFINITY) {}
  if (FAULT == talks) printf("k is %d\n", k);
}
