/* Names and colours of functions. The hues are Okabe and Ito's, which the colour-blind can tell
 * apart: MPI is warm, the program's own code is cool, and the GPU is green. */
import {USER_CODE, entry} from "vt/data.js";
import {hashOf} from "vt/format.js";
import {accepted, isExpression, view} from "vt/view.js";
/** @import {Meta} from "vt/types.js" */

export const HUES = {
    computation: "#8ec6ec", mpi: "#e69f00", waiting: "#d55e00", setup: "#aab2bd", own: "#6b7480",
    gpu: "#009e73", driver: "#8fd6bf", io: "#f0e442", collective: "#cc79a7", blue: "#0072b2",
    waited: "#9b1313",
};
export const SERIES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a8f99"];

/** In the order of stacking. @type {Record<string, string[]>} */
const SHADES = {
    waiting: [HUES.waiting, "#b04a00", "#ec7f33"],
    mpi: [HUES.mpi, "#f5c04d", "#c48600"],
    collective: [HUES.collective, "#a9548a", "#e3a6c9"],
    io: [HUES.io, "#cfc31f"],
    setup: [HUES.setup],
    own: [HUES.own],
    driver: [HUES.driver, "#66c2a5", "#b7e6d6"],
    gpu: [HUES.gpu, "#00785a", "#35bd95"],
    user: ["#2f5e94", "#56b4e9", HUES.blue, "#a5b8ee", "#1d3f66", "#2b93b8", "#6f86d6"],
    computation: [HUES.computation],
};
export const PROGRAM_LEVELS = ["#a9c4ee", "#b9cff2", "#9db9e8"];
export const LIBRARY_LEVELS = ["#cdd3dc", "#d9dde4", "#c2c9d3"];
const ORDER = Object.keys(SHADES);
const COLLECTIVE =
    /^MPI_I?(barrier|bcast|(all)?(gather|reduce)|scatter|alltoall|(ex)?scan|neighbor|win_fence)/i;

/** @typedef {{name: string, colour: string, order: number, tagged: boolean}} Look */

/** @type {Map<string, string>} */
const inks = new Map();

/** A style sheet's colour. @param {string} name */
export function ink(name) {
    const root = document.documentElement;
    return entry(inks, `${root.dataset.theme} ${name}`, () => getComputedStyle(root).getPropertyValue(`--${name}`));
}

/** Black or white, to write on "#rrggbb". @param {string} colour */
export function inkOn(colour) {
    const value = parseInt(colour.slice(1), 16);
    const light = 0.299 * (value >> 16) + 0.587 * (value >> 8 & 255) + 0.114 * (value & 255);
    return light > 135 ? "#14181f" : "#ffffff";
}

/** From 0 to 1 along a scale that grows steadily darker. @param {number} fraction */
export function heat(fraction) {
    const stops = [[255, 244, 200], [168, 219, 184], [65, 174, 196], [34, 102, 172], [20, 40, 110]];
    const at = Math.min(Math.max(fraction, 0), 0.9999) * (stops.length - 1);
    const [low, high] = stops.slice(Math.floor(at));
    return `#${low.map((value, i) =>
        Math.round(value + (high[i] - value) * (at % 1)).toString(16).padStart(2, "0")).join("")}`;
}

/** @param {string} name @param {string} family @param {boolean} classes */
function familyOf(name, family, classes) {
    if (family !== "mpi" || classes) return family === "setup" && classes ? "mpi" : family;
    if (COLLECTIVE.test(name)) return "collective";
    return /^MPI_(Wait|Test|Recv|M?probe|Im?probe|Sendrecv)/i.test(name) ? "waiting" : "mpi";
}

/** @type {Map<string, Map<string, number>>} by family, then by name */
const turns = new Map();

/** The names of a family take its shades in turn, and keep them in both traces.
 * @param {string} family @param {string} name */
function shadeOf(family, name) {
    const names = entry(turns, family, () => new Map());
    return SHADES[family][entry(names, name, () => names.size) % SHADES[family].length];
}

/** Hands the shades out in the trace's order, so that they do not depend on what is seen first.
 * @param {Meta} meta */
export function assignShades(meta) {
    for (const [name, , family] of meta.functions.slice(USER_CODE + 1))
        shadeOf(familyOf(name, family, false), name);
    for (const [, className, family] of meta.functions.slice(USER_CODE + 1)) {
        if (family === "user") shadeOf(family, className);
    }
}

/** A level of a call path: blue in the program, and grey in a library.
 * @param {{name: string, className: string}} level @returns {Look} */
export function levelLook({name, className}) {
    const shades = className === "Application" ? PROGRAM_LEVELS : LIBRARY_LEVELS;
    return {name, colour: shades[hashOf(name) % shades.length], order: 0,
        tagged: accepted.tag !== "" && name.toLowerCase().includes(accepted.tag.toLowerCase())};
}

/** How functions look under the present grouping and tag. Functions of one group share a Look.
 * @param {Meta} meta @returns {(item: {fn: number, colour?: number}) => Look} */
export function looks(meta) {
    const classes = view.functions === "class";
    const tag = isExpression() ? "" : accepted.tag.toLowerCase();
    /** @type {Map<string, Look>} */
    const groups = new Map();
    /** @type {Map<number, Look>} */
    const known = new Map();
    return ({fn, colour = meta.functions[fn][3]}) => {
        const id = fn * 2 ** 25 + (colour ? 2 ** 24 + (colour & 0xffffff) : 0);
        let look = known.get(id);
        if (look) return look;
        const [own, className, given] = meta.functions[fn];
        const name = classes ? className : own;
        const plain = classes ? className === meta.functions[USER_CODE][1] : fn === USER_CODE;
        const family = plain ? "computation" : familyOf(own, given, classes);
        const shade = classes && family !== "user" ? SHADES[family][0] : shadeOf(family, name);
        const key = classes ? className : String(id);
        look = groups.get(key) ?? {
            name,
            colour: colour && !classes
                ? `#${(colour & 0xffffff).toString(16).padStart(6, "0")}` : shade,
            order: ORDER.indexOf(family) * 2 ** 32 + fn,
            tagged: tag !== "" && name.toLowerCase().includes(tag),
        };
        groups.set(key, look);
        known.set(id, look);
        return look;
    };
}
