// The panel that stands in for the page until the server answers and accepts the key.

import { hasKey, setKey } from "./api.js";
import { $ } from "./dom.js";

export function showConnected() {
  $("key").value = "";
  $("connect").hidden = true;
  $("playground").hidden = $("restart").hidden = false;
  $("post").focus();
}

export function showDisconnected(error) {
  const locked = error.status === 401;
  const refused = locked && hasKey();
  if (locked) setKey("");
  const asking = refused ? "The server refused that key." : "This server needs its API key.";
  $("connect-message").textContent = locked ? asking : error.message;
  $("connect-message").classList.toggle("error", refused || !locked);
  $("key").ariaInvalid = String(refused);
  $("key-field").hidden = !locked;
  $("connect").hidden = false;
  $("playground").hidden = $("restart").hidden = true;
  $("key").focus();
  $("key").select();
}
