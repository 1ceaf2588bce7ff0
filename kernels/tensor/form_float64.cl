// The last resort of float32, for a tile that meets Inf, NaN or huge values: the float64 tensor
// cores, on which every product is exact and no sum overflows. It ends with a barrier.

INLINE void float64_form(float *sums, Copier *feed) {
  double wide[SUMS];
  ZERO(wide);
  copier_start(feed);
  FOR_OWN_SLICES(copier, feed, 16, multiply_double(wide, a, b, first))
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = wide[i];
  MEET(ITEMS);
}
