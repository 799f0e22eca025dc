/* The parts of a sample's data_src word. */
#ifndef FORMAT_MEMORY_SOURCE_H
#define FORMAT_MEMORY_SOURCE_H

#include "format/abi.h"

#define MEM_NO_OPERATION BIT64(0)
#define MEM_LOAD BIT64(1)
#define MEM_STORE BIT64(2)

#define MEM_HIT BIT64(6)
#define MEM_MISS BIT64(7)

/* perf's tools read a level from either of two fields: a bit, or a number. */
#define MEM_LEVEL(bit, number) (BIT64(bit) | (uint64_t)(number) << 33)
#define MEM_NO_LEVEL MEM_LEVEL(5, 15)
#define MEM_L1 MEM_LEVEL(8, 1)
#define MEM_FILL_BUFFER MEM_LEVEL(9, 12)
#define MEM_L2 MEM_LEVEL(10, 2)
#define MEM_L3 MEM_LEVEL(11, 3)
#define MEM_LOCAL_RAM MEM_LEVEL(12, 13)
#define MEM_REMOTE_RAM MEM_LEVEL(13, 13)
#define MEM_OTHER_CLUSTER MEM_LEVEL(15, 3)
#define MEM_OTHER_SOCKET MEM_LEVEL(16, 11)
#define MEM_IO MEM_LEVEL(17, 10)

#define MEM_SNOOP_UNKNOWN BIT64(19)
#define MEM_SNOOP_NONE BIT64(20)
#define MEM_SNOOP_HIT BIT64(21)
#define MEM_SNOOP_MODIFIED BIT64(23)
#define MEM_SNOOP_BITS (UINT64_C(31) << 19)

#define MEM_TLB_HIT (BIT64(27) | BIT64(31))
#define MEM_TLB_MISS (BIT64(28) | BIT64(31))

#define MEM_REMOTE BIT64(37)
#define MEM_PEER BIT64(39)

#endif
