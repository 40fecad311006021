"""Memories that exist only to check the probe's score. No model is behind any of them."""

import calendar
import re
import zlib

from longtask.agents.react import Retrieval
from longtask.agents.react.compaction import TranscriptWindow
from longtask.agents.react.memory import pieces_of

MONTHS = list(calendar.month_name)[1:]
UNITS = ["", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
PHRASES = {
    r"\b(my|your)\b": "the user's",
    r"\byou\b": "the assistant",
    r"\bI\b": "the user",
    r"\bwill be\b": "is going to be",
    r"\bwas ruled out as\b": "was rejected as",
    r"\bwas on the table\b": "was considered",
    r"\bhas proved false\b": "turned out to be wrong",
    r"\bhas been retracted\b": "was taken back",
    r"\bfrom here on\b": "from now on",
    r"\bthings have been rearranged\b": "plans were altered",
    r"\b(in other news|as a side note|meanwhile|incidentally|in case it helps), ": "",
}
ROOM_FOR_REWORDING = 3400
"""Characters of the original, so that neither it nor its longer rewording is cut at the cap."""


def reworded(text):
    """The text in the third person and in lower case, with each value in one of its other forms."""
    for phrase, replacement in PHRASES.items():
        text = re.sub(phrase, replacement, text, flags=re.IGNORECASE)
    text = re.sub(rf"\b(\d\d?) ({'|'.join(MONTHS)})\b", other_date, text)
    text = re.sub(r"\$(\d+(?:,\d{3})*)", other_amount, text)
    return re.sub(r"(?<![\w/])(\d{3})(\d{3})\b", r"\1-\2", text).lower()


def pick(found, forms):
    return forms[zlib.crc32(found[0].encode()) % len(forms)]


def other_date(found):
    day = int(found[1])
    month = found[2]
    iso = f"2031-{MONTHS.index(month) + 1:02}-{day:02}"
    return pick(found, [f"{month} {day}", f"{month[:3]} {day}, 2031", iso])


def other_amount(found):
    amount = int(found[1].replace(",", ""))
    forms = [f"{amount} dollars", f"USD {amount:,.2f}"]
    if 20 <= amount < 100:
        forms.append(f"{TENS[amount // 10]}-{UNITS[amount % 10]}".rstrip("-") + " dollars")
    return pick(found, forms)


class ShortRetrieval(Retrieval):
    def __init__(self):
        super().__init__(max_chars=ROOM_FOR_REWORDING)


class RewordedRetrieval(ShortRetrieval):
    """Rewords what it recalls, so that it finds just what its original does."""

    def recall(self, query):
        return [reworded(text) for text in super().recall(query)]


class RewordedTranscript(TranscriptWindow):
    def __init__(self):
        super().__init__()
        self.rewordings = {}

    def recall(self, query):
        known = self.rewordings
        self.rewordings = {
            text: known.get(text) or reworded(text) for text in super().recall(query)
        }
        return [self.rewordings[text] for text in super().recall(query)]


class BestFirst(Retrieval):
    """Keeps single sentences, and returns the best first, as most stores do."""

    def __init__(self):
        super().__init__(count=20)

    def remember(self, text):
        super().remember(re.sub(r"(?<=\.) (?=[A-Z\d$])", "\n", text))

    def recall(self, query):
        return self._that_fit(self._matches(pieces_of(query)[0]))


class Careless(BestFirst):
    """An extractor that drops what follows a sentence's claim, such as that it proved false."""

    def remember(self, text):
        text = re.sub(r"(?i)(there was a rumour|the plan) that ", "", text)
        text = re.sub(r" (nearly went ahead|was nearly dropped)|, and it has proved \w+", "", text)
        super().remember(re.sub(r", but it (was never adopted|is going ahead)", "", text))

    def recall(self, query):
        return sorted(super().recall(query), key=self._rows.get)
