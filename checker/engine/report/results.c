#include "checker/engine/report/results.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The finding with the same fingerprint, or else a new one with no ranks. `rank` owns the body. */
static struct checker_finding *enter(struct checker_results *results,
                                     const struct checker_finding *model, int rank)
{
    struct checker_finding *finding = NULL;
    for (size_t i = 0; i < results->findings.count && !finding; i++) {
        if (results->findings.items[i].fingerprint == model->fingerprint)
            finding = &results->findings.items[i];
    }
    if (finding && finding->ranks.items[0].first <= rank)
        return finding;

    char *body = strdup(model->body);
    if (body && finding) {
        free(finding->body);
        finding->body = body;
    }
    if (!body || finding)
        return finding;

    struct checker_finding fresh = {model->fingerprint,
                                    model->check,
                                    model->severity,
                                    model->place,
                                    .in_library = model->in_library,
                                    .body = body};
    if (VT_ARRAY_RESERVE(&fresh.ranks, 1) && VT_ARRAY_PUSH(&results->findings, fresh))
        return &results->findings.items[results->findings.count - 1];
    free(fresh.ranks.items);
    free(body);
    return NULL;
}

struct checker_finding *checker_results_add(struct checker_results *results,
                                            const struct checker_finding *finding, int rank)
{
    struct checker_finding *entry = enter(results, finding, rank);
    if (entry) {
        checker_ranks_add(&entry->ranks, rank, rank);
        entry->count++;
    }
    return entry;
}

static void add_omission(struct checker_results *results, const struct checker_omission *omission)
{
    for (size_t i = 0; i < results->omissions.count; i++) {
        struct checker_omission *known = &results->omissions.items[i];
        if (known->checks == omission->checks && strcmp(known->reason, omission->reason) == 0) {
            known->count += omission->count;
            return;
        }
    }
    (void)VT_ARRAY_PUSH(&results->omissions, *omission);
}

void checker_results_note_cuts(struct checker_results *results, const struct checker_cut *cuts)
{
    results->omissions.count = 0;
    for (const struct checker_cut *cut = cuts; cut; cut = cut->next) {
        struct checker_omission omission = {.checks = cut->checks, .count = cut->count};
        snprintf(omission.reason, sizeof omission.reason, "%s", cut->reason);
        add_omission(results, &omission);
    }
}

static void add_tally(struct checker_tally *sum, const struct checker_tally *tally)
{
    sum->errors += tally->errors;
    sum->warnings += tally->warnings;
    sum->printed += tally->printed;
}

struct checker_tally checker_results_total(const struct checker_results *results)
{
    struct checker_tally total = {0};
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++)
        add_tally(&total, &results->tallies[check]);
    return total;
}

/* All ranks run the same build, so structures travel as they are. Their pointers are ignored. */
void checker_results_pack(const struct checker_results *results, struct checker_text *bytes)
{
    checker_text_append(bytes, results, sizeof *results);
    checker_text_append(bytes, results->omissions.items,
                        results->omissions.count * sizeof *results->omissions.items);
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct checker_finding *finding = &results->findings.items[i];
        checker_text_append(bytes, finding, sizeof *finding);
        checker_text_append(bytes, finding->body, strlen(finding->body) + 1);
        checker_text_append(bytes, finding->ranks.items,
                            finding->ranks.count * sizeof *finding->ranks.items);
    }
}

static bool merge_finding(struct checker_results *results, struct checker_reader *packed)
{
    struct checker_finding other;
    struct checker_rank_range range;
    if (!checker_reader_copy(packed, &other, sizeof other) || other.check >= CHECKER_CHECK_COUNT)
        return false;
    other.body = (char *)checker_reader_string(packed);
    if (!other.body || !checker_reader_copy(packed, &range, sizeof range))
        return false;
    struct checker_finding *finding = enter(results, &other, range.first);
    if (!finding)
        return false;
    finding->count += other.count;
    if (other.listed > finding->listed)
        finding->listed = other.listed;
    do
        checker_ranks_add(&finding->ranks, range.first, range.last);
    while (--other.ranks.count > 0 && checker_reader_copy(packed, &range, sizeof range));
    return true;
}

void checker_results_merge(struct checker_results *results, struct checker_reader packed)
{
    struct checker_results other;
    if (!checker_reader_copy(&packed, &other, sizeof other))
        return;
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++)
        add_tally(&results->tallies[check], &other.tallies[check]);
    results->hidden += other.hidden;
    if (!*results->unchecked)
        memcpy(results->unchecked, other.unchecked, sizeof other.unchecked);
    struct checker_omission omission;
    for (size_t i = 0;
         i < other.omissions.count && checker_reader_copy(&packed, &omission, sizeof omission); i++)
        add_omission(results, &omission);
    while (merge_finding(results, &packed))
        continue;
}

void checker_results_clear(struct checker_results *results)
{
    for (size_t i = 0; i < results->findings.count; i++) {
        free(results->findings.items[i].ranks.items);
        free(results->findings.items[i].body);
    }
    free(results->findings.items);
    free(results->omissions.items);
    *results = (struct checker_results){0};
}
