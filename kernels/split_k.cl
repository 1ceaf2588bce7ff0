// Split-k, for products with too few tiles to fill the device, and the order of the tiles.
//
// Dimension 1 of the launch counts the parts of k. With several, each writes its partial sums to
// scratch memory as [product][part][row][column], and add_partials.cl runs the epilogue. Atomic
// additions would save that launch, but their order, and so the result, would vary from run to run.

#define SPLIT_K_ARGUMENTS long part_depth, global real *restrict partials

#define K_START ((long)get_group_id(1) * part_depth)
#define K_END min(K_START + part_depth, k)
#define IS_SPLIT (get_num_groups(1) > 1)

#define REALS_PER_ELEMENT (REAL_FORM ? 1 : COMPONENTS)
#define PARTIAL_AT(row, column) (partials + (((long)get_group_id(1) * m + (row)) * n + (column)) * REALS_PER_ELEMENT)

// Dimension 0 has `count` work-groups for each product of a batch, one product after another.
#define PRODUCT_OF_GROUP(count) (BATCHED ? (long)((uint)get_group_id(0) / (uint)(count)) : 0)
#define GROUP_IN_PRODUCT(count) (BATCHED ? (uint)get_group_id(0) % (uint)(count) : (uint)get_group_id(0))
#define SELECT_PRODUCT_OF_GROUP(count) \
  SELECT_PRODUCT(PRODUCT_OF_GROUP(count)) \
  if (BATCHED && IS_SPLIT) partials += PRODUCT_OF_GROUP(count) * get_num_groups(1) * m * n * REALS_PER_ELEMENT

// A finished sum goes to the scratch memory, or through the epilogue to C.
#define EMIT(row, column, sum) \
  do { \
    if (IS_SPLIT) *(global number *)PARTIAL_AT(row, column) = (sum); \
    else UPDATE_C(row, column, sum); \
  } while (0)

// Four neighbours in a row, of which those past the edge are left out. With ALIGNED_C, the rows of C
// are whole aligned vectors of four.
#define EMIT_QUAD(at_row, at_column, sums) \
  do { \
    const long row_ = at_row, column_ = at_column; \
    const real scalars_[4] = {(sums).x, (sums).y, (sums).z, (sums).w}; \
    if (row_ >= m || column_ >= n) break; \
    if (!ALIGNED_C) { \
      UNROLL for (int j_ = 0; j_ < 4; j_ += COMPONENTS) \
        if (column_ + j_ < n) EMIT(row_, column_ + j_, NUMBER_AT(scalars_ + j_)); \
    } else if (IS_SPLIT) { \
      *(global VECTOR(4) *)PARTIAL_AT(row_, column_) = (sums); \
    } else { \
      UPDATE_VECTOR(4, _ALIGNED, c + INDEX(c, 0, row_, column_), sums, BIASES_AT(4, column_)); \
    } \
  } while (0)

// The row and column of a tile. Tiles are walked in bands of `band`
// rows, column by column, so that the groups which run together share their operands in the cache.
INLINE int2 tile_at(int tile, int rows, int columns, int band) {
  const int top = tile / columns / band * band;
  const int height = min(band, rows - top);
  const int place = tile - top * columns;
  return (int2)(top + place % height, place / height);
}

INLINE int2 tile_of_group(int rows, int columns, int band) { return tile_at(GROUP_IN_PRODUCT(rows * columns), rows, columns, band); }
