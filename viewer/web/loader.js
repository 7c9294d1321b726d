/* Keeps a chart's data fresh. One request is under way at a time, and the last wish wins. */
import {connection, during} from "vt/status.js";

/** @template T */
export class Loader {
    /** @type {T | undefined} the latest that has arrived */
    value;
    pending = false;
    failure = ""; // why `value` is not what was last wanted
    #wanted = "";
    /** @type {(() => Promise<T>) | undefined} */
    #next;
    #arrived;

    /** @param {() => void} arrived */
    constructor(arrived) {
        this.#arrived = arrived;
    }

    /** @param {unknown} key nothing is loaded while it stays the same
     * @param {() => Promise<T>} load */
    want(key, load) {
        const text = JSON.stringify([key, connection.renewals]);
        if (text === this.#wanted) return;
        this.#wanted = text;
        this.#next = load;
        if (!this.pending) during(this.#run());
    }

    async #run() {
        this.pending = true;
        for (let load; (load = this.#next);) {
            this.#next = undefined;
            try {
                this.value = await load();
                this.failure = "";
            } catch (error) {
                this.failure = error instanceof Error ? error.message : String(error);
            }
            if (this.#next) this.#arrived();
        }
        this.pending = false;
        this.#arrived();
    }
}
