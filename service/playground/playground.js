// Starts the page, and joins its controls to the other modules.

import { setKey } from "./api.js";
import { clearProblem, fitDraft, returnToDraft, sendOnEnter } from "./composer.js";
import { showConnected, showDisconnected } from "./connection.js";
import { showDecodingFields } from "./decoding.js";
import { $ } from "./dom.js";
import { loadModels, showModelFacts } from "./models.js";
import { addPersona, showPersonas } from "./persona-cards.js";
import { chat, restoreFields, save, state } from "./state.js";
import { sendDraft, showThread, threadEvents } from "./thread.js";
import { showLegend } from "./tokens.js";

const wide = matchMedia("(min-width: 50rem)"); // as in playground.css

async function connect() {
  try {
    await loadModels();
  } catch (error) {
    return showDisconnected(error);
  }
  showConnected();
  showModel();
  fitDraft();
}

// The server may have restarted with other models or another key. While it is down, the page stays as it is.
async function refresh() {
  if ($("playground").hidden) return;
  try {
    if (await loadModels()) showModel();
  } catch (error) {
    if (error.status === 401) showDisconnected(error);
  }
}

function showModel() {
  showModelFacts();
  showPersonas();
  showDecodingFields();
  showLegend(chat().model);
  showThread();
  clearProblem();
  save();
}

// On a narrow screen the open settings would hide the replies.
function foldSetup() {
  $("setup").open = wide.matches;
}

$("connect").onsubmit = (event) => {
  event.preventDefault();
  if ($("key").value.trim()) setKey($("key").value.trim());
  connect();
};
$("composer").onsubmit = (event) => {
  event.preventDefault();
  sendDraft();
};
for (const suggestion of $("welcome").querySelectorAll("button")) {
  suggestion.onclick = () => {
    const draft = $("post").value;
    returnToDraft(suggestion.textContent);
    if (!draft) sendDraft();
  };
}
$("restart").onclick = () => {
  chat().exchanges = [];
  showThread();
  clearProblem();
  $("post").focus();
};
$("model").onchange = () => {
  state.current = $("model").value;
  showModel();
};
$("post").onkeydown = sendOnEnter;
$("post").oninput = fitDraft;
$("strategy").onchange = $("source").onchange = showDecodingFields;
$("add-persona").onclick = addPersona;
$("post").onfocus = wide.onchange = foldSetup;
$("model").onfocus = window.onfocus = refresh;
threadEvents.addEventListener("asking", foldSetup);
threadEvents.addEventListener("stale", refresh);
addEventListener("input", clearProblem);
for (const type of ["input", "change", "click"]) addEventListener(type, save);

restoreFields();
foldSetup();
connect();
