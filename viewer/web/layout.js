/* Which rows a timeline has, and how other charts group ranks. */
import {ROLE, entry} from "vt/data.js";
import {rankList} from "vt/format.js";
import {pickedThread} from "vt/picks.js";
import {holds, isSelected, view} from "vt/view.js";
/** @import {Meta} from "vt/types.js" */

/**
 * @typedef {object} Row
 * @property {string} key of its band
 * @property {string} label
 * @property {string} detail
 * @property {number} lanes
 * @property {boolean} nested else it shows the innermost call
 * @property {number[]} threads
 * @property {boolean} minor belongs to the row above
 * @property {boolean} [outlier]
 * @property {number} [node] its lowest rank, if it stands for a node
 */

const MANY_RANKS = 64;
const MOST_LANES = 16;
const MOST_OUTLIERS = 8;
const OUTLIERS_OF_A_HOST = 2; // the row of a slow host speaks for its other ranks

/** @param {Meta} meta */
export function grouping(meta) {
    return view.rows || (meta.hosts.length > MANY_RANKS ? "node" : "thread");
}

/** @param {Meta} meta @param {number} index */
export function threadName(meta, index) {
    const {rank, number, name} = meta.threads[index];
    return number === 0 ? `Rank ${rank}` : `Rank ${rank}, ${name}`;
}

/** @param {Meta} meta @param {number} rank */
export function partyName(meta, rank, byNode = grouping(meta) === "node") {
    return rank < 0 ? "Outside" : byNode ? meta.hosts[rank] || "Unknown host" : `Rank ${rank}`;
}

/** For each rank, the lowest one on its host. @param {Meta} meta */
export function nodesOf(meta) {
    /** @type {Map<string, number>} */
    const lowest = new Map();
    return meta.hosts.map((host, rank) => entry(lowest, host, () => rank));
}

/** The ranks whose time in MPI is furthest from the median, if that is far. @param {Meta} meta */
export function outliers(meta) {
    /** @param {number[]} values */
    const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
    const threads = meta.threads.filter((thread) => thread.number === 0);
    const usual = median(threads.map((thread) => thread.mpi));
    const spread = median(threads.map((thread) => Math.abs(thread.mpi - usual)));
    const least = Math.max(6 * spread, median(threads.map((thread) => thread.working)) / 50);
    /** @type {Map<string, number[]>} */
    const hosts = new Map();
    const most = new Set(meta.hosts).size > 1 ? OUTLIERS_OF_A_HOST : MOST_OUTLIERS;
    return new Set(threads
        .filter(({mpi}) => Math.abs(mpi - usual) > least)
        .sort((a, b) => Math.abs(b.mpi - usual) - Math.abs(a.mpi - usual))
        .filter(({rank}) => entry(hosts, meta.hosts[rank], () => []).push(rank) <= most)
        .slice(0, MOST_OUTLIERS).map((thread) => thread.rank));
}

/** @param {Meta} meta @param {number[]} threads of one rank @returns {Row[]} */
function threadRows(meta, threads) {
    return threads.map((thread, i) => ({
        key: `t${thread}`, threads: [thread], nested: true, minor: i > 0,
        label: i > 0 ? meta.threads[thread].name : threadName(meta, thread),
        detail: `${threadName(meta, thread)} on ${meta.hosts[meta.threads[thread].rank]}`,
        lanes: Math.min(meta.threads[thread].levels, MOST_LANES),
    }));
}

/** @param {Meta} meta @param {number} rank @param {number[]} threads @returns {Row} */
function rankRow(meta, rank, threads) {
    const own = threads.filter((thread) => meta.threads[thread].role === ROLE.thread);
    return {key: own.length === 1 ? `t${own[0]}` : `r${rank}`, threads, nested: false, minor: false,
        label: `Rank ${rank}`, detail: `Rank ${rank} on ${meta.hosts[rank]}`, lanes: 1};
}

/** @param {Meta} meta @param {number} side @param {number[]} fixedRanks those of a report, if not all
 * @param {number[]} notable ranks that stay visible among nodes @returns {Row[]} */
export function layOut(meta, side, fixedRanks, notable) {
    const fixed = new Set(fixedRanks);
    /** @type {Map<number, number[]>} */
    const ranks = new Map();
    meta.threads.forEach(({rank, role}, thread) => {
        if (role !== ROLE.counters && role !== ROLE.samples && isSelected(side, rank) &&
            (fixed.size === 0 || fixed.has(rank)))
            entry(ranks, rank, () => []).push(thread);
    });
    if (grouping(meta) === "thread")
        return [...ranks.values()].flatMap((threads) => threadRows(meta, threads));
    if (grouping(meta) === "rank")
        return [...ranks].map(([rank, threads]) => rankRow(meta, rank, threads));

    const odd = outliers(meta);
    const shown = new Set([...notable, meta.threads[pickedThread(meta, side) ?? -1]?.rank]);
    const nodeOf = nodesOf(meta);
    /** @type {Map<number, number[]>} */
    const nodes = new Map();
    for (const rank of ranks.keys()) entry(nodes, nodeOf[rank], () => []).push(rank);
    /** @param {number} rank @returns {Row} */
    const member = (rank) =>
        ({...rankRow(meta, rank, ranks.get(rank) ?? []), minor: true, outlier: odd.has(rank)});
    /** @param {number} rank */
    const isPinned = (rank) => odd.has(rank) && !holds("opened", String(nodeOf[rank]));
    return [...[...ranks.keys()].filter(isPinned).map((rank) => ({...member(rank), minor: false})),
        ...[...nodes].flatMap(([node, members]) => {
            const opened = holds("opened", String(node));
            return [{
                key: `n${node}`, node, nested: false, minor: false, lanes: 1,
                label: `${opened ? "▾" : "▸"} ${partyName(meta, node)}`,
                detail: `${partyName(meta, node)}: ranks ${rankList(members).slice(0, 200)}`,
                threads: members.flatMap((rank) => ranks.get(rank) ?? []),
            }, ...members.filter((rank) => opened || (shown.has(rank) && !odd.has(rank))).map(member)];
        })];
}
