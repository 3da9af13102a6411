"""ParlAI's text format: on each line, fields such as `text:` and `labels:` between tabs."""

import re
from collections.abc import Iterator

from training.readers.convai2 import SILENCE, Descriptions
from training.readers.source import Source, Turn

FIELDS = re.compile(r"(?=(.*\t)?\s*text:)(?=(.*\t)?\s*((eval_)?labels|episode_done):)")


def is_parlai(line: str) -> bool:
    return FIELDS.match(line) is not None


def read_parlai(source: Source) -> Iterator[Turn]:
    """The first label is the reply. A `text` is a post, and is not learned as a reply to the label above."""
    source.reading = "ParlAI text"
    episode, descriptions = 0, Descriptions(source)
    for line, written in enumerate(source.lines(), 1):
        if not written.strip():
            continue
        fields = {key.strip(): value for key, _, value in (f.partition(":") for f in written.split("\t"))}
        if "text" in fields:
            parts = [part for part in fields["text"].split("\\n") if not descriptions.take(part, line)]
            post = _unescaped(" ".join(parts))
            yield Turn(episode, line, "", None if post.strip() == SILENCE else post, learned=False)
            label = fields.get("labels", fields.get("eval_labels", "")).partition("|")[0]
            yield Turn(episode, line, "", _unescaped(label), descriptions.of(replier=True))
        else:
            source.malformed(line, "expected `text:`, a post, a tab, `labels:` and a reply")
            yield Turn(episode, line, "", None)
        if fields.get("episode_done", "").strip().lower() in ("true", "1"):
            episode, descriptions = episode + 1, Descriptions(source)


def _unescaped(text: str) -> str:
    return text.replace("\\n", " ").replace("\\t", " ").replace("__PIPE__", "|")
