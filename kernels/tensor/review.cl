// The float16 form runs on any finite data, and its sums are judged afterwards. A "doubtful" one is
// worked out again in float64. If a tile has too many of them, all of it takes another form.
//
// Small elements. Once scaled, one below 2^-13 loses at most 4.2 x 2^-36 times the magnitude of what
// it is multiplied by: in the split, in low(a) low(b), and in truncation. So a sum is safe if it is
// at least 2^-12 of the other line's total: then all such losses come to 4.2 u of it. So is one
// that is small only by cancellation, which the terms near its lines' largest elements show.
//
// Exactness. Whole numbers whose products sum to at most 2^24 in magnitude give an exact result in
// float32, as do such numbers times a power of two. The float16 form is exact there too, except where
//   - both lines have more than 11 bits, since it leaves out low(a) low(b);
//   - one has more than 23, which two halves do not hold;
//   - one has more than 11 and the sum ends near 2^24, which the high halves alone may pass.
//
// Identities, one-hot rows and differences need all 24 bits of the other operand. Their lines are
// LISTED, and their products are simply made again.

#define SAFE_SHARE 0x1p-12f
#define MOST_DOUBTFUL 16
#define EXACT_UP_TO 0x1.01p24f  // with room for the error of the float16 form
#define NEAR_THE_LIMIT 0x1.fep23f
#define MOST_SUSPECTS 8  // that an item looks into, for each of the two reasons
#define MOST_TERMS 32    // that it looks at for exactness

// The flags of all rows of a tile together are in the lowest byte, and those of its columns in the next.
#define IN_ROWS(flag) (flag)
#define IN_COLUMNS(flag) ((flag) << 8)
#define IN_EITHER(flag) (IN_ROWS(flag) | IN_COLUMNS(flag))
#define MANY_BITS (1 << 16)  // a WHOLE line has more than 11
#define MAY_BE_INEXACT (IN_EITHER(WHOLE) | MANY_BITS)

// Of the lines of a tile.
typedef struct {
  uint flags;
  uint most_in_rows, most_in_columns;  // the bits of the largest total
  uint listed, doubtful;               // how many lines, and how many sums
} Summary;

typedef struct {
  Record records[2 * BLOCK];  // of our rows, then of our columns
  double totals[ITEMS / WARP];
  Summary summaries[2];            // tiles take turns, so that one is cleared while the other is in use
  ushort doubtful[MOST_DOUBTFUL];  // row * BLOCK + column
  uchar listed[2 * BLOCK];         // among the records
} Review;

INLINE void clear_summary(local Review *review, uint turn) {
  const Summary nothing = {0};
  if (ID == 0) review->summaries[turn % 2] = nothing;
}

// In the background. Lines past the edge get zeros.
INLINE void fetch_records(local Review *review, Packed packed, int3 corner, long m, long n) {
  const bool is_b = ID >= BLOCK;
  const uint line = (is_b ? corner.y : corner.x) + ID % BLOCK;
  copy_async(review->records + ID, &RECORD(of_product(packed, corner.z, is_b), line, packed.k), sizeof(Record), line < (is_b ? n : m));
  copies_commit();
}

// It has a barrier.
INLINE Summary summary_of_tile(local Review *review, uint turn) {
  local Summary *summary = review->summaries + turn % 2;
  COPIES_WAIT(0);
  const Record own = review->records[ID];
  const uint flags = warp_or(own.flags << (ID < BLOCK ? 0 : 8) | (own.flags & WHOLE && own.bits > 11 ? MANY_BITS : 0));
  const uint most = warp_max(as_uint(own.total));
  if (ID % WARP == 0) atomic_or(&summary->flags, flags), atomic_max(ID < BLOCK ? &summary->most_in_rows : &summary->most_in_columns, most);
  if (own.flags & LISTED) review->listed[atomic_inc(&summary->listed)] = ID;
  clear_summary(review, turn + 1);
  MEET(ITEMS);
  return *summary;
}

// The sum of the magnitudes of one unit of an element's terms.
INLINE float size_of_terms(Copier *feed, int row, int column, int first) {
  const Unit from_a = load_unit(feed->a.operand, row, first, feed->depth);
  const Unit from_b = load_unit(feed->b.operand, column, first, feed->depth);
  float total = 0;
  UNROLL for (int i = 0; i < UNIT; i++) total += fabs(from_a.values[i] * from_b.values[i]);
  return total;
}

// Whether the first terms of an element already pass the limit of exactness.
INLINE bool soon_passes(Copier *feed, local const Record *records, int row, int column) {
  const Record x = records[row], y = records[BLOCK + column];
  const float limit = ldexp(EXACT_UP_TO, x.grain + x.exponent + y.grain + y.exponent);
  float total = 0;
  for (int first = 0; first < MOST_TERMS && total <= limit; first += UNIT) total += size_of_terms(feed, row, column, first);
  return total > limit;
}

INLINE bool may_be_inexact(Record row, Record column, float size) {
  const float grain = power_of_two(max(row.grain + column.grain, -126));
  const int fewer = min(row.bits, column.bits), more = max(row.bits, column.bits);
  const bool at_risk = fewer > 11 || more > 23 || (more > 11 && size > NEAR_THE_LIMIT * grain);
  return row.flags & column.flags & WHOLE && at_risk && size < EXACT_UP_TO * grain;
}

INLINE bool may_be_lost(Record row, Record column, float size) {
  return size < SAFE_SHARE * ((row.flags & LOSSY ? column.total : 0) + (column.flags & LOSSY ? row.total : 0));
}

INLINE bool only_cancels(Copier *feed, local const Record *records, int row, int column) {
  const Record x = records[row], y = records[BLOCK + column];
  const float size = size_of_terms(feed, row, column, x.flags & LOSSY ? x.first : y.first);
  return isnormal(size) && !may_be_lost(x, y, ldexp(size, -x.exponent - y.exponent));
}

// A bit for each of an item's sums that `test` holds for, and that `excuse` does not clear. Lines past
// the edge have no flags.
#define FOR_EACH_BIT(bits) for (ulong rest = bits, i; i = 63 - clz(rest & -rest), rest; rest &= rest - 1)
#define ADD_DOUBTFUL(test, excuse) \
  do { \
    local const Record *rows = review->records + ROW_OF(0), *columns = review->records + BLOCK + COLUMN_OF(0); \
    ulong suspects = 0; \
    UNROLL for (int i = 0; i < SUMS; i++) { \
      const Record row = rows[ROWS_PAST_FIRST(i)], column = columns[COLUMNS_PAST_FIRST(i)]; \
      suspects |= (ulong)(test(row, column, fabs(sums[i])) & !((row.flags | column.flags) & LISTED)) << i; \
    } \
    FOR_EACH_BIT(popcount(suspects) <= MOST_SUSPECTS ? suspects : 0) \
      if (excuse(feed, review->records, ROW_OF((int)i), COLUMN_OF((int)i))) suspects ^= 1ul << i; \
    doubtful |= suspects; \
  } while (0)

// Products with a banded matrix, as of a stencil, are often exact in ordinary arithmetic.
INLINE bool is_banded(uint flags) { return (flags & (SPARSE | DENSE)) == SPARSE; }

// Lists the doubtful sums, and says whether they are few enough.
INLINE bool passes_review(const float *sums, local Review *review, Summary *summary, uint turn, Copier *feed) {
  const uint flags = summary->flags;
  local uint *count = &review->summaries[turn % 2].doubtful;
  summary->doubtful = 0;
  if (flags & IN_EITHER(HAS_INFINITY) || is_banded(flags) || is_banded(flags >> 8)) {
    MEET(ITEMS);  // or the summary could be cleared before all have read it
    return false;
  }
  if (!(flags & IN_EITHER(LOSSY)) && (flags & MAY_BE_INEXACT) != MAY_BE_INEXACT) return true;
  // Most items are done once their least sum is held against the worst of all lines.
  const Record worst_row = {0, 0, as_float(summary->most_in_rows), 0, 0, 0, flags & LOSSY};
  const Record worst_column = {0, 0, as_float(summary->most_in_columns), 0, 0, 0, flags >> 8 & LOSSY};
  float least = INFINITY;
  UNROLL for (int i = 0; i < SUMS; i++) least = fmin(least, fabs(sums[i]));
  ulong doubtful = 0;
  if (may_be_lost(worst_row, worst_column, least)) ADD_DOUBTFUL(may_be_lost, only_cancels);
  if ((flags & MAY_BE_INEXACT) == MAY_BE_INEXACT) ADD_DOUBTFUL(may_be_inexact, soon_passes);

  if (doubtful) {
    uint place = atomic_add(count, (uint)popcount(doubtful));
    FOR_EACH_BIT(doubtful)
      if (place < MOST_DOUBTFUL) review->doubtful[place++] = ROW_OF((int)i) * BLOCK + COLUMN_OF((int)i);
  }
  MEET(ITEMS);
  summary->doubtful = *count;
  MEET(ITEMS);
  return summary->doubtful <= MOST_DOUBTFUL;
}

// Two scales together may be out of float32's range, though the result is not.
INLINE void undo_scales(float *sums, local const Review *review, uint flags) {
  local const Record *rows = review->records + ROW_OF(0), *columns = review->records + BLOCK + COLUMN_OF(0);
#define EXPONENT_OF_SUM(i) (rows[ROWS_PAST_FIRST(i)].exponent + columns[COLUMNS_PAST_FIRST(i)].exponent)
  if (flags & IN_EITHER(LARGE | TINY)) {
    UNROLL for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * power_of_two(EXPONENT_OF_SUM(i) >> 1) * power_of_two(EXPONENT_OF_SUM(i) + 1 >> 1);
  } else {
    UNROLL for (int i = 0; i < SUMS; i++) sums[i] *= power_of_two(EXPONENT_OF_SUM(i));
  }
}

INLINE double term_of(Copier *feed, int row, int column, int i) {
  return (double)value_at(feed->a.operand, row, i) * value_at(feed->b.operand, column, i);
}

// A sum that is NaN has met one in the other line, and stays.
INLINE void redo_listed(local float *tile, int first_row, local const Review *review, uint count, Copier *feed) {
  const int step = ITEMS / BLOCK, other = ID % BLOCK;
  _Pragma("unroll 1") for (uint first = ID / BLOCK; first < count; first += 8 * step) {
    float4 factors[8];
    int places[8];  // in the tile, or negative
    UNROLL for (int j = 0; j < 8; j++) {
      const int line = review->listed[min(first + j * step, count - 1)];
      const int row = line < BLOCK ? line : other, column = line < BLOCK ? other : line - BLOCK;
      const Record list = review->records[line];
      const bool wanted = first + j * step < count && row / PASS_ROWS == first_row / PASS_ROWS && row < feed->a.count &&
                          column < feed->b.count && (line < BLOCK || !(review->records[row].flags & LISTED));
      places[j] = wanted ? (row - first_row) * TILE_PITCH + column : -1;
      factors[j] = 0;
      if (wanted) factors[j].lo = (float2)(value_at(feed->a.operand, row, list.first), value_at(feed->b.operand, column, list.first));
      if (wanted && list.last != list.first)
        factors[j].hi = (float2)(value_at(feed->a.operand, row, list.last), value_at(feed->b.operand, column, list.last));
    }
    UNROLL for (int j = 0; j < 8; j++)
      if (places[j] >= 0 && !isnan(tile[places[j]])) tile[places[j]] = (double)factors[j].x * factors[j].y + (double)factors[j].z * factors[j].w;
  }
  MEET(ITEMS);
}

INLINE void redo_doubtful(local float *tile, int first_row, local Review *review, uint count, Copier *feed) {
  for (uint each = 0; each < count; each++) {
    const int row = review->doubtful[each] / BLOCK, column = review->doubtful[each] % BLOCK;
    if (row / PASS_ROWS != first_row / PASS_ROWS) continue;
    double total = 0;
    _Pragma("unroll 1") for (int first = ID; first < feed->depth; first += 16 * ITEMS)
      UNROLL for (int i = 0; i < 16 * ITEMS; i += ITEMS) {
        const double term = term_of(feed, row, column, min(first + i, feed->depth - 1));
        total += first + i < feed->depth ? term : 0;
      }
    total = warp_total(total);
    if (ID % WARP == 0) review->totals[ID / WARP] = total;
    MEET(ITEMS);
    if (ID == 0) {
      for (int warp = 1; warp < ITEMS / WARP; warp++) total += review->totals[warp];
      tile[(row - first_row) * TILE_PITCH + column] = total;
    }
    MEET(ITEMS);
  }
}

INLINE void redo(local float *tile, int first_row, local Review *review, Summary summary, Copier *feed) {
  if (summary.listed) redo_listed(tile, first_row, review, summary.listed, feed);
  redo_doubtful(tile, first_row, review, summary.doubtful, feed);
}
