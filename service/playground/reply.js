// One persona's reply, with its details.

import { hasKey } from "./api.js";
import { KEY_VARIABLE, copyButton, curlCommand } from "./curl.js";
import { element, table } from "./dom.js";
import { personaName } from "./persona.js";
import { explainedText, tokenTable } from "./tokens.js";

const FALLBACK = "*"; // the cue of a line for when no other is close

const isCutOff = (candidate) => candidate?.finish_reason === "length";

export function replyCard(model, { request, reply, milliseconds }) {
  const picked = reply.candidates.findIndex(({ text }) => text === reply.response);
  const tags = [reply.source === "line" && (reply.cue === FALLBACK ? "authored fallback" : "authored"), isCutOff(reply.candidates[picked]) && "cut off"];
  const facts = [
    "match" in reply && `${reply.source === "line" ? "" : "generated · best "}match ${reply.match.toFixed(2)}`,
    `${milliseconds.toFixed(0)} ms round trip`,
    reply.cached && "cached",
    "seed" in request && `seed ${reply.seed}`,
    reply.truncated && "input cut to fit the model",
  ];
  const name = personaName(model, request);
  const text = reply.explain ? explainedText(model, reply.explain, request.profile) : [reply.response];
  const marks = tags.filter(Boolean).map((tag) => element("span", { className: "tag" }, tag));
  return element(
    "article",
    { className: "reply" },
    element("h3", { title: name }, name),
    element("p", { className: "text", dir: "auto" }, ...text),
    element("p", { className: "note" }, ...marks, facts.filter(Boolean).join(" · ")),
    more(request, reply, picked),
  );
}

function more(request, reply, picked) {
  const candidates = reply.candidates.map((candidate, place) => {
    const marks = [place === picked && "the reply", isCutOff(candidate) && "cut off"].filter(Boolean);
    return [marks.length ? `${candidate.text} (${marks.join(", ")})` : candidate.text, candidate.score.toFixed(2)];
  });
  const command = element("pre", {}, curlCommand(request));
  const details = element(
    "details",
    { ontoggle: () => details.open && details.scrollIntoView({ block: "nearest" }) },
    element("summary", {}, "Details"),
    reply.cue && reply.cue !== FALLBACK && element("p", { className: "cue", dir: "auto" }, `Cue: ${reply.cue}`),
    table(["Candidate", "Score"], candidates, picked),
    reply.explain && tokenTable(reply.explain),
    command,
    hasKey() && element("p", { className: "note" }, `Before running it, put your key in ${KEY_VARIABLE}.`),
  );
  return element("div", { className: "more" }, copyButton(command, details), details);
}
