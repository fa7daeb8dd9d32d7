// Joins the steps, the dial, the keys and the server.
//
// A step has a `target` (the object that the dial turns) with its `proposal`, the `place` that `enter` returns
// to, and `actions` of its own. An action is a function, or false while it cannot be done.

import { BoxesStep } from "./boxes_step.js";
import { Dial, VIEW_KEYS } from "./dial.js";
import { DirectionsStep } from "./directions_step.js";
import { GridStep } from "./grid_step.js";
import { Labels, SKIPPED, changing, isLearnable, needsAzimuth } from "./labels.js";
import { SaveQueue, ask, session } from "./server.js";
import { azimuthText, byId, colourOf, directionOf, html } from "./shapes.js";
import { Stage } from "./stage.js";

const POLL_MS = 200;
const VIEW_TOLERANCE = 22.5;
const ACTION_KEYS = {
  enter: "accept",
  " ": "accept",
  r: "reverse",
  s: "skip",
  h: "difficult",
  u: "undo",
  delete: "remove",
  backspace: "remove",
  n: "select",
  l: "relabel",
  p: "showPicture",
  arrowleft: "previous",
  arrowright: "next",
  escape: "deselect",
};
const all = (selector) => document.querySelectorAll(selector);
const dialog = document.querySelector("dialog");

class App {
  /** The last picture known to have had its search. */
  searched = null;
  #detected = session.detected;
  #stepName;
  #frame = null;
  #isPolling = false;

  drawSoon = () => {
    this.#frame ??= requestAnimationFrame(() => this.draw());
  };

  constructor() {
    this.queue = new SaveQueue(this.drawSoon, (error) => this.#stop(error));
    this.labels = new Labels(session, this.queue);
    this.stage = new Stage(this.drawSoon);
    this.dial = new Dial(byId("dial"), this.drawSoon, (azimuth) => this.#turn(azimuth));
    this.steps = { boxes: new BoxesStep(this), directions: new DirectionsStep(this), grid: new GridStep(this) };
    this.#listen();
    const hasQuestions = this.labels.ofLabel().some(needsAzimuth);
    this.go(session.reviewed.includes(false) ? "boxes" : hasQuestions ? "directions" : "grid");
    setInterval(() => this.#poll(), POLL_MS);
  }

  get step() {
    return this.steps[this.#stepName];
  }

  /** Of the target, as its arrow shows it, or null. */
  get direction() {
    const { target } = this.step;
    if (!target) return null;
    const { pointed } = this.dial;
    return pointed === null ? directionOf(target, this.step.proposal) : { azimuth: pointed, isProposal: false };
  }

  go(name, place) {
    this.#stepName = name;
    for (const node of all("[data-steps]")) node.hidden = !node.dataset.steps.split(" ").includes(name);
    if (session.labels.length === 1) byId("relabel").hidden = true;
    this.step.enter(place);
    this.drawSoon();
    this.#poll();
  }

  edit(changes) {
    const [name, place, label] = [this.#stepName, this.step.place, this.labels.label];
    this.labels.edit(changes, () => {
      this.labels.label = byId("label").value = label;
      this.go(name, place);
    });
    this.drawSoon();
  }

  /** An edit that settles the target. */
  answer(change) {
    this.edit([change]);
    this.step.answered?.();
  }

  skip(each) {
    this.answer(changing(each, SKIPPED));
  }

  draw() {
    this.#frame = null;
    const { step, direction, labels } = this;
    const [actions, learnable] = [this.#actions(), labels.ofLabel().filter(isLearnable)];
    step.draw();
    this.dial.draw(direction, colourOf(step.target?.label));
    for (const node of all("[data-step]")) node.ariaPressed = node.dataset.step === this.#stepName;
    for (const node of all("[data-action]")) {
      const { action } = node.dataset;
      node.disabled = !actions[action];
      node.ariaPressed = action === step.pressed || (action === "difficult" && step.target?.difficult) || null;
    }
    const texts = {
      "boxes-count": `${labels.reviewed.filter(Boolean).length} / ${session.names.length}`,
      "directions-count": `${learnable.filter((each) => each.azimuth_status).length} / ${learnable.length}`,
      saved: this.queue.waiting.length ? "Saving…" : `✓ Saved in ${session.file}`,
      hint: step.hint,
      accept: step.acceptText,
      reading: direction?.azimuth == null ? "" : (direction.isProposal ? "Proposed: " : "") + azimuthText(direction.azimuth),
    };
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  }

  #actions() {
    const { target } = this.step;
    const azimuth = target ? directionOf(target, this.step.proposal).azimuth : null;
    return {
      reverse: azimuth !== null && (() => this.#turn((azimuth + 180) % 360, target.tolerance)),
      skip: target && (() => this.skip(target)),
      difficult: target && (() => this.answer(changing(target, { difficult: !target.difficult }))),
      remove: target && (() => this.answer({ picture: target.picture, delete: [target.id] })),
      showPicture: target && (() => this.go("boxes", { picture: target.picture, id: target.id })),
      undo: this.labels.canUndo && (() => this.labels.undo()),
      finish: () => this.#finish(),
      ...this.step.actions,
    };
  }

  #act(name) {
    const action = this.#actions()[name];
    if (action) action();
    this.dial.pointed = null;
    this.drawSoon();
  }

  #turn(azimuth, tolerance = 0) {
    const { target } = this.step;
    this.dial.pointed = null;
    if (target) this.answer(changing(target, { azimuth, tolerance, azimuth_status: "set" }));
  }

  #listen() {
    byId("label").append(...session.labels.map((label) => html("option", { value: label }, label)));
    byId("label").onchange = ({ target }) => {
      this.labels.label = target.value;
      target.blur();
      this.go(this.#stepName);
    };
    byId("position").onchange = ({ target }) => {
      target.blur();
      this.go("boxes", { picture: Math.min(Math.max(Math.round(target.value), 1), session.names.length) - 1 });
    };
    for (const node of all("[data-step]")) node.onclick = () => this.go(node.dataset.step);
    for (const node of all("[data-action]")) node.onclick = () => this.#act(node.dataset.action);
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointerleave", "wheel"]) {
      const handle = (event) => {
        if (type === "wheel") event.preventDefault();
        this.step.handle?.(event);
        this.drawSoon();
      };
      this.stage.overlay.addEventListener(type, handle, { passive: false });
    }
    addEventListener("click", (event) => {
      if (event.detail) event.target.closest("button")?.blur(); // or Enter would press it again
      this.drawSoon();
    });
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("beforeunload", (event) => this.queue.waiting.length && event.preventDefault());
    dialog.querySelector("button").onclick = () => dialog.close();
    dialog.onclose = () => this.queue.flush();
  }

  #press(event) {
    const key = event.key.toLowerCase();
    const isForButton = event.target.matches("button") && ACTION_KEYS[key] === "accept";
    if (dialog.open || event.altKey || isForButton || event.target.matches("input, select")) return;
    const isCommand = event.ctrlKey || event.metaKey;
    const action = isCommand ? key === "z" && !event.shiftKey && "undo" : ACTION_KEYS[key];
    const view = !isCommand && Object.keys(VIEW_KEYS).find((azimuth) => [...VIEW_KEYS[azimuth]].includes(key));
    if (!action && !view) return;
    event.preventDefault();
    if (event.repeat && !key.startsWith("arrow")) return; // a held key must not answer unseen
    if (action) this.#act(action);
    else this.#turn(Number(view), VIEW_TOLERANCE);
  }

  async #poll() {
    if (this.#isPolling || dialog.open) return;
    this.#isPolling = true;
    const [{ picture }, { label, learned }] = [this.steps.boxes, this.labels];
    try {
      this.#update(picture, await ask("proposals", { picture, label, detected: this.#detected, version: learned.version }));
    } catch (error) {
      this.#stop(error);
    }
    this.#isPolling = false;
  }

  #update(picture, news) {
    const searched = news.searching ? null : picture;
    if (searched !== this.searched || news.detected.length || news.learned) this.drawSoon();
    this.searched = searched;
    this.#detected += news.detected.length;
    for (const each of news.detected) {
      this.labels.addProposal(each);
      this.steps.boxes.detected(each);
    }
    if (news.learned) {
      this.labels.learned = news.learned;
      Object.values(this.steps).forEach((step) => step.learned?.());
    }
    byId("activity").textContent = news.activity;
    const failures = news.failures.join("\n");
    if (byId("failures").textContent !== failures) byId("failures").textContent = failures;
  }

  async #finish() {
    await this.queue.flush();
    if (this.queue.waiting.length) return;
    this.#show("Finished", `The labels are in ${session.file}. The terminal shows the command to train on them.`, false);
    await ask("finish", {}, {});
  }

  #stop(error) {
    const title = this.queue.waiting.length ? "Your last changes are not saved" : "This page has stopped";
    if (!dialog.open) this.#show(title, error.message, true);
  }

  #show(title, text, canRetry) {
    dialog.querySelector("h2").textContent = title;
    dialog.querySelector("p").textContent = text;
    dialog.querySelector("button").hidden = !canRetry;
    dialog.showModal();
  }
}

new App();
