// The ground around the object, seen as in the arrows. A click or a drag points the arrow.

import { session } from "./server.js";
import { arrow, svg } from "./shapes.js";

/** By azimuth. Both sets lie on the keyboard as the arrow points. */
export const VIEW_KEYS = { 0: "x2", 45: "z1", 90: "a4", 135: "q7", 180: "w8", 225: "e9", 270: "d6", 315: "c3" };
const RADIUS = 132;
const DEAD_ZONE = 10;

const heights = session.arrows[0].map(([, y]) => y);
const tips = session.arrows.map((outline) => outline[heights.indexOf(Math.max(...heights))]);

export class Dial {
  /** The azimuth under the pointer, or null. */
  pointed = null;
  #arrow = svg("g");
  #isPressed = false;

  constructor(node, onPoint, onChoose) {
    this.node = node;
    node.append(svg("ellipse", { rx: RADIUS, ry: RADIUS * tips[0][1], class: "ground" }));
    for (const [azimuth, keys] of Object.entries(VIEW_KEYS)) {
      const [x, y] = tips[azimuth].map((value) => RADIUS * value);
      const outward = 1 + 17 / Math.hypot(x, y);
      node.append(svg("line", { x2: x, y2: y }), svg("text", { x: x * outward, y: y * outward }, keys[0].toUpperCase()));
    }
    node.append(this.#arrow);

    const point = (azimuth) => {
      this.pointed = azimuth;
      onPoint();
    };
    node.onpointermove = (event) => point(this.#azimuthAt(event));
    node.onpointerleave = () => point(null);
    node.onpointerdown = (event) => {
      this.#isPressed = event.button === 0;
      node.setPointerCapture(event.pointerId);
    };
    node.onpointerup = (event) => {
      const azimuth = this.#isPressed ? this.#azimuthAt(event) : null;
      this.#isPressed = false;
      this.pointed = null; // so that the next object shows its own proposal
      if (azimuth !== null) onChoose(azimuth);
    };
  }

  /** `direction` is null when there is no object to turn. */
  draw(direction, colour) {
    const azimuth = direction?.azimuth ?? null;
    this.node.classList.toggle("idle", !direction);
    this.node.setAttribute("aria-valuenow", azimuth ?? "");
    this.#arrow.setAttribute("color", colour);
    this.#arrow.replaceChildren(...(azimuth === null ? [] : [arrow(azimuth, [0, 0], 0.8 * RADIUS, direction.isProposal)]));
  }

  #azimuthAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.node.getScreenCTM().inverse());
    if (Math.hypot(x, y) < DEAD_ZONE) return null;
    const alignments = tips.map(([dx, dy]) => (x * dx + y * dy) / Math.hypot(dx, dy));
    return alignments.indexOf(Math.max(...alignments));
  }
}
