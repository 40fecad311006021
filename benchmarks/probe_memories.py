"""Memories that exist only to check the probe's score. No model is behind any of them."""

import calendar
import re
import zlib

from longtask.agents.react import Retrieval
from longtask.agents.react.compaction import TranscriptWindow
from longtask.envs.assistant.natural.lexicon import lexicon_of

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
HEDGES = re.compile(
    r"(there was a rumour|the plan) that |, and it has proved \w+"
    r"| nearly went ahead, but it was never adopted| was nearly dropped, but it is going ahead",
    re.IGNORECASE,
)
FULL_NAME = re.compile(r"\b[A-Z][a-z]+ [A-Z][a-z]+\b")
LEXICON = lexicon_of("test")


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


class Thesaurus(Retrieval):
    """Searches single sentences with the test split's own synonyms, which no real memory has.

    A search by the query's words alone misses nearly everything, and so couldn't show a fault in
    the score. This one recalls facts about as often as not, among their decoys.
    """

    def __init__(self):
        super().__init__(count=14)

    def remember(self, text):
        super().remember(re.sub(r"(?<=\.) (?=[A-Z\d$])", "\n", text))

    def recall(self, query):
        return sorted(self.best_first(query), key=self._rows.get)

    def best_first(self, query):
        found = self._matches(" ".join(synonyms_in(query)))
        # A second look-up, of the first people found, lets it join two facts.
        for name in FULL_NAME.findall(" ".join(found[:3])):
            found += self._matches(name)[:3]
        return self._that_fit(list(dict.fromkeys(found)))


def synonyms_in(query):
    """Every wording of the people, the matters and the sorts of fact that a query names."""
    matters = [matter for area in LEXICON.areas for matter in area.matters]
    for wordings in (*LEXICON.relations, *matters):
        if any(re.search(rf"\b{wording}\b", query) for wording in wordings):
            yield from wordings
    for area in LEXICON.areas:
        for sort in area.sorts:
            if any(re.search(asked.format(thing=".+"), query) for asked in sort.asked):
                yield from sort.words or [sort.noun.format(thing="")]


class BestFirst(Thesaurus):
    """Returns the best match first, as most stores do, and so loses the order in time."""

    def recall(self, query):
        return self.best_first(query)


class RewordedThesaurus(Thesaurus):
    """Rewords what it recalls, so that it finds just what its original does."""

    def recall(self, query):
        return [reworded(text) for text in super().recall(query)]


class Careless(Thesaurus):
    """An extractor that keeps a sentence's claim, and drops whether it proved true."""

    def recall(self, query):
        return [HEDGES.sub("", text) for text in super().recall(query)]


class RewordedTranscript(TranscriptWindow):
    def __init__(self):
        super().__init__()
        self.rewordings = {}

    def recall(self, query):
        texts = super().recall(query)
        known = self.rewordings
        self.rewordings = {text: known.get(text) or reworded(text) for text in texts}
        return [self.rewordings[text] for text in texts]
