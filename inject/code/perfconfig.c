#include "inject/code/perfconfig.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/protect.h"
#include "inject/code/text_file.h"

#define BLANKS " \t"

/* The syntax is git's. INI libraries take its indented lines for continuations, and keep quotes. */
struct config {
	const char *path, *home;
	bool in_buildid;
	char *dir;
};

/* Removes quotes, a comment and the blanks at the end. False if a quote is left open. */
static bool clean_value(char *value)
{
	char *to = value, *end = value;
	bool quoted = false;

	for (const char *at = value; *at && (quoted || !strchr("#;", *at)); at++) {
		if (*at == '"') {
			quoted = !quoted;
			continue;
		}
		if (*at == '\\' && (at[1] == '"' || at[1] == '\\'))
			at++;
		*to++ = *at;
		if (quoted || !strchr(BLANKS, *at))
			end = to;
	}
	*end = '\0';
	return !quoted;
}

static bool set_dir(struct config *config, char *after_key)
{
	const char *home = config->home;
	char *value = after_key + strspn(after_key, BLANKS);

	if (*value++ != '=')
		return false;
	value += strspn(value, BLANKS);
	if (!clean_value(value) || !*value)
		return false;
	free(config->dir);
	config->dir = home && strncmp(value, "~/", 2) == 0 ? xprintf("%s%s", home, value + 1)
							   : xstrdup(value);
	return true;
}

static bool parse_line(struct config *config, char *line)
{
	line += strspn(line, BLANKS);
	if (*line == '[') {
		config->in_buildid = strncasecmp(line, "[buildid]", strlen("[buildid]")) == 0;
		line = strchr(line, ']');
		if (!line)
			return false;
		line += 1 + strspn(line + 1, BLANKS);
	}
	if (config->in_buildid && strncasecmp(line, "dir", 3) == 0 &&
	    !isalnum((unsigned char)line[3]) && line[3] != '-' && line[3] != '_')
		return set_dir(config, line + 3);
	return !*line || strchr("#;", *line) || isalpha((unsigned char)*line);
}

static void visit_line(void *context, char *line)
{
	struct config *config = context;
	char *copy = xstrdup(line);

	if (!parse_line(config, copy))
		note("%s: this line is not understood: %.80s", config->path, line);
	free(copy);
}

static void read_config(struct config *config, const char *path)
{
	protect_path(path, "an input");
	config->path = path;
	config->in_buildid = false;
	if (!text_file_read(open_regular(path), path, visit_line, config) && errno == EACCES)
		note("%s: %s", path, strerror(errno));
}

char *perfconfig_buildid_dir(const char *only, const char *home)
{
	struct config config = { .home = home };

	read_config(&config, only ? only : "/etc/perfconfig");
	if (!only && home) {
		char *path = xprintf("%s/.perfconfig", home);

		read_config(&config, path);
		free(path);
	}
	return config.dir;
}
