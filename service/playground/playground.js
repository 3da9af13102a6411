// Everything that the server or the user wrote enters the page as a text node, through `element`.

const MAX_PERSONAS = 6; // the requests that a browser sends to one host at once
const HUES = [255, 55, 160, 335, 205, 105, 20, 295];
const NUMBERS = ["n", "beam_size", "pick", "temperature", "top_p", "seed", "min_length", "max_length"];
const KEY_ITEM = "persona-serve key";

const $ = (id) => document.getElementById(id);

let models = [];
let model = null;
let personas = []; // each has one choice for each of slots(); "" is "not given"
let chat = { turns: [], waiting: false };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// The API

async function call(path, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const key = sessionStorage.getItem(KEY_ITEM);
  // fetch takes a header as one character for each byte.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server did not answer. Check that it is running.");
  });
  const data = await response.json().catch(() => null);
  if (response.ok && data) return data;
  const message = data?.error ?? `The server's answer (status ${response.status}) could not be read.`;
  throw Object.assign(new Error(message), { status: response.status });
}

function curlCommand(request) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  // JSON.stringify leaves some control and invisible characters as they are, and a terminal may act on them.
  const body = JSON.stringify(request).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (text) => text.replace(/./gs, escape));
  return [
    `curl ${quote(new URL("respond", location.href).href)}`,
    sessionStorage.getItem(KEY_ITEM) && '-H "Authorization: Bearer $PERSONA_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quote(body)}`,
  ].filter(Boolean).join(" \\\n  ");
}

// Connecting

async function connect() {
  try {
    ({ models } = await call("models"));
  } catch (error) {
    return showConnect(error);
  }
  $("connect").hidden = true;
  $("playground").hidden = $("restart").hidden = false;
  // After a change of key, the chat carries on.
  const same = models.findIndex(({ name, version }) => name === model?.name && version === model.version);
  $("model").replaceChildren(...models.map(({ name }, place) => new Option(name, name, false, place === same)));
  if (same < 0) chooseModel();
  $("post").focus();
}

function showConnect(error) {
  const locked = error.status === 401;
  const asking = sessionStorage.getItem(KEY_ITEM) ? "The server refused that key." : "This server needs its API key.";
  if (locked) sessionStorage.removeItem(KEY_ITEM);
  $("connect-message").textContent = locked ? asking : error.message;
  $("key-field").hidden = !locked;
  $("connect").hidden = false;
  $("playground").hidden = $("restart").hidden = true;
  $("key").focus();
}

// The model, the personas and the decoding fields

function slots() {
  if (model.kind === "profile") return Object.entries(model.attributes).map(([name, values]) => ({ name, values }));
  const roles = { speaker: ["speaker"], "speaker-addressee": ["speaker", "addressee"] }[model.kind] ?? [];
  return roles.map((name) => ({ name, values: model.speakers.map((speaker) => speaker.name) }));
}

function chooseModel() {
  model = models[$("model").selectedIndex];
  const memory = model.history ? `reads ${model.history} earlier turn${model.history > 1 ? "s" : ""}` : "reads no history";
  const kind = model.kind + (model.cvae ? " CVAE" : "");
  $("model-facts").textContent = `${kind} · ${memory} · ${model.runtime}, ${model.precision}, ${model.device}`;
  $("persona-section").hidden = !slots().length;
  $("explain-section").hidden = !model.explains;
  $("legend").replaceChildren(...Object.keys(model.attributes).map((name) => colouredToken(name, name, 0.6)));
  personas = [slots().map(({ values }, place) => (place === 0 ? values[0] : ""))];
  showPersonas();
  showDecodingFields();
  restart();
}

function showPersonas() {
  $("personas").replaceChildren(...personas.map(personaCard));
  $("add-persona").hidden = personas.length >= MAX_PERSONAS;
  $("compare-note").hidden = personas.length < 2;
}

function personaCard(persona, number) {
  const fields = slots().map(({ name, values }, place) => {
    const options = [new Option("not given", ""), ...values.map((value) => new Option(value, value))];
    const select = element("select", { ariaLabel: name, onchange: () => (persona[place] = select.value) }, ...options);
    select.value = persona[place];
    return element("label", {}, name, select);
  });
  const label = `Remove persona ${number + 1}`;
  const remove = element("button", { type: "button", ariaLabel: label, title: label }, "×");
  remove.onclick = () => {
    personas.splice(number, 1);
    showPersonas();
    $("add-persona").focus();
  };
  const card = { className: "persona", role: "group", ariaLabel: `Persona ${number + 1}` };
  return element("div", card, element("div", { className: "fields" }, ...fields), personas.length > 1 && remove);
}

// The last persona with one choice changed to a value that is not yet shown.
function addPersona() {
  const variants = slots().flatMap(({ values }, place) => values.map((value) => personas.at(-1).with(place, value)));
  const shown = new Set(personas.map((persona) => JSON.stringify(persona)));
  personas.push(variants.find((variant) => !shown.has(JSON.stringify(variant))) ?? slots().map(() => ""));
  showPersonas();
  $("personas").lastChild.querySelector("select").focus();
}

// The server refuses a field that cannot apply, so such a field is neither shown nor sent.
function showDecodingFields() {
  const sampling = $("strategy").value === "sample";
  const applies = { beam_size: !sampling, temperature: sampling, top_p: sampling, seed: sampling || model.cvae };
  for (const [name, shown] of Object.entries(applies)) $(name).disabled = $(name).parentElement.hidden = !shown;
}

function buildRequest(post, persona) {
  const request = { model: model.name, post };
  if (model.history && chat.turns.length) request.history = chat.turns.slice(-model.history);
  const given = slots().map(({ name }, place) => [name, persona[place]]).filter(([, value]) => value);
  if (given.length && model.kind === "profile") request.profile = Object.fromEntries(given);
  else Object.assign(request, Object.fromEntries(given));
  if ($("strategy").value !== "beam") request.strategy = $("strategy").value;
  for (const name of NUMBERS) if (!$(name).disabled && $(name).value) request[name] = $(name).valueAsNumber;
  if (model.explains && $("explain").checked) request.explain = true;
  return request;
}

// The chat

function restart() {
  chat = { turns: [], waiting: false };
  $("thread").replaceChildren();
  $("error").textContent = "";
  $("welcome").hidden = false;
}

async function send(post) {
  const own = chat;
  if (own.waiting || !post.trim()) return;
  own.waiting = true;
  const replies = element("div", { className: "replies", ariaBusy: "true" });
  const bubble = element("p", { className: "post", dir: "auto" }, post);
  const exchange = element("section", { className: "exchange" }, bubble, replies);
  $("error").textContent = $("post").value = "";
  $("welcome").hidden = true;
  $("thread").append(exchange);
  exchange.scrollIntoView();
  try {
    const answers = await Promise.all(personas.map((persona) => ask(buildRequest(post, persona))));
    if (own !== chat) return;
    own.turns.push(post, answers[0].reply.response);
    replies.append(...answers.map(replyCard));
    replies.ariaBusy = "false";
    exchange.scrollIntoView();
  } catch (error) {
    if (own !== chat) return;
    exchange.remove();
    $("post").value ||= post;
    if (error.status === 401) showConnect(error);
    else $("error").textContent = error.message;
  } finally {
    own.waiting = false;
  }
}

async function ask(request) {
  const start = performance.now();
  const reply = await call("respond", request);
  const milliseconds = performance.now() - start;
  // With the seed that the server drew, the copied request gives this reply again.
  return { request: request.strategy === "sample" ? { ...request, seed: reply.seed } : request, reply, milliseconds };
}

// A reply

function replyCard({ request, reply, milliseconds }) {
  const facts = [
    `${milliseconds.toFixed(0)} ms round trip`,
    reply.cached && "cached",
    "seed" in request && `seed ${reply.seed}`,
    reply.truncated && "input cut to fit the model",
  ];
  const text = reply.explain ? reply.explain.flatMap(explainedToken) : [reply.response];
  const candidates = reply.candidates.map(({ text, score, finish_reason }) => [
    finish_reason === "length" ? `${text} (cut off)` : text,
    score.toFixed(2),
  ]);
  const command = element("pre", {}, curlCommand(request));
  const details = element("details", {}, element("summary", {}, "Details"));
  details.append(table(["Candidate", "Score"], candidates), ...(reply.explain ? [tokenTable(reply.explain)] : []), command);
  return element(
    "article",
    { className: "reply" },
    element("h3", {}, personaName(request)),
    element("p", { className: "text", dir: "auto" }, ...text),
    element("p", { className: "note" }, facts.filter(Boolean).join(" · ")),
    element("div", { className: "more" }, copyButton(command, details), details),
  );
}

function personaName({ profile, speaker, addressee }) {
  if (profile) return Object.entries(profile).map(([name, value]) => `${name}:\u00a0${value}`).join(", ");
  return (speaker ?? "No persona") + (addressee ? ` to ${addressee}` : "");
}

function explainedToken({ text, attributes, gate }) {
  const [name, weight] = Object.entries(attributes ?? {}).sort((a, b) => b[1] - a[1])[0] ?? [null, 1];
  const word = text.trimStart();
  const token = colouredToken(word, name, weight * (1 - (gate ?? 0)));
  token.title = tokenFigures({ attributes, gate }).map(([label, value]) => `${label} ${value}`).join(", ");
  return [text.slice(0, text.length - word.length), token];
}

function colouredToken(text, attribute, strength) {
  const token = element("span", { className: "token" }, text);
  const place = Object.keys(model.attributes).indexOf(attribute);
  token.style.setProperty("--tone", place < 0 ? "0 0" : `0.16 ${HUES[place % HUES.length]}`);
  token.style.setProperty("--strength", strength);
  return token;
}

function tokenFigures({ attributes, gate }) {
  const figures = [...Object.entries(attributes ?? {}), ...(gate === null ? [] : [["gate", gate]])];
  return figures.map(([label, value]) => [label, value.toFixed(2)]);
}

function tokenTable(tokens) {
  const rows = tokens.map((token) => [token.text, ...tokenFigures(token).map(([, value]) => value)]);
  return table(["Token", ...tokenFigures(tokens[0]).map(([label]) => label)], rows);
}

function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const grid = element("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)));
  return element("div", { className: "table" }, grid);
}

function copyButton(command, details) {
  const button = element("button", { type: "button" }, "Copy as curl");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      // Over plain HTTP, a page has a clipboard only on localhost.
      details.open = true;
      getSelection().selectAllChildren(command);
      button.textContent = "Selected below";
    }
    setTimeout(() => (button.textContent = "Copy as curl"), 2000);
  };
  return button;
}

// Wiring

$("connect").onsubmit = (event) => {
  event.preventDefault();
  if ($("key").value.trim()) sessionStorage.setItem(KEY_ITEM, $("key").value.trim());
  $("key").value = "";
  connect();
};
$("playground").onsubmit = (event) => {
  event.preventDefault();
  send($("post").value);
};
// A browser cannot point at an invalid field that is folded away.
$("playground").addEventListener("invalid", () => ($("setup").open = $("decoding").open = true), true);
for (const button of $("welcome").querySelectorAll("button")) {
  button.onclick = () => {
    $("post").value = button.textContent;
    $("post").focus();
    $("playground").requestSubmit();
  };
}
$("restart").onclick = () => {
  restart();
  $("post").focus();
};
$("model").onchange = chooseModel;
$("strategy").onchange = showDecodingFields;
$("add-persona").onclick = addPersona;

const wide = matchMedia("(min-width: 50rem)"); // as in playground.css
wide.onchange = () => ($("setup").open = wide.matches);
wide.onchange();
connect();
