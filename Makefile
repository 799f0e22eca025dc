VERSION := 0.1.0

BUILD      ?= build
PKG_CONFIG ?= pkg-config
CFLAGS     ?= -O2 -g
INSTALL    ?= install

PREFIX        ?= /usr/local
BINDIR        ?= $(PREFIX)/bin
MANDIR        ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

LIBRARIES := libopencsd libzstd libtraceevent libelf liblzma zlib libminizip
# The scripts take Debian's package names from that list; pkg-config spells one of them otherwise.
MODULES   := $(LIBRARIES:libminizip=minizip)
WARNINGS  := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wwrite-strings \
	     -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
DEFINES   := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DTRACEINJECT_VERSION='"$(VERSION)"'

# Only the header is needed: the library is loaded at run time, if a server is configured.
# DEBUGINFOD=no builds without it.
DEBUGINFOD ?= $(shell $(PKG_CONFIG) --exists libdebuginfod && echo yes)
ifeq ($(DEBUGINFOD),yes)
DEFINES += -DHAVE_DEBUGINFOD
HEADERS_ONLY := libdebuginfod
endif

library_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1)))

# WERROR=1 is for development; a newer compiler's warnings must not stop a user's build.
ALL_CFLAGS := -std=c11 -pthread -I. $(DEFINES) $(WARNINGS) $(if $(WERROR),-Werror) \
	      $(call library_cflags,$(MODULES) $(HEADERS_ONLY)) $(CPPFLAGS) $(CFLAGS)
# OpenCSD's pkg-config file names only the C++ library.
ALL_LDLIBS := -pthread -lopencsd_c_api $(shell $(PKG_CONFIG) --libs $(MODULES)) -ldl $(LDLIBS)

SOURCES := $(wildcard base/*.c format/*.c decode/*.c decode/*/*.c decode/*/*/*.c \
		      inject/*.c inject/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean install uninstall deb
all: $(BUILD)/traceinject

$(BUILD)/traceinject: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

# The same objects make the command and the libraries. Hidden names are called directly.
$(OBJECTS): ALL_CFLAGS += -fPIC -fvisibility=hidden
$(OBJECTS): Makefile

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

install: all
	$(INSTALL) -D -m 755 $(BUILD)/traceinject "$(DESTDIR)$(BINDIR)/traceinject"
	$(INSTALL) -D -m 644 docs/traceinject.1 "$(DESTDIR)$(MANDIR)/man1/traceinject.1"
	$(INSTALL) -D -m 644 scripts/traceinject.bash "$(DESTDIR)$(COMPLETIONDIR)/traceinject"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/traceinject" "$(DESTDIR)$(MANDIR)/man1/traceinject.1" \
	      "$(DESTDIR)$(COMPLETIONDIR)/traceinject"

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/traceinject PREFIX=/usr
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

# `make tidy/format/reader.c` analyses one file with the flags of its build.
tidy/%: %
	@clang-tidy --quiet $< -- $(ALL_CFLAGS)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include tests/tests.mk
-include tests/fuzz/fuzz.mk
