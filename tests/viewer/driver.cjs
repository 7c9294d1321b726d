/* Playwright for tests/viewer/browser.py. Each line of input is [method path, ...arguments], and
 * each line of output is {value} or {error}. Usage: node driver.cjs chromium|firefox PROGRAM */
const readline = require("node:readline");
const playwright = require("playwright-core");

const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking",
    "--disable-component-update", "--disable-sync"];

async function main() {
    const [kind, executablePath] = process.argv.slice(2);
    /* Playwright's own protocol needs a patched Firefox; WebDriver BiDi drives the one that users have. */
    const browser = await (kind === "firefox" ? playwright._bidiFirefox.launch({executablePath})
        : playwright.chromium.launch({executablePath, args: FLAGS}));
    const page = await browser.newPage({viewport: {width: 1400, height: 900}});
    const seen = {errors: [], requests: []};
    page.setDefaultTimeout(60000);
    page.on("pageerror", (error) => seen.errors.push(error.stack || error.message));
    page.on("request", (request) => seen.requests.push(request.url().slice(0, 200)));
    const own = {
        page,
        take: (what) => seen[what].splice(0),
        async download(selector, path) {
            const [download] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
            await download.saveAs(path);
            return download.suggestedFilename();
        },
    };
    for await (const line of readline.createInterface({input: process.stdin})) {
        const [path, ...parameters] = JSON.parse(line);
        const names = path.split(".");
        const owner = names.slice(0, -1).reduce((object, name) => object[name], own);
        try {
            const value = await owner[names.at(-1)](...parameters);
            const isHandle = /goto|reload|screenshot|waitFor/.test(path);
            console.log(JSON.stringify({value: isHandle ? null : value ?? null}));
        } catch (error) {
            console.log(JSON.stringify({error: error.message}));
        }
    }
    await browser.close();
}

main();
