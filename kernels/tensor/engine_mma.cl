// The engine for every card since Ampere, and for float64: each warp loads fragments into
// registers and multiplies 32 rows by 64 columns, as 2 x 8 pieces of 16 x 8. Nothing runs in the
// background, so there is nothing to wait for.

#define LANE ((int)get_local_id(0) % 32)
#define WARP_TOP ((int)get_local_id(0) / 64 * 32)
#define WARP_LEFT ((int)get_local_id(0) / 32 % 2 * 64)
#define ROW_OF(i) (WARP_TOP + (i) / 32 * 16 + LANE / 4 + (i) / 2 % 2 * 8)
#define COLUMN_OF(i) (WARP_LEFT + (i) / 4 % 8 * 8 + LANE % 4 * 2 + (i) % 2)

#if BITS == 64

// Any four k will do for a slice if A and B agree. Chunks s and s + 4 avoid bank conflicts.
INLINE double fragment(bool along_k, local const uchar *tile, int first_line, int slice) {
  return *(local const double *)(tile + first_line * 128 + chunk_at(along_k, LANE / 4, slice + LANE / 2 % 2 * 4) + LANE % 2 * 8);
}

INLINE void multiply_piece(double *d, double upper, double lower, double from_b) {
#if HOPPER
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3]) : "d"(upper), "d"(lower), "d"(from_b));
#else
  UNROLL for (int i = 0; i < 4; i += 2)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(d[i]), "+d"(d[i + 1]) : "d"(i ? lower : upper), "d"(from_b));
#endif
}

INLINE void multiply_slice(bool bfloat, real *sums, local const uchar *a, int a_slice, local const uchar *b, int b_slice) {
  double from_a[4];
  UNROLL for (int i = 0; i < 4; i++) from_a[i] = fragment(ALONG_A, a, WARP_TOP + 8 * i, a_slice);
  UNROLL for (int column = 0; column < 8; column++) {
    const double from_b = fragment(ALONG_B, b, WARP_LEFT + 8 * column, b_slice);
    UNROLL for (int row = 0; row < 2; row++) multiply_piece(sums + 32 * row + 4 * column, from_a[2 * row], from_a[2 * row + 1], from_b);
  }
}

#else

// 16 lines by 16 k, as four 8 x 8 matrices: the upper and lower lines of one chunk, then of the next.
INLINE uint4 fragment(bool along_k, local const uchar *tile, int first_line, int slice) {
  uint x, y, z, w;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
               : "r"(address_of(tile) + first_line * 128 + chunk_at(along_k, LANE % 16, 2 * slice + LANE / 16)) : "memory");
  return (uint4)(x, y, z, w);
}

#define MMA(type, d, a, b) \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

INLINE void multiply_slice(bool bfloat, real *sums, local const uchar *a, int a_slice, local const uchar *b, int b_slice) {
  const uint4 from_a[2] = {fragment(ALONG_A, a, WARP_TOP, a_slice), fragment(ALONG_A, a, WARP_TOP + 16, a_slice)};
  UNROLL for (int pair = 0; pair < 4; pair++) {
    const uint4 both = fragment(ALONG_B, b, WARP_LEFT + 16 * pair, b_slice);
    UNROLL for (int piece = 0; piece < 4; piece++) {
      const uint2 from_b = piece % 2 ? both.yw : both.xz;
      float *d = sums + piece / 2 * 32 + 8 * pair + piece % 2 * 4;
      if (bfloat) MMA(bf16, d, from_a[piece / 2], from_b);
      else MMA(f16, d, from_a[piece / 2], from_b);
    }
  }
}

#endif
