// The page's copy of the labels. Edits show at once, and are saved in the background.

export const isLearnable = (each) => each.box_status !== "proposed" && !each.difficult && !each.crowd;
export const needsAzimuth = (each) => isLearnable(each) && !each.azimuth_status;

export class Labels {
  /** What the head has learned: `azimuths` by id, and `questions` in order. */
  learned = { version: 0, azimuths: {}, questions: [] };
  #byId = new Map();
  #byPicture;
  #history = [];

  constructor(session, queue) {
    this.queue = queue;
    this.label = session.labels[0];
    this.reviewed = session.reviewed;
    this.#byPicture = session.names.map(() => new Map());
    session.annotations.forEach((each) => this.#put(each));
  }

  get(id) {
    return this.#byId.get(id);
  }

  inPicture(picture) {
    return [...this.#byPicture[picture].values()];
  }

  ofLabel() {
    return [...this.#byId.values()].filter((each) => each.label === this.label);
  }

  proposal(each) {
    return needsAzimuth(each) || each.box_status === "proposed"
      ? (this.learned.azimuths[each.id] ?? each.proposed_azimuth)
      : null;
  }

  /** From the detector, which may be late. */
  addProposal(each) {
    const known = this.get(each.id);
    if (known) this.#put({ ...known, proposed_azimuth: each.proposed_azimuth });
    else if (each.box_status === "proposed" && !this.reviewed[each.picture]) this.#put(each);
  }

  /** Each change is `{picture, put, delete, reviewed}`. `onUndo` takes the user back to where it was made. */
  edit(changes, onUndo) {
    this.#history.push({ inverse: changes.map((change) => this.#inverse(change)), onUndo });
    this.#apply(changes);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  undo() {
    const { inverse, onUndo } = this.#history.pop();
    this.#apply(inverse);
    onUndo();
  }

  #inverse({ picture, put = [], delete: deleted = [], reviewed }) {
    const ids = [...put.map((each) => each.id), ...deleted];
    return {
      picture,
      put: ids.map((id) => this.get(id)).filter(Boolean),
      delete: ids.filter((id) => !this.get(id)),
      reviewed: reviewed === undefined ? undefined : this.reviewed[picture],
    };
  }

  #apply(changes) {
    for (const { picture, put = [], delete: deleted = [], reviewed } of changes) {
      put.forEach((each) => this.#put(each));
      for (const id of deleted) {
        this.#byId.delete(id);
        this.#byPicture[picture].delete(id);
      }
      this.reviewed[picture] = reviewed ?? this.reviewed[picture];
    }
    this.queue.add(changes);
  }

  #put(each) {
    this.#byId.set(each.id, each);
    this.#byPicture[each.picture].set(each.id, each);
  }
}

/** The change that gives an object these fields. Whoever edits a proposed box has accepted it. */
export function changing(each, fields = {}) {
  const box_status = each.box_status === "proposed" ? "accepted" : each.box_status;
  return { picture: each.picture, put: [{ ...each, box_status, ...fields }] };
}

export const accepting = (each, azimuth) => changing(each, { azimuth, tolerance: 0, azimuth_status: "accepted" });
export const SKIPPED = { azimuth: null, tolerance: 0, azimuth_status: "skipped" };
