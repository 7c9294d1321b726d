/* The details of a call, a range, a mark or a run of polls. */
import {FORM, isMpi, outcomeOf} from "vt/data.js";
import {button, factList, figure, make, nothing} from "vt/dom.js";
import {capitalised, count, duration, instant, kindName, several} from "vt/format.js";
import {threadName} from "vt/layout.js";
import {pathAndSource, siteButton} from "vt/listing.js";
import {zoomTo} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Description, EventDetails, Instance, Link, Meta, Source} from "vt/types.js" */

const BOOKKEEPING = new Set(["owner", "operation", "outcome", "pattern", "flags", "persistent", "work"]);

/** @param {number} time */
export function durationFigure(time) {
    return figure(duration(time), time);
}

/** @param {number} start @param {number} end */
export function zoomButton(start, end) {
    const margin = Math.max((end - start) / 10, 100);
    return button("", () => zoomTo(start - margin, end + margin), "Zoom to it");
}

/** Who waited for whom, how long, and at which lines. @param {Meta} meta @param {Link} wait */
export function waitSentence(meta, wait) {
    /** @param {number} site @param {string} words */
    const at = (site, words) => site > 0 ? [words, siteButton(meta, site)] : [];
    return make("p", "wait", make("b", "", `${kindName(meta.waitKinds[wait.tag])}. `),
        `${threadName(meta, wait.thread)} waited `, durationFigure(wait.bytes), ` in ${meta.functions[wait.fn][0]}`,
        ...at(wait.site, " at "), ` for ${threadName(meta, wait.peerThread).replace("Rank", "rank")}`,
        ...at(wait.peerSite, " to reach "), ".");
}

/** @param {string} kind @param {string[]} fields names and values in turn */
function describeRecord(kind, fields) {
    /** @type {[string, string][]} */
    const pairs = fields.flatMap((name, i) => i % 2 ? [] : [[name, fields[i + 1]]]);
    if (kind === "ATTRIBUTE") return [factList(pairs)];
    /** @type {[string, string][]} */
    const facts = pairs.filter(([name, value]) => !BOOKKEEPING.has(name) && value !== "-2")
        .map(([name, value]) => [name, value === "-1" && kind === "POST" ? "any" : value]);
    return facts.length > 0 ? [make("h3", "", kind), factList(facts)] : [];
}

/** @param {number} start @param {number} end @param {EventDetails} details @param {string} outcome
 * @returns {[string, Child][]} */
function lengthFacts(start, end, {form, calls, busy}, outcome) {
    const length = durationFigure(end - start);
    if (form === FORM.mark) return [];
    if (form === FORM.unfinished) return [["Outcome", capitalised(outcome)], ["Open for", length]];
    if (form === FORM.lost) return [["Outcome", "Its end is lost"], ["Open for at least", length]];
    if (form === FORM.continues) return [["Outcome", "It ends after this report"], ["Open for at least", length]];
    if (form !== FORM.aside || calls === 0) return [["Duration", length]];
    return [["Failed polls", figure(count(calls), calls)], ["Time inside", durationFigure(busy)],
        ["Spread over", length]];
}

/** @param {Source} source @param {Instance & {side: number}} call @returns {Promise<Description>} */
export async function describeCall(source, call) {
    const meta = source.metas[call.side];
    const [title, className, , , domain] = meta.functions[call.function];
    if (meta.sites[call.site] === undefined) {
        return {title, content: [nothing(`Detail was cut: ${threadName(meta, call.thread)} is in it at some time ` +
            `between ${instant(call.start, 1)} and ${instant(call.end, 1)}.`)]};
    }
    const details = await source.event(call.side, call);
    const end = details.end >= 0 ? details.end : call.end;
    const inMpi = isMpi(meta, call.function) && details.form !== FORM.aside;
    const waits = inMpi ? (await source.waits(call.side, call.thread, call.start, end)).links
        .filter((wait) => wait.fn === call.function && wait.site === call.site && wait.end > call.start &&
            wait.start < end) : [];
    const received = details.received > 1 && several(details.received, "message");
    return {title, content: [
        ...waits.map((wait) => waitSentence(meta, wait)),
        factList([["Class", className], ["Domain", domain], ["Where", threadName(meta, call.thread)],
            ["Start", figure(instant(call.start, 1), call.start)],
            ...lengthFacts(call.start, end, details, outcomeOf(meta)),
            ["Received", received], ["Called at", meta.sites[call.site]]]),
        zoomButton(call.start, end),
        ...await pathAndSource(source, call.side, [call.site, ...waits.map((wait) => wait.peerSite)]),
        ...details.records.flatMap(([kind, ...fields]) => describeRecord(kind, fields)),
        details.more > 0 && nothing(`${count(details.more)} more; 'veritrace events' lists all.`),
    ]};
}
