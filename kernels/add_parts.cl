// Adds up the parts of a split k into C. Dimension 1 has the items that share one element.

kernel void add_parts(long m, long n, real alpha, real beta, MATRIX(, c), global const real *restrict parts, long count) {
  local real sums[256];
  const int width = get_local_size(0), lanes = get_local_size(1), lane = get_local_id(1);
  const int id = lane * width + get_local_id(0);
  const long element = get_global_id(0);

  real sum = 0;
  if (element < m * n)
    for (long part = lane; part < count; part += lanes) sum += parts[part * m * n + element];
  for (int rest = lanes / 2; rest > 0; rest /= 2) {
    if (lane >= rest && lane < 2 * rest) sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < rest) sum += sums[id + rest * width];
  }
  if (lane == 0 && element < m * n) UPDATE_C(element / n, element % n, sum);
}
