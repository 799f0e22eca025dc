/* A64 instructions, as constants. A distance is in bytes, from the branch itself. */
#ifndef TESTS_RIG_A64_ASM_H
#define TESTS_RIG_A64_ASM_H

#include <stdint.h>

#define ASM_DISTANCE(bytes, bits) ((uint32_t)((int64_t)(bytes) / 4) & ((1U << (bits)) - 1))

#define ASM_NOP 0xd503201fU
#define ASM_LDR 0xf9400020U /* ldr x0, [x1] */
#define ASM_STR 0xf9000020U /* str x0, [x1] */
#define ASM_MRS 0xd5380000U /* mrs x0, midr_el1 */
#define ASM_MOV_X8(number) (0xd2800008U | (number) << 5)
#define ASM_MOV_SP(reg) (0x9100001fU | (reg) << 5)
#define ASM_SVC 0xd4000001U
#define ASM_HVC 0xd4000002U
#define ASM_BRK 0xd4200000U
#define ASM_WFI 0xd503207fU

/* Each of these takes an atom. */
#define ASM_ISB 0xd5033fdfU
#define ASM_B(distance) (0x14000000U | ASM_DISTANCE(distance, 26))
#define ASM_BL(distance) (0x94000000U | ASM_DISTANCE(distance, 26))
#define ASM_B_COND(condition, distance) \
	(0x54000000U | ASM_DISTANCE(distance, 19) << 5 | (condition))
#define ASM_B_EQ(distance) ASM_B_COND(0, distance)
#define ASM_B_NE(distance) ASM_B_COND(1, distance)
#define ASM_BC_NE(distance) (ASM_B_NE(distance) | 0x10)
#define ASM_CBZ(reg, distance) (0xb4000000U | ASM_DISTANCE(distance, 19) << 5 | (reg))
#define ASM_CBNZ(reg, distance) (0xb5000000U | ASM_DISTANCE(distance, 19) << 5 | (reg))
#define ASM_TBZ(reg, bit, distance) \
	(0x36000000U | (bit) << 19 | ASM_DISTANCE(distance, 14) << 5 | (reg))

/* Each of these takes an atom and an address. */
#define ASM_BR(reg) (0xd61f0000U | (reg) << 5)
#define ASM_BLR(reg) (0xd63f0000U | (reg) << 5)
#define ASM_BLRAAZ(reg) (0xd63f081fU | (reg) << 5)
#define ASM_RET 0xd65f03c0U
#define ASM_RETAA 0xd65f0bffU
#define ASM_ERET 0xd69f03e0U

#endif
