// Packs A, B or both in one launch. A work-group takes a few lines, over one part of k.
//
// For float32 it reads them twice: first for each line's largest magnitude, then to scale that
// into [2^14, 2^15) and split. An element within 2^28 of the largest keeps at least 22 bits. One
// smaller element in a line is a "stray": it is left out, and multiply.cl adds its products back.
// A line is unsafe, and its tiles of C take the bfloat16 form, if it has
//   - two strays;
//   - a largest magnitude outside [2^-48, 2^48), where undoing the scales could leave the range;
//   - few elements that are not zero, since products with such a matrix are often exact.

#define MOST_LINES 64  // in a work-group
#define FEW 64

typedef struct {
  uint largest[MOST_LINES], nonzeros[MOST_LINES], strays[MOST_LINES];
  int stray[MOST_LINES];
} Survey;

// `height`, the lines in a work-group, is a power of two. Lines along k get whole warps.
INLINE void pack_lines(Operand x, long count, int height, long group, global uchar *packed, long k, long part_depth,
                       local Survey *survey) {
  const int id = get_local_id(0), lanes = PACKERS / height;
  const int own = x.along_k ? id / lanes : id & (height - 1), lane = x.along_k ? id & (lanes - 1) : id / height;
  const long line = group * height + own;
  const int start = PART_START + lane * UNIT, step = lanes * UNIT, end = line < count ? PART_END : 0;

#if BITS == 32
  if (id < height) survey->largest[id] = survey->nonzeros[id] = survey->strays[id] = 0, survey->stray[id] = -1;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint largest = 0, nonzeros = 0;
  for (int first = start; first < end; first += 2 * step) {
    const Unit units[2] = {load_unit(x, line, first, end), load_unit(x, line, first + step, end)};
    UNROLL for (int i = 0; i < 2 * UNIT; i++) {
      const uint size = magnitude(units[i / UNIT].values[i % UNIT]);
      largest = max(largest, size), nonzeros += size != 0;
    }
  }
  if (x.along_k) largest = warp_max(largest), nonzeros = warp_sum(nonzeros);
  if (!x.along_k || id % WARP == 0) atomic_max(survey->largest + own, largest), atomic_add(survey->nonzeros + own, nonzeros);
  barrier(CLK_LOCAL_MEM_FENCE);
  const int found = survey->largest[own] ? exponent_of(survey->largest[own]) : 0, exponent = clamp(found, -48, 47);
  const float scale = power_of_two(14 - exponent);
  const uint least = as_uint(power_of_two(exponent - 28));
#endif

  // Backwards, because the end of the line is likelier to be in the cache still.
  global uchar *tiles = packed + line / BLOCK * STAGES_IN(k) * TILE_BYTES;
  const int padded_end = STAGES_IN(end) * STAGE_DEPTH;
  for (int first = start + (padded_end - 1 - start) / step * step; first >= start && first < padded_end; first -= step) {
    Unit unit = load_unit(x, line, first, end);
    const int place = first / UNIT % 4;
    global uchar *tile = tiles + (long)(first / STAGE_DEPTH) * TILE_BYTES;
#if BITS == 32
    float values[UNIT];
    uint smallest = UINT_MAX;  // less one, so that zero wraps round
    UNROLL for (int i = 0; i < UNIT; i++) values[i] = unit.values[i], smallest = min(smallest, magnitude(values[i]) - 1);
    if (smallest < least - 1) {
      UNROLL for (int i = 0; i < UNIT; i++)
        if (magnitude(values[i]) - 1 < least - 1) {
          values[i] = 0;
          atomic_inc(survey->strays + own), atomic_max(survey->stray + own, first + i);
        }
    }
    UNROLL for (int plane = 0; plane < 2; plane++) {
      UNROLL for (int i = 0; i < UNIT; i++) values[i] *= plane ? LOW_SCALE : scale;
      *(global uint4 *)(tile + chunk_at(line % BLOCK, 4 * plane + place)) =
          (uint4)(take_float16(values, values + 1), take_float16(values + 2, values + 3),
                  take_float16(values + 4, values + 5), take_float16(values + 6, values + 7));
    }
#else
    UNROLL for (int i = 0; i < 2; i++) *(global uint4 *)(tile + chunk_at(line % BLOCK, 2 * place + i)) = unit.chunks[i];
#endif
  }

#if BITS == 32
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0 && line < count) {
    const bool sparse = survey->nonzeros[own] > 0 && survey->nonzeros[own] < FEW;
    const bool safe = found == exponent && survey->strays[own] < 2 && !sparse;
    const Record record = {safe ? power_of_two(exponent - 14) : 0, survey->stray[own]};
    RECORDS(packed, count, k)[line] = record;
  }
#endif
}

// The first `b_groups` work-groups pack B, and the others A.
kernel __attribute__((reqd_work_group_size(PACKERS, 1, 1)))
void pack(long k, long part_depth, long b_groups,
          long m, MATRIX(const, a), global uchar *restrict packed_a, long a_height,
          long n, MATRIX(const, b), global uchar *restrict packed_b, long b_height) {
  local Survey survey;
  const Operand from_a = OPERAND(a, !TRANS_A), from_b = OPERAND(b, TRANS_B);
  const long group = get_group_id(0);
  if (group < b_groups) pack_lines(from_b, n, b_height, group, packed_b, k, part_depth, &survey);
  else pack_lines(from_a, m, a_height, group - b_groups, packed_a, k, part_depth, &survey);
}
