VERSION := 0.1.0

BUILD      ?= build
PKG_CONFIG ?= pkg-config
CFLAGS     ?= -O2 -g

LIBRARIES := libopencsd libzstd libtraceevent libelf liblzma zlib
WARNINGS  := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wwrite-strings \
	     -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
DEFINES   := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DTRACEINJECT_VERSION='"$(VERSION)"'

library_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1)))

# WERROR=1 is for development; a newer compiler's warnings must not stop a user's build.
ALL_CFLAGS := -std=c11 -pthread -I. $(DEFINES) $(WARNINGS) $(if $(WERROR),-Werror) \
	      $(call library_cflags,$(LIBRARIES)) $(CPPFLAGS) $(CFLAGS)
# OpenCSD's pkg-config file names only the C++ library.
ALL_LDLIBS := -pthread -lopencsd_c_api $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) $(LDLIBS)

SOURCES := $(wildcard format/*.c decode/*.c decode/*/*.c inject/*.c inject/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean
all: $(BUILD)/traceinject

$(BUILD)/traceinject: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include tests/tests.mk
