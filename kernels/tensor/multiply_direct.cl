// One launch that reads each operand where it lies, however it is aligned. Products that are
// bound by memory or by latency have no time for more. On the way, float32 is split into bfloat16
// or, with IN_FLOAT64, widened.

#if BITS != 32
#define PLANES_BYTES 0
#endif

// On Hopper, a static array may pass the 48 KB that the driver reports; a `local` argument may not.
typedef struct {
  uint4 ring[MAX(COPIER_BYTES + PLANES_BYTES, PASS_BYTES) / 16];
  uint word;
} Memory;

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void multiply(GEMM_ARGUMENTS, long part_depth, global uchar *scratch, long batch) {
  local Memory memory __attribute__((aligned(128)));
  const uint tile = get_group_id(0);
  const int3 corner = corner_of(tiles_of(m, n, batch), tile);
  Copier copier = COPIER(memory.ring, corner);
#if BITS == 16
  Loose held[2 * HELD_RUNS];
  copier.held = held;
#endif
  follow_last_kernel();
  copier_start(&copier);
  begin_passes(scratch, tile);

  real sums[SUMS];
#if BITS == 32
  if (IN_FLOAT64 || !bfloat16_form(sums, &copier, memory.ring + COPIER_BYTES / 16, &memory.word)) {
    if (!IN_FLOAT64) copier_start(&copier);
    float64_form(sums, &copier);
  }
#else
  ZERO(sums);
  FOR_OWN_SLICES(copier, &copier, 16, multiply_native(sums, a, b, first))
  MEET(ITEMS);
#endif
  FOR_EACH_PASS((local real *)memory.ring, sums, );
}
