// The one way to the server. Every reply brings the project's status.

export const state = { table: null, status: null };
export const events = new EventTarget();

export class Offline extends Error {}

export async function call(name, values = {}) {
  let reply;
  try {
    reply = await (await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(values) })).json();
  } catch {
    throw new Offline(
      "fewlabel does not answer. Run the same command again, and open the address that it prints.",
    );
  }
  const [old, status] = [state.status, reply.status];
  if (!old || (status.revision >= old.revision && status.fitted >= old.fitted)) {
    state.status = status;
    events.dispatchEvent(new CustomEvent("status", { detail: old }));
  }
  if (reply.error) throw new Error(reply.error);
  return reply.result;
}

let isBusy = false;

/** One action at a time. A key that is pressed meanwhile is dropped: it was not meant for the next row. */
export async function act(work) {
  if (isBusy) return;
  isBusy = true;
  try {
    await work();
    complain(null);
  } catch (error) {
    complain(error);
  } finally {
    isBusy = false;
  }
}

/** A call, and then the view afresh, since a refusal may mean that it was out of date. */
export function step(name, values, refresh) {
  return act(async () => {
    try {
      await call(name, values);
    } finally {
      await refresh();
    }
  });
}

export function complain(error) {
  events.dispatchEvent(new CustomEvent("error", { detail: error }));
}
