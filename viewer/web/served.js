/* The answers of `veritrace view`. */
import {unpackLinks, unpackScene} from "vt/data.js";
/** @import {Meta, Source} from "vt/types.js" */

/** @param {string} name @param {object} parameters @returns {Promise<any>} */
async function ask(name, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value !== "" && value !== Infinity);
    const response = await fetch(`${name}?${new URLSearchParams(given)}`).catch(() => {
        throw new Error("The server does not answer. Is 'veritrace view' still running?");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
}

/** @returns {Promise<Source>} */
export async function servedSource() {
    /** @type {Meta[]} */
    const metas = [await ask("meta", {})];
    if (metas[0].compared) metas.push(await ask("meta", {trace: 1}));

    /* A browser opens few connections, so all that needs the replay waits on one request. */
    const replays = metas.map((_, trace) => ask("summary", {trace}));
    return {
        metas,
        fixed: null,
        scene: async (trace, query, bands, bins) =>
            ({bands: unpackScene(await ask("scene", {trace, ...query, bands, bins}))}),
        links: (trace, query) =>
            replays[trace].then(() => ask("links", {trace, ...query})).then(unpackLinks),
        counter: (query, counter, bins) => ask("counter", {...query, counter, bins}),
        summary: (query) => replays[0].then(() => ask("summary", query)),
        profile: (query, classes) => ask("profile", {...query, classes: Number(classes)}),
        traffic: (query) => replays[0].then(() => ask("traffic", query)),
        samples: (query, user) => ask("samples", {...query, user: Number(user)}),
        compare: (query, compared) => ask("compare", {...query, compared}),
        event: (trace, call) =>
            ask("event", {trace, thread: call.thread, function: call.function, start: call.start}),
        find: (query, text) => ask("find", {...query, text}),
        source: (trace, site) => ask("source", {trace, site}),
    };
}
