// The engine for every card since Ampere: each warp loads fragments into registers, and multiplies
// them with mma.sync.

#define DOWN (WARP_M / 16)  // pieces in a warp's part of the tile
#define ACROSS (WARP_N / 8)

// 16 lines by 16 k, as four 8 x 8 matrices: the upper and lower lines of eight k, then of the next.
// Each lane gives the address of one stored row of them.
#define LOAD_MATRICES(how) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address_of(row)) : "memory")
INLINE void load_matrices(uint *words, local const void *row, bool transposed) {
  if (transposed) LOAD_MATRICES(".trans");
  else LOAD_MATRICES("");
}

#define MMA_(type, d, a, b0, b1) \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3]) : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))
#define MMA(type, d, a, b0, b1) MMA_(type, d, a, b0, b1)

// A slice of 16-bit numbers. `fragment(words, is_b, first_line)` loads 16 of the warp's lines.
#define MULTIPLY_FRAGMENTS(sums, fragment) \
  uint from_a[DOWN][4]; \
  UNROLL for (int down = 0; down < DOWN; down++) fragment(from_a[down], false, 16 * down); \
  UNROLL for (int across = 0; across < ACROSS; across += 2) { \
    uint from_b[4]; \
    fragment(from_b, true, 8 * across); \
    UNROLL for (int i = 0; i < 2 * DOWN; i++) \
      MMA(PTX_TYPE, sums + SUM_OF_PIECE(i / 2, across + i % 2), from_a[i / 2], from_b[i % 2], from_b[i % 2 + 2]); \
  }

#if BITS == 16

INLINE void raw_fragment(uint *words, Raw x, int first_line, int first) {
  if (ALONG(x.is_b)) load_matrices(words, raw_at(moved(x, LANE % 16, LANE / 16 * 8), first_line, first), false);
  else load_matrices(words, raw_at(moved(x, LANE / 8 % 2 * 8, LANE % 8 + LANE / 16 * 8), first_line, first), true);
}

// 16 deep.
INLINE void multiply_narrow(float *sums, Raw a, Raw b, int first) {
#define RAW_FRAGMENT(words, is_b, first_line) raw_fragment(words, is_b ? b : a, first_line, first)
  MULTIPLY_FRAGMENTS(sums, RAW_FRAGMENT)
}

#else

// This lane's two elements of a line, in either half of a slice. Any will do if A and B agree, so
// they are those that avoid bank conflicts.
INLINE double2 own_doubles(Raw x, int line, int first, int part) {
#if BITS == 32
  return convert_double2(pair_at(at_own_pair(x), line, first + 8 * part));
#else
  const Raw own = moved(x, LANE / 4, LANE % 2 * 3 + LANE / 2 % 2 * 12);
  return (double2)(value_in_tile(own, line, first + 4 * part), value_in_tile(own, line, first + 4 * part + 1));
#endif
}

INLINE void multiply_half(double *sums, Raw a, Raw b, int first, int part) {
  double2 from_a[2 * DOWN];
  UNROLL for (int i = 0; i < 2 * DOWN; i++) from_a[i] = own_doubles(a, 8 * i, first, part);
  UNROLL for (int across = 0; across < ACROSS; across++) {
    const double2 from_b = own_doubles(b, 8 * across, first, part);
    UNROLL for (int down = 0; down < DOWN; down++) {
      double *d = sums + SUM_OF_PIECE(down, across);
      const double2 upper = from_a[2 * down], lower = from_a[2 * down + 1];
#if HOPPER
      asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
          : "d"(upper.x), "d"(lower.x), "d"(upper.y), "d"(lower.y), "d"(from_b.x), "d"(from_b.y));
#else
      UNROLL for (int i = 0; i < 4; i++) {
        const double2 own = i % 2 ? lower : upper;
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(d[i % 2 * 2]), "+d"(d[i % 2 * 2 + 1]) : "d"(i / 2 ? own.y : own.x), "d"(i / 2 ? from_b.y : from_b.x));
      }
#endif
    }
  }
}

// 16 deep.
INLINE void multiply_double(double *sums, Raw a, Raw b, int first) {
  UNROLL for (int part = 0; part < 2; part++) multiply_half(sums, a, b, first, part);
}

#endif

#if BITS == 32

// 16 deep. Tensor cores truncate as they add, so the products join the sums in a rounded addition.
INLINE void multiply_planes(float *sums, Raw a, Raw b, int first) {
  uint from_a[DOWN][12];
  UNROLL for (int down = 0; down < DOWN; down++) split_fragment(from_a[down], a, 16 * down, 16, first);
  UNROLL for (int across = 0; across < ACROSS; across++) {
    uint from_b[6];
    split_fragment(from_b, b, 8 * across, 8, first);
    UNROLL for (int down = 0; down < DOWN; down++) {
      float recent[4] = {0, 0, 0, 0};
      UNROLL for (int i = 0; i < 6; i++)
        MMA(bf16, recent, from_a[down] + 4 * PLANE_OF_A(i), from_b[2 * PLANE_OF_B(i)], from_b[2 * PLANE_OF_B(i) + 1]);
      UNROLL for (int i = 0; i < 4; i++) sums[SUM_OF_PIECE(down, across) + i] += recent[i];
    }
  }
}

#endif

#if PACKS && !WGMMA

INLINE void multiply_slice(float *sums, local const uchar *a, int a_slice, local const uchar *b, int b_slice) {
#define PACKED_FRAGMENT(words, is_b, first_line) \
  load_matrices(words, (is_b ? b + WARP_LEFT * 128 : a + WARP_TOP * 128) + (first_line) * 128 + \
                chunk_at(is_b ? ALONG_B : ALONG_A, LANE % 16, 2 * (is_b ? b_slice : a_slice) + LANE / 16), false)
  MULTIPLY_FRAGMENTS(sums, PACKED_FRAGMENT)
}

#endif
