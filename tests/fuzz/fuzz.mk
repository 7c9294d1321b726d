# Read after the Makefile of a build folder that scripts/fuzz has configured.

fuzz_command = fuzz-main.o $(filter-out tools/main.o,$(veritrace_OBJECTS))
fuzz_extra_replay = $(srcdir)/tests/fuzz/targets/mutator.c
fuzz_extra_stf = $(fuzz_extra_replay) $(fuzz_command)
fuzz_extra_diverge = $(fuzz_extra_stf)
fuzz_extra_status = $(fuzz_extra_stf) -Wl,--wrap=asking_collect
fuzz_extra_otf2 = $(fuzz_command)
fuzz_extra_import = $(fuzz_command)
fuzz_extra_rocpd = $(fuzz_command)
fuzz_extra_suppress = $(addprefix $(srcdir)/checker/engine/,checks.c report/body.c report/place.c text.c)
fuzz_extra_scope_path = $(srcdir)/collector/sources/nvtx/scope_path.c

fuzz-main.o: tools/main.o
	$(OBJCOPY) --redefine-sym main=veritrace_main $< $@

fuzz-%: $(srcdir)/tests/fuzz/targets/%.c $(srcdir)/tests/fuzz/targets/fuzz.h \
	$(srcdir)/tests/fuzz/targets/commands.inc $(fuzz_extra_replay) fuzz-main.o veritrace
	$(COMPILE) -fsanitize=fuzzer -o $@ $< $(fuzz_extra_$*) $(veritrace_LDADD)
