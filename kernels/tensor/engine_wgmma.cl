// Hopper's engine: a warp-group of four warps multiplies 64 rows by WARP_N columns with one
// instruction, in the background. B comes straight from local memory, and A from there or from registers.
//
// wgmma needs the target sm_90a, and the driver's OpenCL compiler knows only sm_90. So these
// instructions are written as comments; the host changes the target in the PTX, removes the
// "//90a" marks, and loads the result as a binary.
//
// The host spells out the operands, whose numbers depend on SUMS: ACCUMULATORS is "%0,%1,...",
// BIND(d) binds those, and INPUT_0 to INPUT_5 are the ones that follow.

// Where a slice of 16 k lies in local memory, in units of 16 bytes: its address, the step to the next
// 8 k or the next box at bit 16, and that to the next 8 rows of the layout at bit 32. Bit 62 is the
// 128-byte swizzle.
INLINE uint start_of(local const void *tile) { return (address_of(tile) & 0x3ffff) >> 4; }
INLINE ulong descriptor(uint start, int next, int down, bool swizzled) {
  return upsample((uint)(down / 16 | swizzled << 30), start + (next / 16 << 16));
}

// How far down the tile this warp-group is. They lie one below the other.
INLINE uint group_top(void) { return WARPS_M > 4 ? uniform((uint)ID / 128) * 64 : 0; }

// sums = a b, plus the old sums if `add`.
#define WGMMA_OF(type) \
  "//90a { .reg .pred p; setp.ne.b32 p, " INPUT_0 ", 0; wgmma.mma_async.sync.aligned." WGMMA_SHAPE ".f32." #type "." #type " {" ACCUMULATORS "}, "
#define MULTIPLY_TILES(type, sums, a, a_across, b, b_across, add) \
  asm volatile(WGMMA_OF(type) INPUT_1 ", " INPUT_2 ", p, 1, 1, " INPUT_3 ", " INPUT_4 "; }\n" \
               : BIND(sums) : "r"((int)(add)), "l"(a), "l"(b), "n"(a_across), "n"(b_across))
#define MULTIPLY_REGISTERS(type, sums, a, b, add) \
  asm volatile(WGMMA_OF(type) "{" INPUT_1 "," INPUT_2 "," INPUT_3 "," INPUT_4 "}, " INPUT_5 ", p, 1, 1, 0; }\n" \
               : BIND(sums) : "r"((int)(add)), "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "l"(b))

// These bracket a group of products. Wait for it, and then `settle` the sums before they are read.
INLINE void products_begin(void) { asm volatile("//90a wgmma.fence.sync.aligned;\n" ::: "memory"); }
INLINE void products_commit(void) { asm volatile("//90a wgmma.commit_group.sync.aligned;\n" ::: "memory"); }
#define PRODUCTS_WAIT(pending) asm volatile("//90a wgmma.wait_group.sync.aligned " #pending ";\n" ::: "memory")
INLINE void settle(float *sums) { asm volatile("" : BIND(sums) :: "memory"); }
