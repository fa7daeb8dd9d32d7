// Boxes, arrows and tiles. Names and labels only ever enter the page as text nodes or attribute values.

import { session } from "./server.js";

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const colours = new Map(session.labels.map((label, at) => [label, `rgb(${session.colours[at]})`]));
export const colourOf = (label) => colours.get(label) ?? "white";

/** The nearest of the eight views, as its azimuth. */
export const viewOf = (azimuth) => (Math.round(azimuth / 45) % 8) * 45;
export const azimuthText = (azimuth) => `${Math.round(azimuth) % 360}° ${session.views[viewOf(azimuth)]}`;

/** The arrow of drawn results, whose outlines the server supplies. It is hollow for a proposal. */
export function arrow(azimuth, [x, y], length, isProposal) {
  const points = session.arrows[Math.round(azimuth) % 360].map(([dx, dy]) => [x + length * dx, y + length * dy]);
  return svg("polygon", { points, class: isProposal ? "arrow proposed" : "arrow" });
}

export function rectangle([x1, y1, x2, y2], kind) {
  const size = { width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
  return svg("rect", { x: Math.min(x1, x2), y: Math.min(y1, y2), ...size, class: kind });
}

/** A box in screen pixels with the arrow at its foot, which stays above `floor`. */
export function figure(each, box, { azimuth, isProposal }, floor) {
  const group = svg("g", { color: colourOf(each.label) });
  const isFaint = each.difficult || each.crowd || !colours.has(each.label);
  group.append(rectangle(box, "rim"), rectangle(box, `box ${each.box_status} ${isFaint ? "faint" : ""}`));
  if (azimuth !== null) {
    const length = Math.min(Math.max(0.28 * Math.sqrt(Math.abs((box[2] - box[0]) * (box[3] - box[1]))), 32), 110);
    group.append(arrow(azimuth, [(box[0] + box[2]) / 2, Math.min(box[3], floor - 0.65 * length)], length, isProposal));
  }
  return group;
}

/** What its arrow shows: the azimuth, or else the proposal. */
export const directionOf = (each, proposal) => ({
  azimuth: each.azimuth ?? proposal ?? null,
  isProposal: each.azimuth === null,
});

export const cropAddress = (each) => `crops/${each.picture}?box=${encodeURIComponent(each.box)}`;

/** The square of the picture that its crop shows. */
export function cropRegion({ box: [x1, y1, x2, y2] }) {
  const reach = (session.crop_context * Math.max(Math.abs(x2 - x1), Math.abs(y2 - y1), 1)) / 2;
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  return [x - reach, y - reach, x + reach, y + reach];
}

const TILE = 150;

export function tile(each) {
  const image = html("img", { loading: "lazy", src: cropAddress(each), alt: "" });
  const overlay = svg("svg", { viewBox: `0 0 ${TILE} ${TILE}` });
  return html("button", { class: "tile", title: session.names[each.picture] }, image, overlay);
}

export function drawTile(node, each, direction) {
  const [left, top, right] = cropRegion(each);
  const box = each.box.map((value, at) => ((value - (at % 2 ? top : left)) * TILE) / (right - left));
  node.lastChild.replaceChildren(figure(each, box, direction, TILE));
  node.classList.toggle("left-out", direction.azimuth === null || each.difficult);
}
