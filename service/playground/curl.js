// A request as a command for a POSIX shell.

import { hasKey } from "./api.js";
import { button } from "./dom.js";

export const KEY_VARIABLE = "PERSONA_API_KEY";
const LABEL = "Copy as curl";

export function curlCommand(request) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  // JSON.stringify leaves some control and invisible characters as they are, and a terminal may act on them.
  const body = JSON.stringify(request).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (text) => text.replace(/./gs, escape));
  return [
    `curl ${quote(new URL("respond", location.href).href)}`,
    hasKey() && `-H "Authorization: Bearer \${${KEY_VARIABLE}:?set it to the API key}"`,
    "-H 'Content-Type: application/json'",
    `-d ${quote(body)}`,
  ].filter(Boolean).join(" \\\n  ");
}

// `command` is the element that shows the command, inside `details`.
export function copyButton(command, details) {
  const copy = button(LABEL, async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
      copy.textContent = hasKey() ? `Copied. Set ${KEY_VARIABLE}` : "Copied";
    } catch {
      // Over plain HTTP, a page has a clipboard only on localhost.
      details.open = true;
      getSelection().selectAllChildren(command);
      copy.textContent = "Selected below";
    }
    setTimeout(() => (copy.textContent = LABEL), 4000);
  });
  return copy;
}
