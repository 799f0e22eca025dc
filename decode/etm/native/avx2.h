/* For code that has a faster twin on x86-64, chosen at run time. */
#ifndef DECODE_ETM_NATIVE_AVX2_H
#define DECODE_ETM_NATIVE_AVX2_H

#include <stdbool.h>

#ifdef __x86_64__

#include <immintrin.h>

/* Marks a function that may run only if has_avx2(). */
#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

static inline bool has_avx2(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

#endif

#endif
