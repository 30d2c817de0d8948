// Judges a soak from what the callers were told and what the server committed. It asks the outbox nothing.

/**
 * @typedef {object} Entry One write, as its caller saw it.
 * @property {string} text "<tab> <number>", the number rising in each tab.
 * @property {'POST' | 'PUT'} [method]
 * @property {number | null} status 0 for a network error, null if the browser was killed. Those may have one effect.
 * @property {boolean} [sentTwice] WebKit's worker was killed while the caller waited. WebKit then sends the request
 *   itself, with no token, and the caller gets that refusal. The outbox may have stored it, so it may have one effect.
 * @property {boolean} [unconfirmed] The outbox left it to the app, so later writes may have passed it.
 */

/** @param {Entry} entry */
export const wasAccepted = ({ status }) => status !== null && status >= 200 && status < 300;

/**
 * @param {Entry[]} ledger
 * @param {string[]} effects The text of each commit, in order.
 * @param {boolean} mayPassBy Firefox and WebKit can send a request straight to the server as a worker ends. That has
 *   no token, so its caller gets 401, and it must have no effect.
 * @returns {string[]} Each broken promise.
 */
export function check(ledger, effects, mayPassBy = false) {
  const violations = [];
  const counts = new Map(ledger.map(({ text }) => [text, 0]));
  const latest = new Map();
  const mayBeLate = new Set(ledger.filter(({ unconfirmed }) => unconfirmed).map(({ text }) => text));
  for (const text of effects) {
    const count = counts.get(text);
    if (count === undefined) {
      violations.push(`never written: ${text}`);
      continue;
    }
    counts.set(text, count + 1);
    const [tab, number] = text.split(' ');
    if (count > 0) violations.push(`repeated: ${text}`);
    else if (mayBeLate.has(text)) continue;
    else if (Number(number) < (latest.get(tab) ?? 0)) violations.push(`out of order: ${text}`);
    else latest.set(tab, Number(number));
  }
  for (const entry of ledger) {
    if (wasAccepted(entry) && counts.get(entry.text) === 0) violations.push(`lost: ${entry.text}`);
    if (entry.sentTwice) continue;
    if (mayPassBy && entry.status === 401 && counts.get(entry.text) === 0) continue;
    // Every fault of a soak passes, so no caller should be refused.
    if (!wasAccepted(entry) && entry.status) violations.push(`refused with ${entry.status}: ${entry.text}`);
  }
  return violations;
}
