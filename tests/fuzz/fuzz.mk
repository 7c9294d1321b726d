# Read after the Makefile of a build folder that scripts/fuzz has configured.

fuzz_command = fuzz-main.o $(filter-out tools/main.o,$(veritrace_OBJECTS))
fuzz_extra_replay = $(srcdir)/tests/fuzz/targets/mutator.c
fuzz_extra_stf = $(fuzz_extra_replay) $(fuzz_command)
fuzz_extra_otf2 = $(fuzz_command)
fuzz_extra_import = $(fuzz_command)
fuzz_extra_suppress = $(addprefix $(srcdir)/checker/,engine/checks.c engine/report/body.c engine/text.c)
fuzz_extra_scope_path = $(srcdir)/collector/sources/nvtx/scope_path.c

fuzz-main.o: tools/main.o
	$(OBJCOPY) --redefine-sym main=veritrace_main $< $@

fuzz-%: $(srcdir)/tests/fuzz/targets/%.c $(srcdir)/tests/fuzz/targets/fuzz.h \
	$(fuzz_extra_replay) fuzz-main.o veritrace
	$(COMPILE) -fsanitize=fuzzer -o $@ $< $(fuzz_extra_$*) $(veritrace_LDADD)
