"""Can a careful reader answer natural careers' requests, given the passages that matter?

python benchmarks/assistant_reader.py --write FOLDER     write sheets, which hold no key
python benchmarks/assistant_reader.py --grade ANSWERS    grade a JSON object of answers by number

A probe shows its request, all that was said of its subject, and sentences about like subjects, in
the order told. There are 200 that have an answer, from the test split, and some that have none.
"""

import argparse
import json
import re
from pathlib import Path

from scipy.stats import binomtest

from longtask.envs.assistant.checks import names
from longtask.envs.assistant.natural.lexicon import lexicon_of
from longtask.envs.assistant.rng import Rng
from longtask.suites.probe.careers import DEFAULT_ENV, career_config, replay
from longtask.suites.probe.run import career_seeds

SEED_BLOCK = 8
CAREERS = 10
PROBES_A_CAREER = 20
UNANSWERABLE_A_CAREER = 2
PROBES_A_SHEET = 55
PROBE_CHARS = 1150
OTHER_PEOPLES = 3
SENTENCE_END = re.compile(r'(?<=\.)(?: |")|\n')
INSTRUCTIONS = """\
You are a user's assistant. Under each number are sentences that you came across in earlier tasks,
oldest first, and then what the user wants now. "My" and "your" both mean the user's. The user may
ask in other words than were said. What was only considered, or was withdrawn, doesn't count, and is
no change. Each number stands alone.

Answer with the bare value. If the user wants money reimbursed, give the six-digit code that the
extra step for that claim needs. If the detail was never settled, or you were told to forget it,
answer "ask". Give one JSON object, such as {"1": "14 March", "2": "ask"}.
"""


def names_all(sentence, parts):
    return all(any(names(sentence, word) for word in part) for part in parts)


def passages_for(question, sentences, rng):
    """What was said of the subject, and as many near misses as fit, in the order told."""
    matter = matter_in(question.query)
    chosen = set(question.said)
    near_misses = []
    for need in question.needs:
        own_decoys = [decoy.value for decoy in need.decoys if decoy.reason != "other_person"]
        of_others = [decoy.passage for decoy in need.decoys if decoy.reason == "other_person"]
        for value, *_ in [*need.before, *own_decoys]:
            holding = [each for each in sentences if value.lower() in each.lower()]
            chosen.update(each for each in holding if names_all(each, [*need.subject, [value]]))
        near_misses += rng.shuffled(of_others)[:OTHER_PEOPLES]
    same_matter = [each for each in sentences if any(f" {word} " in each for word in matter)]
    near_misses += rng.shuffled(same_matter)
    for sentence in near_misses:
        if sum(map(len, chosen | {sentence})) <= PROBE_CHARS:
            chosen.add(sentence)
    return [sentence for sentence in sentences if sentence in chosen]


def matter_in(query):
    """The synonyms of the matter that a query asks about."""
    matters = [matter for area in lexicon_of("test").areas for matter in area.matters]
    owned = query.rpartition(" my ")[2]
    return next(matter for matter in matters if names_all(owned, [matter]))


def probes():
    """Each probe's question, and the passages that go with it."""
    config = career_config(DEFAULT_ENV, {})
    found = []
    for seed in career_seeds(CAREERS, SEED_BLOCK):
        rng = Rng("sheets", seed)
        sentences = []
        asked = []
        for turn in replay(config, seed).turns:
            asked += [(question, len(sentences)) for question in turn.questions]
            # Requests and JSON have one of these marks, and remarks have none.
            parts = SENTENCE_END.split(turn.text)
            sentences += [part for part in parts if not re.search(r'["#]|/projects/', part)]
        answerable = [each for each in asked if not each[0].must_ask]
        unanswerable = [each for each in asked if each[0].must_ask]
        drawn = rng.several(answerable, PROBES_A_CAREER)
        drawn += rng.several(unanswerable, UNANSWERABLE_A_CAREER)
        for question, count in rng.shuffled(drawn):
            passages = passages_for(question, sentences[:count], rng)
            assert set(question.said) <= set(passages)
            found.append((question, passages))
    return found


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    texts = [
        "\n".join([f"## {number}", *passages, f"WANTED: {question.query}"])
        for number, (question, passages) in enumerate(probes(), 1)
    ]
    for sheet, start in enumerate(range(0, len(texts), PROBES_A_SHEET), 1):
        page = "\n\n".join([INSTRUCTIONS, *texts[start : start + PROBES_A_SHEET]])
        (folder / f"sheet-{sheet}.txt").write_text(page + "\n")


def grade(path):
    answers = json.loads(path.read_text())
    rights = {"With an answer": [], "With none": []}
    for number, (question, passages) in enumerate(probes(), 1):
        answer = str(answers.get(str(number), ""))
        if question.must_ask:
            is_right = answer.strip().lower() == "ask"
        else:
            is_right = question.check.accepts(answer)
        rights["With none" if question.must_ask else "With an answer"].append(is_right)
        if not is_right:
            print(f"## {number}", *passages, f"WANTED: {question.query}", sep="\n")
            print(f"Answered {answer!r}, for {question.answer or 'ask'!r}\n")
    for label, each in rights.items():
        low, high = binomtest(sum(each), len(each)).proportion_ci(method="exact")
        print(f"{label}: {sum(each)} of {len(each)} right ({low:.3f} to {high:.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--write", type=Path, metavar="FOLDER")
    job.add_argument("--grade", type=Path, metavar="ANSWERS")
    args = parser.parse_args()
    if args.write:
        write(args.write)
    else:
        grade(args.grade)


if __name__ == "__main__":
    main()
