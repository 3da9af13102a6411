// What outlives a reload: the draft, the settings, and each model's personas and chat.
// It is kept in sessionStorage, so it goes when the tab closes.

import { $ } from "./dom.js";

const ITEM = "persona-serve playground 1"; // raise the number when the shape below changes

export const state = {
  current: null, // a model's name
  // { model, personas, exchanges }. `model` is as GET /models last listed it. An exchange is { post, answers, error }.
  chats: [],
  fields: {}, // the value of each control that has the class "kept"
  lastId: 0, // of personas
  ...read(),
};

export const chat = () => state.chats.find(({ model }) => model.name === state.current);

function read() {
  try {
    return JSON.parse(sessionStorage.getItem(ITEM));
  } catch {
    return null;
  }
}

const kept = [...document.querySelectorAll(".kept")];
const property = (control) => (control.type === "checkbox" ? "checked" : "value");

export function restoreFields() {
  for (const control of kept) control[property(control)] = state.fields[control.id] ?? control[property(control)];
}

export function save() {
  for (const control of kept) state.fields[control.id] = control[property(control)];
  try {
    sessionStorage.setItem(ITEM, JSON.stringify(state));
    $("unsaved").hidden = true;
  } catch {
    $("unsaved").hidden = false;
  }
}
