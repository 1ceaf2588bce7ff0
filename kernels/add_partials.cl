// Adds up the partial sums of split-k, and runs the epilogue.
// Dimension 0 runs over the elements of all products, and dimension 1 has the items that share one.

kernel void add_partials(long batch, long m, long n, EPILOGUE_ARGUMENTS, global const number *restrict partials, long parts) {
  follow_last_kernel();
  local number sums[256];
  const int width = get_local_size(0), lanes = get_local_size(1), lane = get_local_id(1);
  const int id = lane * width + get_local_id(0);
  const bool inside = get_global_id(0) < batch * m * n;
  const long product = BATCHED ? get_global_id(0) / (m * n) : 0;
  const long element = get_global_id(0) - product * m * n;

  number sum = 0;
  if (inside)
    for (long part = lane; part < parts; part += lanes) sum += partials[(product * parts + part) * m * n + element];
  for (int rest = lanes / 2; rest > 0; rest /= 2) {
    if (lane >= rest && lane < 2 * rest) sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < rest) sum += sums[id + rest * width];
  }
  c_offset += product * c_step;
  if (lane == 0 && inside) UPDATE_C(element / n, element % n, sum);
}
