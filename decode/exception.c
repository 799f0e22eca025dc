#include "decode/exception.h"

#include <stdint.h>

enum exception_type exception_from_v4(unsigned number)
{
	static const uint8_t types[16] = {
		[1] = EXCEPTION_DEBUG_HALT,
		[2] = EXCEPTION_CALL,
		[3] = EXCEPTION_TRAP,
		[4] = EXCEPTION_SYSTEM_ERROR,
		[6] = EXCEPTION_DEBUG_INSTRUCTION,
		[7] = EXCEPTION_DEBUG_DATA,
		[10] = EXCEPTION_ALIGNMENT,
		[11] = EXCEPTION_INSTRUCTION_FAULT,
		[12] = EXCEPTION_DATA_FAULT,
		[14] = EXCEPTION_IRQ,
		[15] = EXCEPTION_FIQ,
	};

	return number < sizeof(types) ? types[number] : EXCEPTION_OTHER;
}

enum exception_type exception_from_v3(unsigned number)
{
	enum {
		HALT = 1,
		SMC = 2,
		HYP = 3,
		ASYNC_ABORT = 4,
		UNDEFINED = 9,
		SVC = 10
	};

	switch (number) {
	case SMC:
	case SVC:
		return EXCEPTION_CALL;
	case HYP:
	case UNDEFINED:
		return EXCEPTION_TRAP;
	default: /* ETMv4 kept these numbers */
		return number == HALT || number == ASYNC_ABORT || number > SVC
			       ? exception_from_v4(number)
			       : EXCEPTION_OTHER;
	}
}
