// The producer of raw steps, for operands whose stored rows start at multiples of 16 bytes.

// The TMA takes as long over a row of zeros as over any other, so a narrow operand has short boxes.
// The rest of its tile then holds anything, and feeds only sums that are never stored. The bfloat16
// form would take those for an overflow.
INLINE int box_rows(bool is_b, long all_lines) {
  return ALONG(is_b) && BITS != 32 ? min((long)RAW_ROWS(is_b), stored_at(is_b, all_lines, 0).x) : RAW_ROWS(is_b);
}

// `maps` has the tensor map of A, and then that of B. An operand that does not `vary` serves the whole batch.
INLINE void produce(Stream *feed, Tiles tiles, long m, long n, int start, global const uchar *maps, bool a_varies, bool b_varies) {
  const uint bytes = (box_rows(false, m) * RAW_BOXES(false) + box_rows(true, n) * RAW_BOXES(true)) * BOX_ROW_BYTES;
  acquire_map(maps);
  acquire_map(maps + MAP_BYTES);
  FOR_OWN_TILES(tiles) {
    const int3 corner = corner_of(tiles, tile);
    _Pragma("unroll 1") for (int step = 0; step < feed->steps; step++) {
      local uchar *slot = claim_slot(feed, bytes);
      UNROLL for (int is_b = 0; is_b < 2; is_b++) {
        const int2 from = convert_int2(stored_at(is_b, is_b ? corner.y : corner.x, start + step * TILE_K));
        UNROLL for (int box = 0; box < RAW_BOXES(is_b); box++)
          tma_load(raw_tile(slot, is_b).base + box * RAW_ROWS(is_b) * BOX_ROW_BYTES, maps + is_b * MAP_BYTES,
                   from.y + box * (BOX_ROW_BYTES / RAW_BYTES), from.x, (is_b ? b_varies : a_varies) ? corner.z : 0, FULL_BARRIER(feed));
      }
    }
  }
}
