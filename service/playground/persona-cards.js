// The cards on which personas are edited.

import { $, button, element } from "./dom.js";
import { choice, isCharacter, nextPersona, slots } from "./persona.js";
import { chat } from "./state.js";

const MAX_PERSONAS = 6; // the requests that a browser sends to one host at once

export function showPersonas() {
  const { model, personas } = chat();
  $("persona-section").hidden = !slots(model).length && !isCharacter(model);
  $("personas").replaceChildren(...personas.map(personaCard));
  $("add-persona").hidden = personas.length >= MAX_PERSONAS;
  $("compare-note").hidden = personas.length < 2;
  $("undo").hidden = true;
}

export const cardOf = (persona) => $("personas").children[chat().personas.indexOf(persona)];

export function addPersona() {
  const { model, personas } = chat();
  personas.push(nextPersona(model, personas));
  showPersonas();
  cardOf(personas.at(-1)).querySelector("select, input, textarea").focus();
}

function personaCard(persona, place) {
  const { model, personas } = chat();
  const title = `Persona ${place + 1}`;
  const remove = removeButton("Remove", `Remove persona ${place + 1}`, personas, place);
  const selects = slots(model).map((slot) => slotField(persona, slot));
  return element(
    "div",
    { className: "persona", role: "group", ariaLabel: title },
    personas.length > 1 && element("div", { className: "title note" }, title, remove),
    selects.length && element("div", { className: "fields" }, ...selects),
    ...(isCharacter(model) ? characterFields(persona) : []),
  );
}

function slotField(persona, { id, name, values }) {
  const chosen = choice(persona, id);
  const listed = new Set(["", ...values, chosen]); // a retrained model may have lost the chosen value
  const options = [...listed].map((value) => new Option(value || "not given", value, false, value === chosen));
  const select = element("select", { ariaLabel: name }, ...options);
  select.onchange = () => {
    persona.choices[id] = select.value;
    cardOf(persona).querySelector(".stored")?.replaceWith(storedProfile(persona));
  };
  return element("label", {}, name, select);
}

function characterFields(persona) {
  const description = element("textarea", { ariaLabel: "Description", placeholder: "Description", rows: 2, dir: "auto" });
  description.value = persona.description;
  description.oninput = () => (persona.description = description.value);
  const add = () => {
    persona.rows.push(["", ""]);
    showPersonas();
    [...cardOf(persona).querySelectorAll(".row")].at(-1).firstChild.focus();
  };
  const rows = persona.rows.map((_, place) => profileRow(persona.rows, place));
  return [storedProfile(persona), ...rows, button("Add a key", add, { className: "link" }), description];
}

function storedProfile(persona) {
  const speaker = choice(persona, "speaker");
  const stored = Object.entries(chat().model.profiles).find(([name]) => name === speaker)?.[1] ?? {};
  const lines = Object.entries(stored).map(([key, value]) => `${key}: ${value}`);
  const text = [...lines, "A key below overrides these, and an empty value removes one."].join("\n");
  return element("p", { className: "stored note", hidden: !lines.length }, text);
}

function profileRow(rows, place) {
  const row = rows[place];
  const inputs = ["Key", "Value"].map((label, side) => {
    const properties = { ariaLabel: `${label} ${place + 1}`, placeholder: label, autocomplete: "off", dir: "auto" };
    const input = element("input", { ...properties, value: row[side], oninput: () => (row[side] = input.value) });
    return input;
  });
  inputs[0].autocapitalize = "off";
  return element("div", { className: "row" }, ...inputs, removeButton("×", `Remove key ${place + 1}`, rows, place));
}

function removeButton(text, label, list, place) {
  const remove = () => {
    const [removed] = list.splice(place, 1);
    showPersonas();
    $("undo").hidden = false;
    $("undo").onclick = () => {
      list.splice(place, 0, removed);
      showPersonas();
    };
    $("undo").focus({ preventScroll: true });
    addEventListener("click", ignoreSecondClick, { capture: true, once: true });
  };
  return button(text, remove, { className: "remove", ariaLabel: label, title: label });
}

// A removal moves another control under the pointer, which a double click would then hit.
function ignoreSecondClick(event) {
  if (event.detail < 2) return;
  event.stopPropagation();
  event.preventDefault();
}
