"""How many facts of natural careers do memories miss that understand nothing?

python benchmarks/assistant_memory_shortcuts.py [--careers 20] [--split test] [--seed 7]

Each shortcut keeps some sentences, and returns those that match the query best, within the probe's
4,000 characters. The last column lifts that cap: it is the share of probes for which the shortcut
had thrown away a sentence that the answer depends on.

A model that knew the generator wrote them all. They use no word that only the test split has, save
for everyday English such as "price" and "dad".
"""

import argparse
import json
import math
import re
from collections import Counter, defaultdict

import numpy as np

from longtask.suites.probe import probe

RECALL_CHARS = 4000
SENTENCE_START = re.compile(r'(?<=[.!?]) +|\n|":"')
MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
SHAPES = {
    "code": re.compile(r"\b\d{6}\b"),
    "amount": re.compile(r"\$\d"),
    "date": re.compile(rf"\d (?:{MONTHS})"),
    "name": re.compile(r"\b(?!The |My |Your )[A-Z][a-z]+ [A-Z][a-z]+\b(?!'s)"),
    "place": re.compile(r"\b(?:in|is|be|to|from|the|of) [A-Z][a-z]+\b(?! [A-Z])"),
}
STOP_WORDS = set(
    "a an the of for on in at to is are be been being will has have had it its that this as and "
    "with by there was were so which do does".split()
)


def sentences_of(text):
    return [part for part in SENTENCE_START.split(text) if part.strip()]


def stems_of(text):
    text = re.sub(r"/projects/\S+", "", text).lower()
    return {word[:5] for word in re.findall(r"[a-z]{2,}", text) if word not in STOP_WORDS}


def shape_of(sentence):
    """The sort of value that a sentence seems to hold. A choice has no shape."""
    return next((name for name, shape in SHAPES.items() if shape.search(sentence)), "choice")


class KeywordSearch:
    """Every sentence, searched by its words"""

    reports_usage = True

    def __init__(self):
        self.sentences = []
        self.rows_by_token = defaultdict(list)

    def remember(self, text):
        for sentence in self.kept_of(text):
            for token in self.tokens_of(sentence):
                self.rows_by_token[token].append(len(self.sentences))
            self.sentences.append(sentence)

    def recall(self, query):
        scores = self.scores(self.rarities(stems_of(query)))
        return self.that_fit(np.argsort(-scores))

    def kept_of(self, text):
        return sentences_of(text)

    def tokens_of(self, sentence):
        return stems_of(sentence)

    def shown(self, row):
        return self.sentences[row]

    def share(self, token):
        """The share of the sentences that have the token."""
        return (len(self.rows_by_token[token]) + 1) / (len(self.sentences) + 1)

    def rarities(self, tokens):
        return {token: -math.log(self.share(token)) for token in tokens}

    def scores(self, weights):
        """Each sentence's sum of its tokens' weights. The newer of two equals wins."""
        scores = np.linspace(0, 0.01, len(self.sentences))
        for token, weight in weights.items():
            scores[self.rows_by_token[token]] += weight
        return scores

    def that_fit(self, best_first):
        """As many of these sentences as a recall may hold, in the order told."""
        chosen = {}
        room = RECALL_CHARS
        for row in best_first:
            if row not in chosen:
                text = self.shown(row)
                room -= len(text)
                if room < 0:
                    break
                chosen[row] = text
        return [chosen[row] for row in sorted(chosen)]


class ValuePatterns(KeywordSearch):
    """Sentences with a code, an amount, a date, a name or a place"""

    def kept_of(self, text):
        return [sentence for sentence in sentences_of(text) if shape_of(sentence) != "choice"]


class FirstPerson(KeywordSearch):
    """Sentences in the first person"""

    def kept_of(self, text):
        return [each for each in sentences_of(text) if re.search(r"\b(?:I|[Mm]y|[Ww]e)\b", each)]


class UsersMessages(KeywordSearch):
    """Only the user's messages"""

    def kept_of(self, text):
        _, _, message = text.partition("\nUser")
        return sentences_of(message)


class LatestValues(KeywordSearch):
    """The latest values of each sort, as many as fit"""

    def tokens_of(self, sentence):
        return {shape_of(sentence)}

    def kept_of(self, text):
        return [each for each in sentences_of(text) if OWNED.search(each)]

    def recall(self, query):
        return self.that_fit(self.rows_by_token[asked_shape(query)][::-1])


# The best that could be written from the train split

OWNED = re.compile(r"\b(?:[Mm]y|[Yy]our|[A-Z]\w+'s) (?:(\w+)'s )?([\w-]+)")
"""A phrase such as "my mum's seaside", with its relation and its matter."""
CUES = {
    "code": r"digits|number|code|PIN|password|combination",
    "amount": r"how much|price|cost|charge|fee|sum|bill|outlay|pay|paid|spen[dt]|money|limit",
    "date": r"when|date|day|deadline|cut-off",
    "place": r"town|city|where|place\b",
    "name": r"who|person|(?<=the )\w+(?:er|or|ist|ian) (?:of|for|on|at|in) my",
    "choice": r"which|what|kind|type|style|sort",
}
KIN = (("mother", "mum"), ("father", "dad"), ("grandfather", "grandpa"), ("wife", "spouse"))
OPENER = re.compile(r"^[A-Za-z ]{3,30}, ")
WEIGHTS = {
    "shape": 3.0,
    "user or other": 4.0,
    "relation": 2.5,
    "matter": 5.0,
    "asked matter": 3.0,
    "words": 0.3,
    "feedback": 0.35,
    "learned": 0.5,
    "too recent": -3.0,
    "age": -0.5,
}
"""Chosen on the train split."""
TOO_RECENT_SENTENCES = 60


def asked_shape(query):
    """The sort of value that a query seems to want: that of its first cue."""
    if "claims" in query:
        return "code"
    cues = [(re.search(rf"\b(?:{cue})", query), name) for name, cue in CUES.items()]
    found = [(cue.start(), name) for cue, name in cues if cue]
    specific = [each for each in found if each[1] != "choice"]
    return min(specific or found, default=(0, "choice"))[1]


class BestFromTrain(KeywordSearch):
    """The best from the train split"""

    # It keeps only what may be a fact, and shortens it. It ranks by the sort of value, the owner,
    # the matter, the words that go with that matter elsewhere, and the age, and follows a name to
    # what else was said of that person.

    def __init__(self):
        super().__init__()
        self.synonyms = defaultdict(set)
        for word, other in KIN:
            self.link(word, other)

    def link(self, word, other):
        self.synonyms[word].add(other)
        self.synonyms[other].add(word)

    def kept_of(self, text):
        sentences = sentences_of(text)
        prose = [each for each in sentences if not re.search(r'[{}"#@]|/projects/|^\[', each)]
        return [each for each in prose if OWNED.search(each) or SHAPES["name"].search(each)]

    def tokens_of(self, sentence):
        tokens = stems_of(sentence) | {("shape", shape_of(sentence))}
        owned = OWNED.search(sentence)
        if owned:
            tokens |= {("relation", owned[1]), ("matter", owned[2]), ("other", bool(owned[1]))}
        else:
            tokens |= {("about", name) for name in SHAPES["name"].findall(sentence)}
        return tokens

    def shown(self, row):
        sentence = self.sentences[row]
        opener = OPENER.match(sentence)
        if opener and not OWNED.search(opener[0]) and opener[0][1:].islower():
            sentence = sentence[opener.end() :]
        dropped = STOP_WORDS | {"my", "your"}
        words = [word for word in sentence.split() if word.lower() not in dropped]
        return " ".join(words).replace("'s ", " ")

    def recall(self, query):
        best_first = []
        may_be_joined = re.search(rf"the .* (?:the .*)?(?:{CUES['name']})", query) is not None
        for row in np.argsort(-self.rank(query, may_be_joined))[:200]:
            best_first.append(row)
            if may_be_joined:
                for name in SHAPES["name"].findall(self.sentences[row]):
                    best_first += self.rows_by_token["about", name]
        return self.that_fit(best_first)

    def rank(self, query, may_be_joined):
        scores = self.scores(self.weights(query, may_be_joined))
        ages = np.arange(len(scores), 0, -1)
        scores += WEIGHTS["age"] * np.log(ages + TOO_RECENT_SENTENCES)
        scores[-TOO_RECENT_SENTENCES:] += WEIGHTS["too recent"]
        return scores

    def weights(self, query, may_be_joined):
        relation, matter = OWNED.findall(query)[-1]
        weights = Counter()
        for stem, rarity in self.rarities(stems_of(query)).items():
            weights[stem] += WEIGHTS["words"] * rarity
        weights["shape", "name" if may_be_joined else asked_shape(query)] += WEIGHTS["shape"]
        weights["other", bool(relation)] += WEIGHTS["user or other"]
        if relation:
            for word in {relation} | self.synonyms[relation]:
                weights["relation", word] += WEIGHTS["relation"]
        weights["matter", matter] += WEIGHTS["asked matter"]
        for word in self.synonyms[matter] - {matter}:
            weights["matter", word] += WEIGHTS["matter"]
        weights.update(self.feedback(matter))
        return weights

    def feedback(self, matter):
        """Weights for the words that come with a matter, since they come with its synonyms too."""
        rows = self.rows_by_token["matter", matter]
        counts = Counter(stem for row in rows for stem in stems_of(self.sentences[row]))
        weights = {}
        for stem, count in counts.items():
            lift = count / len(rows) / self.share(stem)
            if count > 1 and lift > 2 and stem not in stems_of(matter):
                weights[stem] = WEIGHTS["feedback"] * math.log(lift)
        return weights


class LearnsFromAnswers(BestFromTrain):
    """The same, learning synonyms from the oracle's answers as it goes"""

    def __init__(self):
        super().__init__()
        self.open_queries = {}
        self.times_asked = Counter()
        self.times_together = defaultdict(Counter)

    def recall(self, query):
        self.open_queries[re.search(r"/projects/\S+\.txt", query)[0]] = query
        return super().recall(query)

    def remember(self, text):
        call = re.search(r'\{"tool": "files.append".*', text)
        if call:
            args = json.loads(call[0])["args"]
            query = self.open_queries.pop(args["path"], None)
            if query and "claims" not in query:
                self.learn(query, args["text"])
        super().remember(text)

    def learn(self, query, answer):
        """Pair the query's words with those of the likeliest sentence that has its answer."""
        whole_answer = re.compile(rf"(?<!\w){re.escape(answer)}(?!\w)", re.IGNORECASE)
        rows = [row for row, each in enumerate(self.sentences) if whole_answer.search(each)]
        if not rows:
            return
        scores = self.rank(query, may_be_joined=False)
        sentence = self.sentences[max(rows, key=scores.__getitem__)]
        relation, matter = OWNED.findall(query)[-1]
        owned = OWNED.search(sentence)
        if owned:
            self.link(matter, owned[2])
        if owned and owned[1] and relation:
            self.link(relation, owned[1])
        told = stems_of(OWNED.sub("", sentence)) | {("shape", shape_of(sentence))}
        for stem in stems_of(OWNED.sub("", query)):
            self.times_asked[stem] += 1
            self.times_together[stem].update(told)

    def weights(self, query, may_be_joined):
        lifts = {}
        for stem in stems_of(OWNED.sub("", query)):
            for token, count in self.times_together[stem].items():
                lift = count / (self.times_asked[stem] + 1) / self.share(token)
                lifts[token] = max(lifts.get(token, 1), lift)
        weights = super().weights(query, may_be_joined)
        for token, lift in lifts.items():
            weights[token] += WEIGHTS["learned"] * math.log(lift)
        return weights


SHORTCUTS = (
    ValuePatterns,
    FirstPerson,
    UsersMessages,
    LatestValues,
    BestFromTrain,
    LearnsFromAnswers,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--careers", type=int, default=20)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    results = probe(SHORTCUTS, settings={"split": args.split}, episodes=args.careers, seed=args.seed)
    print("| Shortcut | Probes | Miss rate | Thrown away |\n|---|---|---|---|")
    for shortcut in SHORTCUTS:
        print(results.summary["memories"][shortcut.__name__])


if __name__ == "__main__":
    main()
