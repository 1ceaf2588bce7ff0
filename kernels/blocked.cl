// New ideas: vector loads, and fetching the next tiles while these are multiplied.
//
// Like `ppt`, but everything moves in quads of four elements, and local memory holds two pairs of
// tiles. While one pair is multiplied, the next is on its way from global memory into registers,
// so a step needs one barrier and seldom waits for memory. Nothing depends on the size of a warp.
//
//   TILE_M, TILE_N, TILE_K   a work-group's tile of C, and its step along k
//   ITEM_M, ITEM_N           a work-item's elements, in quads that are spread over the tile
//   SLICES                   sets of items that share each step along k, so that a small tile
//                            still keeps a compute unit busy
//   ALIGNED_A, _B, _C        whether a matrix's stored rows are whole aligned quads
//
// A "line" is a row of A or a column of B, as in real_form.cl. In local memory both are [k][line].

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define SLICE_ITEMS (ITEMS_M * ITEMS_N)
#define SLICE_K (TILE_K / SLICES)
#define ITEMS (SLICE_ITEMS * SLICES)
#define QUADS(lines) (((lines) * TILE_K / 4 + ITEMS - 1) / ITEMS)  // that an item fetches in a step
#define PITCH(lines) ((lines) / 4 + 1)  // one more quad, so that a transposing store spreads over the banks
#define PAIR_QUADS (TILE_K * (PITCH(TILE_M) + PITCH(TILE_N)))
#define SLICE_QUADS ((SLICES - 1) * TILE_M * TILE_N / 4)
typedef VECTOR(4) quad;

// One operand. All but `origin`, `stride` and `count` are constants once this is inlined.
typedef struct {
  global const stored *origin;  // of the tile's first line
  long stride;
  int count;  // of the lines that exist from there on
  int lines;  // in a tile
  bool is_b, along_k, aligned;
} Operand;

// The (line, k) at which an item's q-th quad starts.
INLINE int2 quad_place(Operand x, int q) {
  const int index = get_local_id(0) + q * ITEMS;
  if (x.along_k) return (int2)(index / (TILE_K / 4), index % (TILE_K / 4) * 4);
  return (int2)(index % (x.lines / 4) * 4, index / (x.lines / 4));
}

INLINE bool has_quad(Operand x, int q) {
  return x.lines * TILE_K / 4 % ITEMS == 0 || get_local_id(0) + q * ITEMS < x.lines * TILE_K / 4;
}

// Lines past the edge repeat the last one: they only feed sums that are never stored. Along k,
// only the first step is `ragged`: it starts before the origin, and takes zeros there.
INLINE void fetch(quad *into, Operand x, int first, bool ragged) {
  UNROLL for (int q = 0; q < QUADS(x.lines); q++) {
    if (!has_quad(x, q)) continue;
    const int2 place = quad_place(x, q);
    const int i = first + place.y;
    const int line = min(place.x, x.count - (x.aligned && !x.along_k ? 4 : 1));
    global const stored *from = x.origin + place_of(x.is_b, x.along_k, x.stride, line, i);
    if (x.aligned) {
      into[q] = ragged && i < 0 ? (quad)0 : LOAD_ALIGNED(4, from);
      continue;
    }
    real values[4];
    UNROLL for (int j = 0; j < 4; j++) {
      const int deeper = x.along_k ? j : 0;
      const int further = x.along_k ? 0 : min(j, x.count - 1 - line);
      if (ragged && i + deeper < 0) values[j] = 0;
      else if (COMPLEX) values[j] = element_of(x.origin, x.is_b, x.along_k, x.stride, line + further, i + deeper);
      else values[j] = LOAD(from, deeper + further);
    }
    into[q] = (quad)(values[0], values[1], values[2], values[3]);
  }
}

INLINE void share(local quad *tile, Operand x, const quad *fetched) {
  UNROLL for (int q = 0; q < QUADS(x.lines); q++) {
    if (!has_quad(x, q)) continue;
    const int2 place = quad_place(x, q);
    const int pitch = 4 * PITCH(x.lines);
    local real *to = (local real *)tile + place.y * pitch + place.x;
    if (x.along_k) {
      to[0] = fetched[q].x;
      to[pitch] = fetched[q].y;
      to[2 * pitch] = fetched[q].z;
      to[3 * pitch] = fetched[q].w;
    } else {
      *(local quad *)to = fetched[q];
    }
  }
}

INLINE void multiply_tiles(quad sums[ITEM_M][ITEM_N / 4], local const quad *a, local const quad *b) {
  UNROLL for (int i = 0; i < SLICE_K; i++) {
    quad from_b[ITEM_N / 4];
    UNROLL for (int q = 0; q < ITEM_N / 4; q++) from_b[q] = b[i * PITCH(TILE_N) + q * ITEMS_N];
    UNROLL for (int p = 0; p < ITEM_M / 4; p++) {
      const quad from_a = a[i * PITCH(TILE_M) + p * ITEMS_M];
      const real scalars[4] = {from_a.x, from_a.y, from_a.z, from_a.w};
      UNROLL for (int r = 0; r < 4; r++)
        UNROLL for (int q = 0; q < ITEM_N / 4; q++) sums[4 * p + r][q] += scalars[r] * from_b[q];
    }
  }
}

// The other slices hand their sums to the first.
INLINE void add_slices(quad sums[ITEM_M][ITEM_N / 4], local quad *own, int slice) {
  const int count = ITEM_M * ITEM_N / 4;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slice) {
    UNROLL for (int i = 0; i < count; i++) own[((slice - 1) * count + i) * SLICE_ITEMS] = sums[i % ITEM_M][i / ITEM_M];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!slice) {
    for (int other = 0; other < SLICES - 1; other++)
      UNROLL for (int i = 0; i < count; i++) sums[i % ITEM_M][i / ITEM_M] += own[(other * count + i) * SLICE_ITEMS];
  }
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void blocked(GEMM_ARGUMENTS, SPLIT_K_ARGUMENTS) {
  local quad shared[2 * PAIR_QUADS > SLICE_QUADS ? 2 * PAIR_QUADS : SLICE_QUADS];
  const int tile_rows = (m + TILE_M - 1) / TILE_M;
  const int tile_columns = (n + TILE_N - 1) / TILE_N;
  SELECT_PRODUCT_OF_GROUP(tile_rows * tile_columns);
  const int2 tile = tile_of_group(tile_rows, tile_columns, 8);
  const long top = (long)tile.x * TILE_M;
  const long left = (long)tile.y * TILE_N;
  a += a_offset + place_of(false, !TRANS_A, a_stride, top, K_START);
  b += b_offset + place_of(true, TRANS_B, b_stride, left, K_START);
  const Operand from_a = {a, a_stride, m - top, TILE_M, false, !TRANS_A, ALIGNED_A};
  const Operand from_b = {b, b_stride, n - left, TILE_N, true, TRANS_B, ALIGNED_B};

  // Items are numbered down strips that are 8 wide, so that any run of neighbours covers a squarish
  // patch of C and reads few distinct quads.
  const int id = get_local_id(0) % SLICE_ITEMS;
  const int slice = SLICES > 1 ? get_local_id(0) / SLICE_ITEMS : 0;
  const int strip = ITEMS_N % 8 ? ITEMS_N : 8;
  const int x = id % strip + id / (strip * ITEMS_M) * strip;
  const int y = id / strip % ITEMS_M;

  quad sums[ITEM_M][ITEM_N / 4], next_a[QUADS(TILE_M)], next_b[QUADS(TILE_N)];
  UNROLL for (int r = 0; r < ITEM_M; r++)
    UNROLL for (int q = 0; q < ITEM_N / 4; q++) sums[r][q] = 0;

  const int depth = K_END - K_START;
  int first = (depth - 1) % TILE_K + 1 - TILE_K;
  fetch(next_a, from_a, first, true);
  fetch(next_b, from_b, first, true);
  for (int side = 0; first < depth; first += TILE_K, side ^= 1) {
    local quad *a_tile = shared + side * PAIR_QUADS;
    local quad *b_tile = a_tile + TILE_K * PITCH(TILE_M);
    share(a_tile, from_a, next_a);
    share(b_tile, from_b, next_b);
    if (first + TILE_K < depth) {  // before the barrier, or a compiler may sink the loads to their use
      fetch(next_a, from_a, first + TILE_K, false);
      fetch(next_b, from_b, first + TILE_K, false);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_tiles(sums, a_tile + slice * SLICE_K * PITCH(TILE_M) + y, b_tile + slice * SLICE_K * PITCH(TILE_N) + x);
  }
#if SLICES > 1
  add_slices(sums, shared + id, slice);
  if (slice) return;
#endif

  UNROLL for (int r = 0; r < ITEM_M; r++)
    UNROLL for (int q = 0; q < ITEM_N / 4; q++) EMIT_QUAD(top + (r / 4 * ITEMS_M + y) * 4 + r % 4, left + (q * ITEMS_N + x) * 4, sums[r][q]);
}
