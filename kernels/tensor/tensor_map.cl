// Hopper's copy engine can cut tiles out of a float16 matrix itself, with zeros past the edges, if
// its stored rows start at multiples of 16 bytes. Such an operand is MAPPED and not packed: its
// scratch memory gets only the 128 bytes that describe it. Lines along k arrive in the layout of
// layout.cl. Lines across k arrive in boxes of 64 lines, as [k][line] with the same shuffle.

#define BOX_BYTES (TILE_BYTES / 2)
#define SET_FIELD(field, width, place, value) \
  asm volatile("//90a tensormap.replace.tile." field ".global.b1024." width " [%0], " place ";\n" :: "l"(map), value : "memory")

INLINE void describe(global uchar *map, Operand x, long lines, long k) {
  if (get_local_id(0) || get_group_id(1)) return;
  for (int i = 0; i < 8; i++) ((global uint4 *)map)[i] = 0;
  SET_FIELD("global_address", "b64", "%1", "l"(x.origin));
  SET_FIELD("rank", "b32", "%1", "n"(2 - 1));
  SET_FIELD("global_dim", "b32", "0, %1", "r"((uint)(x.along_k ? k : lines)));
  SET_FIELD("global_dim", "b32", "1, %1", "r"((uint)(x.along_k ? lines : k)));
  SET_FIELD("global_stride", "b64", "0, %1", "l"(x.stride * 2));
  SET_FIELD("box_dim", "b32", "0, %1", "r"(64));
  SET_FIELD("box_dim", "b32", "1, %1", "r"(x.along_k ? BLOCK : STAGE_DEPTH));
  SET_FIELD("element_stride", "b32", "0, %1", "r"(1));
  SET_FIELD("element_stride", "b32", "1, %1", "r"(1));
  SET_FIELD("elemtype", "b32", "%1", "n"(6));      // float16
  SET_FIELD("swizzle_mode", "b32", "%1", "n"(3));  // by 128 bytes
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
}

INLINE void acquire_map(global const uchar *map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
}

INLINE void copy_mapped(uint to, global const uchar *map, bool along_k, int line, int first, uint full) {
  UNROLL for (int box = 0; box < (along_k ? 1 : 2); box++)
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 :: "r"(to + box * BOX_BYTES), "l"(map), "r"(along_k ? first : line + 64 * box), "r"(along_k ? line : first), "r"(full)
                 : "memory");
}
