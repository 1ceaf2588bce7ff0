// float32 as the exact sum of three bfloat16, its "planes". The six largest of the nine products
// are added up. Each number is scaled up first, so that even a subnormal one loses nothing. What
// then overflows shows as Inf or NaN in the sums.

#define HEADROOM 0x1p24f

// The smallest products come first, since sums are truncated: planes 02, 11, 20, 01, 10, 00.
#define PLANE_OF_A(product) ((product) < 5 ? (product) % 3 : 0)
#define PLANE_OF_B(product) ((product) < 3 ? 2 - (product) : (product) == 3)

// Each plane of a pair is one word, and they are `apart` words from one another.
INLINE void split_pair(uint *planes, int apart, float2 pair) {
  float low = pair.x * HEADROOM, high = pair.y * HEADROOM;
  UNROLL for (int plane = 0; plane < 3; plane++) planes[plane * apart] = take_bfloat16(&low, &high);
}

// Where this lane's pairs of a fragment start.
INLINE Raw at_own_pair(Raw x) { return moved(x, LANE / 4, LANE % 4 * 2); }

// A warp's fragments of 8 or 16 lines by 16 k, as [plane][word].
INLINE void split_fragment(uint *planes, Raw x, int first_line, int lines, int first) {
  UNROLL for (int word = 0; word < lines / 4; word++)
    split_pair(planes + word, lines / 4, pair_at(at_own_pair(x), first_line + word % (lines / 8) * 8, first + word / (lines / 8) * 8));
}
