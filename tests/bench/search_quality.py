"""How often search finds what was meant: `python -m tests.bench.search_quality ARCHIVE [--seed N] [--queries N]`.

The queries are generated from the archive's own messages. Xapian answers them too, run by the system's Python, which
needs Debian's python3-xapian. Both give one result for each conversation.
"""

import argparse
import json
import random
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from archiver.format.events import MessageCreated
from archiver.reader import open_archive

SYMBOLS = "%in% C++ <<- [[ %>% |> ::: %*% %% && != -> ... == C++11 [<- $<- .Call( <= ||".split()  # noqa: SIM905
OWN_NAMES = ["my_survey", "tmpdat2", "fit_zq", "patientsDF", "resultz", "wrk.tbl"]
ERROR = re.compile(r"^(?:Error\b|.{0,60}\berror: ).{25,}", re.MULTILINE)
NAME_IN_ERROR = re.compile(r"""(?<=['‘"(])[A-Za-z][\w.]*(?=['’",)])""")


class Question(NamedTuple):
    kind: str
    query: str
    conversations: set[str]
    """Any of these is right. For a symbol the set is empty, and every result must hold the symbol."""


def other_number(word):
    if word.endswith("ies"):
        return word[:-3] + "y"
    if re.search("(ss|x|ch|sh)es$", word):
        return word[:-2]
    if re.search("[^su]s$", word):
        return word[:-1]
    return (
        word[:-1] + "ies"
        if re.search("[^aeiou]y$", word)
        else word + ("es" if re.search("(s|x|ch|sh)$", word) else "s")
    )


def swapped(word, chance):
    at = chance.choice([at for at in range(len(word) - 1) if word[at] != word[at + 1]] or [0])
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def title_questions(messages, chance, count):
    """Three or four words of a title, in its order. Conversations that share the title are equally right."""
    titles = {}
    for message in {message.conversation_id: message for message in reversed(messages)}.values():
        words = re.findall(r"(?<![\w.])[a-z]{4,}(?!\w|\.\w)", re.sub(r"\[[^]]*]", "", (message.title or "").lower()))
        if len(set(words)) >= 3:
            titles.setdefault(tuple(dict.fromkeys(words)), set()).add(message.conversation_id)
    for title in chance.sample(sorted(titles), min(count, len(titles))):
        words = [title[at] for at in sorted(chance.sample(range(len(title)), min(len(title), chance.choice([3, 4]))))]
        changed = chance.choice(words)
        for kind, form in ("title", changed), ("plural", other_number(changed)), ("swap", swapped(changed, chance)):
            yield Question(kind, " ".join(form if word == changed else word for word in words), titles[title])


def error_questions(messages, chance, count):
    """An error of one line, and of up to seven, in which the names in quotes and brackets are the reader's own."""
    errors = {}
    for message in messages:
        if (found := ERROR.search(message.body)) and NAME_IN_ERROR.search(found[0]):
            errors.setdefault(found[0], (message.body[found.start() :], set()))[1].add(message.conversation_id)
    for line in chance.sample(sorted(errors), min(count, len(errors))):
        rest, conversations = errors[line]
        lines = [line[:200] for line in rest.splitlines() if line.strip()]
        for kind, length in ("error, 2 lines", 2), ("error, 7 lines", 7):
            text = NAME_IN_ERROR.sub(lambda _: chance.choice(OWN_NAMES), "\n".join(lines[:length]), count=2)
            yield Question(kind, " ".join(text.split()), conversations)  # A search box turns line ends into spaces.


def xapian_answers(messages, questions):
    documents = [(one.message_id, one.conversation_id, one.title or "", one.body) for one in messages]
    job = json.dumps({"documents": documents, "queries": [question.query for question in questions]})
    script = Path(__file__).with_name("xapian_search.py")
    return json.loads(
        subprocess.run(
            ["/usr/bin/python3", "-I", script], input=job, text=True, stdout=subprocess.PIPE, check=True
        ).stdout
    )


def is_right(question, found):
    if question.conversations:
        return any(message.conversation_id in question.conversations for message in found)
    return bool(found) and all(question.query.lower() in f"{one.title} {one.body}".lower() for one in found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", help="a published site")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--queries", type=int, default=100, help="of each kind, other than symbols")
    parser.add_argument("--no-xapian", action="store_true")
    parser.add_argument("--misses", action="store_true", help="print the queries that archiver gets wrong")
    arguments = parser.parse_args()
    archive, chance = open_archive(arguments.archive), random.Random(arguments.seed)
    messages = [record.event.data for record in archive.records() if isinstance(record.event, MessageCreated)]
    by_id = {message.message_id: message for message in messages}
    questions = [
        *title_questions(messages, chance, arguments.queries),
        *error_questions(messages, chance, arguments.queries),
    ]
    questions += [
        Question("symbols", symbol, set()) for symbol in SYMBOLS if any(symbol in one.body for one in messages)
    ]

    answers = {
        "archiver": [
            [result.message_id for result in archive.search(one.query, grouped=True)[:10]] for one in questions
        ]
    }
    if not arguments.no_xapian:
        answers["Xapian, any word"] = xapian_answers(messages, questions)
    verdicts = {
        engine: [is_right(question, [by_id[id] for id in ids]) for question, ids in zip(questions, found, strict=True)]
        for engine, found in answers.items()
    }
    print(f"| kind | queries | {' | '.join(answers)} |\n|{'---|' * (2 + len(answers))}")
    for kind in dict.fromkeys(question.kind for question in questions):
        numbers = [number for number, question in enumerate(questions) if question.kind == kind]
        shares = (f"{sum(right[number] for number in numbers) / len(numbers):.2f}" for right in verdicts.values())
        print(f"| {kind} | {len(numbers)} | {' | '.join(shares)} |")
    for question, right in zip(questions, verdicts["archiver"], strict=True):
        if arguments.misses and not right:
            print(f"{question.kind}: {question.query}")


if __name__ == "__main__":
    main()
