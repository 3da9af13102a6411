// The Decoding section. Each number field has the id, and the bounds, of its request field.

import { $ } from "./dom.js";
import { chat } from "./state.js";

const numbers = [...document.querySelectorAll("#setup input[type=number]")];

export const activeNumbers = () => numbers.filter(({ disabled }) => !disabled);

// The server refuses a field that cannot apply, so such a field is neither shown nor sent.
export function showDecodingFields() {
  const { model } = chat();
  const sampling = $("strategy").value === "sample";
  const applies = { beam_size: !sampling, temperature: sampling, top_p: sampling, seed: sampling || model.cvae };
  for (const [name, shown] of Object.entries(applies)) $(name).disabled = $(name).parentElement.hidden = !shown;
  $("explain-section").hidden = !model.explains;
}

export function decodingFields(model) {
  const fields = $("strategy").value === "beam" ? {} : { strategy: $("strategy").value };
  for (const { id, value, valueAsNumber } of activeNumbers()) if (value) fields[id] = valueAsNumber;
  if (fields.pick > (fields.n ?? 1)) fields.n = fields.pick; // so that the reply is among the candidates
  if (model.explains && $("explain").checked) fields.explain = true;
  return fields;
}
