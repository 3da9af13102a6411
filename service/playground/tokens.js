// A reply's tokens, coloured by the attribute that weighed most on each.

import { $, element, table } from "./dom.js";

const HUES = [255, 55, 160, 335, 205, 105, 20, 295];

export function showLegend(model) {
  $("legend").replaceChildren(...Object.keys(model.attributes).map((name) => colouredToken(model, name, name, 0.6)));
}

// Attention also falls on attributes that were not given. Those colour nothing.
export function explainedText(model, tokens, profile = {}) {
  return tokens.flatMap(({ text, attributes, gate }) => {
    const given = Object.entries(attributes ?? {}).filter(([name]) => Object.hasOwn(profile, name));
    const [name, weight] = given.sort((a, b) => b[1] - a[1])[0] ?? [null, attributes ? 0 : 1];
    const word = text.trimStart();
    const token = colouredToken(model, word, name, weight * (1 - (gate ?? 0)));
    token.title = figures({ attributes, gate }).map(([label, value]) => `${label} ${value}`).join(", ");
    return [text.slice(0, text.length - word.length), token];
  });
}

export function tokenTable(tokens) {
  const rows = tokens.map((token) => [token.text, ...figures(token).map(([, value]) => value)]);
  return table(["Token", ...figures(tokens[0]).map(([label]) => label)], rows);
}

function colouredToken(model, text, attribute, strength) {
  const token = element("span", { className: "token" }, text);
  const place = Object.keys(model.attributes).indexOf(attribute);
  token.style.setProperty("--tone", place < 0 ? "0 0" : `0.16 ${HUES[place % HUES.length]}`);
  token.style.setProperty("--strength", strength);
  return token;
}

function figures({ attributes, gate }) {
  const pairs = [...Object.entries(attributes ?? {}), ...(gate === null ? [] : [["gate", gate]])];
  return pairs.map(([label, value]) => [label, value.toFixed(2)]);
}
