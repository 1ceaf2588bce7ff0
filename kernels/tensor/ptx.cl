// The small pieces of PTX that OpenCL C has no words for. They need compute capability 8.0.

#define WARP 32

INLINE uint address_of(local const void *pointer) { return (uint)(size_t)pointer; }

// These round two floats to 16 bits each, and leave in the floats what the rounding lost.
INLINE uint take_float16(float *low, float *high) {
  uint pair;
  float taken_low, taken_high;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(*high), "f"(*low));
  asm("{ .reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(taken_low), "=f"(taken_high) : "r"(pair));
  *low -= taken_low;
  *high -= taken_high;
  return pair;
}

INLINE uint take_bfloat16(float *low, float *high) {
  uint pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(*high), "f"(*low));
  *low -= as_float(pair << 16);
  *high -= as_float(pair & 0xffff0000u);
  return pair;
}

INLINE uint warp_max(uint value) {
  asm volatile("redux.sync.max.u32 %0, %0, 0xffffffff;" : "+r"(value));
  return value;
}

INLINE uint warp_sum(uint value) {
  asm volatile("redux.sync.add.u32 %0, %0, 0xffffffff;" : "+r"(value));
  return value;
}

INLINE uint warp_or(uint value) {
  asm volatile("redux.sync.or.b32 %0, %0, 0xffffffff;" : "+r"(value));
  return value;
}

INLINE double warp_total(double value) {
  UNROLL for (int distance = 1; distance < WARP; distance *= 2) {
    uint low = as_uint2(value).x, high = as_uint2(value).y;
    asm volatile("shfl.sync.bfly.b32 %0, %0, %2, 31, 0xffffffff; shfl.sync.bfly.b32 %1, %1, %2, 31, 0xffffffff;"
                 : "+r"(low), "+r"(high) : "r"(distance));
    value += as_double((uint2)(low, high));
  }
  return value;
}

// Tells the compiler that a whole warp agrees on it.
INLINE uint uniform(uint value) {
  asm("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
  return value;
}

INLINE int own_warp(void) { return uniform((uint)get_local_id(0) / WARP); }

// What follows from it is then worked out again, and takes no registers until that.
INLINE uint forgotten(uint value) {
  asm volatile("" : "+r"(value));
  return value;
}

// A barrier for the first `items` of the work-group.
#define MEET(items) asm volatile("bar.sync 1, %0;" :: "n"(items) : "memory")

// The same, which also says whether `flag` holds for any of them. Only a stand-in needs a `word` of local memory.
#define MEET_ANY(items, flag, word) meet_any(items, flag)
INLINE bool meet_any(int items, bool flag) {
  uint any = flag;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; bar.red.or.pred p, 1, %1, p; selp.b32 %0, 1, 0, p; }" : "+r"(any) : "r"(items) : "memory");
  return any;
}

INLINE void sync_warp(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

// Copies 4, 8 or 16 bytes in the background. Unless they are `wanted`, it reads nothing and stores zeros.
#define COPY_ASYNC(cache, bytes) \
  asm volatile("{ .reg .pred p; setp.eq.b32 p, %2, 0; cp.async." cache ".shared.global.L2::128B [%0], [%1], " #bytes ", p; }" \
               :: "r"(address_of(to)), "l"(from), "r"((int)wanted) : "memory")
INLINE void copy_async(local void *to, global const void *from, int bytes, bool wanted) {
  if (bytes == 16) COPY_ASYNC("cg", 16);
  else if (bytes == 8) COPY_ASYNC("ca", 8);
  else COPY_ASYNC("ca", 4);
}
INLINE void copies_commit(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define COPIES_WAIT(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// Adds 1. Whoever comes later sees all that this work-group wrote before its last barrier.
INLINE ulong count_in(global ulong *counter) {
  ulong before;
  asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;" : "=l"(before) : "l"(counter) : "memory");
  return before;
}

INLINE void replace_if(global ulong *counter, ulong expected, ulong value) {
  asm volatile("{ .reg .b64 old; atom.global.cas.b64 old, [%0], %1, %2; }" :: "l"(counter), "l"(expected), "l"(value) : "memory");
}

// Past the L1 cache, for what another work-group of this launch wrote.
INLINE uint4 load_fresh(global const uint4 *from) {
  uint x, y, z, w;
  asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(from));
  return (uint4)(x, y, z, w);
}

// After ordinary stores to local memory that wgmma or the TMA is to read, and before the barrier.
INLINE void publish(void) {
#if HOPPER
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}
