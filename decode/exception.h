/* The kinds of exception, from the numbers that trace gives them. */
#ifndef DECODE_EXCEPTION_H
#define DECODE_EXCEPTION_H

enum exception_type {
	EXCEPTION_OTHER,
	EXCEPTION_CALL,
	EXCEPTION_TRAP,
	EXCEPTION_IRQ,
	EXCEPTION_FIQ,
	EXCEPTION_SYSTEM_ERROR,
	EXCEPTION_ALIGNMENT,
	EXCEPTION_INSTRUCTION_FAULT,
	EXCEPTION_DATA_FAULT,
	EXCEPTION_DEBUG_HALT,
	EXCEPTION_DEBUG_INSTRUCTION,
	EXCEPTION_DEBUG_DATA,
	EXCEPTION_TYPE_COUNT,
};

enum exception_type exception_from_v4(unsigned number);
enum exception_type exception_from_v3(unsigned number);

#endif
