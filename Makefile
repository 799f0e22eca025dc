VERSION := 0.2.0
# It goes up only if a program built against the last release would break.
SONAME  := libtraceinject.so.0

BUILD      ?= build
PKG_CONFIG ?= pkg-config
CFLAGS     ?= -O2 -g
INSTALL    ?= install
PROTOC_C   ?= protoc-c
OBJCOPY    ?= $(shell $(CC) -print-prog-name=objcopy)

PREFIX        ?= /usr/local
BINDIR        ?= $(PREFIX)/bin
LIBDIR        ?= $(PREFIX)/lib
INCLUDEDIR    ?= $(PREFIX)/include
PKGCONFIGDIR  ?= $(LIBDIR)/pkgconfig
MANDIR        ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

LIBRARIES := libzstd libtraceevent libelf libdw liblzma zlib libminizip libprotobuf-c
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
ALL_CFLAGS := -std=c11 -pthread -I. -isystem $(BUILD)/generated $(DEFINES) $(WARNINGS) $(if $(WERROR),-Werror) \
	      $(call library_cflags,$(MODULES) $(HEADERS_ONLY)) $(CPPFLAGS) $(CFLAGS)
# OpenCSD and libiberty ship no pkg-config file. CPPFLAGS and LDFLAGS find them in other prefixes.
ALL_LDLIBS := -pthread -lopencsd_c_api -lopencsd $(shell $(PKG_CONFIG) --libs $(MODULES)) \
	      -liberty -ldl $(LDLIBS)

SOURCES := $(wildcard base/*.c format/*.c decode/*.c decode/*/*.c decode/*/*/*.c \
		      inject/*.c inject/*/*.c inject/*/*/*.c)
# protoc-c makes the code for pprof's messages.
PROTO   := inject/output/pprof/profile
PROTO_C := $(BUILD)/generated/$(PROTO).pb-c.c
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_C:.c=.o)
LIBRARY_OBJECTS := $(filter-out $(BUILD)/inject/cli/%,$(OBJECTS))
SHARED  := libtraceinject.so.$(VERSION)

.PHONY: all clean install uninstall deb
all: $(BUILD)/traceinject $(BUILD)/$(SHARED) $(BUILD)/libtraceinject.a

$(BUILD)/traceinject: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/$(SHARED): $(LIBRARY_OBJECTS) inject/api/traceinject.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) \
		-Wl,--version-script=inject/api/traceinject.map -o $@ $(LIBRARY_OBJECTS) $(ALL_LDLIBS)

# With -flto, gcc's partial link would give bytecode, whose names objcopy cannot change.
MACHINE_CODE = $(shell $(CC) -flinker-output=nolto-rel -E -x c /dev/null >/dev/null 2>&1 && \
		 echo -flinker-output=nolto-rel)

# It holds one object, so that all but the public names can be local.
$(BUILD)/libtraceinject.a: $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(MACHINE_CODE) -r -nostdlib -o $(@:.a=.o) $^
	$(OBJCOPY) --wildcard --keep-global-symbol='ti_*' $(@:.a=.o)
	rm -f $@
	$(AR) rcs $@ $(@:.a=.o)

# The same objects make the command and the libraries. Hidden names are called directly.
$(OBJECTS): ALL_CFLAGS += -fPIC -fvisibility=hidden
$(OBJECTS): Makefile

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(PROTO_C): $(PROTO).proto
	@mkdir -p $(@D)
	$(PROTOC_C) --c_out=$(BUILD)/generated $<

$(PROTO_C:.c=.o): $(PROTO_C)
	$(CC) $(ALL_CFLAGS) -c -o $@ $<

PPROF_SOURCES := $(filter $(dir $(PROTO))%,$(SOURCES))
$(PPROF_SOURCES:%.c=$(BUILD)/%.o) $(PPROF_SOURCES:%=tidy/%): $(PROTO_C)

below_prefix = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))

install: all
	$(INSTALL) -D -m 755 $(BUILD)/traceinject "$(DESTDIR)$(BINDIR)/traceinject"
	$(INSTALL) -D -m 644 docs/traceinject.1 "$(DESTDIR)$(MANDIR)/man1/traceinject.1"
	$(INSTALL) -D -m 644 scripts/traceinject.bash "$(DESTDIR)$(COMPLETIONDIR)/traceinject"
	$(INSTALL) -D -m 644 inject/traceinject.h "$(DESTDIR)$(INCLUDEDIR)/traceinject.h"
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/$(SHARED) $(BUILD)/libtraceinject.a
	ln -sf $(SHARED) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libtraceinject.so"
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(call below_prefix,$(LIBDIR))|' \
	    -e 's|@INCLUDEDIR@|$(call below_prefix,$(INCLUDEDIR))|' \
	    -e 's|@VERSION@|$(VERSION)|; s|@LIBS@|$(strip $(ALL_LDLIBS))|' \
	    inject/api/traceinject.pc.in | \
		$(INSTALL) -D -m 644 /dev/stdin "$(DESTDIR)$(PKGCONFIGDIR)/traceinject.pc"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/traceinject" "$(DESTDIR)$(MANDIR)/man1/traceinject.1" \
	      "$(DESTDIR)$(COMPLETIONDIR)/traceinject" "$(DESTDIR)$(INCLUDEDIR)/traceinject.h" \
	      "$(DESTDIR)$(PKGCONFIGDIR)/traceinject.pc" \
	      $(patsubst %,"$(DESTDIR)$(LIBDIR)/%",$(SHARED) $(SONAME) libtraceinject.so libtraceinject.a)

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/traceinject PREFIX=/usr \
		LIBDIR="/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)"
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

# `make tidy/format/reader.c` analyses one file with the flags of its build.
tidy/%: %
	@clang-tidy --quiet $< -- $(ALL_CFLAGS)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include tests/tests.mk
-include tests/fuzz/fuzz.mk
