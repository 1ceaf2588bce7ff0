// Comes before every kernel: the types, the arguments, and access to the matrices.
//
// The host defines BITS (16, 32 or 64), TRANS_A and TRANS_B.
//   stored  the type of an element in memory
//   real    the type that sums are kept in: float16 is only stored, and is summed in float32

#if BITS == 64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#else
#define REAL float
#endif
typedef REAL real;

#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)
#define VECTOR(width) JOIN(REAL, width)

// vload_half and vstore_half are core OpenCL, so float16 needs no extension.
#if BITS == 16
#define stored half
#define LOAD(pointer, index) vload_half(index, pointer)
#define STORE(value, pointer, index) vstore_half(value, index, pointer)
#define LOAD_VECTOR(width, pointer) JOIN(vload_half, width)(0, pointer)
#define STORE_VECTOR(width, value, pointer) JOIN(vstore_half, width)(value, 0, pointer)
#define LOAD_ALIGNED(width, pointer) JOIN(vloada_half, width)(0, pointer)
#define STORE_ALIGNED(width, value, pointer) JOIN(vstorea_half, width)(value, 0, pointer)
#else
#define stored REAL
#define LOAD(pointer, index) (pointer)[index]
#define STORE(value, pointer, index) ((pointer)[index] = (value))
#define LOAD_VECTOR(width, pointer) JOIN(vload, width)(0, pointer)
#define STORE_VECTOR(width, value, pointer) JOIN(vstore, width)(value, 0, pointer)
#define LOAD_ALIGNED(width, pointer) (*(global const VECTOR(width) *)(pointer))
#define STORE_ALIGNED(width, value, pointer) (*(global VECTOR(width) *)(pointer) = (value))
#endif

// A matrix is a buffer, the offset of its first element, and the distance between stored rows.
// Both count elements in 64 bits, so a matrix may have more than 2^31 elements.
#define MATRIX(qualifier, name) \
  global qualifier stored *restrict name, long name##_offset, long name##_stride

// C = alpha A B + beta C, where A is m x k, B is k x n and C is m x n.
#define GEMM_ARGUMENTS \
  long m, long n, long k, real alpha, real beta, MATRIX(const, a), MATRIX(const, b), MATRIX(, c)

// Where an element is, and its value. These use the names of GEMM_ARGUMENTS.
#define INDEX(name, transposed, row, column) \
  (name##_offset + ((transposed) ? (column) * name##_stride + (row) : (row) * name##_stride + (column)))
#define A(row, column) LOAD(a, INDEX(a, TRANS_A, row, column))
#define B(row, column) LOAD(b, INDEX(b, TRANS_B, row, column))

// With beta = 0 the old value is not read: it may be NaN, and 0 * NaN is NaN.
static inline void update(global stored *to, real sum, real alpha, real beta) {
  STORE(beta == 0 ? alpha * sum : alpha * sum + beta * LOAD(to, 0), to, 0);
}
#define UPDATE_C(row, column, sum) update(c + INDEX(c, 0, row, column), sum, alpha, beta)

// Without this, LLVM splits 512-bit vectors in two.
#if WIDE
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
