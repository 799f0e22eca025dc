#include <stdlib.h>

#include "base/error.h"
#include "inject/code/perfconfig.h"
#include "tests/rig/test.h"

static const char *dir_from(const char *text)
{
	rig_write_text("config", text);
	return rig_keep(perfconfig_buildid_dir("config", getenv("HOME")));
}

static const char *const spellings[] = {
	"[buildid]\n\tdir = /my cache\n",
	"\357\273\277[buildid]\r\n\tdir = /my cache\r\n",
	"[buildid]\rdir=/my cache",
	"# note\n[BuildId] Dir = /my cache  ; note\n",
	"[buildid]\ndir = /old\ndirs = /no\ndir = \"/my cache\" # note\n[other]\ndir = /no\n",
};

TEST_LOOP(perfconfig, is_read_however_it_is_written, COUNT_OF(spellings))
{
	ck_assert_str_eq(dir_from(spellings[iteration]), "/my cache");
	ck_assert_ptr_null(note_at(0));
}

TEST(perfconfig, quotes_keep_what_would_start_a_comment)
{
	ck_assert_str_eq(dir_from("[buildid]\ndir = \"/a#b;\\\"c \""), "/a#b;\"c ");
}

TEST(perfconfig, a_tilde_is_the_home_folder)
{
	ck_assert_str_eq(dir_from("[buildid]\ndir = ~/cache"),
			 rig_format("%s/cache", getenv("HOME")));
}

static const char *const broken[] = { "[buildid\ndir = /a", "[buildid]\ndir = \"/a",
				      "[buildid]\ndir: /a", "[buildid]\ndir" };

TEST_LOOP(perfconfig, a_line_that_is_not_understood_is_shown, COUNT_OF(broken))
{
	ck_assert_ptr_null(dir_from(broken[iteration]));
	ck_assert_ptr_nonnull(note_at(0));
	assert_contains(note_at(0), "config: this line is not understood: ");
}
