/* The details of a message, a transfer, or one member's part in a collective. */
import {KIND} from "vt/data.js";
import {durationFigure, waitSentence, zoomButton} from "vt/details_call.js";
import {factList, figure, make} from "vt/dom.js";
import {bytes, count, instant} from "vt/format.js";
import {partyName} from "vt/layout.js";
import {pathAndSource, siteButton} from "vt/listing.js";
import {isPickedLink} from "vt/picks.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Description, Link, LinkSet, Meta, Source} from "vt/types.js" */

/** A wait ends at the moment when the late side begins its part, which ties it to the message.
 * @param {Link} link @param {Link} wait */
function explains(link, wait) {
    if (link.kind !== KIND.message) return wait.end > link.start && wait.start < link.end;
    const forSender = wait.thread === link.peerThread && wait.peerThread === link.thread;
    const forReceiver = wait.thread === link.thread && wait.peerThread === link.peerThread;
    return (forSender && wait.end === link.start) || (forReceiver && wait.end === link.posted);
}

/** @param {Meta} meta @param {Link} link @param {LinkSet[]} sets the waits of its threads in its time */
function waiting(meta, link, sets) {
    const all = sets.flatMap((set) => set.links);
    const own = all.filter((wait) => explains(link, wait));
    if (own.length > 0) return {waits: own, remark: ""};
    /** @param {Link} wait @param {number} time */
    const outlasts = (wait, time) => link.kind === KIND.message && wait.start <= time && time < wait.end;
    const ofReceiver = all.find((wait) => wait.thread === link.peerThread && outlasts(wait, link.start));
    const other = ofReceiver ??
        all.find((wait) => wait.thread === link.thread && wait.site === link.site && outlasts(wait, link.posted));
    if (other) {
        return {waits: [other],
            remark: `Its ${ofReceiver ? "receiver" : "sender"} was waiting, but for something that came later:`};
    }
    return {waits: [], remark: sets.some((set) => set.total > set.links.length)
        ? "This report keeps only the longest waits, and has none here."
        : link.unreceived ? "" : link.kind === KIND.message ? "Neither side waited for the other."
            : "It waited for no other rank."};
}

/** @param {Meta} meta @param {number} fn @param {number} site @returns {Child} */
function callAt(meta, fn, site) {
    return fn > 0 && make("span", "", meta.functions[fn][0], site > 0 && " at ", siteButton(meta, site));
}

/** @param {Source} source @param {{side: number, thread: number, start: number}} pick
 * @returns {Promise<Description | null>} */
export async function describeLink(source, {side, thread, start}) {
    const meta = source.metas[side];
    const link = (await source.linksFrom(side, thread, start)).links.find((each) => isPickedLink(side, each));
    if (!link) return null;
    const [isMessage, isCollective] = [link.kind === KIND.message, link.kind === KIND.collective];
    const threads = [...new Set(isMessage && link.peerThread >= 0 ? [thread, link.peerThread] : [thread])];
    const {waits, remark} = waiting(meta, link,
        await Promise.all(threads.map((each) => source.waits(side, each, link.start, link.end))));
    const sites = [...waits.flatMap((wait) => [wait.site, wait.peerSite]), link.site, link.peerSite];
    return {title: isMessage ? "Message" : meta.functions[link.fn][0], content: [
        remark && make("p", "wait none", remark), ...waits.map((wait) => waitSentence(meta, wait)),
        factList([[isCollective ? "Where" : "From", partyName(meta, link.rank, false)],
            [isCollective ? "Root" : "To", (!isCollective || link.peer >= 0) && partyName(meta, link.peer, false)],
            [isMessage ? "Sent by" : "Called at",
                isMessage ? callAt(meta, link.fn, link.site) : siteButton(meta, link.site)],
            ["Received by", isMessage && callAt(meta, link.peerFn, link.peerSite)],
            ["Size", figure(`${count(link.bytes)} bytes`, link.bytes)],
            ["Tag", isMessage && String(link.tag)], ["Communicator", meta.comms[link.comm]],
            ["Start", figure(instant(link.start, 1), link.start)], ["Duration", durationFigure(link.end - link.start)],
            ["Receive", link.unreceived && "none recorded; the duration is that of the send"],
            ["Rate", !link.unreceived && link.end > link.start &&
                `${bytes(link.bytes * 1e9 / (link.end - link.start))}/s`]]),
        zoomButton(link.start, link.end), ...await pathAndSource(source, side, sites)]};
}
