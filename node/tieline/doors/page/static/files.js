// An entry's files. None is ever opened as a document: a text is shown as text, and an image as its pixels.

import { h } from "./dom.js";
import { ask, askForBytes } from "./node.js";
import { prose } from "./prose.js";
import { toast } from "./sheet.js";
import { bytes, sentence } from "./words.js";

const WIDEST = 2400; // Pixels of a preview's longer side.

export const fileTags = (files) =>
  files.length > 0 &&
  h(
    "p.files",
    files.map((file) => h("span.tag", h("bdi", file.name), ` · ${bytes(file.size)}`)),
  );

export const fileList = (id, files) => files.map((file, number) => attachment(file, { id, number }));

function attachment(file, which) {
  const shown = h("div.preview");
  const button = (verb, onclick) => h("button.link", { "aria-label": `${verb} ${file.name}`, onclick }, verb);
  const look = button("Preview", async () => {
    const isOpening = look.ariaExpanded !== "true";
    look.ariaExpanded = isOpening;
    shown.replaceChildren(...(isOpening ? [h("p.hint", "Fetching it…")] : []));
    const made =
      isOpening && (await preview(file, which).catch((error) => [h("p.error", sentence(error.message))]));
    if (made && look.ariaExpanded === "true") shown.replaceChildren(...made.filter(Boolean));
  });
  look.ariaExpanded = false;
  const save = button("Download", () => download(file, which).catch((error) => toast(error.message)));
  return h(
    "div.attachment",
    h("p.file", h("bdi", file.name), h("span.aside", bytes(file.size)), look, save),
    shown,
  );
}

async function preview(file, which) {
  const { text, clipped } = await ask("preview", which);
  if (text === "") return [h("p.hint", "The file is empty.")];
  if (text !== null)
    return [
      prose(text, { name: file.name }),
      clipped && h("p.hint", "This is its start. Download it for the rest."),
    ];
  const image = await createImageBitmap(await askForBytes("file", which)).catch(() => null);
  if (!image)
    return [h("p.hint", "It is neither UTF-8 text nor an image that this browser knows. Download it.")];
  const scale = Math.min(1, WIDEST / Math.max(image.width, image.height));
  const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const canvas = h("canvas", { width, height, role: "img", "aria-label": file.name });
  canvas.getContext("2d").drawImage(image, 0, 0, width, height);
  image.close();
  return [canvas];
}

async function download(file, which) {
  const href = URL.createObjectURL(await askForBytes("file", which));
  h("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
