// The page's state, which lives in its address: `#/VIEW?since=7d&project=…`.

export const UNFILTERED = { since: null, until: null, project: null, member: null, machine: null };

export function here() {
  const [, view = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { view, state: Object.fromEntries(new URLSearchParams(query)) };
}

/** What goes along from view to view, and to the server. */
export const filters = () =>
  Object.fromEntries(Object.keys(UNFILTERED).map((name) => [name, here().state[name] || null]));

export function link(view, state = {}) {
  const query = new URLSearchParams(Object.entries({ ...filters(), ...state }).filter(([, value]) => value));
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

/** This view, with some of its state changed. */
export const varied = (changes) => link(here().view, { ...here().state, ...changes });

export function go(changes) {
  location.hash = varied(changes);
}

/** Notes a change that the view has drawn by itself. */
export const remember = (changes) => history.replaceState(null, "", varied(changes));
