/*
 * Nothing in a profile says who wrote it, so a folder of them keeps a checksum of each. The list is
 * also the lock that lets one run at a time write there.
 */
#ifndef INJECT_OUTPUT_PROFILE_RECEIPTS_H
#define INJECT_OUTPUT_PROFILE_RECEIPTS_H

#include "inject/output/consumer.h"

#define INDEX_HEADER "profile,path,build_id,instructions,spe_records\n"

struct receipts;

/* Fails unless the index at that path is absent or ours. */
MUST_CHECK int receipts_check_index(const char *path);

/* Waits for any other run, and removes the drafts of killed ones. Close it after publishing. */
struct receipts *receipts_open(const char *folder);
void receipts_close(struct receipts *receipts);

/* Fails unless the profile at that path is absent or ours. */
MUST_CHECK int receipts_check(struct receipts *receipts, const char *path);

/* For a finished draft. Save them before publishing, so that a kill leaves no profile unknown. */
void receipts_add(struct receipts *receipts, const char *path, const char *draft);
MUST_CHECK int receipts_save(const struct receipts *receipts);

#endif
