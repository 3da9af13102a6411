import openai
import pytest

from service.chat_completions import _profile

HELLO = [{"role": "user", "content": "hello there"}]


@pytest.fixture(scope="module")
def client(service):
    with openai.OpenAI(base_url=f"{service.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def asks(client, service):
    """Whether a chat is the given /respond request: its reply is the same, and comes from the cache."""

    def check(chat, post, **fields):
        choices = client.chat.completions.create(**chat).choices
        reply = service.respond(post, **fields)
        assert reply["cached"]
        assert [(choice.message.content, choice.finish_reason) for choice in choices] == [
            (candidate["text"], candidate["finish_reason"]) for candidate in reply["candidates"]
        ]

    return check


@pytest.mark.parametrize(
    ("chat", "fields"),
    [
        ({"model": "toy-speaker"}, {}),
        ({"model": "Toy-Speaker:ada"}, {"speaker": "Ada"}),
        ({"model": "toy-speaker:Ada", "extra_body": {"addressee": 2}}, {"speaker": "Ada", "addressee": "Bo"}),
        ({"model": "toy-speaker:Ada", "extra_body": {"speaker": "Cy"}}, {"speaker": "Cy"}),
        ({"model": "toy-profile:mood=sad, place=north"}, {"profile": {"mood": "sad", "place": "north"}}),
        (
            {"model": "toy-profile:mood=sad,place=north", "extra_body": {"profile": {"mood": "glad"}}},
            {"profile": {"mood": "glad", "place": "north"}},
        ),
        ({"model": "toy-profile", "seed": 4, "extra_body": {"speaker": "Ada"}}, {"model": "toy-profile"}),
        ({"model": "toy-speaker", "n": 3, "max_tokens": 2, "seed": 4}, {"n": 3, "max_length": 2, "seed": 4}),
        ({"model": "toy-speaker", "max_completion_tokens": 4096}, {"max_length": 128}),
        (
            {"model": "toy-speaker", "temperature": 1.5, "top_p": 0.5, "seed": 1},
            {"strategy": "sample", "temperature": 1.5, "top_p": 0.5, "seed": 1},
        ),
        (
            {"model": "toy-speaker:Bo", "temperature": 0, "top_p": 1, "seed": -1, "max_tokens": -1},
            {"speaker": "Bo"},
        ),
        (
            {
                "model": "toy-speaker:Cy",
                "stop": ["\nUser:", ""],
                "user": "someone",
                "presence_penalty": 1,
                "tools": [{"type": "function", "function": {"name": "look_up"}}],
                "extra_body": {"top_k": 40},
            },
            {"speaker": "Cy"},
        ),
    ],
)
def test_a_chats_fields_become_a_request(asks, request, chat, fields):
    post = f"chat {request.node.callspec.id}"
    asks(chat | {"messages": [{"role": "user", "content": post}]}, post, **fields)


def test_a_long_chat_keeps_its_latest_turns_and_a_model_without_history_only_the_post(asks):
    messages = [
        {"role": "system", "content": "Be brief."},
        *({"role": role, "content": "old " * 2000} for role in ["user", "assistant"] * 40),
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "42", "tool_call_id": "1"},
        {"role": "assistant", "content": "b"},
        {
            "role": "user",
            "content": [{"type": "text", "text": "why"}, {"type": "image_url", "image_url": {}}],
        },
        {"role": "system", "content": "Stay in character."},
    ]
    asks({"model": "toy-speaker", "messages": messages}, "why", history=["a", "b"])
    asks({"model": "toy-profile", "messages": messages}, "why", model="toy-profile")


def test_a_long_last_message_keeps_its_end_and_a_chat_without_one_is_greeted(asks):
    card = "old " * 3000 + "how is the boat?"
    asks({"model": "toy-speaker", "messages": [{"role": "user", "content": card}]}, card[-4000:])
    asks({"model": "toy-speaker", "messages": [{"role": "system", "content": "Open the scene."}]}, "Hello.")


def test_a_reply_ends_before_its_first_stop_text(client):
    def reply(**chat):
        return client.chat.completions.create(model="toy-speaker:Ada", messages=HELLO, **chat).choices[0]

    first, second, *_, last = reply().message.content.split()
    assert reply(stop=[last, f" {second}"]).message.content == reply(stop=" ").message.content == first


def test_a_stream_adds_up_to_the_plain_completion(client):
    chat = {"model": "toy-speaker:Ada", "messages": HELLO, "n": 2}
    plain = client.chat.completions.create(**chat)
    with client.chat.completions.stream(**chat, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    for whole, joined in zip(plain.choices, streamed.choices, strict=True):
        assert (joined.message.content, joined.finish_reason) == (whole.message.content, whole.finish_reason)
    assert streamed.usage == plain.usage
    assert plain.usage.total_tokens > plain.usage.prompt_tokens > 0


def test_every_listed_model_can_be_retrieved_and_asked(client):
    names = [model.id for model in client.models.list()]
    assert {"toy-speaker", "toy-speaker:Bo", "toy-profile:place=south"} <= set(names)
    for name in names:
        assert client.models.retrieve(name).id == name
        assert client.chat.completions.create(model=name, messages=HELLO).model == name


@pytest.mark.parametrize(
    ("chat", "error", "named"),
    [
        ({"model": "gpt"}, openai.NotFoundError, "toy-speaker"),
        ({"model": "toy-speaker:Zed"}, openai.NotFoundError, "Ada"),
        ({"model": "toy-profile:glad"}, openai.NotFoundError, "mood"),
        ({"extra_body": {"speaker": "Zed"}}, openai.BadRequestError, "Ada"),
        ({"messages": [{"role": "user", "content": " "}]}, openai.BadRequestError, "user message"),
        ({"n": 17, "stream": True}, openai.BadRequestError, "16"),
    ],
)
def test_errors_take_openais_shape(client, chat, error, named):
    with pytest.raises(error) as refusal:
        client.chat.completions.create(**{"model": "toy-speaker", "messages": HELLO} | chat)
    assert named in refusal.value.body["message"]
    assert refusal.value.type == "invalid_request_error"


def test_a_value_in_a_model_name_may_hold_a_comma():
    assert _profile("place=Paris, Texas,age=30") == {"place": "Paris, Texas", "age": "30"}
