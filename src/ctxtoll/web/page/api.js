// Asking the server. The key is kept in storage that only this host and port can read.

export class Refusal extends Error {
  constructor({ message, hint }) {
    super(message);
    this.hint = hint;
  }
}

async function send(path, method, secret, signal) {
  let response;
  try {
    response = await fetch(path, { method, signal, headers: { Authorization: `Bearer ${encodeURI(secret)}` } });
  } catch {
    throw new Refusal({ message: "The server does not answer.", hint: "Start it again: `ctxtoll serve --open`" });
  }
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

function request(method, name, parameters = {}, signal) {
  const key = localStorage.getItem("key");
  if (!key) {
    const hint = "Run `ctxtoll serve --open`, or open the whole address that `ctxtoll serve` prints.";
    throw new Refusal({ message: "This page needs the server's key.", hint });
  }
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return send(`api/${name}?${new URLSearchParams(given)}`, method, key, signal);
}

export const report = async (name, parameters, signal) => (await request("GET", name, parameters, signal)).json();
export const act = async (name, parameters) => (await request("POST", name, parameters)).json();

export async function download(name, parameters) {
  const href = URL.createObjectURL(await (await request("GET", name, parameters)).blob());
  Object.assign(document.createElement("a"), { href, download: `ctxtoll-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Moves the secret out of the address, so that no screenshot or shared link carries it. */
export async function takeKey() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [key, ticket] = location.hash.startsWith("#/") ? [] : [given.get("key"), given.get("ticket")];
  if (!key && !ticket) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem("key", key ?? (await (await send("api/key", "POST", ticket)).json()).key);
}
