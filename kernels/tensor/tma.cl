// Hopper's TMA, the tensor memory accelerator, moves boxes between a matrix and local memory if its
// stored rows start at multiples of 16 bytes. Past the edges it loads zeros and stores nothing.
// raw.cl has a box's layout.
//
// It finds the matrix through a tensor map in global memory. OpenCL's host knows no addresses, so
// each work-group writes its own. A batch is a third dimension of the map.

#define MAP_BYTES 128

// The stored shape of a matrix, in elements of `bytes`.
typedef struct {
  global const void *origin;
  int bytes;
  long rows, columns, stride, products, step;
} Stored;

#define SET_FIELD(field, width, place, value) \
  asm volatile("//90a tensormap.replace.tile." field ".shared::cta.b1024." width " [%0], " place ";\n" :: "r"(address_of(map)), value : "memory")

// For a whole warp.
INLINE void draft_map(local uint *map, Stored x, int box_rows) {
  map[LANE] = 0;
  sync_warp();
  if (LANE == 0) {
    SET_FIELD("global_address", "b64", "%1", "l"(x.origin));
    SET_FIELD("rank", "b32", "%1", "n"(2));  // less one
    SET_FIELD("global_dim", "b32", "0, %1", "r"((uint)x.columns));
    SET_FIELD("global_dim", "b32", "1, %1", "r"((uint)x.rows));
    SET_FIELD("global_dim", "b32", "2, %1", "r"((uint)(x.step ? x.products : 1)));
    SET_FIELD("global_stride", "b64", "0, %1", "l"(x.stride * x.bytes));
    SET_FIELD("global_stride", "b64", "1, %1", "l"(max(x.step * x.bytes, 16l)));
    SET_FIELD("box_dim", "b32", "0, %1", "r"(BOX_ROW_BYTES / x.bytes));
    SET_FIELD("box_dim", "b32", "1, %1", "r"(box_rows));
    SET_FIELD("box_dim", "b32", "2, %1", "r"(1));
    SET_FIELD("element_stride", "b32", "0, %1", "r"(1));
    SET_FIELD("element_stride", "b32", "1, %1", "r"(1));
    SET_FIELD("element_stride", "b32", "2, %1", "r"(1));
    if (x.bytes == 2) SET_FIELD("elemtype", "b32", "%1", "n"(1));  // only the size matters
    else if (x.bytes == 4) SET_FIELD("elemtype", "b32", "%1", "n"(2));
    else SET_FIELD("elemtype", "b32", "%1", "n"(4));
    SET_FIELD("swizzle_mode", "b32", "%1", "n"(3));  // by 128 bytes
  }
  sync_warp();
}

// For a whole warp.
INLINE void write_map(global uchar *map, local const uint *draft) {
  asm volatile("//90a tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;\n"
               :: "l"(map), "r"(address_of(draft)) : "memory");
}

INLINE void stores_commit(void) { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
// Until all but `pending` groups of stores have read their local memory.
#define STORES_WAIT(pending) asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(pending) : "memory")

// Before an item first uses a map. The wait keeps its next command behind the fence.
INLINE void acquire_map(global const uchar *map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
  stores_commit();
  STORES_WAIT(0);
}

INLINE void tma_load(local void *to, global const uchar *map, int column, int row, int product, uint full) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
               :: "r"(address_of(to)), "l"(map), "r"(column), "r"(row), "r"(product), "r"(full) : "memory");
}

INLINE void tma_store(global const uchar *map, int column, int row, int product, local const void *from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               :: "l"(map), "r"(column), "r"(row), "r"(product), "r"(address_of(from)) : "memory");
}
