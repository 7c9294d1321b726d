/* The side panel, which describes the view's pick. */
import {describeCall} from "vt/details_call.js";
import {describeLink} from "vt/details_link.js";
import {button, byId, factList, figure, fill, make, nothing} from "vt/dom.js";
import {instant} from "vt/format.js";
import {threadName} from "vt/layout.js";
import {pathAndSource} from "vt/listing.js";
import {Loader} from "vt/loader.js";
import {picked} from "vt/picks.js";
import {describeSpot} from "vt/samples.js";
import {change, query, view} from "vt/view.js";
/** @import {Description, Source} from "vt/types.js" */

/** @param {Source} source @param {{side: number, index: number}} pick @returns {Promise<Description | null>} */
async function describeAlarm(source, {side, index}) {
    const meta = source.metas[side];
    const alarm = meta.alarms[index];
    return alarm ? {title: alarm.check, content: [
        factList([["Severity", !alarm.facts && alarm.severity], ["Where", threadName(meta, alarm.thread)],
            ["Time", figure(instant(alarm.time, 1), alarm.time)], ...alarm.facts ?? []]),
        !alarm.facts && make("pre", "", alarm.text), ...await pathAndSource(source, side, [alarm.site])]} : null;
}

/** Null for a pick that names nothing in the trace. @param {Source} source */
async function describePick(source) {
    const [call, link, alarm, spot] = [picked(""), picked("l"), picked("r"), picked("s")];
    const meta = source.metas[(call ?? link ?? alarm)?.side ?? 0];
    if (!meta) return null;
    if (call && meta.threads[call.thread] && meta.functions[call.function]) return describeCall(source, call);
    if (link && meta.threads[link.thread]) return describeLink(source, link);
    return alarm ? describeAlarm(source, alarm) : spot && describeSpot(source, spot.place);
}

/** @param {Source} source @returns {() => void} follows the view */
export function detailsPanel(source) {
    const panel = byId("details");
    const close = button("icon", () => change({pick: "", frame: 0}), "✕");
    close.ariaLabel = "Close";
    /** @type {Loader<Description | null>} */
    const loader = new Loader(() => {
        const shown = loader.failure ? {title: "No details", content: [nothing(loader.failure)]} : loader.value;
        panel.hidden = !shown;
        if (!shown) return;
        fill(panel, make("header", "", make("h2", "", shown.title), close), ...shown.content);
        for (const chosen of panel.querySelectorAll(".here, .chosen")) {
            if (chosen instanceof HTMLElement && chosen.parentElement)
                chosen.parentElement.scrollTop = chosen.offsetTop - chosen.parentElement.clientHeight / 2;
        }
    });
    return () => loader.want([view.pick, view.frame, picked("s") && [query(), view.samples]],
        () => describePick(source));
}
