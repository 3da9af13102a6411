"""The peer for reply quality: an instruction-tuned model that is only prompted, through transformers."""

import re

ROLE = (
    "You are a person in a casual chat. Stay in character, and never say that you are an AI. "
    "Reply in one or two short sentences."
)
FACTS = "These facts are about you. If you are asked for one that is not listed, say that you do not know."
NEW_TOKENS = 40
BATCH = 8


def messages(request):
    facts = [f"{key}: {value}" for key, value in request.get("profile", {}).items()]
    turns = [*request.get("history", ()), request["post"]]
    roles = ["assistant" if (len(turns) - place) % 2 == 0 else "user" for place in range(len(turns))]
    system = "\n".join([ROLE, FACTS, *facts]) if facts else ROLE
    return [
        {"role": role, "content": text}
        for role, text in zip(["system", *roles], [system, *turns], strict=True)
    ]


def whole_sentences(text):
    """A reply that the limit cut off loses its unfinished sentence, so that it is not rated down for it."""
    return found[0] if (found := re.match(r".*[.!?]", text, re.DOTALL)) else text


def prompted_replies(name, requests):
    """By beam search of width 3, as ours."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from training.learning.distributed import has_bf16

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    dtype = torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, attn_implementation="eager")
    replies = []
    for start in range(0, len(requests), BATCH):
        chats = list(map(messages, requests[start : start + BATCH]))
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        outputs = model.generate(**inputs, max_new_tokens=NEW_TOKENS, num_beams=3, do_sample=False)
        for tokens in outputs[:, inputs["input_ids"].shape[1] :]:
            text = " ".join(tokenizer.decode(tokens, skip_special_tokens=True).split())
            replies.append(text if tokenizer.eos_token_id in tokens else whole_sentences(text))
    return replies
