/* The frame of a chart. Its heading says in which ways the figures are not the plain truth. */
import {fill, make} from "vt/dom.js";
import {whyOutOfDate} from "vt/status.js";
import {restrictions} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Loader} from "vt/loader.js" */
/** @import {Remark} from "vt/types.js" */

const FLAGS = {stale: "Out of date", whole: "Not of the selection", filtered: "Filtered",
    estimated: "Estimated", thinned: "Thinned"};

export class Card {
    note = make("span", "note");
    body = make("div", "body");
    #flags = make("span", "flags");

    /** @param {string} id @param {string} title @param {Child[]} controls */
    constructor(id, title, ...controls) {
        this.root = make("section", "card",
            make("header", "", make("h2", "", title), this.#flags, this.note, ...controls), this.body);
        this.root.id = id;
    }

    /** Call it with each drawing. A remark that is a string is a hint, and gets no flag.
     * @param {Loader<any>} loader of the figures; their own remarks are added
     * @param {(Remark | string | false | undefined)[]} more */
    describe(loader, ...more) {
        const problem = whyOutOfDate();
        const stale = problem?.text || loader.failure;
        /** @type {(Remark | string)[]} */
        const given = [...loader.value?.remarks ?? [], ...more.filter(Boolean)];
        const remarks = given.flatMap((remark) => typeof remark === "string" ? [] : remark);
        const filtered = !remarks.includes(UNSELECTED) && restrictions(remarks.some(({kind}) => kind === "whole"));
        if (filtered) remarks.push({kind: "filtered", text: `Only ${filtered}.`});
        if (stale) remarks.push({kind: "stale", text: stale});
        fill(this.#flags, ...Object.entries(FLAGS).map(([kind, name]) => {
            const texts = remarks.filter((remark) => remark.kind === kind).map(({text}) => text);
            const flag = make("b", `flag ${kind}`, name);
            flag.dataset.tip = [name, ...texts].join("\n");
            return texts.length > 0 && flag;
        }));
        this.note.textContent = [!problem && loader.failure, ...given.map((remark) =>
            typeof remark === "string" ? remark : remark.kind !== "whole" && remark.text)].filter(Boolean).join(" ");
        this.root.classList.toggle("pending", loader.pending && !!loader.value);
        this.root.classList.toggle("stale", !!stale && !problem?.mild);
        return this;
    }
}

/** @param {string} text @returns {Remark} */
export function thinned(text) {
    return {kind: "thinned", text};
}

/** For figures that are of the whole run by their nature. @type {Remark} */
export const UNSELECTED = {kind: "unselected", text: "Of the whole run."};
