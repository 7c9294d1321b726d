/* The side panel: the chosen call, message or report of the checker, with its source. */
import {KIND} from "vt/data.js";
import {button, byId, figure, fill, make, nothing} from "vt/dom.js";
import {bytes, count, duration, instant} from "vt/format.js";
import {partyName, threadName} from "vt/layout.js";
import {complain, during} from "vt/loader.js";
import {change, picked, view, zoomTo} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Alarm, Instance, Link, Listing, Source} from "vt/types.js" */

const BOOKKEEPING = new Set(["owner", "operation", "outcome", "pattern", "flags", "persistent", "work"]);

/** @type {Source} */
let source;
let shownPick = "";
let turn = 0;

/** @param {[string, Child][]} facts */
function list(facts) {
    return make("dl", "", ...facts.flatMap(([name, value]) =>
        value ? [make("dt", "", name), make("dd", "", value)] : []));
}

/** @param {Listing} listing @param {(line: number) => string} [remark] */
export function listingOf({file, line, first, lines, trouble}, remark) {
    if (trouble) return nothing(`No source${file ? ` from ${file}` : ""}: ${trouble}.`);
    return make("div", "", make("h3", "", `${file}:${line}`), make("pre", "listing",
        ...lines.map((text, i) => make("div", first + i === line ? "here" : "",
            remark && make("b", "", remark(first + i)), make("span", "", String(first + i)), text))));
}

/** @param {string} title @param {Promise<Child[]> | Child[]} content */
export async function showPanel(title, content) {
    const own = ++turn;
    const children = await during(Promise.resolve(content)).catch(complain);
    if (own !== turn || !children) return;
    const panel = byId("details");
    const close = button("icon", closeDetails, "✕");
    close.ariaLabel = "Close";
    fill(panel, make("header", "", make("h2", "", title), close), ...children);
    panel.hidden = false;
    const here = panel.querySelector(".here");
    if (here instanceof HTMLElement && here.parentElement)
        here.parentElement.scrollTop = here.offsetTop - here.parentElement.clientHeight / 2;
}

export function closeDetails() {
    turn++;
    byId("details").hidden = true;
    if (view.pick) change({pick: ""});
}

/** @param {number} start @param {number} end @returns {[string, Child][]} */
function times(start, end) {
    return [["Start", figure(instant(start, 1), start)],
        ["Duration", figure(duration(end - start), end - start)]];
}

/** @param {number} start @param {number} end */
function zoomButton(start, end) {
    const margin = (end - start) / 10;
    return button("", () => zoomTo(start - margin, end + margin), "Zoom to it");
}

/** @param {string} kind @param {string[]} fields names and values in turn */
function describeRecord(kind, fields) {
    /** @type {[string, string][]} */
    const pairs = fields.flatMap((name, i) => i % 2 ? [] : [[name, fields[i + 1]]]);
    if (kind === "ATTRIBUTE") return [list(pairs)];
    /** @type {[string, string][]} */
    const facts = pairs.filter(([name, value]) => !BOOKKEEPING.has(name) && value !== "-2")
        .map(([name, value]) => [name, value === "-1" && kind === "POST" ? "any" : value]);
    return facts.length > 0 ? [make("h3", "", kind), list(facts)] : [];
}

/** @param {number} side @param {Instance} call */
async function describeCall(side, call) {
    const meta = source.metas[side];
    if (call.site < 0) {
        return [nothing(`Detail was cut: ${threadName(meta, call.thread)} is in it at some time between ` +
            `${instant(call.start, 1)} and ${instant(call.end, 1)}.`)];
    }
    const [details, listing] =
        await Promise.all([source.event(side, call), source.source(side, call.site)]);
    const end = details.end >= 0 ? details.end : call.end;
    return [
        list([["Class", meta.functions[call.function][1]], ["Where", threadName(meta, call.thread)],
            ...times(call.start, end), ["Called at", meta.sites[call.site]]]),
        zoomButton(call.start, end),
        ...details.records.flatMap(([kind, ...fields]) => describeRecord(kind, fields)),
        listingOf(listing),
    ];
}

/** @param {number} side @param {Link} link */
export function showLink(side, link) {
    const meta = source.metas[side];
    const collective = link.kind === KIND.collective;
    change({pick: shownPick = ""});
    showPanel(link.kind === KIND.message ? "Message" : meta.functions[link.fn][0], [
        list([[collective ? "Where" : "From", partyName(meta, link.rank, false)],
            [collective ? "Root" : "To", (!collective || link.peer >= 0) && partyName(meta, link.peer, false)],
            ["Sent by", link.kind === KIND.message && meta.functions[link.fn][0]],
            ["Size", figure(`${count(link.bytes)} bytes`, link.bytes)],
            ["Tag", link.kind === KIND.message && String(link.tag)],
            ["Communicator", meta.comms[link.comm]], ...times(link.start, link.end),
            ["Receive", link.unreceived && "none recorded; the duration is that of the send"],
            ["Rate", !link.unreceived && link.end > link.start &&
                `${bytes(link.bytes * 1e9 / (link.end - link.start))}/s`]]),
        zoomButton(link.start, link.end)]);
}

/** @param {number} side @param {Alarm} alarm */
export function showAlarm(side, alarm) {
    change({pick: shownPick = ""});
    showPanel(alarm.check, source.source(side, alarm.site).then((listing) => [
        list([["Severity", alarm.severity], ["Where", threadName(source.metas[side], alarm.thread)],
            ["Time", instant(alarm.time, 1)]]),
        make("pre", "", alarm.text), listingOf(listing)]));
}

/** Follows the view's pick. @param {Source} from */
export function updateDetails(from) {
    source = from;
    if (view.pick === shownPick) return;
    shownPick = view.pick;
    const call = picked();
    const meta = call && source.metas[call.side];
    if (call && meta?.threads[call.thread] && meta.functions[call.function])
        showPanel(meta.functions[call.function][0], describeCall(call.side, call));
    else
        byId("details").hidden = true;
}
