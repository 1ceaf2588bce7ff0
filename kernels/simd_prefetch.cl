// Prefetching into a CPU's L2 cache. Any address will do, since nothing is read.
//
//   PREFETCH  whether the compiler is known to take __builtin_prefetch

// OpenCL's own prefetch() does nothing on PoCL.
#if PREFETCH
#define FETCH_FAR(pointer) __builtin_prefetch((const void *)(size_t)(pointer), 0, 2)
#else
#define FETCH_FAR(pointer)
#endif
#define LINE (512 / BITS)  // reals in a cache line, as they are stored

// The place that is `ahead` of place i in a stream of `length`, whose sequel starts at `next`.
INLINE long further_on(long i, long ahead, long length, long next) { return i + ahead < length ? i + ahead : i + ahead - length + next; }
