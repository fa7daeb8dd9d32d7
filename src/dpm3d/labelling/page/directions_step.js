// Step 2: one crop at a time, in the order in which the head asks.

import { accepting, needsAzimuth } from "./labels.js";
import { session } from "./server.js";
import { byId, cropAddress, cropRegion, directionOf, drawTile, figure, tile } from "./shapes.js";

const LOOK_AHEAD = 3;
const RECENT = 3;
const ENOUGH_ANSWERS = 40;

export class DirectionsStep {
  #id = null;
  #proposal = null;
  #questions = [];
  #recent = new Map();

  constructor(app) {
    Object.assign(this, { app, labels: app.labels, stage: app.stage });
  }

  enter({ id } = {}) {
    const [next, ...later] = this.#open(this.#questions);
    this.#id = id ?? next?.id;
    this.#proposal = null;
    for (const each of [this.#current, ...later].filter(Boolean)) this.#image(each);
  }

  /** A new order counts only once its first crops are here, so that the user never waits for one. */
  async learned() {
    const { questions } = this.labels.learned;
    await Promise.all(this.#open(questions).map((each) => this.#image(each).loaded));
    this.#questions = questions;
  }

  get place() {
    return { id: this.#id };
  }

  get target() {
    return this.#current && this.#image(this.#current).bitmap && this.#current;
  }

  /** It stays once it is shown, so that Enter accepts what the user saw. */
  get proposal() {
    return (this.#proposal ??= this.labels.proposal(this.target));
  }

  get hint() {
    const answers = this.labels.ofLabel().filter((each) => each.azimuth !== null).length;
    return answers < ENOUGH_ANSWERS
      ? "Which way does it face? Click the dial, or press a key beside it. Proposals are learned from your answers."
      : "The hardest come first, so the other proposals are better than these. The grid accepts many at once.";
  }

  acceptText = "Accept proposal";

  get actions() {
    const [current, target] = [this.#current, this.target];
    const canAccept = target && target.azimuth === null && this.proposal !== null;
    return {
      accept: canAccept && (() => this.app.answer(accepting(target, this.proposal))),
      skip: current && (() => this.app.skip(current)), // also one that cannot be shown
    };
  }

  answered() {
    const each = this.#current;
    if (each) {
      const node = tile(each);
      node.onclick = () => this.app.go("directions", { id: each.id });
      const earlier = [...this.#recent].filter(([id]) => id !== each.id);
      this.#recent = new Map([[each.id, node], ...earlier].slice(0, RECENT));
      byId("recent").replaceChildren(...this.#recent.values());
    }
    this.enter();
  }

  draw() {
    for (const [id, node] of this.#recent) {
      const each = this.labels.get(id);
      node.hidden = !each;
      if (each) drawTile(node, each, directionOf(each));
    }
    const each = this.#current;
    const image = each && this.#image(each);
    byId("name").textContent = each ? session.names[each.picture] : "";
    this.stage.say(each ? (image.error ?? "") : this.#ending());
    this.stage.overlay.style.cursor = "";
    if (!image?.bitmap) return this.stage.clear();
    const region = cropRegion(each);
    const margin = (region[2] - region[0]) * (1 - 1 / session.crop_context) / 2;
    const [x1, y1, x2, y2] = each.box;
    const wanted = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
    this.stage.paint(image, region, wanted.map((value, at) => value + (at < 2 ? -margin : margin)));
    this.stage.overlay.replaceChildren(figure(each, this.stage.toScreen(each.box), this.app.direction, this.stage.size[1]));
  }

  get #current() {
    return this.labels.get(this.#id);
  }

  /** The first few that need an answer. Those that the head has not seen yet come last. */
  #open(questions) {
    const asked = questions.map((id) => this.labels.get(id)).filter((each) => each?.label === this.labels.label);
    return [...new Set([...asked, ...this.labels.ofLabel()])].filter(needsAzimuth).slice(0, 1 + LOOK_AHEAD);
  }

  #image(each) {
    return this.stage.image(cropAddress(each));
  }

  #ending() {
    return this.labels.ofLabel().some((each) => each.box_status !== "proposed")
      ? `Every ${this.labels.label} has an answer. Look them over in the grid, or finish.`
      : `No ${this.labels.label} has a box yet. Draw or accept some in step 1.`;
  }
}
