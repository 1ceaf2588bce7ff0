// A step of A and one of B in a slot of local memory, "raw" as they are stored, and in that direction.
//
// Against bank conflicts, a tile is cut into boxes with rows of 128 bytes, and those have the
// 128-byte swizzle: it is what the TMA writes and wgmma reads. Where rows are too short for that,
// and nothing needs it, they are padded instead.

#define BOX_ROW_BYTES 128
#define RAW_BYTES (BITS / 8)

// The stored shape of a tile. That of complex numbers is not the shape of their real form.
#define LINES(is_b) ((is_b) ? TILE_N : TILE_M)
#define ALONG(is_b) ((is_b) ? ALONG_B : ALONG_A)
#define RAW_ROWS(is_b) ((ALONG(is_b) ? LINES(is_b) : TILE_K) / ((is_b) || !ALONG(is_b) ? COMPONENTS : 1))
#define RAW_WIDTH(is_b) (ALONG(is_b) ? TILE_K : LINES(is_b) * ((is_b) ? 1 : COMPONENTS))

#define IS_SWIZZLED(is_b) (WGMMA || COMPLEX || BITS == 64 || RAW_WIDTH(is_b) * RAW_BYTES % BOX_ROW_BYTES == 0)
#define RAW_BOXES(is_b) CEIL_DIV(RAW_WIDTH(is_b) * RAW_BYTES, BOX_ROW_BYTES)
#define RAW_PITCH(is_b) (RAW_BYTES * (ALONG(is_b) ? TILE_K + 8 : (LINES(is_b) / PIECE | 1) * PIECE))
#define RAW_TILE_BYTES(is_b) (RAW_ROWS(is_b) * (IS_SWIZZLED(is_b) ? RAW_BOXES(is_b) * BOX_ROW_BYTES : RAW_PITCH(is_b)))
#define RAW_SLOT_BYTES (CEIL_DIV(RAW_TILE_BYTES(false), 128) * 128 + CEIL_DIV(RAW_TILE_BYTES(true), 128) * 128)

// The stored row and column of element i of a line.
INLINE long2 stored_at(bool is_b, long line, long i) {
  const long column = place_of(is_b, ALONG(is_b), 0, line, i);
  return (long2)(place_of(is_b, ALONG(is_b), 1, line, i) - column, column);
}

// A place in a tile. Moves combine by XOR within the swizzle's pattern and add up beyond it. So an
// item moves to its own place once, and the constants that follow end up in the instructions.
typedef struct {
  bool is_b;
  local uchar *base;
  uint mixed;
  int line, i;  // for the signs of the real form
} Raw;

INLINE Raw raw_tile(local uchar *slot, bool is_b) {
  const Raw x = {is_b, slot + is_b * CEIL_DIV(RAW_TILE_BYTES(false), 128) * 128, 0, 0, 0};
  return x;
}

INLINE Raw moved_as_stored(Raw x, uint row, uint column) {
  const uint byte = column * RAW_BYTES;
  if (IS_SWIZZLED(x.is_b)) {
    x.base += (row / 8 * 8 + byte / BOX_ROW_BYTES * RAW_ROWS(x.is_b)) * BOX_ROW_BYTES;
    x.mixed ^= row % 8 * (BOX_ROW_BYTES + 16) ^ byte % BOX_ROW_BYTES;
  } else {
    x.base += row * RAW_PITCH(x.is_b) + byte;
  }
  return x;
}

INLINE Raw moved(Raw x, int line, int i) {
  x.line ^= line;
  x.i ^= i;
  return moved_as_stored(x, stored_at(x.is_b, line, i).x, stored_at(x.is_b, line, i).y);
}

INLINE local raw *address_in_tile(Raw x) { return (local raw *)(x.base + x.mixed); }
INLINE local raw *raw_at(Raw x, int line, int i) { return address_in_tile(moved(x, line, i)); }

#if BITS > 16

INLINE real value_in_tile(Raw x, int line, int i) { return *raw_at(x, line, i) * sign_of(x.is_b, x.line ^ line, x.i ^ i); }

// Elements i and i + 1 of a line, at an even place along k.
INLINE VECTOR(2) pair_at(Raw x, int line, int i) {
  if (ALONG(x.is_b) && !(COMPLEX && x.is_b)) return *(local const VECTOR(2) *)raw_at(x, line, i);
  return (VECTOR(2))(value_in_tile(x, line, i), value_in_tile(x, line, i + 1));
}

#endif

// A feed fills a ring of such slots. Its functions start with its `name`:
//   _await     waits for the next step, and returns its slot
//   _refill    after that: starts to fetch a later one
//   _release   this warp has no more use for the step
//
// This runs `action` for each of this warp's slices of each step. They are `depth` deep, and lie at
// `first` in `a` and `b`, which start at the warp's own lines.
#define FOR_OWN_SLICES(name, feed, depth, action) \
  _Pragma("unroll 1") for (int step = 0; step < (feed)->steps; step++) { \
    local uchar *slot = name##_await(feed, step); \
    name##_refill(feed, step); \
    const Raw a = moved(raw_tile(slot, false), WARP_TOP, OWN_SLICE * (depth)); \
    const Raw b = moved(raw_tile(slot, true), WARP_LEFT, OWN_SLICE * (depth)); \
    UNROLL for (int first = 0; first < TILE_K; first += SLICES * (depth)) action; \
    name##_release(feed); \
  }
