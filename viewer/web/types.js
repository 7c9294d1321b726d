/* The shapes of what viewer/answers.h sends (Raw...), and of what data.js makes of it.
 * Times are nanoseconds. A table is a flat array of numbers, row after row. */

/**
 * @typedef {object} Meta
 * @property {string} name
 * @property {string | null} program
 * @property {number} duration
 * @property {boolean} compared
 * @property {boolean} running
 * @property {boolean} scaled
 * @property {boolean} hasUsage
 * @property {boolean} sampled
 * @property {[name: string, className: string, family: string, colour: number, domain: string][]} functions
 * @property {string[]} sites
 * @property {string[]} routines by site
 * @property {number[]} callers by site; 0 for none
 * @property {number[]} ownLevels by site: the level of its path that is the program's own
 * @property {string[]} waitKinds
 * @property {[name: string, first: number, last: number][]} groups
 * @property {string[]} comms
 * @property {string[]} hosts by rank
 * @property {Counter[]} counters
 * @property {Thread[]} threads
 * @property {Alarm[]} alarms
 * @property {Divergence[]} divergences of both traces, in the first one
 * @property {string[]} notes
 *
 * @typedef {{rank: number, number: number, name: string, role: number, levels: number,
 *            mpi: number, working: number, last: number, ending?: string, unfinished?: Instance,
 *            unfinishedLevel: number}} Thread `ending` is there if its rank did not end normally
 * @typedef {{id: number, name: string, unit: string, scope: string, accumulates: boolean,
 *            validity: number}} Counter
 * @typedef {{thread: number, time: number, check: string, severity: string, text: string,
 *            site: number, sign?: string, since?: number, facts?: [string, string][]}} Alarm
 *     a report of the checker; with `facts`, a mark of divergence.js
 * @typedef {{ofNans: boolean, side: number, verdict: string, reached: number, notes: string[],
 *            rows: Reached[]}} Divergence
 * @typedef {{rank: number, step: number, received: boolean, cause: string, size: string | null,
 *            agreed: string | null, marks: {side: number, thread: number, time: number, site: number,
 *            call: string, since?: number, index: number}[]}} Reached
 *     `since` is the time of the last call that agreed; the page adds `index`, among the alarms
 * @typedef {{thread: number, function: number, site: number, start: number, end: number}} Instance
 *     `site` is -1 for a call of which a report knows only that it lies between the two times
 */

/**
 * @typedef {object} Query
 * @property {number} start
 * @property {number} end Infinity for the end of the trace
 * @property {string} ranks
 * @property {string} filter
 * @property {string} [tag]
 *
 * @typedef {{error?: string, column?: number, warning?: string, time?: number, ranks?: number[][]}} Verdict
 *     on what the user has typed; `ranks` is by trace
 * @typedef {{kind: "estimated" | "thinned" | "filtered" | "stale" | "whole" | "unselected", text: string}} Remark
 */

/**
 * @typedef {{key: string, members: number, spans?: number[], pieces?: number[], alive?: number[],
 *            bins?: number[]}} RawBand
 * @typedef {{origin: number, step: number, bands: RawBand[], states: number[]}} RawScene
 *
 * @typedef {{fn: number, colour: number, path: State[]}} State `path` ends with the state itself
 * @typedef {{start: number, end: number, state: State, site: number, level: number, form: number,
 *            calls: number, busy: number, tagged: boolean}} Span
 * @typedef {{state: State, share: number, tagged: boolean}} Part `share` is in threads
 * @typedef {{start: number, end: number, state: State, share: number}} Piece
 *
 * @typedef {object} Band Threads drawn as one. It has either spans or bins.
 * @property {number} members
 * @property {number} origin
 * @property {number} step
 * @property {Part[][]} [bins]
 * @property {Span[]} [spans]
 * @property {{start: number, end: number}[]} [gaps] where nothing is known of User_Code
 * @property {Piece} [base] User_Code, beneath the spans
 * @property {Piece[]} [pieces] in a report: the time that the analyzer charged to each state
 *
 * @typedef {{bands: Map<string, Band>, remarks?: Remark[]}} Scene
 */

/**
 * @typedef {{total: number, tagged: number, estimated: boolean, rows: number[]}} RawLinkSet
 * @typedef {{operations: RawLinkSet, path: RawLinkSet}} RawLinks
 * @typedef {{start: number, end: number, kind: number, thread: number, peerThread: number,
 *            rank: number, peer: number, fn: number, comm: number, tag: number, bytes: number,
 *            peerFn: number, site: number, peerSite: number, posted: number, tagged: boolean,
 *            unreceived: boolean}} Link as in viewer/links.h
 * @typedef {{total: number, tagged: number, estimated: boolean, links: Link[]}} LinkSet
 *     `total` is Infinity where a report lacks some
 * @typedef {{operations: LinkSet, path: LinkSet}} Links
 */

/**
 * @typedef {object} Summary
 * @property {string} ending
 * @property {boolean} normal
 * @property {boolean} fromStatistics
 * @property {Fact[]} facts
 * @property {number[]} ranks rank, computation, I/O, overhead, interconnect, imbalance
 * @property {{rank: number, text: string, call: Instance}[]} circle
 * @property {number[]} breakdown function, time without waits, waits
 * @property {string[]} notes
 * @property {Remark[]} [remarks]
 *
 * @typedef {{section: string, title: string, form: string, name: string, label: string, detail: string,
 *            depth: number, time: number, count: number, fraction: number, fn: number, call: Instance | null,
 *            paragraphs?: string[], path?: string}} Fact as in analyzer/summary/facts.h
 */

/**
 * @typedef {object} Profile Each table has rank, thread, depth, function, calls, self and total.
 * @property {number[]} flat
 * @property {number[]} threads
 * @property {Tree} tree
 * @property {boolean} hasWaiting
 * @property {Remark} [treeRemark]
 * @property {boolean} cut
 * @property {Remark[]} [remarks]
 *
 * @typedef {{rows: number[], levels: {name: string, className: string}[]}} Tree
 *     depth, function, level, calls, self, total, waiting
 * @typedef {{byNode: boolean, cut: boolean, cells: number[]}} Matrix row, column, count, bytes, time
 * @typedef {{messages: Matrix, collectives: Matrix, remarks?: Remark[]}} Traffic
 * @typedef {{thread: number, points: number[]}} Curve time, value
 * @typedef {{runtimes: number[], verdict: string | null, remarks?: Remark[],
 *            rows: {name: string, callsA: number, callsB: number, a: number, b: number}[]}} Comparison
 * @typedef {{records: string[][], more: number, received: number, end: number, form: number, calls: number,
 *            busy: number}} EventDetails
 * @typedef {{file: string, line: number, first: number, trouble: string | null,
 *            lines: string[]}} Listing
 * @typedef {{function: string, module: string, file: string, line: number, gpu: boolean,
 *            count: number, inMpi: number, stalls: [string, number][], listing?: Listing}} Spot
 * @typedef {{total: number, places: number, spots: Spot[]}} Spots
 * @typedef {{functions: Spots, lines: Spots, remarks?: Remark[]}} Samples
 */

/**
 * @typedef {object} Iterations
 * @property {string} description
 * @property {number} total of steps
 * @property {boolean} estimated
 * @property {number[]} steps first step, number of steps, start, end, MPI, waiting, outside MPI, slowest rank
 * @property {{first: number, last: number, cells: number[]}[]} rows of ranks; see viewer/answer_iterations.c
 *
 * @typedef {{rank: number, elapsed: number, cpu: number, queued: number, switches: number, peak: number,
 *            last: number, cpuText: string, cpus: number[]}} Usage `cpus` has the ends of each run
 * @typedef {{total: number, ranks: Usage[], curves: {rank: number, points: number[]}[]}} Machine
 *
 * @typedef {{name: string, normal: boolean, ranks: number, runtime: number} & Record<"speedup" | "ideal" |
 *            "scaling" | "computation" | "loadBalance" | "serialisation" | "transfer", number | null>} Run
 * @typedef {{runs: Run[], total: number,
 *            paths: {name: string, routine: string, path: string, lost: number, times: number[]}[]}} Scaling
 */

/**
 * @typedef {object} Source Where answers come from: the server, or the report's own data.
 * @property {Meta[]} metas by side
 * @property {Query & {members: number[]} | null} fixed what a report was made of; null with a server
 * @property {(field: string, text: string) => Promise<Verdict>} check
 * @property {(side: number, query: Query, bands: string[], bins: number) => Promise<Scene>} scene
 * @property {(side: number, query: Query) => Promise<Links>} links
 * @property {(side: number, thread: number, start: number) => Promise<LinkSet>} linksFrom
 * @property {(side: number, thread: number, start: number, end: number) => Promise<LinkSet>} waits
 * @property {(query: Query, counter: number, bins: number) => Promise<Curve[]>} counter
 * @property {(query: Query) => Promise<Summary>} summary
 * @property {(query: Query, classes: boolean, waiting: boolean) => Promise<Profile>} profile
 * @property {() => Promise<number[]>} steps first step, number of steps, start, end
 * @property {(query: Query) => Promise<Iterations>} iterations
 * @property {(query: Query) => Promise<Machine>} machine
 * @property {(query: Query, weak: boolean) => Promise<Scaling>} scaling
 * @property {(query: Query) => Promise<Traffic>} traffic
 * @property {(query: Query, onlyUserCode: boolean) => Promise<Samples>} samples
 * @property {(query: Query, compared: number) => Promise<Comparison>} compare
 * @property {(side: number, call: Instance) => Promise<EventDetails>} event
 * @property {(query: Query, text: string) => Promise<Instance | null>} find
 * @property {(side: number, site: number) => Promise<Listing>} source
 *
 * @typedef {{title: string, content: import("vt/dom.js").Child[]}} Description
 * @typedef {{root: HTMLElement, update: () => void}} Chart
 */

export {};
