/* The answers of `veritrace view`. */
import {unpackLinkSet, unpackLinks, unpackScene} from "vt/data.js";
import {connection, hasProblem, setProblem} from "vt/status.js";
import {change, view} from "vt/view.js";
/** @import {Meta, Source} from "vt/types.js" */

const WATCH_MS = 2000;
const QUIET_MS = 5000; // a page that follows a job leaves the user this long
const CONFLICT = 409;

/** Which opening of the traces this page shows. The server refuses to mix it with a later one. */
let generation = "";
let lost = false;
let lastRequest = 0;

/** @param {string} name @param {Record<string, unknown>} parameters @returns {Promise<any>} */
async function ask(name, parameters) {
    if (name !== "state") lastRequest = performance.now();
    const given = Object.entries({...parameters, generation}).map(([key, value]) => [key, String(value)])
        .filter(([key, value]) => value !== "" && !(key === "end" && value === "Infinity"));
    const response = await fetch(`${name}?${new URLSearchParams(given)}`).catch(() => null);
    if (response?.ok) return response.json();
    const text = await response?.text() ?? "The server does not answer. Is 'veritrace view' still running?";
    lost ||= !response;
    if (!response || response.status === CONFLICT) setProblem("source", {text, reloads: !!response});
    throw new Error(text);
}

function follow() {
    change({follow: 1});
    location.reload();
}

/** Notices a trace that has changed and a server that has gone, or come back, while the user only looks. */
async function watch() {
    const state = document.hidden ? null : await ask("state", {}).catch(() => null);
    if (state && (state.changed || hasProblem("source"))) {
        connection.renewals += Number(lost);
        lost = false;
        setProblem("source", state.changed ? {text: state.changed, mild: true, reloads: true, follow} : undefined);
    }
    const idle = document.body.ariaBusy === "false" && performance.now() - lastRequest > QUIET_MS;
    if (state?.changed && view.follow && idle) location.reload();
    setTimeout(watch, WATCH_MS);
}

/** @returns {Promise<Source>} */
export async function servedSource() {
    generation = String((await ask("state", {})).generation);
    /** @type {Meta[]} */
    const metas = [await ask("meta", {})];
    if (metas[0].compared) metas.push(await ask("meta", {trace: 1}));
    setTimeout(watch, WATCH_MS);

    /* A browser opens few connections, so all that needs the replay waits on one request. */
    const replays = metas.map((_, trace) => ask("summary", {trace}).catch(() => {}));
    /** @param {string} name @param {Record<string, unknown>} parameters */
    const askReplayed = (name, parameters, trace = 0) => replays[trace].then(() => ask(name, {trace, ...parameters}));
    return {
        metas,
        fixed: null,
        check: (field, text) => ask("check", {field, text}),
        scene: async (trace, query, bands, bins) =>
            ({bands: unpackScene(await ask("scene", {trace, ...query, bands, bins}))}),
        links: (trace, query) => askReplayed("links", query, trace).then(unpackLinks),
        linksFrom: (trace, thread, start) =>
            askReplayed("links-from", {thread, start, end: start + 1}, trace).then(unpackLinkSet),
        waits: (trace, thread, start, end) =>
            askReplayed("waits", {thread, start, end: end + 1}, trace).then(unpackLinkSet),
        counter: (query, counter, bins) => ask("counter", {...query, counter, bins}),
        summary: (query) => askReplayed("summary", query),
        profile: (query, classes, waiting) => (waiting ? askReplayed : ask)("profile",
            {...query, classes: Number(classes), waiting: Number(waiting)}),
        steps: () => askReplayed("steps", {}),
        iterations: (query) => askReplayed("iterations", query),
        machine: (query) => ask("machine", query),
        scaling: (query, weak) => ask("scaling", {...query, weak: Number(weak)}),
        traffic: (query) => askReplayed("traffic", query),
        samples: (query, user) => ask("samples", {...query, user: Number(user)}),
        compare: (query, compared) => ask("compare", {...query, compared}),
        event: (trace, call) =>
            ask("event", {trace, thread: call.thread, function: call.function, start: call.start}),
        find: (query, text) => ask("find", {...query, text}),
        source: (trace, site) => ask("source", {trace, site}),
    };
}
