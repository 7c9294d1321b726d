/* Figures as text. */

/** @type {[string, number][]} */
const TIME_UNITS = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];

/** @param {number} value */
export function rounded(value) {
    if (Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-4))
        return value.toExponential(2);
    return Math.abs(value) >= 100 ? count(value) : String(Number(value.toPrecision(3)));
}

/** @param {number} ns */
function unitFor(ns) {
    return TIME_UNITS.find(([, size]) => Math.abs(ns) >= size) ?? TIME_UNITS[3];
}

/** @param {number} ns */
export function duration(ns) {
    const [unit, size] = unitFor(ns);
    return ns === 0 ? "0" : `${rounded(ns / size)} ${unit}`;
}

/** A point in time, with the digits to tell apart two that differ by `step`.
 * @param {number} ns @param {number} step @param {number} [magnitude] picks the unit */
export function instant(ns, step, magnitude = ns) {
    const [unit, size] = unitFor(magnitude);
    const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
    return `${(ns / size).toFixed(digits)} ${unit}`;
}

/** @param {number} value */
export function count(value) {
    return Number.isNaN(value) ? "–" : Math.round(value).toLocaleString("en-US");
}

/** @param {number} value */
export function bytes(value) {
    const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 5);
    return `${rounded(value / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

/** @param {number} fraction */
export function percent(fraction) {
    return Number.isFinite(fraction) ? `${(100 * fraction).toFixed(1)}%` : "–";
}

/** @param {number} number @param {string} noun */
export function several(number, noun) {
    return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** 1, 2 or 5 times a power of ten, and at least `least`. @param {number} least */
export function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}

/** "0-3,8" for a rising list. @param {number[]} ranks */
export function rankList(ranks) {
    return ranks.map((rank, i) => ranks[i - 1] !== rank - 1 ? `,${rank}`
        : ranks[i + 1] !== rank + 1 ? `-${rank}` : "").join("").slice(1);
}

/** A number by which a URL can name a long text. @param {string} text */
export function hashOf(text) {
    return [...text].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 2 ** 44, 0);
}

/** @param {string} text */
export function capitalised(text) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "Late sender" for "late_sender". @param {string} kind */
export function kindName(kind) {
    return capitalised(kind.replaceAll("_", " ").replace(/\b(mpi|gpu|io)\b/g, (text) => text.toUpperCase())
        .replace("nxn", "N×N"));
}
