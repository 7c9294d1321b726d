/* The shapes of what viewer/answers.h sends (Raw...), and of what data.js makes of it.
 * Times are nanoseconds. A table is a flat array of numbers, row after row. */

/**
 * @typedef {object} Meta
 * @property {string} name
 * @property {string | null} program
 * @property {number} duration
 * @property {boolean} compared
 * @property {boolean} sampled
 * @property {[name: string, className: string, family: string, colour: number][]} functions
 * @property {string[]} sites
 * @property {string[]} comms
 * @property {string[]} hosts by rank
 * @property {Counter[]} counters
 * @property {Thread[]} threads
 * @property {Alarm[]} alarms
 * @property {string[]} notes
 *
 * @typedef {{rank: number, number: number, name: string, role: number, levels: number,
 *            mpi: number}} Thread
 * @typedef {{id: number, name: string, unit: string, scope: string, accumulates: boolean,
 *            validity: number}} Counter
 * @typedef {{thread: number, time: number, check: string, severity: string, text: string,
 *            site: number}} Alarm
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
 */

/**
 * @typedef {{key: string, members: number, spans?: number[], alive?: number[],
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
 * @property {Piece[]} [pieces] made from the spans when they are first needed
 *
 * @typedef {{bands: Map<string, Band>, note?: string}} Scene
 */

/**
 * @typedef {{total: number, estimated: boolean, rows: number[]}} RawLinkSet
 * @typedef {{operations: RawLinkSet, path: RawLinkSet}} RawLinks
 * @typedef {{start: number, end: number, kind: number, thread: number, peerThread: number,
 *            rank: number, peer: number, fn: number, comm: number, tag: number, bytes: number,
 *            tagged: boolean, unreceived: boolean}} Link
 * @typedef {{total: number, estimated: boolean, links: Link[]}} LinkSet
 *     `total` is Infinity where a report lacks some
 * @typedef {{operations: LinkSet, path: LinkSet}} Links
 */

/**
 * @typedef {object} Summary
 * @property {string} ending
 * @property {boolean} normal
 * @property {boolean} fromStatistics
 * @property {Record<string, number>} split
 * @property {Record<string, number | null>} efficiency
 * @property {number[]} ranks rank, computation, I/O, overhead, interconnect, imbalance
 * @property {Finding[]} findings
 * @property {number[]} circle
 * @property {{thread: number, text: string, blocked: boolean, call: Instance | null}[]} standings
 * @property {number[]} breakdown function, time without waits, waits
 * @property {number[]} functions function, self time
 * @property {string[]} notes
 * @property {string} [note]
 *
 * @typedef {{kind: string, site: number, time: number, share: number, what: string,
 *            advice: string, worst: Instance | null}} Finding
 */

/**
 * @typedef {object} Profile Each table has rank, thread, depth, function, calls, self and total.
 * @property {number[]} flat
 * @property {number[]} threads
 * @property {number[]} tree
 * @property {boolean} cut
 * @property {string} [note]
 *
 * @typedef {{byNode: boolean, cut: boolean, cells: number[]}} Matrix row, column, count, bytes, time
 * @typedef {{messages: Matrix, collectives: Matrix, note?: string}} Traffic
 * @typedef {{thread: number, points: number[]}} Curve time, value
 * @typedef {{runtimes: number[], note?: string,
 *            rows: {name: string, callsA: number, callsB: number, a: number, b: number}[]}} Comparison
 * @typedef {{records: string[][], end: number}} EventDetails
 * @typedef {{file: string, line: number, first: number, trouble: string | null,
 *            lines: string[]}} Listing
 * @typedef {{function: string, module: string, file: string, line: number, gpu: boolean,
 *            count: number, inMpi: number, stalls: [string, number][], listing?: Listing}} Spot
 * @typedef {{total: number, places: number, spots: Spot[]}} Spots
 * @typedef {{functions: Spots, lines: Spots, note?: string}} Samples
 */

/**
 * @typedef {object} Source Where answers come from: the server, or the report's own data.
 * @property {Meta[]} metas by side
 * @property {Query | null} fixed what a report was made of; null with a server
 * @property {(side: number, query: Query, bands: string[], bins: number) => Promise<Scene>} scene
 * @property {(side: number, query: Query) => Promise<Links>} links
 * @property {(query: Query, counter: number, bins: number) => Promise<Curve[]>} counter
 * @property {(query: Query) => Promise<Summary>} summary
 * @property {(query: Query, classes: boolean) => Promise<Profile>} profile
 * @property {(query: Query) => Promise<Traffic>} traffic
 * @property {(query: Query, onlyUserCode: boolean) => Promise<Samples>} samples
 * @property {(query: Query, compared: number) => Promise<Comparison>} compare
 * @property {(side: number, call: Instance) => Promise<EventDetails>} event
 * @property {(query: Query, text: string) => Promise<Instance | null>} find
 * @property {(side: number, site: number) => Promise<Listing>} source
 *
 * @typedef {{root: HTMLElement, update: () => void}} Chart
 */

export {};
