// How a finished tile reaches C. It goes through local memory, where it takes the ring's place, in
// PASSES of some rows each. That turns scattered accumulators into whole rows.
//
// With SWAPPED, the host has exchanged A and B, so that a wide B takes the side of the tensor cores
// that is 64 long. The tile is then C's transpose, and is turned back here.

#define OUT_M (SWAPPED ? TILE_N : TILE_M)
#define OUT_N (SWAPPED ? TILE_M : TILE_N)
#define PASS_ROWS (OUT_M / PASSES)
#define TILE_PITCH (OUT_N + (SWAPPED ? 4 : 8))
#define PASS_BYTES (SLICES * PASS_ROWS * TILE_PITCH * sizeof(real))
#define BUNCHES CEIL_DIV(PASS_ROWS * OUT_N / BUNCH, ITEMS)  // of an item, in a pass

INLINE Parts parts_of_pass(global uchar *scratch, uint tile, int pass) {
  return parts_of(scratch, (long)tile * PASSES + pass, BUNCHES * ITEMS * 16);
}

INLINE void begin_passes(global uchar *scratch, uint tile) {
  UNROLL for (int pass = 0; pass < PASSES; pass++) begin_parts(parts_of_pass(scratch, tile, pass));
}

INLINE void gather_rows(local real *tile, const real *sums, int pass) {
  if (PASSES == 1 || WARP_TOP / PASS_ROWS == pass) {
    const int down = SWAPPED ? 1 : TILE_PITCH, across = SWAPPED ? TILE_PITCH : 1;
    tile += (OWN_SLICE - pass) * PASS_ROWS * TILE_PITCH + ROW_OF(0) * down + COLUMN_OF(0) * across;
    UNROLL for (int i = 0; i < SUMS; i += 2) {
      local real *to = tile + (ROWS_PAST_FIRST(i) * down + COLUMNS_PAST_FIRST(i) * across);
      if (SWAPPED) to[0] = sums[i], to[across] = sums[i + 1];
      else *(local VECTOR(2) *)to = (VECTOR(2))(sums[i], sums[i + 1]);
    }
  }
  MEET(ITEMS);
}

// Adds up the slices, and then the parts of split-k. Says whether these rows are ours to store.
INLINE bool total_rows(local real *tile, Parts parts, local uint *is_last) {
  if (SLICES == 1 && !IS_SPLIT) return true;
  const uint across = OUT_N / BUNCH, all = PASS_ROWS * across;
#define OWN_BUNCH(i, slice) *(local bunch *)(tile + ((slice) * PASS_ROWS + (ID + i * ITEMS) / across) * TILE_PITCH + (ID + i * ITEMS) % across * BUNCH)
#define HAS_BUNCH(i) (all % ITEMS == 0 || ID + i * ITEMS < all)
  bunch values[BUNCHES];
  UNROLL for (int i = 0; i < BUNCHES; i++) {
    values[i] = 0;
    UNROLL for (int slice = 0; slice < SLICES; slice++)
      if (HAS_BUNCH(i)) values[i] += OWN_BUNCH(i, slice);
  }
  if (!join_parts(values, BUNCHES, true, parts, is_last)) return false;
  UNROLL for (int i = 0; i < BUNCHES; i++)
    if (HAS_BUNCH(i)) OWN_BUNCH(i, 0) = values[i];
  MEET(ITEMS);
  return true;
}

// An item keeps to its `width` columns, and takes up to eight rows at a time. Beta is looked at
// outside the loop, so that the stores follow one another at once.
#define FOR_OWN_ROWS(type, width, before, store) \
  const uint across = OUT_N / (width), step = ITEMS / across, together = MIN(CEIL_DIV(PASS_ROWS, step), 8); \
  const int column = ID % across * (width); \
  if (ID >= step * across || left + column >= n) return; \
  before; \
  _Pragma("unroll 1") for (int first = ID / across; first < rows; first += together * step) { \
    type sums[8]; \
    UNROLL for (int i = 0; i < together; i++) \
      sums[i] = *(local const type *)(tile + min(first + i * (int)step, PASS_ROWS - 1) * TILE_PITCH + column); \
    if (IS_ZERO(beta)) { \
      UNROLL for (int i = 0, row = first; i < together; i++, row += step) if (row < rows) store; \
    } else { \
      UNROLL for (int i = 0, row = first; i < together; i++, row += step) if (row < rows) store; \
    } \
  }

INLINE void emit_rows(local const real *tile, long top, long left, long m, long n, EPILOGUE_ARGUMENTS) {
  const int rows = min(m - top, (long)PASS_ROWS);
  c += INDEX(c, 0, top, left);
  if (((size_t)c / (OUT_BITS / 8) | c_stride | n) % BUNCH == 0) {
    FOR_OWN_ROWS(bunch, BUNCH, const bunch biases = BIASES_AT(BUNCH, left + column),
                 UPDATE_VECTOR(BUNCH, _ALIGNED, c + row * c_stride + column, sums[i], biases))
  } else {
    FOR_OWN_ROWS(number, COMPONENTS, const number added = BIAS_AT(0, left + column),
                 update(c + row * c_stride + column, sums[i], alpha, beta, added))
  }
}

// The whole epilogue, with a last chance to `correct` the `rows` of each `pass`. It comes after a
// barrier, and uses the names of a kernel that multiplies.
#define FOR_EACH_PASS(rows, sums, correct) \
  UNROLL for (int pass = 0; pass < PASSES; pass++) { \
    if (pass) MEET(ITEMS); \
    gather_rows(rows, sums, pass); \
    correct; \
    if (total_rows(rows, parts_of_pass(scratch, tile, pass), &memory.word)) \
      emit_rows(rows, (SWAPPED ? corner.y : corner.x) + pass * PASS_ROWS, SWAPPED ? corner.x : corner.y, SWAPPED ? n : m, SWAPPED ? m : n, \
                alpha, beta, c, c_offset + corner.z * c_step, c_stride, 0, bias, bias_offset, 0, 0); \
  }
