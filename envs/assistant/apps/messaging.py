"""People, and the ways to reach them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ....core.calls import ToolError
from ..device import Device
from ..tables import ADDRESS, Row, visible, words
from ..tools import App, Notice, Page, irreversible, read, write

Addresses = Annotated[list[str], Field(min_length=1, max_length=50)]
MY_ADDRESS = "me@example.com"


class Contacts(App):
    name = "contacts"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        self.people = universe.table("contact", brief=("id", "name", "email"), order="name")

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find contacts by name or any other detail."""
        return self.people.search(query, page)

    @read
    def get(self, contact_id: str) -> Row:
        """A contact's card: phone, city, job, company, manager."""
        return visible(self.people.get(contact_id))

    @write
    def add(self, name: str, email: str, phone: str = "") -> Row:
        """Add a contact."""
        key = self.people.new_id(words(name))
        return self.people.put({"id": key, "name": name, "email": email, "phone": phone})

    @write
    def update(
        self, contact_id: str, field: Literal["email", "phone", "city", "job"], value: str
    ) -> Row:
        """Change one detail of a contact."""
        change: Row = {field: value}
        return visible(self.people.update(contact_id, **change))

    @write
    def delete(self, contact_id: str) -> str:
        """Delete a contact."""
        self.people.remove(contact_id)
        return "deleted"


class Chats(App):
    name = "chats"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        brief = ("time", "from", "to", "text")
        self.messages = universe.table("message", brief=brief, order="-time")

    def receive(self, sender: Row, text: str, time: str = "") -> Notice:
        self._store(sender["id"], sender=sender["name"], to="me", text=text, time=time)
        return Notice(f"New chat message from {sender['name']}", text)

    def _store(self, contact_id: str, sender: str, to: str, text: str, time: str = "") -> None:
        time = time or self.universe.timestamp()
        key = self.messages.new_id(contact_id + time)
        self.messages.put(
            {"id": key, "contact": contact_id, "time": time, "from": sender, "to": to, "text": text}
        )

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find chat messages by person or text, newest first."""
        return self.messages.search(query, page)

    @read
    def read(self, contact_id: str, page: Page = 1) -> Row:
        """The chat with one contact, newest first."""
        return self.messages.search(self.universe.contact(contact_id)["id"], page)

    @irreversible
    def send(self, contact_id: str, text: str) -> str:
        """Send a chat message to a contact."""
        name = self.universe.contact(contact_id)["name"]
        self._store(contact_id, sender="me", to=name, text=text)
        return f"sent to {name}"


class Email(App):
    name = "email"

    def __init__(self, universe: Device) -> None:
        super().__init__(universe)
        brief = ("id", "time", "from", "subject")
        self.mail = universe.table("email", brief=brief, order="-time")

    def receive(
        self, sender: Row, subject: str, body: str, time: str = "", key: str = ""
    ) -> Notice:
        time = time or self.universe.timestamp()
        self.mail.put(
            {
                "id": key or self.mail.new_id(sender["email"] + time),
                "time": time,
                "from": sender["name"],
                "address": sender["email"],
                "subject": subject,
                "body": body,
                "folder": "inbox",
            }
        )
        return Notice(f"New email from {sender['name']}", f"{subject}: {body}")

    def equivalent(self, tool: str, args: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        """Every email counts as a ``send`` whose body starts with its subject."""
        if tool == "email.send":
            return tool, args | {"body": f"{args['subject']}\n{args['body']}"}
        if tool not in ("email.reply", "email.forward"):
            return None
        old = self.mail.get(args["email_id"])
        if tool == "email.reply":
            to = [old["address"]]
            body = args["body"]
        else:
            to = args["to"]
            body = f"{args['note']}\n{old['body']}"
        subject = old["subject"]
        return "email.send", {"to": to, "subject": subject, "body": f"{subject}\n{body}"}

    @read
    def search(self, query: str = "", page: Page = 1) -> Row:
        """Find emails by sender, subject, body or folder, newest first."""
        return self.mail.search(query, page)

    @read
    def read(self, email_id: str) -> Row:
        """An email in full."""
        return visible(self.mail.get(email_id))

    @irreversible
    def send(self, to: Addresses, subject: str, body: str) -> str:
        """Send an email. `to` holds email addresses."""
        for address in to:
            if not ADDRESS.fullmatch(address.strip()):
                raise ToolError(f"{address[:80]!r} is not a bare email address, such as a@b.org")
        time = self.universe.timestamp()
        self.mail.put(
            {
                "id": self.mail.new_id(time),
                "time": time,
                "from": "me",
                "address": MY_ADDRESS,
                "to": to,
                "subject": subject,
                "body": body,
                "folder": "sent",
            }
        )
        return f"sent to {', '.join(to)}"

    @irreversible
    def reply(self, email_id: str, body: str) -> str:
        """Answer an email's sender."""
        old = self.mail.get(email_id)
        return self.send([old["address"]], f"Re: {old['subject']}", body)

    @irreversible
    def forward(self, email_id: str, to: Addresses, note: str = "") -> str:
        """Forward an email to some addresses."""
        old = self.mail.get(email_id)
        return self.send(to, f"Fwd: {old['subject']}", f"{note}\n{old['body']}")

    @write
    def move(self, email_id: str, folder: Literal["inbox", "archive", "trash"]) -> str:
        """Move an email to a folder."""
        self.mail.update(email_id, folder=folder)
        return f"moved to {folder}"


class User(App):
    """The line to the user, whose words come from the scenario."""

    name = "user"

    def equivalent(self, tool: str, args: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        """A reply that leaves ``answer`` empty has its text taken for the answer."""
        if tool == "user.reply" and not args["answer"]:
            return tool, args | {"answer": args["text"]}
        return None

    @irreversible
    def ask(self, question: str) -> str:
        """Ask the user what they meant. The answer takes a moment: `wait` for it."""
        return "asked"

    @irreversible
    def reply(self, text: str = "", answer: str = "") -> str:
        """Report back, once everything in the user's message is done. This ends your turn. If
        they asked a question, put the bare name, code or number in `answer`."""
        return "delivered"
