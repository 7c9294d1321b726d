/* What follows a disputed agreement: testimonies go to the judge, and its ruling comes back. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_MISMATCH_H
#define VT_CHECKER_CHECKS_COLLECTIVE_MISMATCH_H

#include "checker/checks/collective/part.h"

void checker_trials_start(void);

/* Sends the part's testimony. The ruling leads to checker_part_settle(). Hold the engine's lock. */
void checker_trial_testify(struct checker_part *part);

/* How many testimonies and rulings this process has sent, and how many rulings it waits for. */
uint64_t checker_trials_traffic(void);
size_t checker_trials_open(void);

/* The judge's view of one block. */
struct checker_exhibit {
    int peer; /* a member, or CHECKER_EVERY_PEER */
    bool incoming, untyped;
    uint64_t count, bytes;
    uint64_t contents;     /* a hash of the signature; in an audit, of the data */
    const char *signature; /* packed, for one item; NULL in an audit */
    size_t signature_size;
};

/* The judge's view of one member. */
struct checker_witness {
    int source; /* its world rank */
    int first_peer, peers;
    struct checker_stance stance;
    struct checker_origin origin, earlier;
    const char *comm_name, *terms, *fault,
        *history;                              /* `history` introduces `earlier`, unless empty */
    VT_ARRAY(struct checker_exhibit) exhibits; /* outgoing ones first, each kind by peer */
    char *bytes;                               /* what the pointers lead into */
};

/* Reports what is wrong, and returns the ruling. Hold no lock. */
int checker_verdict(const struct checker_witness *members, int count);

/* For checker_verdict(): a report on the first transfer whose two ends disagree, or NULL. `code`
 * becomes MPI_ERR_TYPE if the sizes agree. */
struct checker_report *checker_transfers_report(const struct checker_witness *members, int count,
                                                int *code);

#endif
