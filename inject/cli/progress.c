#include "inject/cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/stopwatch.h"

#define FULL_BAR "===================="
#define QUIET_SECONDS 0.5
#define UPDATE_SECONDS 0.2

void progress_start(struct progress *progress, bool wanted)
{
	*progress = (struct progress){ .enabled = wanted && isatty(STDERR_FILENO),
				       .start = stopwatch_now() };
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
	double elapsed = progress->enabled ? stopwatch_now() - progress->start : 0;
	double rate, left, share;

	if (elapsed < QUIET_SECONDS || elapsed < progress->last_shown + UPDATE_SECONDS || !done)
		return;
	progress->last_shown = elapsed;
	progress->shown = true;
	rate = (double)done / elapsed;
	if (!total) {
		fprintf(stderr, "\r\033[K%.1f MB read, %.1f MB/s", (double)done / 1e6, rate / 1e6);
		return;
	}
	left = done < total ? (double)(total - done) : 0;
	share = 1 - left / (double)total;
	fprintf(stderr, "\r\033[K[%-*.*s] %3.0f%% of %.1f MB, %.1f MB/s, %.0f s left",
		(int)strlen(FULL_BAR), (int)(share * (double)strlen(FULL_BAR)), FULL_BAR,
		100 * share, (double)total / 1e6, rate / 1e6, left / rate);
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}
