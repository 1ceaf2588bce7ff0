// float32 on the float64 tensor cores, where every product is exact and no sum overflows. It is the
// last resort for a tile that meets Inf, NaN or huge values. And for a few rows it is the fastest form,
// since nothing has to be split. The feed has been started, and
// it ends with a barrier.

INLINE void float64_form(float *sums, Copier *feed) {
  double wide[SUMS];
  ZERO(wide);
  FOR_OWN_SLICES(copier, feed, 16, multiply_double(wide, a, b, first))
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = wide[i];
  MEET(ITEMS);
}
