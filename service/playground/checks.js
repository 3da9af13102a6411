// What the server would refuse, found before sending and said in the page's own words.

import { activeNumbers, generates } from "./decoding.js";
import { $ } from "./dom.js";
import { isServed } from "./models.js";
import { cardOf } from "./persona-cards.js";
import { chosen, isCharacter } from "./persona.js";
import { chat } from "./state.js";

export const LIMITS = { post: 4000, description: 2000, name: 256 }; // characters

// The first problem as [control, message], or undefined.
export function findProblem(post) {
  return problems(post).next().value;
}

function* problems(post) {
  const { model, personas } = chat();
  if (!post.trim()) yield [$("post"), "Write a message first."];
  yield* tooLong($("post"), "The message", LIMITS.post, post);
  if (!isServed(model)) yield [$("model"), `The server no longer has ${model.name}. Choose another model.`];
  if (isCharacter(model)) for (const persona of personas) yield* profileProblems(model, persona);
  for (const input of activeNumbers()) yield* numberProblems(input);
  if (generates(model) && $("min_length").valueAsNumber > $("max_length").valueAsNumber) {
    yield [$("min_length"), "Min tokens is above Max tokens. Lower it."];
  }
}

function* tooLong(control, what, limit, text = control.value) {
  const size = [...text].length;
  const [has, most] = [size, limit].map((count) => count.toLocaleString("en"));
  if (size > limit) yield [control, `${what} has ${has} characters. Shorten it to ${most}.`];
}

function* profileProblems(model, persona) {
  const card = cardOf(persona);
  const seen = new Set(chosen(model, persona, true).map(([name]) => name.toLowerCase()));
  for (const { children: [key, value] } of card.querySelectorAll(".row")) {
    const name = key.value.trim().toLowerCase();
    if (!name && value.value.trim()) yield [key, "This value has no key. Name it, or remove the row."];
    if (name && seen.has(name)) yield [key, `The profile has “${key.value.trim()}” twice. Keep one.`];
    seen.add(name);
    yield* tooLong(key, "This key", LIMITS.name);
    yield* tooLong(value, "This value", LIMITS.name);
  }
  if (generates(model)) yield* tooLong(card.querySelector("textarea"), "The description", LIMITS.description);
}

function* numberProblems(input) {
  const aboveMin = "aboveMin" in input.dataset; // HTML has no exclusive bound
  if (input.validity.valid && !(aboveMin && input.valueAsNumber === Number(input.min))) return;
  const range = aboveMin ? `above ${input.min} and at most ${input.max}` : `from ${input.min} to ${input.max}`;
  const kind = input.step === "any" ? "a number" : "a whole number";
  yield [input, `${input.labels[0].textContent.trim()} must be ${kind} ${range}.`];
}
