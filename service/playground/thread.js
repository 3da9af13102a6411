// The conversation. A post stays in it whether or not its replies arrive.

import { call } from "./api.js";
import { findProblem } from "./checks.js";
import { clearProblem, returnToDraft, setDraft, showProblem } from "./composer.js";
import { decodingFields, generates } from "./decoding.js";
import { $, button, element } from "./dom.js";
import { personaFields } from "./persona.js";
import { replyCard } from "./reply.js";
import { chat, save } from "./state.js";

const waiting = new WeakSet(); // exchanges

// "asking" when a post leaves, and "stale" when an answer hints that the server's models or key have changed.
export const threadEvents = new EventTarget();

export function showThread() {
  const { exchanges } = chat();
  $("thread").replaceChildren(...exchanges.map(exchangeView));
  $("welcome").hidden = exchanges.length > 0;
  if (exchanges.length) reveal($("thread").lastChild);
}

export function sendDraft() {
  const exchange = { post: $("post").value };
  if (!maySend(exchange.post)) return;
  chat().exchanges.push(exchange);
  setDraft("");
  answer(exchange);
}

function maySend(post) {
  const busy = chat().exchanges.some((exchange) => waiting.has(exchange));
  const problem = busy ? [$("post"), "The last message has no reply yet. Wait for it, or start a new chat."] : findProblem(post);
  if (problem) showProblem(...problem);
  return !problem;
}

async function answer(exchange) {
  const { model, personas, exchanges } = chat();
  const earlier = exchanges.slice(0, exchanges.indexOf(exchange));
  delete exchange.error;
  waiting.add(exchange);
  threadEvents.dispatchEvent(new Event("asking"));
  update(exchange);
  try {
    exchange.answers = await Promise.all(personas.map((persona) => ask(model, persona, earlier, exchange.post)));
  } catch (error) {
    exchange.error = error.status === 401 ? "The server asked for its API key." : error.message;
  }
  waiting.delete(exchange);
  update(exchange);
  if (exchange.answers?.[0].reply.version !== model.version) threadEvents.dispatchEvent(new Event("stale"));
}

async function ask(model, persona, earlier, post) {
  const history = model.history ? turnsOf(persona, earlier).slice(-model.history) : [];
  const request = { model: model.name, post, ...(history.length && { history }) };
  Object.assign(request, personaFields(model, persona, generates(model)), decodingFields(model));
  const start = performance.now();
  const reply = await call("respond", request);
  // With the seed that the server drew, the copied request gives this reply again.
  if (request.strategy === "sample") request.seed = reply.seed;
  return { persona: persona.id, request, reply, milliseconds: performance.now() - start };
}

// Only its own replies: from another's, a character would take that one's name and facts.
function turnsOf({ id }, exchanges) {
  return exchanges.flatMap(({ post, answers }) => {
    const own = answers?.find(({ persona }) => persona === id);
    return own ? [post, own.reply.response] : [];
  });
}

// The user may have moved on to another model or a new chat.
function update(exchange) {
  save();
  const place = chat().exchanges.indexOf(exchange);
  if (place < 0) return;
  const [old, view] = [$("thread").children[place], exchangeView(exchange)];
  if (old) old.replaceWith(view);
  else $("thread").append(view);
  $("welcome").hidden = true;
  clearProblem();
  reveal(view);
}

// The whole exchange if it fits, and else its first reply.
function reveal(view) {
  view.scrollIntoView({ block: "end" });
  (view.querySelector(".reply") ?? view.lastChild).scrollIntoView({ block: "nearest" });
}

function exchangeView(exchange) {
  const { post, answers } = exchange;
  const busy = waiting.has(exchange);
  const cards = (answers ?? []).map((each) => replyCard(chat().model, each));
  const outcome = answers || busy ? element("div", { className: "replies", ariaBusy: busy }, ...cards) : failure(exchange);
  return element("section", { className: "exchange" }, element("p", { className: "post", dir: "auto" }, post), outcome);
}

function failure(exchange) {
  const retry = () => {
    $("post").focus({ preventScroll: true });
    if (maySend(exchange.post)) answer(exchange);
  };
  const edit = () => {
    chat().exchanges.splice(chat().exchanges.indexOf(exchange), 1);
    showThread();
    returnToDraft(exchange.post);
  };
  const message = element("p", { className: "error" }, exchange.error ?? "The page was left before the reply came.");
  return element("div", { className: "failure" }, message, button("Try again", retry), button("Edit", edit));
}
