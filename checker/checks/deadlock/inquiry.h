/* The search for a deadlock, which every blocked process leads for itself.
 *
 *   blocked process                      a rank that it waits for, however indirectly
 *   QUESTION: round        ------>       keeps the question until it is blocked too
 *                          <------       ANSWER: that round, its epoch and a snapshot
 *   draws the wait-for graph, asks the ranks that are new in it, and in each round all again
 *
 * The invariants:
 *
 * 1. Only a blocked process answers, so silence means that a rank may still act. One that computes
 *    between its polls answers with no snapshot.
 * 2. A process has the same epoch in two answers only if it did nothing in between.
 * 3. A knot counts only if each of its ranks was heard in its epoch before some round began, and
 *    has answered a question of that round or a later one in the same epoch. So all were blocked at
 *    one instant. A header that was then on its way frees its receiver in the graph.
 * 4. Such a knot stays for good, and all of its ranks come to see it. The one that takes precedence
 *    reports it, once. A rank that only waits for a knot reports nothing.
 * 5. A knot that spans jobs is reported in each of them, since each has to end. A job that has
 *    ended gives no answers, and a send to it may never return. So a rank that has confirmed such a
 *    knot says so to the other jobs, in a QUESTION without a round, and asks no more. It goes on
 *    answering until each of them has said the same, and reports only then.
 *
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_INQUIRY_H
#define VT_CHECKER_CHECKS_DEADLOCK_INQUIRY_H

#include "checker/checks/deadlock/wait_graph.h"

/* The blocked process, as the inquiry sees it. */
struct checker_blocked_process {
    uint64_t activity; /* a new value starts a new inquiry */
    double waited;
    void (*describe)(struct checker_snapshot *snapshot);
};

/* A rank that we have asked. It has at most one open question. */
struct checker_asked_rank {
    bool asked;
    double asked_at;
    bool has_answered;
    double worked_at;     /* when it last said that it computes between its polls, or 0 */
    uint64_t first_round; /* the one in which we first heard of its present epoch */
    struct checker_snapshot snapshot;
};

struct checker_question {
    int rank;
    uint64_t round;
};

/* One process's state. Set the first five members, and zero the rest. */
struct checker_inquiry {
    int rank, size;          /* higher ranks are those of other jobs */
    int (*job_of)(int rank); /* tells those jobs apart */
    void (*report_knot)(const struct checker_wait_graph *waits);
    void (*report_stall)(struct checker_wait_graph *waits); /* a long wait, in no knot */

    VT_ARRAY(struct checker_question) questions; /* that we have yet to answer */
    struct vt_map asked_ranks;
    struct checker_asked_rank own;
    uint64_t round;
    /* Since the process last did something. */
    struct checker_search {
        uint64_t activity;
        double now, next_round, pause;
        double confirmed_at, agreed_at; /* of a knot that spans jobs, by us and by all; or 0 */
        struct vt_map convinced_jobs;
        bool has_news, has_warned, has_reported;
    } search;
};

/* For the messages of CHECKER_TOPIC_QUESTION and of CHECKER_TOPIC_ANSWER. */
void checker_inquiry_hear_question(struct checker_inquiry *self, int source, const void *bytes);
void checker_inquiry_hear_answer(struct checker_inquiry *self, int source, const void *bytes,
                                 size_t size);

/* Answers questions, and takes the next step if it is time. Call it only while blocked. */
void checker_inquiry_advance(struct checker_inquiry *self,
                             const struct checker_blocked_process *process, double now);

/* Answers questions for a process that is not blocked: it computes between its polls. */
void checker_inquiry_tell_of_work(struct checker_inquiry *self);

#endif
