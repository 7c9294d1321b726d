/* Whether the page is busy, and what is wrong. A problem stays until whoever found it takes it back. */
import {button, byId, fill, make} from "vt/dom.js";

/**
 * @typedef {object} Problem
 * @property {string} text
 * @property {boolean} [mild] the input is applied all the same
 * @property {number} [column] from 1, in bytes of the field's text
 * @property {boolean} [reloads] a reload mends it
 * @property {() => void} [follow] reloads now and from now on
 */

const OF_THE_FIGURES = ["start", "end", "ranks", "filter", "source"];

/** @type {Map<string, Problem>} by the id of a field, or "source" or "page" */
const problems = new Map();
let busy = 0;
let listener = () => {};

/** Counts the times that a lost server has come back. */
export const connection = {renewals: 0};

/** Marks the page as busy until the promise is settled.
 * @template T @param {Promise<T>} promise */
export async function during(promise) {
    document.body.ariaBusy = String(++busy > 0);
    try {
        return await promise;
    } finally {
        setTimeout(() => { document.body.ariaBusy = String(--busy > 0); });
    }
}

/** The text with its wrong part marked. @param {string} text @param {number} column */
function excerpt(text, column) {
    const at = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, column - 1)).length;
    return make("code", "", `${at > 40 ? "…" : ""}${text.slice(Math.max(at - 40, 0), at)}`,
        make("mark", "", text.slice(at, at + 20) || " "), text.length > at + 20 && "…");
}

/** Puts each problem below its field. */
export function showProblems() {
    const strip = byId("error");
    for (const field of document.querySelectorAll("#toolbar input"))
        field.ariaInvalid = String(problems.has(field.id) && !problems.get(field.id)?.mild);
    fill(strip);
    for (const [id, {text, mild, column, reloads, follow}] of problems) {
        const field = document.querySelector(`input#${id}`);
        const line = make("p", mild ? "mild" : "", text, !!column && excerpt(byId(id).value, column),
            reloads && button("", () => location.reload(), "Reload"),
            follow && button("", follow, "Follow the job"));
        line.dataset.of = id;
        strip.append(line);
        if (!field) continue;
        line.classList.add("of-field");
        const {left} = field.getBoundingClientRect();
        const margin = Math.max(Math.min(left, strip.clientWidth - line.offsetWidth - 16), 0);
        line.style.marginLeft = `${margin}px`;
        line.style.setProperty("--pointer", `${left - margin + 12}px`);
    }
}

/** @param {string} id @param {Problem} [problem] without one, it is mended */
export function setProblem(id, problem) {
    if (JSON.stringify(problem) === JSON.stringify(problems.get(id))) return;
    if (problem) problems.set(id, problem);
    else problems.delete(id);
    showProblems();
    listener();
}

/** @param {string} id */
export function hasProblem(id) {
    return problems.has(id);
}

/** Why no figure can be taken for one of the trace and the selection as they are now. */
export function whyOutOfDate() {
    return OF_THE_FIGURES.map((id) => problems.get(id)).find((problem) => problem && !problem.mild) ??
        problems.get("source");
}

/** @param {() => void} onChange */
export function watchProblems(onChange) {
    listener = onChange;
}

/** For a failure that belongs to no field. @param {unknown} error */
export function complain(error) {
    const text = error instanceof Error ? error.message : String(error);
    if (text !== problems.get("source")?.text) setProblem("page", {text, reloads: true});
}
