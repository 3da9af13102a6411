// The list of models. Each keeps its own personas and chat.

import { call } from "./api.js";
import { $ } from "./dom.js";
import { nextPersona } from "./persona.js";
import { chat, state } from "./state.js";

let served = [];

export const isServed = ({ name }) => served.some((model) => model.name === name);

// Returns whether the list has changed.
export async function loadModels() {
  const { models } = await call("models");
  if (JSON.stringify(models) === JSON.stringify(served)) return false;
  served = models;
  for (const model of models) {
    const known = state.chats.find((each) => each.model.name === model.name);
    if (known) known.model = model;
    else state.chats.push({ model, personas: [nextPersona(model, [])], exchanges: [] });
  }
  // A model that has gone stays in the list while it has a chat to read.
  const gone = state.chats.filter(({ model, exchanges }) => !isServed(model) && exchanges.length);
  const options = [
    ...models.map(({ name }) => new Option(name, name)),
    ...gone.map(({ model }) => new Option(`${model.name} (no longer served)`, model.name)),
  ];
  if (!options.some(({ value }) => value === state.current)) {
    state.current = (models.find(({ kind }) => kind === "character") ?? models[0]).name;
  }
  $("model").replaceChildren(...options);
  $("model").value = state.current;
  return true;
}

export function showModelFacts() {
  const { kind, cvae, base, history, runtime, precision, device } = chat().model;
  $("model-facts").textContent = [
    kind + (cvae ? " CVAE" : ""),
    base?.split("/").at(-1),
    history ? `reads ${history} earlier turn${history > 1 ? "s" : ""}` : "reads no history",
    `${runtime}, ${precision}, ${device}`,
  ].filter(Boolean).join(" · ");
}
