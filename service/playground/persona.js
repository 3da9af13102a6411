// A persona: what a model lets one choose, which comes next, and its fields in a request.
//
// It is { id, choices, rows, description }. `choices` maps a slot's name to its value, and "" is "not given".
// `rows` are a character's profile as [key, value] pairs, which may be half written.

import { state } from "./state.js";

const ROLES = { speaker: ["speaker"], "speaker-addressee": ["speaker", "addressee"], character: ["speaker", "addressee"] };
const EXAMPLES = [
  {
    rows: [["name", "Maren"], ["job", "lighthouse keeper"], ["pet", "a cat named Biscuit"]],
    description: "I love storms and old sea charts.",
  },
  { rows: [["name", "Tobias"], ["job", "baker"], ["home town", "Lisbon"]], description: "I play the trumpet on weekends." },
  { rows: [["name", "Ines"], ["job", "astronomer"], ["age", "58"]], description: "I grow tomatoes on my roof." },
];

export const isCharacter = (model) => model.kind === "character";

// The attributes or roles whose values the model lists.
export function slots(model) {
  if (model.kind === "profile") return Object.entries(model.attributes).map(([name, values]) => ({ name, values }));
  const values = model.speakers.map(({ name }) => name);
  return values.length ? (ROLES[model.kind] ?? []).map((name) => ({ name, values })) : [];
}

export const choice = ({ choices }, name) => (Object.hasOwn(choices, name) ? choices[name] : "");

// One that is not yet shown: the last with one choice changed, or else an example character.
export function nextPersona(model, personas) {
  const blank = { choices: {}, rows: [], description: "" };
  const last = personas.at(-1) ?? blank;
  const changed = ({ name, values }) => values.map((value) => ({ choices: { ...last.choices, [name]: value } }));
  const examples = isCharacter(model) ? [...EXAMPLES.slice(personas.length), ...EXAMPLES] : [];
  const variants = [...slots(model).flatMap(changed), ...examples];
  const identity = (persona) => JSON.stringify([slots(model).map(({ name }) => choice(persona, name)), persona.rows[0]]);
  const shown = new Set(personas.map(identity));
  const fresh = variants.map((variant) => ({ ...blank, ...variant })).find((variant) => !shown.has(identity(variant)));
  return { ...structuredClone(fresh ?? blank), id: ++state.lastId };
}

export function personaFields(model, persona) {
  const chosen = slots(model).map(({ name }) => [name, choice(persona, name)]).filter(([, value]) => value);
  if (model.kind === "profile") return chosen.length ? { profile: Object.fromEntries(chosen) } : {};
  const fields = Object.fromEntries(chosen);
  if (!isCharacter(model)) return fields;
  // A null removes the key from the speaker's stored profile.
  const rows = persona.rows.map(([key, value]) => [key.trim(), value.trim() || null]);
  const given = rows.filter(([key, value]) => key && (value || fields.speaker));
  if (given.length) fields.profile = Object.fromEntries(given);
  if (persona.description.trim()) fields.description = persona.description;
  return fields;
}

export function personaName(model, { profile, description, speaker, addressee }) {
  const pairs = Object.entries(profile ?? {}).filter(([, value]) => value);
  const facts = pairs.map(([key, value]) => (isCharacter(model) ? value : `${key}:\u00a0${value}`));
  const name = [speaker, ...facts].filter(Boolean).join(", ") || description || "No persona";
  return addressee ? `${name} to ${addressee}` : name;
}
