/* The first difference of two runs and the first NaN: their marks on the timelines, and their cards. */
import {Card, UNSELECTED} from "vt/card.js";
import {button, fill, make} from "vt/dom.js";
import {capitalised, count} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {goToAlarm} from "vt/picks.js";
/** @import {Divergence, Meta, Reached} from "vt/types.js" */

const LISTED_RANKS = 12;

/** @param {Divergence} divergence @param {Reached} row */
function titleOf({ofNans, rows}, row) {
    if (row === rows[0]) return ofNans ? "First NaN or infinity" : "First difference";
    if (row.received) return ofNans ? "The NaN or infinity arrives" : "The difference arrives";
    return ofNans ? "Another NaN or infinity" : "Another difference";
}

/** @param {Divergence} divergence @param {Reached} row @returns {[string, string][]} */
function factsOf({ofNans}, row) {
    return [[ofNans ? "Clean" : "Agreed", row.agreed ?? "At no call since the start"],
        [ofNans ? "Element" : "Size", capitalised(row.size ?? "")], ["Cause", capitalised(row.cause)]];
}

/** Adds the marks to the traces' alarms. Call it once. @param {Meta[]} metas */
export function markDivergences(metas) {
    for (const divergence of metas[0].divergences) {
        for (const row of divergence.rows) {
            const first = row === divergence.rows[0];
            for (const mark of row.marks) {
                mark.index = metas[mark.side].alarms.push({...mark, check: titleOf(divergence, row),
                    severity: first ? "error" : "warning", sign: divergence.ofNans ? "N" : "≠", text: mark.call,
                    facts: [["Call", mark.call], ["Step", row.step < 0 ? "" : String(row.step)],
                        ...factsOf(divergence, row)]}) - 1;
            }
        }
    }
}

/** The verdicts that have marks on one timeline. @param {Meta[]} metas @param {number} side */
export function verdictsOn(metas, side) {
    return metas[0].divergences.filter(({rows}) => rows[0]?.marks.some((mark) => mark.side === side))
        .map(({verdict}) => verdict);
}

/** @param {Meta[]} metas @param {Divergence} divergence */
function verdictOf(metas, {ofNans, side, verdict}) {
    return ofNans && metas.length > 1 ? `${metas[side].name}: ${verdict}` : verdict;
}

/** @param {Divergence} divergence */
function notesOf({notes}) {
    return notes.map((note) => make("p", "words", `Note: ${note}.`));
}

/** @param {Meta[]} metas @param {Divergence} divergence */
function whereItWent(metas, divergence) {
    const {rows: [first, ...others], reached, side} = divergence;
    /** @param {Reached} row */
    const go = ({marks: [mark]}) => () => goToAlarm(metas, mark.side, mark.index);
    return [
        button("finding", go(first), make("span", "", make("b", "", first.marks[0].call),
            ...factsOf(divergence, first).map(([name, text]) => text && make("p", "", `${name}: ${text}`))),
        make("span", "go", "On the timeline →")),
        reached > 0 && make("p", "words", `It reached ${count(reached)} of ${count(metas[side].hosts.length)} ranks` +
            `${reached > others.length + 1 ? `; the earliest ${count(others.length + 1)} are marked` : ""}.`,
        ...others.slice(0, LISTED_RANKS).map((row) => button("link", go(row), `Rank ${row.rank}`)),
        others.length > LISTED_RANKS && "…"),
        ...notesOf(divergence)];
}

/** A card for each finding, and one for the searches that found nothing. @param {Meta[]} metas */
export function divergenceCards(metas) {
    const {divergences} = metas[0];
    /** @param {string} id @param {string} title */
    const cardOf = (id, title) => new Card(id, title).describe(new Loader(() => {}), UNSELECTED);
    const cards = divergences.filter(({rows}) => rows.length > 0).map((divergence) => {
        const card = cardOf(divergence.ofNans ? `nan-${"ab"[divergence.side]}` : "difference",
            verdictOf(metas, divergence));
        card.root.classList.add("alert", "divergence");
        fill(card.body, ...whereItWent(metas, divergence));
        return card.root;
    });
    const empty = divergences.filter(({rows}) => rows.length === 0);
    if (empty.length === 0) return cards;
    const card = cardOf("fingerprints", "Fingerprints");
    fill(card.body, ...empty.flatMap((each) => [make("p", "", verdictOf(metas, each)), ...notesOf(each)]));
    return [...cards, card.root];
}
