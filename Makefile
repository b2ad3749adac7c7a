# make            build build/heapinspect, and nothing else
# make demo       install what is missing, crash a leaking program, print its profile
# make test       install what is missing, and test every command on Debian's own packages
# make test-all   that, and test-matrix, -wild, -guests, -browser, -packaging and -sanitizers
# make lint, bench, fuzz, static, deb, dist, install, uninstall, format, clean

VERSION := 0.2.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
JOBS := -j$(shell nproc)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wvla $(if $(CI),-Werror)
DEFINES := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Iinspector -I. -isystem $(BUILD)/proto
# libdeflate is optional: it unpacks compressed debug sections faster than zlib does.
DEFLATE := $(shell $(PKG_CONFIG) --exists libdeflate 2>/dev/null && echo libdeflate)
MODULES := libdw libelf libprotobuf-c libevent_extra libevent_core libzstd liblz4 liblzma zlib \
    libseccomp yajl nettle capstone $(DEFLATE)
# libarchive is loaded only when an archive turns up.
# libiberty, bzip2 and libunistring have no pkg-config files.
DEFINES += $(if $(DEFLATE),-DHAVE_LIBDEFLATE) \
    $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(MODULES) libarchive 2>/dev/null))
LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null) -liberty -lbz2 -lunistring -lm -pthread
# Newer releases of protobuf-c have only the plug-in for protoc.
PROTOC ?= $(if $(shell command -v protoc-c),protoc-c,protoc)

SOURCES := $(sort $(shell find inspector unwind -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/proto/profile.pb-c.o
LIBRARY_OBJECTS := $(filter-out $(BUILD)/inspector/cli/%,$(OBJECTS))
SCHEMA := $(BUILD)/proto/profile.pb-c.c
COMPILE = $(CC) $(DEFINES) $(CPPFLAGS) $(CFLAGS) $(VARIANT)
LINK = $(CC) $(CFLAGS) $(VARIANT) $(LDFLAGS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FUZZERS := core tables heap pprof input
# Each is a pytest marker, a group of scripts/setup and a target.
HEAVY := matrix wild guests browser packaging

.PHONY: all unit-tests demo test test-all $(HEAVY:%=test-%) test-sanitizers
.PHONY: lint format bench fuzz static sanitized thread-sanitized fuzzers deb dist install uninstall clean
.DELETE_ON_ERROR:

all: $(BUILD)/heapinspect

$(BUILD)/heapinspect: $(OBJECTS)
	$(LINK) -o $@ $^ $(LIBS) $(LDLIBS)

$(SCHEMA): proto/profile.proto
	@$(PKG_CONFIG) --print-errors --exists $(MODULES) libarchive && command -v $(PROTOC) >/dev/null || \
	    { echo "a library, $(PKG_CONFIG) or $(PROTOC) is missing; run scripts/setup build" >&2; exit 1; }
	@mkdir -p $(@D)
	$(PROTOC) --proto_path=proto --c_out=$(@D) $<

$(BUILD)/proto/%.o: $(SCHEMA)
	$(COMPILE) -c -o $@ $<

$(BUILD)/%.o: %.c Makefile | $(SCHEMA)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -MMD -MP -c -o $@ $<

$(BUILD)/inspector/output/flame.o: $(wildcard inspector/output/*.js inspector/output/*.css)

-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/tests/*/*.d)

# Other builds of the same sources, each in a folder of its own.

sanitized:
	$(MAKE) $(JOBS) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' VARIANT='$(SANITIZE)' all unit-tests

thread-sanitized:
	$(MAKE) $(JOBS) BUILD=$(BUILD)/thread-sanitized CC=clang CFLAGS='-O1 -g' VARIANT=-fsanitize=thread all

fuzzers:
	$(MAKE) $(JOBS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' VARIANT='$(SANITIZE) -fsanitize=fuzzer-no-link' \
	    $(addprefix $(BUILD)/fuzz/,$(FUZZERS))

# The static archive of YAJL has a name of its own.
static:
	$(MAKE) $(JOBS) BUILD=$(BUILD)/static VARIANT='-DSTATIC_BUILD -ffunction-sections' \
	    LIBS='$(LIBS:-lyajl=-lyajl_s)' \
	    LDFLAGS='$(LDFLAGS) -static -s -Wl,--gc-sections' LDLIBS='-larchive -lnettle -lzstd -llz4 -llzma -lbz2 -lz' all
	cp $(BUILD)/static/heapinspect $(BUILD)/heapinspect-static
	@echo "$(BUILD)/heapinspect-static is ready; it leaves out debuginfod"

# Checks.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
PYTEST = $(PYTHON) -m pytest -n 2
FUZZ_SECONDS ?= 600

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): %: %.o $(LIBRARY_OBJECTS)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(addprefix $(BUILD)/,$(FUZZERS)): $(BUILD)/%: $(BUILD)/tests/fuzz/%.o $(LIBRARY_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

demo:
	scripts/setup demo
	$(MAKE) -s $(JOBS) all
	scripts/demo $(BUILD)

test:
	scripts/setup test
	$(MAKE) -s $(JOBS) all unit-tests
	set -e; for test in $(UNIT_TESTS); do $$test; done
	HEAPINSPECT=$(BUILD)/heapinspect $(PYTEST) -m quick

$(HEAVY:%=test-%): test-%:
	scripts/setup $*
	$(MAKE) -s $(JOBS) all
	HEAPINSPECT=$(BUILD)/heapinspect $(PYTEST) -m $*

test-sanitizers:
	scripts/setup matrix sanitizers
	$(MAKE) -s $(JOBS) all
	$(MAKE) -s sanitized thread-sanitized fuzzers
	set -e; for test in $(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%); do $$test; done
	PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py $(BUILD)/fuzz 0
	HEAPINSPECT=$(BUILD)/sanitized/heapinspect $(PYTEST) -m '(quick or matrix) and not once'
	HEAPINSPECT=$(BUILD)/thread-sanitized/heapinspect $(PYTEST) -m threads

test-all: test
	set -e; for target in $(HEAVY:%=test-%) test-sanitizers; do $(MAKE) $$target; done

fuzz:
	scripts/setup sanitizers
	$(MAKE) -s $(JOBS) all
	$(MAKE) -s fuzzers
	PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py $(BUILD)/fuzz $(FUZZ_SECONDS)

bench:
	scripts/setup bench
	$(MAKE) -s $(JOBS) all
	PYTHONPATH=tests $(PYTHON) tests/bench/run.py $(ONLY)

lint:
	scripts/setup lint
	$(MAKE) -s $(JOBS) all
	scripts/lint check $(BUILD)

format:
	scripts/setup lint
	scripts/lint fix $(BUILD)

# Shipping.

INSTALLED := bin/heapinspect share/heapinspect/heapinspect-gdb.py share/man/man1/heapinspect.1 \
    share/bash-completion/completions/heapinspect share/zsh/site-functions/_heapinspect \
    lib/systemd/system/heapinspect-watch@.service

install: all
	install -Dm755 $(BUILD)/heapinspect '$(DESTDIR)$(PREFIX)/$(word 1,$(INSTALLED))'
	install -Dm644 scripts/heapinspect-gdb.py '$(DESTDIR)$(PREFIX)/$(word 2,$(INSTALLED))'
	install -Dm644 docs/heapinspect.1 '$(DESTDIR)$(PREFIX)/$(word 3,$(INSTALLED))'
	install -Dm644 scripts/completion.bash '$(DESTDIR)$(PREFIX)/$(word 4,$(INSTALLED))'
	install -Dm644 scripts/completion.zsh '$(DESTDIR)$(PREFIX)/$(word 5,$(INSTALLED))'
	sed 's|@PREFIX@|$(PREFIX)|' scripts/heapinspect-watch@.service | \
	    install -Dm644 /dev/stdin '$(DESTDIR)$(PREFIX)/$(word 6,$(INSTALLED))'

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(DESTDIR)$(PREFIX)/$(file)')
	[ ! -d '$(DESTDIR)$(PREFIX)/share/heapinspect' ] || rmdir '$(DESTDIR)$(PREFIX)/share/heapinspect'

# The sonames of libunistring and Capstone differ between Debian 12 and 13. The package has those
# libraries linked in, so that it installs on both.
deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR='$(abspath $(BUILD))/deb/debian/heapinspect' PREFIX=/usr
	$(LINK) -o $(BUILD)/deb/debian/heapinspect/usr/bin/heapinspect $(OBJECTS) \
	    $(patsubst -lcapstone,-l:libcapstone.a,$(LIBS:-lunistring=-l:libunistring.a)) $(LDLIBS)
	scripts/make-deb $(BUILD) $(VERSION)

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=heapinspect-$(VERSION)/ -o $(BUILD)/heapinspect-$(VERSION).tar.gz HEAD

clean:
	rm -rf $(BUILD)
