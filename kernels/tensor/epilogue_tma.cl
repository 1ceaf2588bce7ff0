// The epilogues of multiply_tma.cl, in which each warp sees to its own part of C.
//
// With BOXES of local memory, a warp of wgmma fills those in turn, and the TMA stores them while the
// next tile is multiplied. Where the old C is needed, or its rows are not aligned for the TMA, a box
// takes the plain sums, and each lane finishes a column of it.
// Without, the sums go straight to C: those of float64 are wide enough, and a narrow C is small.

#define OUT_BYTES (OUT_BITS / 8)
#define OUT_BOX_BYTES (16 * BOX_ROW_BYTES)

// A warp's part of C.
typedef struct {
  int top, left, product;
  int rows, columns;  // that exist from there on
} Target;

#if BOXES

INLINE local uchar *place_in_box(local uchar *box, int row, int byte) { return box + row * BOX_ROW_BYTES + (byte ^ row % 8 * 16); }

INLINE float2 from_lane(float2 pair, int lane) {
  float low = pair.x, high = pair.y;
  asm("shfl.sync.idx.b32 %0, %0, %2, 31, 0xffffffff; shfl.sync.idx.b32 %1, %1, %2, 31, 0xffffffff;" : "+f"(low), "+f"(high) : "r"(lane));
  return (float2)(low, high);
}

#define AS_TEXT_(type) #type
#define AS_TEXT(type) AS_TEXT_(type)

// The box that starts at column `first`, in numbers of `bytes`. With `finishes`, after alpha and
// the bias, of which each lane holds a pair in every 64 columns.
INLINE void fill_box(local uchar *box, int bytes, const float *sums, int first, bool finishes, float alpha, const float2 *biases) {
  UNROLL for (int i = 0; i < BOX_ROW_BYTES / bytes / 2; i += 2) {
    const int row = LANE / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + LANE % 4 * 2;
    const float beta = 0;
    if (first + i / 4 * 8 >= WARP_N) continue;
    float2 pair = (float2)(sums[first / 2 + i], sums[first / 2 + i + 1]);
    if (finishes) EPILOGUE(float2, pair, 0, from_lane(biases[(first + i / 4 * 8) / 64], (first + column) % 64 / 2));
    if (bytes == 4) {
      *(local float2 *)place_in_box(box, row, 4 * column) = pair;
    } else {
      uint word;
      asm("cvt.rn." AS_TEXT(PTX_TYPE) "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
      *(local uint *)place_in_box(box, row, 2 * column) = word;
    }
  }
}

// `turn` counts the boxes that this warp has filled.
INLINE void store_by_tma(const float *sums, Target to, local uchar *boxes, uint *turn, global const uchar *map, float alpha, global const stored_c *bias) {
  float2 biases[CEIL_DIV(WARP_N, 64)];
  UNROLL for (int i = 0, column = 2 * LANE; i < CEIL_DIV(WARP_N, 64); i++, column += 64)
    biases[i] = BIAS && bias && column < to.columns ? JOIN(OUT_FORMAT, _LOAD_VECTOR)(2, bias + column) : (float2)0;
  UNROLL for (int start = 0; start < WARP_N; start += BOX_ROW_BYTES / OUT_BYTES) {
    const int first = MIN(start, WARP_N - BOX_ROW_BYTES / OUT_BYTES);  // the last box may repeat some columns
    if (start >= to.columns) continue;
    local uchar *box = boxes + (*turn)++ % BOXES * OUT_BOX_BYTES;
    if (LANE == 0) STORES_WAIT(BOXES - 1);
    sync_warp();
    fill_box(box, OUT_BYTES, sums, first, true, alpha, biases);
    publish();
    sync_warp();
    if (LANE == 0) {
      tma_store(map, to.left + first, to.top, to.product, box);
      stores_commit();
    }
  }
}

INLINE void store_by_lanes(const float *sums, Target to, local uchar *box, EPILOGUE_ARGUMENTS) {
  c += INDEX(c, 0, (long)to.top, to.left + LANE) + to.product * c_step;
  UNROLL for (int first = 0; first < WARP_N; first += 32) {
    sync_warp();
    fill_box(box, 4, sums, first, false, 1, 0);
    sync_warp();
    if (first + LANE >= min(to.columns, WARP_N)) continue;
    const float added = BIAS_AT(0, to.left + first + LANE);
    _Pragma("unroll 1") for (int row = 0; row < min(to.rows, 16); row += 4) {
      global stored_c *at = c + row * c_stride + first;
      float values[4];
      UNROLL for (int i = 0; i < 4; i++) {
        values[i] = *(local const float *)place_in_box(box, row + i, 4 * LANE);
        EPILOGUE(float, values[i], row + i < to.rows ? LOAD_RESULT(at + i * c_stride) : 0, added);
      }
      UNROLL for (int i = 0; i < 4; i++)
        if (row + i < to.rows) STORE_RESULT(values[i], at + i * c_stride);
    }
  }
}

#else

// With SWAPPED, the tile is C's transpose: see epilogue.cl.
INLINE void store_fragments(const real *sums, Target to, EPILOGUE_ARGUMENTS) {
  const int row = to.top + LANE / 4, column = to.left + LANE % 4 * 2;
  const long down = SWAPPED ? 1 : c_stride, across = SWAPPED ? c_stride : 1;
  const bool in_pairs = !SWAPPED && ((size_t)(c + c_offset) / OUT_BYTES | c_stride | c_step | to.columns) % 2 == 0;
  c += c_offset + to.product * c_step + row * down + column * across;
#define FOR_OWN_SUMS(count, action) \
  UNROLL for (int i = 0; i < SUMS; i += count) { \
    const int below = ROWS_PAST_FIRST(i), beside = COLUMNS_PAST_FIRST(i); \
    global stored_c *at = c + below * down + beside * across; \
    if (below < to.rows - LANE / 4 && beside < to.columns - LANE % 4 * 2) action; \
  }
  if (in_pairs) FOR_OWN_SUMS(2, UPDATE_VECTOR(2, _ALIGNED, at, (VECTOR(2))(sums[i], sums[i + 1]), BIASES_AT(2, column + beside)))
  else FOR_OWN_SUMS(COMPONENTS, update(at, NUMBER_AT(sums + i), alpha, beta, BIAS_AT(0, SWAPPED ? row + below : column + beside)))
}

#endif
