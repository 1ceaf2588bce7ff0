// What every kernel works with: its arguments, access to the matrices, and the epilogue.
//
// The host defines TRANS_A, TRANS_B, CONJ_A, CONJ_B, BATCHED and BIAS, each 0 or 1.

#define LOAD(pointer, index) JOIN(FORMAT, _LOAD)((pointer) + (index))
#define STORE(value, pointer, index) JOIN(FORMAT, _STORE)(value, (pointer) + (index))
#define LOAD_VECTOR(width, pointer) JOIN(FORMAT, _LOAD_VECTOR)(width, pointer)
#define LOAD_ALIGNED(width, pointer) JOIN(FORMAT, _LOAD_ALIGNED)(width, pointer)

// A matrix is a buffer, the offset of its first element, the distance between stored rows, and the
// distance to the next matrix of a batch, which is 0 if all products share one. These count
// elements in 64 bits, so a matrix may have more than 2^31 of them.
#define MATRIX_OF(type, name) global type *restrict name, long name##_offset, long name##_stride, long name##_step
#define MATRIX(qualifier, name) MATRIX_OF(qualifier stored, name)

// The bias is a matrix whose rows are all the same. It is null in a launch that is not to add it.
#define EPILOGUE_ARGUMENTS number alpha, number beta, MATRIX_OF(stored_c, c), MATRIX_OF(const stored_c, bias)

// C = alpha A B + beta C + bias, where A is m x k, B is k x n and C is m x n.
#define GEMM_ARGUMENTS long m, long n, long k, MATRIX(const, a), MATRIX(const, b), EPILOGUE_ARGUMENTS

// From here on, the matrices are those of one product of the batch.
#define SELECT_PRODUCT(index) \
  if (BATCHED) { \
    a_offset += (index) * a_step; \
    b_offset += (index) * b_step; \
    c_offset += (index) * c_step; \
  }

// Where an element is, and its value. These use the names of GEMM_ARGUMENTS.
#define INDEX(name, transposed, row, column) \
  (name##_offset + ((transposed) ? (column) * name##_stride + (row) : (row) * name##_stride + (column)))
#define A(row, column) LOAD(a, INDEX(a, TRANS_A, row, column))
#define B(row, column) LOAD(b, INDEX(b, TRANS_B, row, column))

#if COMPLEX

// The product of numbers from A and from B, or of vectors of them.
#define DEFINE_TIMES(name, type) \
  INLINE type name(type from_a, type from_b) { \
    if (CONJ_A) from_a.odd = -from_a.odd; \
    if (CONJ_B) from_b.odd = -from_b.odd; \
    type product; \
    product.even = from_a.even * from_b.even - from_a.odd * from_b.odd; \
    product.odd = from_a.even * from_b.odd + from_a.odd * from_b.even; \
    return product; \
  }
DEFINE_TIMES(TIMES, number)

// A real factor keeps the components apart, so that Inf in one does not make NaN of the other.
#define SCALE(type, values, factor) \
  do { \
    const type before_ = values; \
    values *= factor.x; \
    if (factor.y != 0) { \
      values.even -= factor.y * before_.odd; \
      values.odd += factor.y * before_.even; \
    } \
  } while (0)
#define IS_ZERO(factor) (factor.x == 0 && factor.y == 0)
#define LOAD_RESULT PAIR_LOAD
#define STORE_RESULT PAIR_STORE

#else

#define TIMES(from_a, from_b) ((from_a) * (from_b))
#define SCALE(type, values, factor) values *= factor
#define IS_ZERO(factor) (factor == 0)
#define LOAD_RESULT JOIN(OUT_FORMAT, _LOAD)
#define STORE_RESULT JOIN(OUT_FORMAT, _STORE)

#endif

// The epilogue turns sums into what is stored, so that C is rounded only once.
// With beta = 0 the old values are not read: they may be NaN, and 0 * NaN is NaN.
#define EPILOGUE(type, values, old_values, biases) \
  do { \
    SCALE(type, values, alpha); \
    if (!IS_ZERO(beta)) { \
      type old_ = old_values; \
      SCALE(type, old_, beta); \
      values += old_; \
    } \
    if (BIAS) values += biases; \
  } while (0)

#define BIAS_AT(row, column) (BIAS && bias ? LOAD_RESULT(bias + INDEX(bias, 0, row, column)) : (number)0)
#define BIASES_AT(width, column) \
  (BIAS && bias ? JOIN(OUT_FORMAT, _LOAD_VECTOR)(width, bias + bias_offset + (column)) : (VECTOR(width))0)

static inline void update(global stored_c *to, number sum, number alpha, number beta, number added) {
  EPILOGUE(number, sum, LOAD_RESULT(to), added);
  STORE_RESULT(sum, to);
}
#define UPDATE_C(row, column, sum) update(c + INDEX(c, 0, row, column), sum, alpha, beta, BIAS_AT(row, column))

// For `width` neighbours in a row. `access` is _VECTOR or _ALIGNED, as in formats.cl.
#define UPDATE_VECTOR(width, access, to, sums, biases) \
  do { \
    VECTOR(width) values_ = sums; \
    EPILOGUE(VECTOR(width), values_, JOIN(OUT_FORMAT, _LOAD##access)(width, to), biases); \
    JOIN(OUT_FORMAT, _STORE##access)(width, values_, to); \
  } while (0)

// Programmatic dependent launch: under CUDA, a kernel with this line may start before the last one
// has ended. It must not touch global memory until then. Under OpenCL this does nothing.
INLINE void follow_last_kernel(void) {
#if CAPABILITY >= 90
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
