# The tests. Every rule works by wildcard, so a new file needs no edit here.

CROSS_CC ?= aarch64-linux-gnu-gcc

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))

RIG          := $(BUILD)/tests/librig.a
RIG_OBJECTS  := $(call objects_of,tests/rig/*.c tests/rig/*/*.c)
TOOL_OBJECTS := $(call objects_of,tests/tools/*.c)
UNIT_OBJECTS := $(call objects_of,tests/main.c tests/base/*.c tests/format/*.c \
				  tests/decode/*.c tests/inject/*.c tests/library/*.c)
# Kept apart, because $(BUILD)/tests/e2e is the name of the executable.
E2E_OBJECTS  := $(BUILD)/tests/main.o \
		$(patsubst tests/e2e/%.c,$(BUILD)/tests/e2e-objects/%.o,$(wildcard tests/e2e/*.c))
TEST_TOOLS   := $(patsubst $(BUILD)/tests/tools/%.o,$(BUILD)/tests/%,$(TOOL_OBJECTS))
LOADABLES    := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/preload/*.c tests/plugins/*.c))
ARM_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

# Expanded only when used, so that building the product needs neither.
TEST_LDLIBS = $(shell $(PKG_CONFIG) --libs check json-c)

.PHONY: test-programs test-tools arm-programs
test-programs: all test-tools arm-programs $(LOADABLES) $(BUILD)/tests/unit $(BUILD)/tests/e2e
test-tools: $(TEST_TOOLS) $(BUILD)/tests/plugins/log_accesses.so
arm-programs: $(ARM_PROGRAMS)

# It has the version, which tests compare.
$(UNIT_OBJECTS) $(E2E_OBJECTS): Makefile

$(RIG): $(RIG_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(TEST_TOOLS): $(BUILD)/tests/%: $(BUILD)/tests/tools/%.o $(RIG)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^

$(LOADABLES): $(BUILD)/%.so: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -MMD -MP -fPIC -shared -o $@ $<

$(BUILD)/tests/e2e-objects/%.o: tests/e2e/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/e2e: $(E2E_OBJECTS) $(RIG)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(TEST_LDLIBS)

$(BUILD)/tests/unit: $(UNIT_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS)) $(RIG)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS) $(TEST_LDLIBS)

# Tests read the man page, and build programs.
$(BUILD)/tests/inject/options_test.o tidy/tests/inject/options_test.c \
$(BUILD)/tests/rig/emulate/linked.o tidy/tests/rig/emulate/linked.c: \
	ALL_CFLAGS += -DSOURCE_FOLDER='"$(CURDIR)"'

# AutoFDO's tools read DWARF 4 at most, and BOLT needs the relocations. The threshold gives
# small switches a jump table.
ARM_CFLAGS  = -I. -O2 -g -gdwarf-4 -Wall -Wextra $(if $(WERROR),-Werror) -pthread -Wl,--build-id \
	      --param case-values-threshold=4
ARM_LINKAGE = -static -fno-pie -no-pie -Wl,--emit-relocs
$(BUILD)/tests/programs/dynamic: ARM_LINKAGE = -fpie -pie
$(BUILD)/tests/programs/system: tests/rig/emulate/system_path.h

$(BUILD)/tests/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h)
	@mkdir -p $(@D)
	$(CROSS_CC) $(ARM_CFLAGS) $(ARM_LINKAGE) -o $@ $<

-include $(patsubst %.o,%.d,$(RIG_OBJECTS) $(TOOL_OBJECTS) $(UNIT_OBJECTS) $(E2E_OBJECTS)) \
	 $(LOADABLES:.so=.d)
