#include "analyzer/diverge/words.h"

#include "util/must.h"

#include <inttypes.h>
#include <math.h>

const char *words_cause_name(enum divergence_cause cause)
{
    static const char *const names[] = {[CAUSE_COMPUTATION] = "computation",
                                        [CAUSE_WILDCARD] = "wildcard",
                                        [CAUSE_COMPLETION] = "completion",
                                        [CAUSE_REDUCTION] = "reduction",
                                        [CAUSE_CONTROL_FLOW] = "control_flow",
                                        [CAUSE_FILE] = "file",
                                        [CAUSE_ONE_SIDED] = "one_sided",
                                        [CAUSE_TRANSFER] = "transfer",
                                        [CAUSE_RESULT] = "result",
                                        [CAUSE_NAN] = "nan",
                                        [CAUSE_INFINITY] = "infinity",
                                        [CAUSE_RECEIVED] = "received"};
    return names[cause];
}

char *words_call(const struct trace *trace, struct counted_call call)
{
    if (call.function == 0)
        return must_format("no call");
    const char *location = trace->sites.items[call.site].short_location;
    return must_format("%s%s%s, call %" PRId64, trace->functions.items[call.function].name,
                       *location ? " at " : "", location, call.number);
}

char *words_verdict(const struct divergence *divergence)
{
    bool of_nans = divergence->traces[1] == NULL;
    if (divergence->rows.count == 0 && divergence->compared == 0)
        return must_format(of_nans ? "Nothing was searched: no real numbers passed through MPI."
                                   : "Nothing was compared: the runs have no payloads in common.");
    if (divergence->rows.count == 0 && of_nans)
        return must_format("No new NaN or infinity passed through MPI, in %" PRIu64 " payloads.",
                           divergence->compared);
    if (divergence->rows.count == 0)
        return must_format("The runs are equal%s, in %" PRIu64 " %s.",
                           divergence->only_global_results ? " but for rounding" : "",
                           divergence->compared - divergence->differing,
                           divergence->only_global_results ? "results of reductions" : "payloads");
    const struct divergence_row *row = divergence->rows.items;
    char step[40] = "";
    if (row->step >= 0)
        snprintf(step, sizeof step, ", in step %" PRId64, row->step);
    if (!of_nans)
        return must_format("The runs first differ on rank %u%s.", row->rank, step);
    return must_format("The first %s passed through MPI on rank %u%s.",
                       row->difference.seen[0].not_finite.nans > 0 ? "NaN" : "infinity", row->rank,
                       step);
}

static char *other_way(const struct divergence *divergence, const struct divergence_row *row)
{
    const struct fingerprint *seen = row->difference.seen;
    if (row->difference.kind == DIFFERENT_DATA && seen[0].role == seen[1].role)
        return must_format(
            "its %s was rank %d (tag %" PRId64 ") in %s, and rank %d (tag %" PRId64 ") in %s",
            seen->record == STF_COLLECTIVE ? "root" : "peer", seen[0].peer, seen[0].tag,
            divergence->traces[0]->path, seen[1].peer, seen[1].tag, divergence->traces[1]->path);
    char *calls[2] = {words_call(divergence->traces[0], seen[0].call),
                      words_call(divergence->traces[1], seen[1].call)};
    char *text = must_format("%s went on with %s, and %s with %s", divergence->traces[0]->path,
                             calls[0], divergence->traces[1]->path, calls[1]);
    free(calls[0]);
    free(calls[1]);
    return text;
}

char *words_cause(const struct divergence *divergence, const struct divergence_row *row)
{
    static const char *const texts[] = {
        [CAUSE_COMPUTATION] =
            "the rank's own computation between those two calls; all that it had got was equal",
        [CAUSE_WILDCARD] = "a wildcard that went another way",
        [CAUSE_COMPLETION] = "a completion that went another way",
        [CAUSE_REDUCTION] =
            "a reduction that MPI summed in another order; every rank gave it equal data",
        [CAUSE_CONTROL_FLOW] = "different control flow",
        [CAUSE_FILE] = "the data in the file",
        [CAUSE_ONE_SIDED] =
            "the target's window, by its own computation or the order of one-sided calls",
        [CAUSE_TRANSFER] = "data that changed on its way, or whose sender was not recorded",
        [CAUSE_RESULT] = "not known, as the runs have different numbers of ranks",
        [CAUSE_NAN] = "the rank's own computation; it had not been given one",
        [CAUSE_INFINITY] = "the rank's own computation; it had not been given one",
        [CAUSE_RECEIVED] = "data that the rank got from another"};
    const struct difference *difference = &row->difference;
    if (divergence->traces[1] == NULL)
        return must_format(
            "%s%s",
            row->cause == CAUSE_REDUCTION ? "the reduction itself; no rank gave it one"
                                          : texts[row->cause],
            row->may_be_sentinel ? ". It is in the path's first call, so it may be a sentinel"
                                 : "");
    char *detail = NULL;
    const char *lead = ": ";
    if (difference->reordered.function != 0) {
        detail = words_call(divergence->traces[0], difference->reordered);
        lead = row->cause == CAUSE_COMPLETION
                   ? ", in "
                   : ". A completion went another way too, as it had before without effect, in ";
    } else if (row->cause == CAUSE_WILDCARD || row->cause == CAUSE_COMPLETION ||
               row->cause == CAUSE_CONTROL_FLOW) {
        detail = other_way(divergence, row);
    }
    char *text = must_format("%s%s%s", texts[row->cause], detail ? lead : "", detail ? detail : "");
    free(detail);
    return text;
}

static char *element_of(const struct trace *trace, const struct divergence_row *row)
{
    const struct not_finite *found = &row->difference.seen[0].not_finite;
    const char *name = found->variable != 0 ? trace->labels.items[found->variable] : NULL;
    if (row->element < 0)
        return name ? must_format("in %s", name) : NULL;
    if (name == NULL || found->start < 0)
        return must_format("%" PRId64 " of the payload%s%s, counted from 0", row->element,
                           name ? " from " : "", name ? name : "");
    if (found->start == 0)
        return must_format("%" PRId64 " of %s, counted from 0", row->element, name);
    return must_format("%" PRId64 " of the payload, which is %" PRId64 " of %s, counted from 0",
                       row->element, found->start + row->element, name);
}

char *words_size(const struct divergence *divergence, const struct divergence_row *row)
{
    const struct fingerprint *a = &row->difference.seen[0];
    const struct fingerprint *b = &row->difference.seen[1];
    if (divergence->traces[1] == NULL)
        return element_of(divergence->traces[0], row);
    if (row->difference.kind != DIFFERENT_DATA || a->role > STF_GOT ||
        (a->hash == b->hash && a->bytes == b->bytes))
        return NULL;
    if (a->bytes != b->bytes)
        return must_format("%" PRId64 " bytes against %" PRId64, a->bytes, b->bytes);
    if (!(a->flags & (STF_HAS_DOUBLES | STF_HAS_FLOATS)))
        return must_format("%" PRId64 " bytes that are not real numbers differ", a->bytes);
    double size = differences_size(a, b);
    const char *kind =
        differences_is_rounding(a, b) ? "as small as rounding" : "more than rounding";
    if (isinf(size))
        return must_format("one run has more NaNs or infinities");
    if (a->bytes == (a->flags & STF_HAS_FLOATS ? 4 : 8))
        return must_format("%.17g against %.17g: %s", a->sum, b->sum, kind);
    if (size == 0)
        return must_format("too small to show in the sums of its %" PRId64
                           " bytes, or not in their real numbers",
                           a->bytes);
    return must_format("%.1e of the total magnitude of its %" PRId64 " bytes: %s", size, a->bytes,
                       kind);
}
