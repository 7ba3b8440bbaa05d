// Numbers as the terminal writes them. A test holds each function to its namesake in Python.

const formats = [];

/** Rounds the exact value, and a tie to even, as Python does. */
export function fixed(number, digits = 0) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return (formats[digits] ??= new Intl.NumberFormat("en-US", options)).format(number.toFixed(40));
}

export function tokens(count) {
  if (count == null) return "?";
  for (const [suffix, size] of [
    ["B", 1e9],
    ["M", 1e6],
    ["k", 1e3],
  ]) {
    const scaled = count / size;
    if (Math.abs(scaled) >= 0.9995) return fixed(scaled, Math.abs(scaled) < 9.95 ? 1 : 0).replace(",", "") + suffix;
  }
  return fixed(count).replace(",", "");
}

export function dollars(amount) {
  if (amount == null) return "?";
  if (amount > 0 && amount < 0.005) return "<$0.01";
  return `${amount <= -0.005 ? "-" : ""}$${fixed(Math.abs(amount), 2)}`;
}

/** A plus marks a cost that leaves out requests with no price. */
export function cost({ cost_usd, requests, unpriced_requests }) {
  return dollars(cost_usd) + (unpriced_requests > 0 && unpriced_requests < requests ? "+" : "");
}

export function percent(share) {
  if (share == null) return "";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${fixed(share * 100, share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

export function duration(ms) {
  const minutes = Math.floor(Math.max(ms, 0) / 60_000);
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)}h${String(minutes % 60).padStart(2, "0")}m`;
  return `${Math.floor(minutes / (24 * 60))}d`;
}

export function size(bytes) {
  for (const [suffix, unit] of [
    ["GB", 1e9],
    ["MB", 1e6],
    ["kB", 1e3],
  ]) {
    if (bytes >= 0.9995 * unit) return `${fixed(bytes / unit, bytes < 99.95 * unit ? 1 : 0)} ${suffix}`;
  }
  return `${bytes} B`;
}

export const count = (number, noun) => `${fixed(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const folderName = (path) => path?.split(/[\\/]/).findLast(Boolean) ?? path ?? "";
export const wholePercent = (share) => `${fixed(share * 100)}%`;

/** A function that gives the last parts of each of these paths: `least` of them, or as many as tell it apart. */
export function shortener(paths, least = 2) {
  const end = (path, length) => path.split(/[\\/]/).slice(-length).join("/");
  const alike = [];
  const isShared = (path, length) =>
    (alike[length] ??= Map.groupBy(new Set(paths), (one) => end(one, length))).get(end(path, length))?.length > 1;
  return (path) => {
    let length = least;
    while (length < path.length && isShared(path, length)) length++;
    return end(path, length) || path;
  };
}

const days = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
const moments = new Intl.DateTimeFormat("en-US", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
});

/** Of a day that the server has already cut in the user's zone. */
export const day = (iso) => days.format(new Date(iso.slice(0, 10)));
export const moment = (ms) => moments.format(ms);
