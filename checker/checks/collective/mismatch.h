/* The arguments that the members send to the leader if their notes show a mismatch. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_MISMATCH_H
#define VT_CHECKER_CHECKS_COLLECTIVE_MISMATCH_H

#include "checker/checks/collective/part.h"

/* Sets up checker_agreements. */
void checker_mismatches_start(void);

/* The leader's view of one block. */
struct checker_block_summary {
    int peer; /* a member, or CHECKER_EVERY_PEER */
    bool incoming, untyped;
    uint64_t count, bytes;
    uint64_t contents;     /* a hash of the signature; in an audit, of the data */
    const char *signature; /* packed, for one item; NULL in an audit */
    size_t signature_size;
};

/* The leader's view of one member. */
struct checker_rank_arguments {
    int source; /* its world rank */
    int first_peer, peers;
    struct checker_part_state state;
    struct checker_origin origin, earlier;
    const char *comm_name, *terms, *fault,
        *history; /* `history` introduces `earlier`, unless empty */
    VT_ARRAY(struct checker_block_summary) summaries; /* outgoing ones first, each kind by peer */
};

/* Reports what is wrong, and returns the decision. Hold no lock. */
int checker_arguments_compare(const struct checker_rank_arguments *members, int count);

/* For checker_arguments_compare(): a report on the first transfer whose two ends disagree, or NULL.
 * `code` becomes MPI_ERR_TYPE if the sizes agree. */
struct checker_report *checker_transfers_report(const struct checker_rank_arguments *members,
                                                int count, int *code);

#endif
