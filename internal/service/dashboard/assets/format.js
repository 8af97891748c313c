// Numbers, times and ids as people read them.

import { serverNow } from "./api.js";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const ids = (n) => `${count(n)} ${n === 1 ? "id" : "ids"}`;
export const rate = (n) => `${compact(n)}/s`;
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const s = Math.round(seconds);
  if (s < 60) return `${s} s`;
  const pair = (n, per, unit, subunit) => `${Math.floor(n / per)} ${unit}${n % per ? ` ${n % per} ${subunit}` : ""}`;
  if (s < 3600) return pair(s, 60, "min", "s");
  if (s < 86400) return pair(Math.floor(s / 60), 60, "h", "min");
  return pair(Math.floor(s / 3600), 24, "d", "h");
}

const secondsUntil = (time) => Math.round((Date.parse(time) - serverNow()) / 1000);

export const secondsSince = (time) => -secondsUntil(time);
export const ago = (time) => (secondsUntil(time) < 0 ? `${duration(-secondsUntil(time))} ago` : "just now");
export const ahead = (time) => (secondsUntil(time) > 0 ? `in ${duration(secondsUntil(time))}` : "soon");

// What cannot be seen: controls, direction marks, fillers, and every blank but the space.
const unseen = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

// An id is shown as it is, unless that could pass for another: then it is quoted and escaped.
// That goes for a blank at either end, an unseen character, and an accent written apart from its letter.
export function id(text) {
  const composed = text === text.normalize();
  if (composed && text.search(unseen) < 0 && /^[^" ](.*[^ ])?$/.test(text)) return text;
  const escape = (found) => found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  return JSON.stringify(text).replace(composed ? unseen : /[^ -~]/g, escape);
}
