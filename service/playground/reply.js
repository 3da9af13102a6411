// One persona's reply, with its details.

import { hasKey } from "./api.js";
import { KEY_VARIABLE, copyButton, curlCommand } from "./curl.js";
import { element, table } from "./dom.js";
import { personaName } from "./persona.js";
import { explainedText, tokenTable } from "./tokens.js";

const isCutOff = (candidate) => candidate?.finish_reason === "length";

export function replyCard(model, { request, reply, milliseconds }) {
  const picked = reply.candidates.findIndex(({ text }) => text === reply.response);
  const tags = [isCutOff(reply.candidates[picked]) && "cut off"];
  const facts = [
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
    table(["Candidate", "Score"], candidates, picked),
    reply.explain && tokenTable(reply.explain),
    command,
    hasKey() && element("p", { className: "note" }, `Before running it, put your key in ${KEY_VARIABLE}.`),
  );
  return element("div", { className: "more" }, copyButton(command, details), details);
}
