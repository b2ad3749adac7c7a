# make            build build/heapinspect, and nothing else
# make demo       install what is missing, crash a leaking program, print its profile
# make test       install what is missing, run the tests, also under ASan and UBSan
# make lint, bench, fuzz, static, deb, dist, install, uninstall, format, clean

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
JOBS := -j$(shell nproc)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wvla $(if $(CI),-Werror)
DEFINES := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Iinspector -I. -isystem $(BUILD)/proto
LIBS := -ldw -lelf -lprotobuf-c -liberty -levent_extra -levent_core -lzstd -llz4 -llzma -lz -lm -pthread

# libdeflate unpacks compressed debug sections some three times as fast as zlib.
ifeq ($(shell $(CC) $(CPPFLAGS) -E -include libdeflate.h -x c /dev/null >/dev/null 2>&1 && echo yes),yes)
DEFINES += -DHAVE_LIBDEFLATE
LIBS += -ldeflate
endif

SOURCES := $(wildcard inspector/*/*.c unwind/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/proto/profile.pb-c.o
LIBRARY_OBJECTS := $(filter-out $(BUILD)/inspector/cli/%,$(OBJECTS))
SCHEMA := $(BUILD)/proto/profile.pb-c.c
COMPILE = $(CC) $(DEFINES) $(CPPFLAGS) $(CFLAGS) $(VARIANT)
LINK = $(CC) $(CFLAGS) $(VARIANT) $(LDFLAGS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: all demo test lint format bench fuzz static sanitized fuzzers deb dist install uninstall clean
.DELETE_ON_ERROR:

all: $(BUILD)/heapinspect

$(BUILD)/heapinspect: $(OBJECTS)
	$(LINK) -o $@ $^ $(LIBS) $(LDLIBS)

$(SCHEMA): proto/profile.proto
	@command -v protoc-c >/dev/null || { echo "protoc-c is missing; run scripts/setup build" >&2; exit 1; }
	@mkdir -p $(@D)
	protoc-c --proto_path=proto --c_out=$(@D) $<

$(BUILD)/proto/%.o: $(SCHEMA)
	$(COMPILE) -c -o $@ $<

$(BUILD)/%.o: %.c Makefile | $(SCHEMA)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -MMD -MP -c -o $@ $<

$(BUILD)/inspector/format/flame.o: inspector/format/flame.js

-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/tests/*/*.d)
