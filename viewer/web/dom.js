/* Builds elements. Strings only ever become text nodes, so names from a trace stay text. */

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function make(tag, className = "", ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    fill(element, ...children);
    return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
    element.replaceChildren(...children.flatMap((child) => child || []));
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {string} className @param {() => void} action @param {Child[]} children */
export function button(className, action, ...children) {
    const element = make("button", className, ...children);
    element.addEventListener("click", action);
    return element;
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {(value: string) => void} action
 */
export function menu(label, options, action) {
    const element = make("select", "", ...options.map(([value, text]) => new Option(text, value)));
    element.ariaLabel = label;
    element.addEventListener("change", () => action(element.value));
    return element;
}

/** @param {string} colour */
export function swatch(colour) {
    const element = make("i", "swatch");
    element.style.background = colour;
    return element;
}

/** @param {[name: string, colour: string][]} entries */
export function legend(entries) {
    return make("div", "legend",
        ...entries.map(([name, colour]) => make("span", "", swatch(colour), name)));
}

/** A figure, with its exact value for those who read the page by program.
 * @param {string} text @param {number} value */
export function figure(text, value) {
    const element = make("data", "", text);
    element.value = String(value);
    return element;
}

/** @param {{fraction: number, colour: string, tip?: string}[]} segments */
export function bar(segments) {
    return make("div", "bar", ...segments.filter(({fraction}) => fraction > 0).map((segment) => {
        const element = make("span");
        element.style.width = `${100 * segment.fraction}%`;
        element.style.background = segment.colour;
        if (segment.tip) element.dataset.tip = segment.tip;
        return element;
    }));
}

/** A heading that starts with "#" is of figures, and an empty one of bars.
 * @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
    const classes = headings.map((text) => text[0] === "#" ? "number" : text ? "name" : "wide");
    return make("table", "",
        make("thead", "", make("tr", "",
            ...headings.map((text, i) => make("th", classes[i], text.replace("#", ""))))),
        make("tbody", "", ...rows.map((cells) =>
            make("tr", "", ...cells.map((cell, i) => make("td", classes[i], cell))))));
}

/** Facts without a value are left out. @param {[name: string, value: Child][]} facts */
export function factList(facts) {
    return make("dl", "", ...facts.flatMap(([name, value]) =>
        value ? [make("dt", "", name), make("dd", "", value)] : []));
}

/** @param {string} text */
export function nothing(text) {
    return make("p", "nothing", text);
}
