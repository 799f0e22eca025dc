/* What an input may claim before it is refused. docs/limits.md repeats these. */
#ifndef FORMAT_LIMITS_H
#define FORMAT_LIMITS_H

enum {
	LIMIT_CPUS = 16384,
	LIMIT_EVENTS = 16384,
	LIMIT_EVENT_IDS = 1 << 24, /* in all events together */
	LIMIT_ATTR_SIZE = 4096,
	LIMIT_FEATURE_BYTES = 1 << 30, /* in all features together */
	LIMIT_ZSTD_WINDOW_LOG = 27,
	LIMIT_XZ_MEMORY = 1 << 28,
	LIMIT_PACKED_TRACE_BYTES = 1 << 30, /* of one compressed AUXTRACE record, unpacked */
	LIMIT_MODULE_BYTES = 1 << 29,	    /* unpacked */
	LIMIT_SIDE_FILE_BYTES = 1 << 28,
};

#endif
