// Settings as they are typed. Each unit reads what `recalc settings` reads and refuses the rest,
// and shows a value unrounded, in a form that it reads back.

const number = String.raw`(?:\d+\.?\d*|\.\d+)`;
const nanoseconds = new Map([["ns", 1], ["us", 1e3], ["µs", 1e3], ["ms", 1e6], ["s", 1e9], ["m", 60e9], ["h", 3600e9]]);
const timePart = new RegExp(`(${number})(${[...nanoseconds.keys()].join("|")}|$)`, "g");

export const time = {
  hint: "seconds, or a time such as 500ms, 5m or 1h",
  example: "e.g. 5m",
  read(text) {
    const parts = [...text.matchAll(timePart)];
    if (parts.map(([whole]) => whole).join("") !== text) return;
    return parts.reduce((sum, [, n, unit]) => sum + Math.round(n * nanoseconds.get(unit || "s")), 0) / 1e9;
  },
  show(seconds) {
    const exact = (n) => Number(n.toFixed(9));
    if (seconds > 0 && seconds < 1) return `${exact(seconds * 1000)}ms`;
    const parts = [[Math.floor(seconds / 3600), "h"], [Math.floor(seconds / 60) % 60, "m"], [exact(seconds % 60), "s"]];
    return parts.filter(([n]) => n).flat().join("") || "0s";
  },
};

const periods = new Map([["s", 1], ["sec", 1], ["second", 1], ["m", 60], ["min", 60], ["minute", 60], ["h", 3600], ["hour", 3600], ["d", 86400], ["day", 86400]]);
const ratePattern = new RegExp(String.raw`^(${number})(?: */ *([1-9]\d*)?([a-z]+))?$`);

export const rate = {
  hint: "calls a second, or per period such as 600/m or 100/10s; 0 is no limit",
  example: "e.g. 600/m",
  read(text) {
    const [, calls, times = 1, period = "s"] = ratePattern.exec(text) ?? [];
    const perSecond = calls / (times * periods.get(period));
    return period === "s" || perSecond >= 1 / 86400 ? perSecond : undefined; // 0/m must not become "no limit"
  },
  // A rate such as 100/m has no short form by the second, so it is shown by the first period that gives it one.
  show(perSecond) {
    if (perSecond === 0) return "None";
    const forms = ["s", "m", "h", "d"].map((period) => `${Number((perSecond * periods.get(period)).toFixed(2))}/${period}`);
    return forms.find((form) => rate.read(form) === perSecond) ?? `${perSecond}/s`;
  },
};

export const whole = {
  hint: "a whole number",
  example: "per worker",
  read: (text) => (/^\d+$/.test(text) ? Number(text) : undefined),
  show: String,
};
