// Step 3: crops sorted by angle, to accept many proposals at once and to spot the odd one.

import { accepting, needsAzimuth } from "./labels.js";
import { session } from "./server.js";
import { byId, directionOf, drawTile, html, tile, viewOf } from "./shapes.js";

const PAGE = 36;
const NO_VIEW = "none";
/** From the first azimuth of the front view. */
const turn = (azimuth) => ((azimuth ?? 0) + 22.5) % 360;

export class GridStep {
  #showsLabelled = false;
  #selected = null;
  /** By id: `{node, azimuth, drawn}`. Tiles keep their place and proposal until the next sort. */
  #tiles = new Map();
  #sections = [];

  constructor(app) {
    Object.assign(this, { app, labels: app.labels });
  }

  enter({ id = null, showsLabelled } = {}) {
    const all = this.labels.ofLabel().filter((each) => each.box_status !== "proposed" && !each.crowd);
    const proposed = all.filter((each) => this.labels.proposal(each) !== null);
    this.#showsLabelled = showsLabelled ?? !all.some(needsAzimuth);
    const entries = (this.#showsLabelled ? all.filter((each) => !needsAzimuth(each)) : proposed)
      .map((each) => ({ each, azimuth: each.azimuth ?? this.labels.proposal(each) }))
      .sort((a, b) => turn(a.azimuth) - turn(b.azimuth));
    const byView = Map.groupBy(entries, ({ azimuth }) => (azimuth === null ? NO_VIEW : String(viewOf(azimuth))));
    const views = [...Object.keys(session.views), NO_VIEW].filter((view) => byView.has(view));
    this.#tiles.clear();
    this.#sections = views.map((view) => this.#section(view, byView.get(view)));
    this.#selected = this.#tiles.has(id) ? id : null;
    const empty = this.#showsLabelled ? "Nothing is labelled yet." : "There are no proposals. They begin after a few answers in step 2.";
    byId("grid").replaceChildren(...(views.length ? this.#sections.map(({ node }) => node) : [html("p", {}, empty)]));
  }

  learned() {
    if (!this.#tiles.size && this.app.step === this) this.enter(this.place);
  }

  get place() {
    return { id: this.#selected, showsLabelled: this.#showsLabelled };
  }

  get target() {
    return this.labels.get(this.#selected);
  }

  get proposal() {
    return this.#proposalOf(this.target);
  }

  hint = "Neighbours should face alike. Click one that does not, and turn it or skip it. Then accept its group.";
  acceptText = "Accept this one";

  get actions() {
    const { target } = this;
    const show = (showsLabelled) => () => this.enter({ showsLabelled });
    return {
      accept: target && this.proposal !== null && (() => this.app.answer(accepting(target, this.proposal))),
      deselect: () => (this.#selected = null),
      showProposed: show(false),
      showLabelled: show(true),
      sort: show(this.#showsLabelled),
    };
  }

  get pressed() {
    return this.#showsLabelled ? "showLabelled" : "showProposed";
  }

  draw() {
    for (const [id, entry] of this.#tiles) {
      const [each, isSelected] = [this.labels.get(id), id === this.#selected];
      if (entry.drawn === each && !isSelected) continue;
      entry.drawn = isSelected ? null : each;
      entry.node.hidden = !each;
      entry.node.ariaPressed = isSelected;
      if (each) drawTile(entry.node, each, isSelected ? this.app.direction : directionOf(each, this.#proposalOf(each)));
    }
    for (const { button, ids } of this.#sections) {
      const count = this.#acceptable(ids).length;
      button.textContent = count ? `Accept ${count === 1 ? "this one" : `these ${count}`}` : "✓ Done";
      button.disabled = !count;
    }
  }

  #proposalOf(each) {
    return needsAzimuth(each) ? this.#tiles.get(each.id).azimuth : null;
  }

  /** A crop that has not appeared has not been seen. */
  #acceptable(ids) {
    const shown = ids.filter((id) => this.#tiles.get(id).node.firstChild.naturalWidth);
    return shown.map((id) => this.labels.get(id)).filter((each) => each && this.#proposalOf(each) !== null);
  }

  #section(view, entries) {
    const [ids, tiles] = [[], html("div", { class: "tiles" })];
    const [button, more] = [html("button", { class: "primary" }), html("button")];
    const showMore = () => {
      for (const { each, azimuth } of entries.slice(ids.length, ids.length + PAGE)) {
        const node = tile(each);
        node.onclick = () => (this.#selected = each.id);
        node.firstChild.onload = this.app.drawSoon;
        this.#tiles.set(each.id, { node, azimuth });
        ids.push(each.id);
        tiles.append(node);
      }
      more.textContent = `Show more (${entries.length - ids.length})`;
      more.hidden = ids.length === entries.length;
    };
    showMore();
    more.onclick = showMore;
    button.hidden = this.#showsLabelled;
    button.onclick = () => this.app.edit(this.#acceptable(ids).map((each) => accepting(each, this.#proposalOf(each))));
    const title = html("h2", {}, session.views[view] ?? "no direction", " ", html("small", {}, entries.length));
    return { node: html("section", {}, html("div", { class: "row" }, title, more, button), tiles), button, ids };
  }
}
