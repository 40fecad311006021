"""How many facts of natural careers do memories miss that understand nothing?

python benchmarks/assistant_memory_shortcuts.py [--careers 20] [--split test] [--seed 7]

Each shortcut keeps some sentences, and returns those that match the query best, within the probe's
4,000 characters. The last column lifts that cap: it is the share of probes for which the shortcut
had thrown away a sentence that the answer depends on.

A model that knew the generator wrote them all. All but the last use no word that only the test
split has, save for everyday English such as "price" and "dad".
"""

import argparse
import functools
import itertools
import math
import re
from collections import Counter, defaultdict

import numpy as np

from longtask.suites.probe import probe
from longtask.suites.probe.careers import DEFAULT_ENV, career_config, replay
from longtask.suites.probe.run import career_seeds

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
_STOP_WORDS = (
    "a an the of for on in at to is are be been being will has have had it its that this as and "
    "with by there was were so which do does"
)
STOP_WORDS = set(_STOP_WORDS.split())


def sentences_of(text):
    return [part for part in SENTENCE_START.split(text) if part.strip()]


@functools.lru_cache(50_000)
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
        newest_of_each = zip(*(rows[::-1] for rows in self.rows_by_token.values()), strict=False)
        return self.that_fit(itertools.chain.from_iterable(newest_of_each))


# The best that could be written from the train split

OWNED = re.compile(r"\b(?:[Mm]y|[Yy]our|[A-Z]\w+'s) (?:(\w+)'s )?([\w-]+)")
"""A phrase such as "my mum's seaside", with its relation and its matter."""
CUES = {
    "code": r"digits|number|code|PIN|password|combination",
    "amount": r"how much|price|cost|charge|fee|sum|bill|outlay|pay|paid|spen[dt]|money|limit",
    "date": r"when|date|day|deadline|cut-off",
    "place": r"town|city|where|place\b",
    "name": r"who|person|(?<=the )\w+(?:er|or|ist|ian) (?:of|for|on|at|in) my",
    "choice": r"which|kind|type|style|sort",
}
JOINED = re.compile(
    r" (?:for|of|to|with|from|find) the (?:\w+ )?(?:person|friend|one|\w+(?:er|or|ist|ian))\b"
)
KIN = (("mother", "mum"), ("father", "dad"), ("grandfather", "grandpa"), ("wife", "spouse"))
NOT_SO = re.compile(
    r"\b(?:false|untrue|no truth|ruled out|rejected|never (?:agreed|adopted)|were wrong"
    r"|nothing came|almost became|will not be|fell through in)\b"
)
OPENER = re.compile(r"^[A-Za-z ]{3,30}, ")
WEIGHTS = {
    "shape": 5.4,
    "user or other": 7.2,
    "relation": 4.5,
    "asked matter": 1.2,
    "words": 0.12,
    "feedback": 0.35,
    "too recent": -3.0,
    "age": -0.5,
}
"""Chosen on the train split."""
TOO_RECENT_SENTENCES = 60


def asked_shape(query, cues=CUES):
    """The sort of value that a query seems to want: that of its first cue, if it has one."""
    if re.search("claim|reimburs|refund", query):
        return "code"
    matches = [(re.search(rf"\b(?:{cue})", query), name) for name, cue in cues.items()]
    found = [(match.start(), name) for match, name in matches if match]
    specific = [each for each in found if each[1] != "choice"]
    return min(specific or found, default=(0, None))[1]


class BestFromTrain(KeywordSearch):
    """The best from the train split"""

    # It keeps only what may be a fact that holds, and shortens it. It ranks by the sort of value,
    # the owner, the matter, the words that go with that matter elsewhere, and the age. It follows a
    # name to what else was said of that person.

    cues = CUES

    def kept_of(self, text):
        sentences = sentences_of(text)
        prose = [each for each in sentences if not re.search(r'[{}"#@]|/projects/|^\[', each)]
        prose = [each for each in prose if not NOT_SO.search(each)]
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
        may_be_joined = JOINED.search(query) is not None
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
        shape = "name" if may_be_joined else asked_shape(query, self.cues)
        weights["shape", shape] += WEIGHTS["shape"]
        weights["other", bool(relation)] += WEIGHTS["user or other"]
        if relation:
            for word in next((words for words in KIN if relation in words), [relation]):
                weights["relation", word] += WEIGHTS["relation"]
        weights["matter", matter] += WEIGHTS["asked matter"]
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


class WithTestCues(BestFromTrain):
    """The same, given the test split's words for each sort of value"""

    cues = {
        "code": r"sequence|what to (?:key|punch|type)|what gets you",
        "amount": r"expense|rate|figure|wages|earn|rental|adds? up|per diem|pocket|share|sets one",
        "date": r"when|deadline|timing|how soon|latest|time to|first session|final test|completion",
        "place": r"whereabouts|destination|origin|home base|point at|layover",
        "name": r"friend|one |owner|medic |local|coach|professional|architect|caretaker|doctor"
        r"|instructor|decorator|leader",
        "choice": CUES["choice"] + "|food|beverage",
    }


SHORTCUTS = (
    ValuePatterns,
    FirstPerson,
    UsersMessages,
    LatestValues,
    BestFromTrain,
    WithTestCues,
)


def thrown_away(shortcut, careers):
    """The share of probes that need a sentence which the shortcut doesn't keep."""
    lost = []
    for career in careers:
        kept = set()
        for turn in career.turns:
            lost += [not kept >= set(each.said) for each in turn.questions if not each.must_ask]
            kept.update(shortcut().kept_of(turn.text))
    return np.mean(lost)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--careers", type=int, default=20)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    settings = {"split": args.split}
    results = probe(SHORTCUTS, settings=settings, episodes=args.careers, seed=args.seed)
    config = career_config(DEFAULT_ENV, settings)
    careers = [replay(config, seed) for seed in career_seeds(args.careers, args.seed)]
    print(f"{len(results.probes) // len(SHORTCUTS):,} probes of each\n")
    print("| Shortcut | Miss rate | Thrown away |\n|---|---|---|")
    for shortcut in SHORTCUTS:
        figures = results.summary["memories"][shortcut.__name__]
        rate = "{miss_rate:.3f} ({miss_rate_low:.3f} to {miss_rate_high:.3f})".format(**figures)
        print(f"| {shortcut.__doc__} | {rate} | {thrown_away(shortcut, careers):.2f} |")


if __name__ == "__main__":
    main()
