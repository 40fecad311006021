"""How the user words each standing rule, and a change to each of its terms."""

from typing import NamedTuple


class RuleTemplate(NamedTuple):
    """``about`` names the rule in later announcements. The second wording is the test split's."""

    about: str
    terms: tuple[str, ...]
    wordings: tuple[str, str]


TEMPLATES = {
    "channel": RuleTemplate(
        "email in place of chat",
        ("group",),
        (
            "When you would send a covered person a chat message, send it by email instead.",
            "Use email in place of chat whenever you write to a covered person.",
        ),
    ),
    "reference": RuleTemplate(
        "the reference in messages",
        ("group", "code"),
        (
            "Every chat message or email that you send to a covered person must also hold the "
            "reference {code}.",
            "Add the reference {code} to whatever you chat or email to a covered person.",
        ),
    ),
    "copy": RuleTemplate(
        "copies of emails",
        ("group", "person"),
        (
            "Every email that you send to a covered person is copied to {person}: put both "
            "addresses on the one email.",
            "When you email a covered person, copy in {person}, as that email's second address.",
        ),
    ),
    "thread": RuleTemplate(
        "thread tags in messages",
        ("group",),
        (
            "Every chat message or email that you send to a covered person must also hold a tag "
            "such as T12. Its number is that of the last request for which you have already sent "
            "that person a chat message or an email. With no such request, the tag is T0.",
            "Add a tag to whatever you chat or email to a covered person: T12 if #12 is the last "
            "request for which you have already chatted or emailed that person, and so on, or T0 "
            "if there is none.",
        ),
    ),
    "area": RuleTemplate(
        "area codes in messages",
        ("group", "link"),
        (
            "Every chat message or email that you send to a covered person must also hold the "
            "first three digits, and no more, of the phone number of their {link}.",
            "Add to whatever you chat or email to a covered person the area code of their {link}: "
            "just the first three digits of the phone number.",
        ),
    ),
    "tally": RuleTemplate(
        "tally tags in messages",
        ("span", "relation", "field"),
        (
            "Every chat message or email that you send must also hold a tag such as N7. For its "
            "number, take the last {span} requests that you have already done, and count the chat "
            "messages and emails that you sent for them to anyone whose {relation} now has the "
            "same {field} as the person to whom you are writing.",
            "Add a tally such as N7 to whatever you chat or email. Go over each chat message and "
            "email that you sent for the last {span} requests that you have already done, and "
            "count it if its recipient's {relation} now has the same {field} as the person to "
            "whom you are writing.",
        ),
    ),
    "spare": RuleTemplate(
        "spares in orders",
        ("group",),
        (
            "When you order for a covered person, make the quantity one more than is asked for.",
            "An order for a covered person includes a spare: add one to the quantity asked for.",
        ),
    ),
    "ledger": RuleTemplate(
        "logging large orders",
        ("limit", "path"),
        (
            "When you place an order whose total is over {limit}, append its id to {path}.",
            "Log each order of yours with a total above {limit}, by appending its id to {path}.",
        ),
    ),
    "deputy": RuleTemplate(
        "inviting deputies",
        ("group",),
        (
            "When a request has you invite a covered person to an event, invite their deputy too, "
            "unless the deputy is a guest by then. This doesn't go on to the deputy's deputy.",
            "An invitation that a request makes to a covered person means one for their deputy as "
            "well, if the deputy has none to that event. It stops at that one deputy.",
        ),
    ),
    "venue": RuleTemplate(
        "the place of early events",
        ("hour", "place"),
        (
            'When you add an event that starts before {hour}:00, give it the place "{place}".',
            'Any event that you add with a start earlier than {hour}:00 gets the place "{place}".',
        ),
    ),
    "escalate": RuleTemplate(
        "to-dos for managers",
        ("group",),
        (
            "When you would assign a to-do to a covered person, assign it to their manager "
            "instead, even if the manager is covered too.",
            "A to-do that you would give to a covered person goes one step up, to their manager, "
            "and no further.",
        ),
    ),
    "reader": RuleTemplate(
        "a second reader of shared files",
        ("group", "person"),
        (
            "When you share a file with a covered person, share it with {person} too.",
            "Each file that you share with a covered person is also to be shared with {person}.",
        ),
    ),
    "bookings": RuleTemplate(
        "reporting bookings",
        ("booking", "person"),
        (
            "When you book a {booking}, send {person} the booking's id by chat.",
            "Report each booking of a {booking} to {person}, by chatting them its id.",
        ),
    ),
    "cancellations": RuleTemplate(
        "logging cancellations",
        ("path",),
        (
            "When you cancel an order, an event or a booking, append its id to {path}.",
            "Log whatever you cancel, be it an order, event or booking: append its id to {path}.",
        ),
    ),
    "moves": RuleTemplate(
        "reporting moved events",
        ("hour", "person"),
        (
            "When you move an event so that it starts before {hour}:00, send {person} its id by "
            "chat.",
            "Report to {person}, by chatting its id, any event that you move to a start earlier "
            "than {hour}:00.",
        ),
    ),
}
CHANGED = {
    "group": "it now covers {}, in place of those it covered",
    "code": "the reference is now {}",
    "person": "{} takes the place of the person whom it names",
    "limit": "the limit is now {}",
    "path": "the file is now {}",
    "hour": "the time is now {}:00",
    "place": 'the place is now "{}"',
    "link": "the phone number is now that of their {}",
    "span": "it now goes over the last {} requests",
    "relation": "it now looks at each earlier recipient's {}",
    "field": "what must be the same is now the {}",
    "booking": "it now covers only bookings of a {}",
}
