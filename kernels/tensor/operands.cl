// A and B as they lie in global memory. A "line" is a row of A or a column of B, as in real_form.cl.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define ALONG_A (!TRANS_A)
#define ALONG_B TRANS_B
#define PIECE (128 / BITS)  // elements in 16 bytes

#if BITS == 16
typedef ushort raw;
#else
typedef real raw;
#endif

typedef struct {
  global const raw *origin;
  long stride;
  bool is_b;
  bool along_k;  // whether a line's elements are neighbours in memory
  bool aligned;  // whether stored rows start at multiples of 16 bytes
} Operand;

INLINE Operand operand_of(global const stored *origin, long stride, bool is_b) {
  const bool aligned = ((size_t)origin | stride * sizeof(raw)) % 16 == 0;
  const Operand operand = {(global const raw *)origin, stride, is_b, is_b ? ALONG_B : ALONG_A, aligned};
  return operand;
}

#if BITS == 16

// Eight 16-bit numbers at any address lie in five aligned words. Only the first `count` exist.
typedef struct {
  uint words[5];
} Loose;

INLINE Loose load_loose(global const raw *from, int count) {
  const int odd = (size_t)from / 2 % 2;
  Loose loose;
  UNROLL for (int i = 0; i < 5; i++)
    loose.words[i] = max(2 * i - odd, 0) < min(count, 8) ? ((global const uint *)(from - odd))[i] : 0;
  return loose;
}

INLINE uint4 tightened(Loose loose, global const raw *from, int count) {
  const bool odd = (size_t)from / 2 % 2;
  uint words[4];
  UNROLL for (int i = 0; i < 4; i++) {
    words[i] = odd ? loose.words[i] >> 16 | loose.words[i + 1] << 16 : loose.words[i];
    words[i] &= count > 2 * i + 1 ? 0xffffffffu : count > 2 * i ? 0xffffu : 0;
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

#elif BITS == 32

INLINE float value_at(Operand x, long line, int i) { return element_of(x.origin, x.is_b, x.along_k, x.stride, line, i); }

// Magnitudes are compared as integers, where Inf and NaN come after every finite number.
INLINE uint magnitude(float value) { return as_uint(value) & 0x7fffffff; }

#endif

INLINE int exponent_of(uint bits) { return (int)(bits >> 23) - 127; }
INLINE float power_of_two(int exponent) { return as_float((exponent + 127) << 23); }
