/* Runs laps for the walker, over the packets that make up nearly all trace. */
#ifndef DECODE_ETM_NATIVE_SPRINT_H
#define DECODE_ETM_NATIVE_SPRINT_H

#include "decode/etm/native/walker.h"

/*
 * Decodes atoms and plain addresses, and returns the first packet that it leaves to the general
 * path. That may be `at`, and is never beyond `end`. LAP_UNDERRUN bytes must come before `at`.
 */
const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end);

#endif
