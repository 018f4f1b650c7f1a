// Numbers, times and names, for people.

const NUMBER = new Intl.NumberFormat("en");
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Puts host-2 before host-10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} value */
export function number(value) {
  return NUMBER.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} seconds Since 1970. */
export function clock(seconds) {
  return CLOCK.format(seconds * 1000);
}

/** @param {number} seconds Since 1970. */
export function relative(seconds) {
  const ahead = seconds - Date.now() / 1000;
  const distance = Math.abs(ahead);
  if (distance < 60) return ahead > 1 ? "in under a minute" : "just now";
  if (distance < 3600) return RELATIVE.format(Math.round(ahead / 60), "minute");
  if (distance < 86400) return RELATIVE.format(Math.round(ahead / 3600), "hour");
  return RELATIVE.format(Math.round(ahead / 86400), "day");
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} key NAMESPACE/NAME */
export function shortName(key) {
  return key.replace(/^default\//, "");
}

/** @param {string} key NAMESPACE/NAME */
export function hostUrl(key) {
  return `#/hosts/${encodeURIComponent(key)}`;
}

/** @param {(string | false | null | undefined)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}
