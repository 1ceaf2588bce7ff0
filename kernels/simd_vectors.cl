// What all of simd's kernels share.
//
//   WIDTH     elements in a vector register
//   ROWS      rows of the micro-kernel        ROWS x VECTORS sums, VECTORS of B and one of A
//   VECTORS   its columns, in vectors         must fit the registers
//   THREADS   whether a work-item is a thread, as it should be, or only a lane

#define COLUMNS (VECTORS * WIDTH)
typedef VECTOR(WIDTH) vec;

INLINE void clear(vec sums[ROWS][VECTORS]) {
  UNROLL for (int i = 0; i < ROWS * VECTORS; i++) sums[i / VECTORS][i % VECTORS] = 0;
}

// A sum's error grows with its length, so a micro-kernel ends each CHAIN steps by moving its sums to
// memory, and starts afresh. `held` says that there are some already, to add them to.
INLINE void set_aside(vec sums[ROWS][VECTORS], global vec *kept, bool held) {
  if (held) UNROLL for (int i = 0; i < ROWS * VECTORS; i++) sums[i / VECTORS][i % VECTORS] += kept[i];
  UNROLL for (int i = 0; i < ROWS * VECTORS; i++) kept[i] = sums[i / VECTORS][i % VECTORS];
}

// WIDTH columns of row i of B, from the stored row that they are made of.
INLINE vec vector_of_b(global const stored *from, int i) {
  const vec values = LOAD_VECTOR(WIDTH, from);
#if COMPLEX
  vec form;
  form.even = sign_of(true, 0, i) * (i & 1 ? values.odd : values.even);
  form.odd = sign_of(true, 1, i) * (i & 1 ? values.even : values.odd);
  return form;
#else
  return values;
#endif
}

// A work-group is always one item, but a device of lanes is not told so. Mesa 26 would find that all
// lanes share each address, and it makes such loads even where no lane asks for them: past the end.
// Without the hint, Intel's compiler adds a version for 16 items at once. That never runs, but is
// most of the build.
#if THREADS
#define ONE_ITEM __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(vec)))
#else
#define ONE_ITEM
#endif
