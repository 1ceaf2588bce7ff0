// With PAIRS, a launch under CUDA makes clusters of two work-groups, which can reach each other's
// local memory. OpenCL's driver makes none, and then each is alone.

INLINE int cluster_size(void) {
  int size = 1;
  if (PAIRS) asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
}

INLINE int cluster_rank(void) { return get_group_id(0) & (cluster_size() - 1); }

// A barrier for all items of the cluster.
INLINE void cluster_meet(void) {
  if (cluster_size() > 1) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  else barrier(CLK_LOCAL_MEM_FENCE);
}

// One lane arrives at this mbarrier in each work-group of the cluster.
INLINE void arrive_in_cluster(uint at) {
  if (cluster_size() == 1) {
    if (LANE == 0) mbarrier_arrive(at);
  } else if (LANE < 2) {
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                 :: "r"(at), "r"(LANE) : "memory");
  }
}
