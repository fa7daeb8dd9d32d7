// The large view: a picture or crop on a canvas, and shapes above it in screen pixels.

import { fetchImage } from "./server.js";
import { byId } from "./shapes.js";

const KEPT_IMAGES = 16;
const MARGIN = 14;
const MAX_ZOOM = 16;

export class Stage {
  overlay = byId("overlay");
  #node = byId("stage");
  #canvas = this.#node.querySelector("canvas");
  #images = new Map();
  #painted = "";
  #scale = 1;
  #offset = [0, 0];
  #zoom = null;

  constructor(onChange) {
    this.onChange = onChange;
    new ResizeObserver(onChange).observe(this.#node);
  }

  get size() {
    return [this.#node.clientWidth, this.#node.clientHeight];
  }

  /** Starts to load it if need be. It gains a `bitmap` or an `error`, and then `loaded` resolves. */
  image(address) {
    const image = this.#images.get(address) ?? { address };
    image.loaded ??= fetchImage(address)
      .then((fields) => Object.assign(image, fields), (error) => (image.error = error.message))
      .then(this.onChange);
    this.#images.delete(address);
    this.#images.set(address, image);
    if (this.#images.size > KEPT_IMAGES) this.#images.delete(this.#images.keys().next().value);
    return image;
  }

  /** Draws an image that spans `region` of its picture, so that `wanted` fills the stage. */
  paint(image, region, wanted = region) {
    const [width, height] = this.size;
    if (this.#zoom?.address !== image.address) {
      const sides = [wanted[2] - wanted[0], wanted[3] - wanted[1]];
      this.#scale = Math.min((width - 2 * MARGIN) / sides[0], (height - 2 * MARGIN) / sides[1]);
      this.#offset = [width, height].map((side, at) => (side - this.#scale * (wanted[at] + wanted[at + 2])) / 2);
      this.#zoom = null;
    }
    const [x1, y1, x2, y2] = this.toScreen(region);
    const state = [image.address, width, height, x1, y1, x2, devicePixelRatio].join();
    if (state === this.#painted) return;
    this.#painted = state;
    const [columns, rows] = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (this.#canvas.width !== columns || this.#canvas.height !== rows) {
      Object.assign(this.#canvas, { width: columns, height: rows });
    }
    const context = this.#canvas.getContext("2d");
    context.clearRect(0, 0, columns, rows);
    context.drawImage(image.bitmap, ...[x1, y1, x2 - x1, y2 - y1].map((value) => value * devicePixelRatio));
    this.#node.dataset.shown = image.address;
  }

  clear() {
    this.#canvas.width = 0;
    this.#painted = this.#node.dataset.shown = "";
    this.overlay.replaceChildren();
  }

  say(text) {
    byId("notice").textContent = text;
  }

  /** About the pointer. Zooming out ends at the whole picture. */
  zoom(event, address) {
    const before = this.#zoom?.factor ?? 1;
    const factor = Math.min(before * 2 ** (-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 200, 0.5)), MAX_ZOOM);
    const pointer = this.pointer(event);
    this.#scale *= factor / before;
    this.#offset = this.#offset.map((value, at) => pointer[at] + ((value - pointer[at]) * factor) / before);
    this.#zoom = factor > 1 ? { address, factor } : null;
  }

  pointer({ clientX, clientY }) {
    const { left, top } = this.#node.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Both take x, y, x, y and so on. */
  toScreen(coordinates) {
    return coordinates.map((value, at) => value * this.#scale + this.#offset[at % 2]);
  }

  toPicture(coordinates) {
    return coordinates.map((value, at) => (value - this.#offset[at % 2]) / this.#scale);
  }
}
