// The sections Authored lines and Decoding. Each number field has the id, and the bounds, of its request field.

import { $ } from "./dom.js";
import { chat } from "./state.js";

const numbers = [...document.querySelectorAll("#setup input[type=number]")];

export const activeNumbers = () => numbers.filter(({ disabled }) => !disabled);

const sourceFor = (model) => (model.lines ? $("source").value : "");

export const generates = (model) => sourceFor(model) !== "line";

// The server refuses a field that cannot apply, so such a field is neither shown nor sent.
export function showDecodingFields() {
  const { model } = chat();
  const sampling = $("strategy").value === "sample";
  const generating = generates(model);
  const matching = Boolean(model.lines) && sourceFor(model) !== "generated";
  const applies = {
    min_match: matching,
    beam_size: generating && !sampling,
    temperature: generating && sampling,
    top_p: generating && sampling,
    min_length: generating,
    max_length: generating,
    seed: sampling || model.cvae || matching,
  };
  for (const [name, shown] of Object.entries(applies)) $(name).disabled = $(name).parentElement.hidden = !shown;
  $("min_match").placeholder = model.lines?.min_match ?? "";
  $("lines-section").hidden = !model.lines;
  $("explain-section").hidden = !(generating && model.explains);
  $("personas").classList.toggle("lines-only", !generating);
}

export function decodingFields(model) {
  const fields = $("strategy").value === "beam" ? {} : { strategy: $("strategy").value };
  for (const { id, value, valueAsNumber } of activeNumbers()) if (value) fields[id] = valueAsNumber;
  if (fields.pick > (fields.n ?? 1)) fields.n = fields.pick; // so that the reply is among the candidates
  if (sourceFor(model)) fields.source = sourceFor(model);
  if (generates(model) && model.explains && $("explain").checked) fields.explain = true;
  return fields;
}
