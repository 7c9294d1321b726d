/* Saves the charts as a PNG. A copy of them, with pictures for canvases, is drawn through SVG. */
import {make} from "vt/dom.js";
import {ink} from "vt/palette.js";

const LARGEST_SIDE = 16000;

/** @param {HTMLElement} charts @param {string} name of the file @param {string} title @param {string} caption */
export async function savePng(charts, name, title, caption) {
    const heading = make("p", "caption", make("b", "", title), caption);
    charts.prepend(heading);
    const {offsetWidth: width, offsetHeight: height} = charts;
    const copy = /** @type {HTMLElement} */ (charts.cloneNode(true));
    heading.remove();
    const canvases = charts.querySelectorAll("canvas");
    copy.querySelectorAll("canvas").forEach((blank, i) => {
        const picture = make("img");
        picture.src = canvases[i].toDataURL();
        picture.style.cssText = `display: block; width: ${canvases[i].clientWidth}px`;
        blank.replaceWith(picture);
    });
    const menus = charts.querySelectorAll("select");
    copy.querySelectorAll("select").forEach((menu, i) =>
        menu.replaceWith(menus[i].selectedOptions[0]?.text ?? ""));

    const frame = make("div", "snapshot", document.querySelector("style")?.cloneNode(true), copy);
    frame.dataset.theme = document.documentElement.dataset.theme;
    // eslint-disable-next-line no-control-regex -- XML has no way to write these
    const markup = new XMLSerializer().serializeToString(frame).replace(/[\0-\b\v\f\x0e-\x1f]/g, "");
    const image = new Image();
    image.src = `data:image/svg+xml,${encodeURIComponent(
        `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">` +
        `<foreignObject width="100%" height="100%">${markup}</foreignObject></svg>`)}`;
    await image.decode();

    const canvas = make("canvas");
    const scale = Math.min(2, LARGEST_SIDE / height);
    [canvas.width, canvas.height] = [width * scale, height * scale];
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.fillStyle = ink("page");
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    Object.assign(make("a"), {href: canvas.toDataURL(), download: name}).click();
}
