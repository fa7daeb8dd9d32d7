// Step 1: give every object in a picture a box, and say that none is missing.

import { contains, cursorFor, dragged, isMove, sidesAt } from "./box_drag.js";
import { changing } from "./labels.js";
import { session } from "./server.js";
import { byId, directionOf, figure, rectangle, svg } from "./shapes.js";

const LEAST_DRAG = 4;
const COUNT = session.names.length;
const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);

export class BoxesStep {
  #selected = null;
  #drag = null;
  #pointer = null;

  constructor(app) {
    Object.assign(this, { app, labels: app.labels, stage: app.stage });
    this.picture = Math.max(this.labels.reviewed.indexOf(false), 0);
  }

  enter({ picture = this.picture, id } = {}) {
    this.picture = picture;
    this.#selected = id ?? this.#editable()[0]?.id;
    this.#drag = null;
    this.#image();
    for (const at of [this.#nextUnreviewed(), picture + 1]) if (at !== undefined && at < COUNT) this.#image(at);
  }

  get place() {
    return { picture: this.picture, id: this.#selected };
  }

  get target() {
    return this.#image().bitmap && this.labels.get(this.#selected);
  }

  get proposal() {
    return this.labels.proposal(this.target);
  }

  get hint() {
    const things = session.labels.length > 1 ? "object of your labels" : this.labels.label;
    return `Drag a tight box around every ${things}, then press Enter. Scroll to zoom. Directions can wait for step 2.`;
  }

  get acceptText() {
    const boxes = this.#editable();
    if (this.labels.reviewed[this.picture]) return "Next picture";
    if (boxes.some((each) => each.box_status === "proposed")) return "Accept these boxes";
    return boxes.length ? "No box is missing" : "Nothing to box here";
  }

  get actions() {
    const go = (picture) => picture >= 0 && picture < COUNT && (() => this.app.go("boxes", { picture }));
    const [boxes, target] = [this.#editable(), this.target];
    const following = (list, current) => list[(list.indexOf(current) + 1) % list.length];
    return {
      accept: this.#image().bitmap && !this.#isSearching() && !this.#drag && (() => this.#review()),
      previous: go(this.picture - 1),
      next: go(this.picture + 1),
      skip: go(this.picture + 1),
      select: boxes.length && (() => (this.#selected = following(boxes, target).id)),
      deselect: () => (this.#selected = this.#drag = null),
      relabel: target && (() => this.app.edit([changing(target, { label: following(session.labels, target.label) })])),
    };
  }

  answered() {
    if (!this.target) this.enter();
  }

  detected({ picture, id }) {
    if (picture === this.picture && !this.#drag && this.labels.get(id)) this.#selected ??= id;
  }

  draw() {
    const [image, isReviewed] = [this.#image(), this.labels.reviewed[this.picture]];
    byId("name").textContent = session.names[this.picture];
    if (document.activeElement !== byId("position")) byId("position").value = this.picture + 1;
    byId("badge").textContent = isReviewed ? "✓ Reviewed" : "Not reviewed yet";
    byId("badge").classList.toggle("reviewed", isReviewed);
    this.stage.say(image.error ?? (this.#isSearching() ? "The model is searching this picture…" : ""));
    if (!image.bitmap) return this.stage.clear();
    this.stage.paint(image, [0, 0, ...image.size]);
    const drag = this.#drag?.box && this.#drag;
    const others = this.labels.inPicture(this.picture).filter((each) => each.id !== drag?.each.id);
    const shown = drag ? [...others, { ...drag.each, box: drag.box }] : others;
    const { sides } = this.#drag ?? this.#grip();
    this.stage.overlay.style.cursor = cursorFor(sides);
    this.stage.overlay.replaceChildren(...(sides.length ? [] : this.#guides()), ...shown.map((each) => this.#figure(each)));
  }

  /** Handles pointer and wheel events on the stage. */
  handle(event) {
    if (!this.#image().bitmap) return;
    this.#pointer = event.type === "pointerleave" ? null : this.stage.pointer(event);
    if (event.type === "wheel" && !this.#drag) this.stage.zoom(event, this.#image().address);
    if (event.type === "pointerdown" && event.button === 0) this.#press(event);
    if (event.type === "pointermove" && this.#drag) this.#move();
    if (event.type === "pointerup" && this.#drag) this.#release();
  }

  #press(event) {
    this.stage.overlay.setPointerCapture(event.pointerId);
    const [grip, point] = [this.#grip(), this.stage.toPicture(this.#pointer)];
    const each = {
      id: crypto.randomUUID(),
      picture: this.picture,
      label: this.labels.label,
      box: [...point, ...point],
      azimuth: null,
      azimuth_status: "",
      proposed_azimuth: null,
      difficult: false,
    };
    this.#drag = { start: this.#pointer, ...(grip.each && !event.shiftKey ? grip : { each, sides: [2, 3] }) };
  }

  #move() {
    const { start, each, sides, box } = this.#drag;
    if (!box && Math.hypot(this.#pointer[0] - start[0], this.#pointer[1] - start[1]) < LEAST_DRAG) return;
    const [x1, y1, x2, y2] = this.stage.toPicture([...start, ...this.#pointer]);
    this.#drag.box = dragged(each.box, sides, [x2 - x1, y2 - y1], this.#image().size);
  }

  #release() {
    const { each, box } = this.#drag;
    this.#drag = null;
    if (!box) {
      const under = this.#editable().filter((other) => sidesAt(this.stage.toScreen(other.box), this.#pointer).length);
      this.#selected = under.sort((a, b) => area(a) - area(b))[0]?.id;
    } else if (Math.min(box[2] - box[0], box[3] - box[1]) >= 1) {
      this.#selected = each.id;
      this.app.edit([changing(each, { box, box_status: "set" })]);
    }
  }

  /** The box and sides that a drag would take. Only the selected box moves whole, so one can be drawn in another. */
  #grip() {
    const candidates = this.#pointer ? [this.target, ...this.#editable()].filter(Boolean) : [];
    const grips = candidates.map((each) => ({ each, sides: sidesAt(this.stage.toScreen(each.box), this.#pointer) }));
    const fits = ({ each, sides }) => sides.length && (each === this.target || !isMove(sides));
    return grips.find(fits) ?? { sides: [] };
  }

  #review() {
    const { picture } = this;
    if (!this.labels.reviewed[picture]) {
      const proposed = this.#editable().filter((each) => each.box_status === "proposed");
      this.app.edit([{ picture, put: proposed.flatMap((each) => changing(each).put), reviewed: true }]);
    } else if (picture + 1 < COUNT) {
      return this.app.go("boxes", { picture: picture + 1 });
    }
    const next = this.#nextUnreviewed();
    if (next === undefined) this.app.go("directions");
    else this.app.go("boxes", { picture: next });
  }

  #nextUnreviewed() {
    const found = [this.picture + 1, 0].map((start) => this.labels.reviewed.indexOf(false, start));
    return found.find((at) => at >= 0);
  }

  #isSearching() {
    const isBlank = !this.labels.reviewed[this.picture] && !this.#editable().length;
    return session.has_model && isBlank && this.app.searched !== this.picture;
  }

  #editable() {
    return this.labels.inPicture(this.picture).filter((each) => session.labels.includes(each.label));
  }

  #image(picture = this.picture) {
    return this.stage.image(`pictures/${picture}`);
  }

  #figure(each) {
    const [box, isSelected] = [this.stage.toScreen(each.box), each.id === this.#selected];
    const direction = isSelected && this.target ? this.app.direction : directionOf(each, this.labels.proposal(each));
    const group = figure(each, box, direction, this.stage.size[1]);
    const text = each.label + (each.difficult ? ", difficult" : "") + (each.box_status === "proposed" ? "?" : "");
    group.append(svg("text", { x: box[0] + 7, y: box[1] + 18, class: "tag" }, text));
    for (const x of isSelected ? [box[0], box[2]] : []) {
      for (const y of [box[1], box[3]]) group.append(rectangle([x - 4, y - 4, x + 4, y + 4], "handle"));
    }
    return group;
  }

  #guides() {
    const [x1, y1, x2, y2] = this.stage.toScreen([0, 0, ...this.#image().size]);
    if (!this.#pointer || !contains([x1, y1, x2, y2], this.#pointer)) return [];
    const [x, y] = this.#pointer;
    return [svg("path", { d: `M${x1} ${y}H${x2}M${x} ${y1}V${y2}`, class: "guide" })];
  }
}
