# One make for the whole tree; each folder lists its own files in module.am.
# Shared libraries are linked as programs with -shared: they are ELF only.

AM_CPPFLAGS = -D_GNU_SOURCE $(NO_ASSERTIONS) -I$(top_srcdir) $(OLD_GLIBC)
AM_CFLAGS = -std=c11 -Wall -Wextra $(WERROR) -fPIC -fexceptions -fno-semantic-interposition -pthread

# A damaged trace can hold any number. Sums of those may be nonsense, but not undefined.
analyzer/%.o tools/%.o viewer/%.o: AM_CFLAGS += -fwrapv
# One wide load of fields that were just stored one by one stalls the processor.
analyzer/%.o viewer/%.o: AM_CFLAGS += -fno-tree-slp-vectorize

# Raise this when a program that was linked with the libraries before could no longer run.
SO_VERSION = 1

sharedlibdir = $(libdir)
backenddir = $(libdir)/veritrace/$(MPI_ABI)

bin_PROGRAMS =
sharedlib_PROGRAMS =
backend_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = util/old_glibc.h \
	README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs .ci .clang-format .clang-tidy .flake8 mypy.ini pytest.ini

include util/module.am
include config/module.am
include stf/module.am
include collector/module.am
include analyzer/module.am
include viewer/module.am
include tools/module.am
if HAVE_MPI
include pmpi/module.am
include front/module.am
include checker/module.am
include collector/cs/module.am
include packaging/module.am
endif
include tests/module.am

# Each shared library is installed under its soname, with a link for LD_PRELOAD and the linker.
install-data-hook:
	cd "$(DESTDIR)$(sharedlibdir)" && for name in $(sharedlib_PROGRAMS); do \
	    test -L $$name || { mv -f $$name $$name.$(SO_VERSION) && \
	        ln -s $$name.$(SO_VERSION) $$name; } || exit; done

uninstall-versions:
	for name in $(sharedlib_PROGRAMS); do \
	    rm -f "$(DESTDIR)$(sharedlibdir)/$$name.$(SO_VERSION)"; done

# These folders are shipped whole, less what a build or a test run leaves in them.
dist-hook:
	cd $(srcdir) && find bench mpi-examples scripts tests \
	    \( -name .deps -o -name __pycache__ -o -name node_modules \) -prune -o -type f \
	    ! -name '*.o' ! -name '*.trs' ! -name 'test_*.log' ! -name .dirstamp \
	    \( ! -name 'test_*' -o -name '*.*' \) -print0 | \
	    xargs -0 cp -fp --parents -t "$(abspath $(distdir))"
