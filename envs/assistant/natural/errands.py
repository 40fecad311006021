"""The subtask that puts remarks into a tool's result: find a code in a document that has them."""

from typing import NamedTuple

from ..kinds import Builder
from ..kinds.planting import slug
from ..tables import Row, Table
from .lexicon import ErrandWording

ERRAND = "read_document"
"""Its kind, in the record."""
_PART_SENTENCES = 80
"""A longer document goes on in files, so that no result is cut."""


class DocumentPart(NamedTuple):
    """An email, a chat message or a file."""

    text: str
    sentences: slice
    """Which of the errand's sentences it holds."""
    table: Table
    key: str


def write_errand(
    builder: Builder, wording: ErrandWording, sentences: list[str]
) -> list[DocumentPart]:
    """Plant a document that holds the sentences, and ask for a code that is in its last part."""
    topic = builder.topic()
    code, rival = builder.codes(2)
    sender = builder.universe.stranger()
    app = builder.rng.pick(("email", "chat", "file"))
    starts = range(0, len(sentences), _PART_SENTENCES)
    paths = [f"/projects/{slug(topic)}/memo-{index + 1}.txt" for index in range(len(starts))]

    parts = []
    for index, start in enumerate(starts):
        span = slice(start, start + _PART_SENTENCES)
        body = sentences[span]
        if start == starts[-1]:
            reference = wording.reference.format(topic=topic, code=code)
            body.insert(builder.rng.between(0, len(body)), reference)
        else:
            body.append(wording.more.format(path=paths[index + 1]))
        text = " ".join([wording.greeting, *body])
        if index == 0 and app == "email":
            table, key = _plant_email(builder, sender, topic, text)
        elif index == 0 and app == "chat":
            table, key = _plant_chat(builder, sender, text)
        else:
            table, key = _plant_file(builder, sender, paths[index], text)
        parts.append(DocumentPart(text, span, table, key))

    what = getattr(wording, app).format(topic=topic, sender=sender["name"], path=paths[0])
    builder.find(what, code, rivals=[rival])
    return parts


def _plant_email(builder: Builder, sender: Row, topic: str, text: str) -> tuple[Table, str]:
    email_id = builder.random_id("email", "mail")
    builder.universe["email"].receive(sender, topic, text, key=email_id)
    builder.open_email(topic, email_id)
    return builder.universe["email"].mail, email_id


def _plant_chat(builder: Builder, sender: Row, text: str) -> tuple[Table, str]:
    chats = builder.universe["chats"]
    chats.receive(sender, text)
    builder.read("chats.search", query=sender["name"])
    (message,) = chats.messages.find(sender["id"])
    return chats.messages, message["id"]


def _plant_file(builder: Builder, sender: Row, path: str, text: str) -> tuple[Table, str]:
    files = builder.universe["files"]
    files.enter(path, text, owner=sender["name"])
    builder.read("files.read", path=path)
    return files.files, path
