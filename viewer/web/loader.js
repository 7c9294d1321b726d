/* Keeps a chart's data fresh. One request is under way at a time, and the last wish wins. */
import {byId} from "vt/dom.js";

let busy = 0;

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

/** @param {unknown} error "" takes the message away */
export function complain(error) {
    byId("error").textContent = error instanceof Error ? error.message : String(error);
}

/** @template T */
export class Loader {
    /** @type {T | undefined} the latest that has arrived */
    value;
    #wanted = "";
    #running = false;
    /** @type {(() => Promise<T>) | undefined} */
    #next;
    #arrived;
    #root;

    /** @param {() => void} arrived @param {HTMLElement} [root] is dimmed while it waits */
    constructor(arrived, root) {
        this.#arrived = arrived;
        this.#root = root;
    }

    /** @param {unknown} key nothing is loaded while it stays the same
     * @param {() => Promise<T>} load */
    want(key, load) {
        const text = JSON.stringify(key);
        if (text === this.#wanted) return;
        this.#wanted = text;
        this.#next = load;
        if (!this.#running) during(this.#run());
    }

    async #run() {
        this.#running = true;
        this.#root?.classList.add("stale");
        for (let load; (load = this.#next);) {
            this.#next = undefined;
            try {
                this.value = await load();
            } catch (error) {
                this.value = undefined;
                complain(error);
            }
            this.#arrived();
        }
        this.#root?.classList.remove("stale");
        this.#running = false;
    }
}
