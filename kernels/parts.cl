// Splitting k, for products with too few tiles to fill the device.
//
// Dimension 1 of the launch counts the parts. With several, each writes its sums to scratch
// memory as [part][row][column], and add_parts.cl finishes. Atomic additions would save that
// launch, but their order, and so the result, would change from run to run.

#define PARTS_ARGUMENTS long part_depth, global real *restrict parts

#define PART_START ((long)get_group_id(1) * part_depth)
#define PART_END min(PART_START + part_depth, k)
#define PART_AT(row, column) (parts + ((long)get_group_id(1) * m + (row)) * n + (column))
#define IS_SPLIT (get_num_groups(1) > 1)

#define EMIT(row, column, sum) \
  do { \
    if (IS_SPLIT) *PART_AT(row, column) = (sum); \
    else UPDATE_C(row, column, sum); \
  } while (0)

// Four neighbours in a row, where the rows of C are whole aligned vectors of four.
#define EMIT4(row, column, sums) \
  do { \
    global stored *to_ = c + INDEX(c, 0, row, column); \
    if (IS_SPLIT) *(global VECTOR(4) *)PART_AT(row, column) = (sums); \
    else STORE_ALIGNED(4, beta == 0 ? alpha * (sums) : alpha * (sums) + beta * LOAD_ALIGNED(4, to_), to_); \
  } while (0)

// The tile of C that a work-group computes. Tiles are walked in bands of `band` rows, column by
// column, so that the groups which run together share their operands in the cache.
INLINE int2 tile_of_group(int columns, int band) {
  const int rows = (int)get_num_groups(0) / columns, tile = get_group_id(0);
  const int top = tile / columns / band * band, height = min(band, rows - top), place = tile - top * columns;
  return (int2)(top + place % height, place / height);
}
