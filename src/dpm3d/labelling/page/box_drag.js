// What a drag does to a box: draw it, move it, or move its sides.

const REACH = 7;
const ALL_SIDES = [0, 1, 2, 3];

export const contains = ([x1, y1, x2, y2], [x, y], reach = 0) =>
  x >= x1 - reach && x <= x2 + reach && y >= y1 - reach && y <= y2 + reach;

/** The sides, as indices into a box on the screen, that a drag from this point would move. */
export function sidesAt(box, point) {
  if (!contains(box, point, REACH)) return [];
  const distance = (side) => Math.abs(box[side] - point[side % 2]);
  const nearer = [0, 1].map((side) => (distance(side) < distance(side + 2) ? side : side + 2));
  const near = nearer.filter((side) => distance(side) <= REACH);
  return near.length ? near : ALL_SIDES;
}

export const isMove = (sides) => sides === ALL_SIDES;

export function cursorFor(sides) {
  if (!sides.length) return "crosshair";
  return isMove(sides) ? "move" : `${[...sides].reverse().map((side) => "wnes"[side]).join("")}-resize`;
}

/** The box after its sides were dragged by `shift`, kept inside a picture of this size. */
export function dragged(box, sides, shift, size) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const allowed = isMove(sides) ? shift.map((value, at) => clamp(value, -box[at], size[at] - box[at + 2])) : shift;
  const [x1, y1, x2, y2] = box.map((value, at) => {
    const moved = sides.includes(at) ? value + allowed[at % 2] : value;
    return Math.round(10 * clamp(moved, 0, size[at % 2])) / 10;
  });
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}
