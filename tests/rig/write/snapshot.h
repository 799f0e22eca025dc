/* Wraps one of OpenCSD's trace snapshots in a perf.data. */
#ifndef TESTS_RIG_WRITE_SNAPSHOT_H
#define TESTS_RIG_WRITE_SNAPSHOT_H

enum {
	SNAPSHOT_MAX_CPUS = 16
};

struct snapshot {
	unsigned cpus;
	unsigned trace_ids[SNAPSHOT_MAX_CPUS];
};

/*
 * Writes perf.data with the buffer that trc_pkt_lister decodes, a CPU for each core that feeds
 * it, and the memory dumps as the mappings of one process.
 *
 * The context ID and VMID bits of TRCCONFIGR are cleared. They change no packet, but these traces
 * have no threads for the IDs to name, and with VMIDs EL1 would be a guest.
 */
struct snapshot snapshot_to_perf_data(const char *folder);

#endif
