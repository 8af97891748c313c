// The samples behind the charts. The server keeps no history, so they start when the tab opens.

export const longestSpan = 15 * 60_000;

const storageKey = `history ${location.pathname}`;
const samples = new Map(JSON.parse(sessionStorage.getItem(storageKey)));

addEventListener("pagehide", () => sessionStorage.setItem(storageKey, JSON.stringify([...samples])));

export const samplesOf = (name) => samples.get(name) ?? [];

export function record(queues) {
  const at = Date.now();
  for (const q of queues) {
    const kept = samplesOf(q.name).filter((s) => s.at > at - longestSpan);
    // Freshness describes the last ids to finish, which says nothing of now while none do.
    const freshness = q.drainRate > 0 ? q.freshnessSeconds : null;
    samples.set(q.name, [...kept, { at, depth: q.depth, rate: q.drainRate, freshness }]);
  }
}

export const forget = () => samples.clear();
