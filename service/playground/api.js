// Calls to the server, and the key that they carry.

const KEY_ITEM = "persona-serve key";
const TIMEOUT_SECONDS = 30;

let key = "";
try {
  key = sessionStorage.getItem(KEY_ITEM) ?? "";
} catch {
  // Where storage is blocked, the page asks for the key after each reload.
}

export const hasKey = () => Boolean(key);

export function setKey(text) {
  key = text;
  try {
    if (key) sessionStorage.setItem(KEY_ITEM, key);
    else sessionStorage.removeItem(KEY_ITEM);
  } catch {
    // As above.
  }
}

// A failure is an Error whose message is for the user, with the `status` if the server gave one.
export async function call(path, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  // fetch takes a header as one character for each byte.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_SECONDS * 1000);
  const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal: timeout.signal };
  const response = await fetch(path, options).catch(() => null);
  const data = await response?.json().catch(() => null);
  clearTimeout(timer);
  if (response?.ok && data) return data;
  if (timeout.signal.aborted) throw new Error(`The server did not answer within ${TIMEOUT_SECONDS} seconds.`);
  if (!response) throw new Error("The server did not answer. Check that it is running.");
  const message = data?.error ?? `The server's answer (status ${response.status}) could not be read.`;
  throw Object.assign(new Error(message), { status: response.status });
}
