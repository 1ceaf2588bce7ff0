// Plain OpenCL C in the place of tensor/ptx.cl and tensor/engine_mma.cl, so that everything else
// in `tensor` can be tested on a CPU.

#define WARP 1
INLINE uint warp_max(uint value) { return value; }
INLINE uint warp_sum(uint value) { return value; }

INLINE uint take_float16(float *low, float *high) {
  uint pair;
  vstore_half2((float2)(*low, *high), 0, (half *)&pair);
  const float2 taken = vload_half2(0, (half *)&pair);
  *low -= taken.x, *high -= taken.y;
  return pair;
}

INLINE uint take_one_bfloat16(float *value) {
  const uint bits = as_uint(*value), rounded = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000u;
  *value -= as_float(rounded);
  return rounded;
}
INLINE uint take_bfloat16(float *low, float *high) { return take_one_bfloat16(low) >> 16 | take_one_bfloat16(high); }

#define ROW_OF(i) ((int)get_local_id(0) / 2)
#define COLUMN_OF(i) ((int)get_local_id(0) % 2 * 64 + (i))

#if BITS == 64
INLINE double2 chunk(bool bfloat, local const uchar *at) { return *(local const double2 *)at; }
INLINE double chunk_dot(double2 a, double2 b) { return dot(a, b); }
#else
INLINE float8 chunk(bool bfloat, local const uchar *at) {
  return bfloat ? as_float8(convert_uint8(*(local const ushort8 *)at) << 16) : vload_half8(0, (local const half *)at);
}
INLINE float chunk_dot(float8 a, float8 b) { return dot(a.lo, b.lo) + dot(a.hi, b.hi); }
#endif

__attribute__((noinline))
void multiply_slice(bool bfloat, real *sums, local const uchar *a, int a_slice, local const uchar *b, int b_slice, int row, int column) {
  for (int i = 0; i < 64; i++)
    for (int h = 0; h < 2; h++)
      sums[i] += chunk_dot(chunk(bfloat, a + chunk_at(ALONG_A, row, 2 * a_slice + h)), chunk(bfloat, b + chunk_at(ALONG_B, column + i, 2 * b_slice + h)));
}
#define multiply_slice(bfloat, sums, a, i, b, j) multiply_slice(bfloat, sums, a, i, b, j, ROW_OF(0), COLUMN_OF(0))
