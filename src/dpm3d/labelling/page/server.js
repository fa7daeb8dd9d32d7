// Requests, and the queue that saves changes in order.

async function checked(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("`dpm3d label` does not answer. If it has ended, start it again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const session = await (await checked("open", { method: "POST" })).json();

export async function ask(path, query, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  return (await checked(`${path}?${new URLSearchParams({ tab: session.tab, ...query })}`, options)).json();
}

/** A picture or a crop, with the size of a picture's original. */
export async function fetchImage(address) {
  const response = await checked(address);
  const size = response.headers.get("Picture-Size")?.split(" ").map(Number);
  return { bitmap: await createImageBitmap(await response.blob()), size };
}

export class SaveQueue {
  waiting = [];
  #sending = null;

  constructor(onSaved, onFailure) {
    Object.assign(this, { onSaved, onFailure });
  }

  add(changes) {
    this.waiting.push(...changes);
    this.flush();
  }

  /** Resolves once nothing waits, or a save has failed. Failed changes stay, to be sent again. */
  flush() {
    return (this.#sending ??= this.#send().catch(this.onFailure).finally(() => (this.#sending = null)));
  }

  async #send() {
    while (this.waiting.length) {
      const sent = [...this.waiting];
      await ask("changes", {}, sent);
      this.waiting.splice(0, sent.length);
    }
    this.onSaved();
  }
}
