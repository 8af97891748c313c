// Why recalc turned a token away, in plain words.

import { serverNow } from "./api.js";

export const notAToken = "That is not a token. One has three parts joined by dots, and no spaces or quotes.";

// claimsOf does not verify them, so they serve for the wording only.
function claimsOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
  } catch {
    return null;
  }
}

export function whyRefused(token) {
  const claims = claimsOf(token);
  const date = (seconds) => new Date(seconds * 1000).toLocaleString();
  if (!claims) return notAToken;
  if (typeof claims.exp !== "number") return "This token has no expiry, and recalc needs one.";
  if (claims.exp * 1000 <= serverNow() + 2000) return `This token expired on ${date(claims.exp)}. Paste a new one.`;
  if (claims.nbf * 1000 > serverNow()) return `This token is not valid until ${date(claims.nbf)}.`;
  return "recalc does not accept this token. It was signed with another key, or is from another issuer or for another audience.";
}
