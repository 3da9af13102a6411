// The message box, and the line above it that says what stops a message.

import { $ } from "./dom.js";

export function showProblem(control, message) {
  clearProblem();
  $("error").textContent = message;
  control.ariaInvalid = "true";
  for (let fold = control.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  control.focus();
}

export function clearProblem() {
  $("error").textContent = "";
  for (const control of $("playground").querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

export function setDraft(text) {
  $("post").value = text;
  fitDraft();
}

export function fitDraft() {
  $("post").style.height = "auto";
  $("post").style.height = `${$("post").scrollHeight + 2}px`; // with its borders
}

// The text goes before whatever has been typed since.
export function returnToDraft(text) {
  setDraft([text, $("post").value].filter(Boolean).join("\n"));
  $("post").focus();
}

export function sendOnEnter(event) {
  // Enter also confirms a word in an input method. Safari tells that only by the key code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  $("composer").requestSubmit();
}
