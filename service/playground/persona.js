// A persona: what a model lets one choose, which comes next, and its fields in a request.
//
// It is { id, choices, rows, description }. `choices` maps a slot's id to its value, and "" is "not given".
// `rows` are a character's profile as [key, value] pairs, which may be half written.

import { state } from "./state.js";

const EXAMPLES = [
  {
    rows: [["name", "Maren"], ["job", "lighthouse keeper"], ["pet", "a cat named Biscuit"]],
    description: "I love storms and old sea charts.",
  },
  { rows: [["name", "Tobias"], ["job", "baker"], ["home town", "Lisbon"]], description: "I play the trumpet on weekends." },
  { rows: [["name", "Ines"], ["job", "astronomer"], ["age", "58"]], description: "I grow tomatoes on my roof." },
];

export const isCharacter = (model) => model.kind === "character";

// The roles and the profile keys whose values the model, or its sheet of lines, lists.
export function slots(model) {
  const hasLines = (name) => Object.hasOwn(model.lines?.speakers ?? {}, name);
  const speakers = model.speakers.map(({ name }) => name).sort((a, b) => hasLines(b) - hasLines(a));
  const roles = ["speaker-addressee", "character"].includes(model.kind) ? ["speaker", "addressee"] : ["speaker"];
  const attributes = new Map();
  for (const [name, values] of [model.lines?.attributes ?? {}, model.attributes].flatMap(Object.entries)) {
    attributes.set(name.toLowerCase(), { id: `profile.${name}`, name, values, inProfile: true });
  }
  return [...(speakers.length ? roles : []).map((name) => ({ id: name, name, values: speakers })), ...attributes.values()];
}

export const choice = ({ choices }, id) => choices[id] ?? "";

// As [name, value] pairs: the chosen profile keys, or the chosen roles.
export function chosen(model, persona, inProfile) {
  const wanted = slots(model).filter((slot) => Boolean(slot.inProfile) === inProfile);
  return wanted.map(({ id, name }) => [name, choice(persona, id)]).filter(([, value]) => value);
}

// One that is not yet shown: the last with one choice changed, or else an example character.
export function nextPersona(model, personas) {
  const blank = { choices: {}, rows: [], description: "" };
  const last = personas.at(-1) ?? blank;
  const changed = ({ id, values }) => values.map((value) => ({ choices: { ...last.choices, [id]: value } }));
  const examples = isCharacter(model) ? [...EXAMPLES.slice(personas.length), ...EXAMPLES] : [];
  const variants = [...slots(model).flatMap(changed), ...examples];
  const identity = (persona) => JSON.stringify([slots(model).map(({ id }) => choice(persona, id)), persona.rows[0]]);
  const shown = new Set(personas.map(identity));
  const fresh = variants.map((variant) => ({ ...blank, ...variant })).find((variant) => !shown.has(identity(variant)));
  return { ...structuredClone(fresh ?? blank), id: ++state.lastId };
}

export function personaFields(model, persona, generates) {
  const fields = Object.fromEntries(chosen(model, persona, false));
  const profile = chosen(model, persona, true);
  if (isCharacter(model)) {
    // A null removes the key from the speaker's stored profile.
    const rows = persona.rows.map(([key, value]) => [key.trim(), value.trim() || null]);
    profile.push(...rows.filter(([key, value]) => key && (value || fields.speaker)));
    if (generates && persona.description.trim()) fields.description = persona.description;
  }
  return profile.length ? { ...fields, profile: Object.fromEntries(profile) } : fields;
}

export function personaName(model, { profile, description, speaker, addressee }) {
  const pairs = Object.entries(profile ?? {}).filter(([, value]) => value);
  const facts = pairs.map(([key, value]) => (isCharacter(model) ? value : `${key}:\u00a0${value}`));
  const name = [speaker, ...facts].filter(Boolean).join(", ") || description || "No persona";
  return addressee ? `${name} to ${addressee}` : name;
}
