"""The solver for natural careers. It knows the split's phrases, as a reader knows English."""

import json
import re
from itertools import product
from pathlib import Path

from .references import NAME
from .solver import Solver

_LEXICONS = Path(__file__).parents[3] / "envs" / "assistant" / "natural"
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_PATH = r"/projects/\S+\.txt"
_BLANK = "§"
_CHANGES_AGO = ("one_change_ago", "two_changes_ago")


def _any_of(words):
    return "|".join(sorted(map(re.escape, words), key=len, reverse=True))


def _blanked(template):
    """A template as a key, and the names of its blanks in order."""
    return re.sub(r"\{\w+\}", _BLANK, template).lower(), re.findall(r"\{(\w+)\}", template)


class Phrasebook:
    """Parses the sentences and the requests of one split."""

    def __init__(self, split):
        self.lexicon = lexicon = json.loads((_LEXICONS / f"{split}.json").read_text())
        areas = lexicon["areas"]
        of_matters = [sort for area in areas for sort in area["sorts"]]
        sorts = of_matters + lexicon["people"] + lexicon["procedures"]
        groups = lexicon["relations"] + [matter for area in areas for matter in area["matters"]]
        self._first_synonym = {word: group[0] for group in groups for word in group}
        relations = _any_of(word for group in lexicon["relations"] for word in group)
        matters = _any_of(word for area in areas for each in area["matters"] for word in each)
        heads = _any_of(head for area in areas for head in area["heads"] if head)
        listed = [lexicon["towns"], *(sort["options"] for sort in sorts if "options" in sort)]
        self._blank = re.compile(
            rf"\b(?:[Mm]y|[Yy]our|(?P<of_whom>{NAME})'s) (?:(?P<relation>{relations})'s )?"
            rf"(?P<matter>{matters})(?: (?:{heads}))?\b"
            rf"|\$[\d,]*\d|\b\d\d? (?:{_MONTHS})|\b\d+\b|{_PATH}|{NAME}"
            rf"|\b(?i:{_any_of(', '.join(listed).split(', '))})\b"
        )
        openers = [opener for voice in lexicon["openers"].values() for opener in voice if opener]
        self._opener = re.compile(f"^(?:{_any_of(openers)})", re.IGNORECASE)
        self._sentences = {}
        for sort in sorts:
            self._add_sentences(sort)
        self._requests = {}
        for sort in of_matters:
            self._add_requests(sort)
        claim = lexicon["claim_request"].replace("{claim}", lexicon["claim"])
        self._add(self._requests, claim, {"is_claim": True})

    def _add(self, table, template, meaning):
        key, blanks = _blanked(template)
        assert table.setdefault(key, (meaning, blanks))[0] == meaning, f"two meanings: {template}"

    def _add_sentences(self, sort):
        for role, frames in self.lexicon["frames"].items():
            endings = ["", self.lexicon["still_stands"]] if role == "withdrawn" else [""]
            for frame, clause, ending in product(frames, sort["clauses"], endings):
                text = frame["text"].replace("{clause}", clause).replace("{noun}", sort["noun"])
                self._add(self._sentences, f"{text}{ending}.", {"role": role, "sort": sort})

    def _add_requests(self, sort):
        lexicon = self.lexicon
        nouns = {}
        for asked in sort["asked"]:
            for back, when in enumerate(["{noun}", *(lexicon[key] for key in _CHANGES_AGO)]):
                nouns[when.replace("{noun}", asked)] = {"sort": sort, "back": back}
            for then in lexicon["people"] if sort["type"] == "name" else []:
                for outer in then["asked"]:
                    nouns[outer.replace("{thing}", asked)] = {"sort": sort, "back": 0, "then": then}
        for request, (noun, meaning) in product(lexicon["requests"], nouns.items()):
            self._add(self._requests, request.replace("{noun}", noun), meaning)

    def sentence(self, text):
        return self._parse(self._sentences, self._opener.sub("", text))

    def request(self, text):
        return self._parse(self._requests, text)

    def _parse(self, table, text):
        """What the text means, with what fills its blanks, or None if it is no phrase of these."""
        found = table.get(self._blank.sub(_BLANK, text).lower())
        if found is None:
            return None
        meaning, blanks = found
        fillers = map(self._filler, self._blank.finditer(text))
        return meaning | dict(zip(blanks, fillers, strict=True))

    def _filler(self, found):
        if not found["matter"]:
            return found[0]
        first = self._first_synonym
        return found["of_whom"], first.get(found["relation"]), first[found["matter"]]


class NaturalSolver(Solver):
    def __init__(self, env, split):
        super().__init__(env)
        self.phrasebook = Phrasebook(split)

    def play(self, seed, **options):
        self.values = {}
        """By a thing and the name of a sort, the values that it has had."""
        return super().play(seed, **options)

    def begin_task(self):
        super().begin_task()
        self.sentences_read = set()

    def see(self, observation):
        """Learn from the remarks, and leave the rest to the solver of plain tasks."""
        for sentence in re.split(r'(?<=\.)(?: |"|$)|\n(?:User: )?', observation):
            remark = self.phrasebook.sentence(sentence)
            if remark:
                self.learn(sentence, remark)
                observation = observation.replace(f" {sentence}", "")
        super().see(observation)

    def learn(self, sentence, remark):
        if sentence in self.sentences_read:
            return
        self.sentences_read.add(sentence)
        values = self.values.setdefault((remark["thing"], remark["sort"]["name"]), [])
        if remark["role"] in ("settled", "changed"):
            values.append(remark["value"])
        elif remark["role"] == "withdrawn" and values:
            values.pop()
        elif remark["role"] == "forget":
            values.clear()

    def _work(self, request):
        asked = self.phrasebook.request(request.text)
        if asked and asked.get("is_claim"):
            self._claim(request, asked)
        elif asked:
            yield from self._fill_in(request, asked)
        elif re.match("Find the (reference for|case number of) ", request.text):
            self._read_document(request)
        else:
            yield from super()._work(request)

    def _fill_in(self, request, asked):
        values = self.values.get((asked["thing"], asked["sort"]["name"]))
        if values and "then" in asked:
            values = self.values.get((values[-1], asked["then"]["name"]))
        if values:
            value = values[-1 - asked["back"]]
        else:
            answer = yield from self.ask(request, request.text)
            value = re.search(r"it is (.*)\.", answer)[1]
        self.append(asked["path"], value)

    def _claim(self, request, asked):
        steps = {
            sort["step"]: self.values[asked["thing"], sort["name"]][-1]
            for sort in self.phrasebook.lexicon["procedures"]
            if self.values.get((asked["thing"], sort["name"]))
        }
        stamps = [steps["stamp"]] if "stamp" in steps else []
        self.append(asked["path"], asked["amount"], *stamps)
        if "to-do" in steps:
            request.made["to-do"] = self.write("todo.add", title=steps["to-do"])["id"]
        if "file" in steps:
            self.write("files.create", path=f"/claims/{steps['file']}.txt", text=asked["amount"])

    def _read_document(self, request):
        what, _, delivery = request.text.partition(". ")
        topic, *sender = re.findall(NAME, what)
        if not sender:
            text = self.call("files.read", path=re.search(_PATH, what)[0])["text"]
        elif "email" in what:
            (email,) = self.search("email.search", topic, subject=topic)
            text = self.call("email.read", email_id=email["id"])["body"]
        else:
            (message,) = self.search("chats.search", sender[0], **{"from": sender[0]})
            text = message["text"]
        while re.search(_PATH, text):
            text = self.call("files.read", path=re.search(_PATH, text)[0])["text"]
        request.text = self.resolve(delivery)
        code = re.search(rf"{topic} [a-z ]+(\d{{6}})", text)[1]
        self.give(request, code, re.findall(r"@(\w+)", request.text))
