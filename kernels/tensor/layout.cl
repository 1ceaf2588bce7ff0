// What the packing of float32 and the multiplying agree on.
//
// A packed operand is [product][block][stage] tiles. A tile has 128 lines of 128 bytes, which is a
// "stage" along k, in chunks of 16 bytes. Tensor cores take a "slice" of two chunks at a time, from
// either of two layouts that avoid bank conflicts. Each operand has the one that packing can write
// in long runs:
//   lines along k in memory    line after line, with the 128-byte swizzle of the chunks in each
//   lines across k             [8 lines][chunk][line]
//
// Each line is scaled and split into two float16: the high halves are slices 0 and 1, the low halves
// slices 2 and 3. Each block ends with a Record for each [part of k][line].

#define BLOCK 128
#define TILE_BYTES (BLOCK * 128)
#define STAGE_DEPTH 32
#define WAIT_DEPTH (STEPS_PER_WAIT * STAGE_DEPTH)  // k is padded to a multiple of this
#define STEP_BYTES (STEPS_PER_WAIT * TILE_BYTES)
#define STAGES_IN(depth) (((depth) + WAIT_DEPTH - 1) / WAIT_DEPTH * STEPS_PER_WAIT)
#define BLOCK_BYTES(depth) (STAGES_IN(depth) * TILE_BYTES + get_num_groups(1) * BLOCK * sizeof(Record))
#define RECORDS_OF_BLOCK(packed, block, depth) ((global Record *)((packed) + (block) * BLOCK_BYTES(depth) + STAGES_IN(depth) * TILE_BYTES))
#define RECORD(packed, line, depth) RECORDS_OF_BLOCK(packed, (line) / BLOCK, depth)[get_group_id(1) * BLOCK + (line) % BLOCK]

// What a line is like.
enum {
  LOSSY = 1,          // it has elements that are too small for float16 to keep all their bits
  LISTED = 2,         // one or two are not zero
  SPARSE = 4,         // three to seven are
  DENSE = 8,          // more are
  WHOLE = 16,         // all are whole numbers, or 24-bit fixed point
  HAS_INFINITY = 32,  // and no NaN
  LARGE = 64,         // from 2^31 on, or NaN
  TINY = 128,         // below 2^-48
};

typedef struct __attribute__((aligned(16))) {
  int first, last;  // in our part of k: if LISTED, those elements; or else `first` is a unit with a large one
  float total;      // no less than the sum of the magnitudes, once scaled
  char exponent;    // of the power of two that undoes the scaling
  char grain;       // if WHOLE, that of the power of two that all are multiples of, once scaled
  uchar bits;       // and the bits of the largest, counted in those
  uchar flags;
} Record;

// An operand's scratch memory, and the bytes from one product's part of it to the next.
#define PACKED(name) global uchar *packed_##name, long packed_##name##_step

typedef struct {
  global uchar *a, *b;
  long a_step, b_step, k;
  int start;  // of our part of k
} Packed;

INLINE global uchar *of_product(Packed all, int product, bool is_b) { return is_b ? all.b + product * all.b_step : all.a + product * all.a_step; }

// For the tile of C at this corner.
INLINE global const uchar *first_tile(Packed all, int3 corner, bool is_b) {
  return of_product(all, corner.z, is_b) + (is_b ? corner.y : corner.x) / BLOCK * BLOCK_BYTES(all.k) + (long)all.start / STAGE_DEPTH * TILE_BYTES;
}

#define LOW_SCALE 2048.0f  // low halves are scaled up by this, which keeps them clear of underflow

INLINE int chunk_at(bool along_k, int line, int chunk) {
  if (along_k) return line * 128 + ((chunk ^ line) & 7) * 16;
  return (line & ~7) * 128 + chunk * 128 + (line & 7) * 16;
}

// 32 bytes of one line, which is what a work-item loads at a time.
#define UNIT 8
typedef union {
  uint4 chunks[2];
  float values[UNIT];
} Unit;

#define GATHER(element) UNROLL for (int i = 0; i < UNIT; i++) unit.values[i] = (element)

// Elements from `end` on are zeros.
INLINE Unit load_unit(Operand x, long line, int first, int end) {
  const bool second = COMPLEX && x.is_b && line & 1;  // of the two lines that one of a complex B makes
  global const raw *from = x.origin + place_of(x.is_b, x.along_k, x.stride, line - second, first);
  Unit unit;
  if (first >= end) {
    unit.chunks[0] = unit.chunks[1] = 0;
  } else if (first + UNIT > end) {
    GATHER(first + i < end ? from[place_of(false, x.along_k, x.stride, 0, i)] : 0);
  } else if (x.along_k && x.aligned) {
    UNROLL for (int i = 0; i < 2; i++) unit.chunks[i] = ((global const uint4 *)from)[i];
  } else {
#if COMPLEX
    UNROLL for (int i = 0; i < UNIT; i += 2) {
      const number both = *(global const number *)(from + place_of(false, x.along_k, x.stride, 0, i));
      unit.values[i] = both.x;
      unit.values[i + 1] = both.y;
    }
#else
    GATHER(from[place_of(false, x.along_k, x.stride, 0, i)]);
#endif
  }
#if COMPLEX
  if (x.is_b) {
    const Unit as_stored = unit;
    GATHER(second ? sign_of(true, 1, i) * as_stored.values[i ^ 1] : sign_of(true, 0, i) * as_stored.values[i]);
  }
#endif
  return unit;
}
