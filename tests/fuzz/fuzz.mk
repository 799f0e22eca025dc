# The libFuzzer targets. scripts/fuzz builds them, with the compiler and flags that they need.

FUZZ_OBJECTS := $(call objects_of,tests/fuzz/*.c)
FUZZ_TARGETS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
# An archive, so that each target holds only the code that it can reach.
FUZZ_LIBRARY := $(BUILD)/tests/fuzz/libfuzz.a

.PHONY: fuzz-targets
fuzz-targets: $(FUZZ_TARGETS)
# Any compiler can check them for warnings.
test-programs: $(FUZZ_OBJECTS)

$(FUZZ_LIBRARY): $(call objects_of,base/*.c format/*.c decode/*.c decode/*/*.c decode/*/*/*.c) \
		 $(call objects_of,inject/code/*.c inject/input/aux_info.c) \
		 $(call objects_of,tests/fuzz/fuzz.c tests/fuzz/etm_case.c)
	rm -f $@
	$(AR) rcs $@ $^

$(FUZZ_TARGETS): %: %.o $(FUZZ_LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/tests/fuzz/mkseeds: $(BUILD)/tests/fuzz/mkseeds.o $(FUZZ_LIBRARY) $(RIG)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

-include $(FUZZ_OBJECTS:.o=.d)
