// Split-k in one launch. Each work-group leaves its partial sums in scratch memory and counts itself
// in, and the last to arrive adds them up in a fixed order. So nobody waits, and the result is the
// same in every run. With many parts, that goes up a tree.
//
// Scratch memory starts with any contents. So a counter is valid only while its upper bits are TAG:
// each work-group sees to that as it begins, and the last to arrive takes the tag away again.

#define TAG 0x7ff4e3b9a6d10000ul  // a signalling NaN, which no arithmetic makes
#define COUNT_MASK 0xfffful
#define FAN_IN(bytes) ((bytes) > 16384 ? 8 : 16)

// A tile's scratch memory has a counter for each part, and then `bytes` for each.
typedef struct {
  global uchar *scratch;
  int bytes;
} Parts;

#define PARTS ((int)get_num_groups(1))
#define COUNTER_BYTES (CEIL_DIV(PARTS, 16) * 128)

INLINE Parts parts_of(global uchar *scratch, long tile, int bytes) {
  const Parts parts = {scratch + tile * (COUNTER_BYTES + (long)PARTS * bytes), bytes};
  return parts;
}

// Our node of the tree at the level whose members are `apart`. It takes its second member's counter.
INLINE int first_member(Parts parts, int apart) { return get_group_id(1) & -(apart * FAN_IN(parts.bytes)); }
INLINE global ulong *counter_of(Parts parts, int apart) { return (global ulong *)parts.scratch + first_member(parts, apart) + apart; }

INLINE void begin_parts(Parts parts) {
  if (ID != ITEMS - 1) return;
  for (int apart = 1; apart < PARTS; apart *= FAN_IN(parts.bytes)) {
    if (first_member(parts, apart) + apart >= PARTS) continue;
    const ulong found = *(volatile global ulong *)counter_of(parts, apart);
    if ((found & ~COUNT_MASK) != TAG) replace_if(counter_of(parts, apart), found, TAG);
  }
}

// What moves in 16 bytes.
#if BITS == 64
#define BUNCH 2
#else
#define BUNCH 4
#endif
typedef VECTOR(BUNCH) bunch;
#define AS_BUNCH JOIN(as_, VECTOR(BUNCH))

// Whether this work-group is the last, in which case each item's `count` values are the totals.
// An item whose values are not `wanted` only keeps step.
INLINE bool join_parts(bunch *values, int count, bool wanted, Parts parts, local uint *is_last) {
  global uint4 *partials = (global uint4 *)(parts.scratch + COUNTER_BYTES) + ID;
  for (int apart = 1; apart < PARTS; apart *= FAN_IN(parts.bytes)) {
    const int first = first_member(parts, apart);
    const int members = min(CEIL_DIV(PARTS - first, apart), FAN_IN(parts.bytes));
    if (members == 1) continue;
    global uint4 *own = partials + (long)(get_group_id(1) & -apart) * count * ITEMS;
    UNROLL for (int i = 0; i < count; i++)
      if (wanted) own[i * ITEMS] = as_uint4(values[i]);
    MEET(ITEMS);
    if (ID == ITEMS - 1) {
      *is_last = count_in(counter_of(parts, apart)) == TAG + members - 1;
      if (*is_last) *counter_of(parts, apart) = 0;
    }
    MEET(ITEMS);
    if (!*is_last) return false;

    // Several members at a time keep about 16 loads in flight.
    const int together = MAX(MIN(16 / count, 8), 1);
    UNROLL for (int i = 0; i < count; i++) values[i] = 0;
    _Pragma("unroll 1") for (int member = 0; wanted && member < members; member += together)
      UNROLL for (int j = 0; j < together; j++) {
        global const uint4 *from = partials + (long)(first + min(member + j, members - 1) * apart) * count * ITEMS;
        UNROLL for (int i = 0; i < count; i++) {
          const bunch partial = AS_BUNCH(load_fresh(from + i * ITEMS));
          values[i] += member + j < members ? partial : (bunch)0;
        }
      }
  }
  return true;
}
