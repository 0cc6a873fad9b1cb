"""Works out in which forms an erased person's name is looked for, and where it may be someone else's."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.patterns import is_one_word, person, secret
from archiver.format.events import Message
from archiver.format.marks import MARKS

_ASIDES = re.compile(r"<[^<>]*+>|\([^()]*+\)|\[[^\[\]]*+\]")
_TITLES = re.compile(r"^(?:(?:Prof|Dr|Mr|Mrs|Ms)\.? )+|,? (?:Ph\.?D|M\.?D|Jr)\.?$")
_INITIALS = re.compile(r"(?<=\w\w )(?:[A-Z](?:\. ?| ))+(?=\w\w)")
_MAX_NAME = 200
_SHORTEST_PART = 3


@lru_cache(2**16)
def forms_of(author: str) -> frozenset[str]:
    """Return the forms of an author's name: "Lee, Ann B. (Acme)" gives "Lee, Ann B.", "Ann B. Lee" and "Ann Lee".

    An address, masked or not, is no name, and many people share "unknown".
    """
    if len(author) > _MAX_NAME or author == "unknown" or any(mark in author for mark in MARKS):
        return frozenset()
    name = _TITLES.sub("", " ".join(_ASIDES.sub(" ", author).split()))
    if "@" in name or " at " in name or sum(map(str.isalnum, name)) < 2:
        return frozenset()
    last, comma, first = name.partition(", ")
    in_order = f"{first} {last}" if comma and "," not in first and is_one_word(last) else name
    plain = _INITIALS.sub("", in_order)
    words = plain.split()
    return frozenset({name, in_order, plain, *([f"{words[1]}, {words[0]}"] if len(words) == 2 else [])})


class Names:
    """The names of the people who are erased."""

    def __init__(
        self, names: Iterable[str], given: Iterable[str], conversations: set[str], others: Collection[tuple[str, str]]
    ) -> None:
        """`given` are the operator's further names, and `conversations` are those in which the people wrote.

        `others` has the author and the conversation of each message that stays.
        """
        given = [name.strip() for name in given]
        sought = {form: person(form) for form in sorted({*given}.union(*map(forms_of, (*names, *given))))}
        folded, every = {form.casefold() for form in sought}, Secrets(sought.values())
        in_use = {author: {form.casefold() for form in forms_of(author)} & folded for author in dict(others)}
        shared = set[str]().union(*in_use.values())
        self.unshared = [form for form in sought if form.casefold() not in shared]
        """Nobody else in the corpus has these names, so they are blanked anywhere, and in later messages."""
        self._conversations = conversations - {conversation for author, conversation in others if in_use[author]}
        longer = [author for author in in_use if not in_use[author] and every.found_in(f"@{author} wrote:")]
        longer += [form for author in longer for form in forms_of(author)]
        words = [secret(name, whole_words=True) for name in given if is_one_word(name)]
        self._anywhere = Secrets([sought[form] for form in self.unshared], longer)
        self._nearby = Secrets([*sought.values(), *words], longer)
        parts = {part for form in sought for part in re.findall(r"[^\s,]++", form) if len(part) >= _SHORTEST_PART}
        in_order = (form.split() for form in sought if "," not in form and not is_one_word(form))
        initialled = [f"{words[0][0]}. {words[-1]}" for words in in_order if len(words) > 1]
        self._ambiguous = Secrets(
            map(person, [*(form for form in sought if form.casefold() in shared), *initialled]), longer
        )
        self._parts = Secrets([secret(part, whole_words=True) for part in sorted(parts)])
        self._all_conversations = conversations

    def to_blank_in(self, message: Message) -> Secrets:
        """A name that someone else has too is blanked only in conversations where that person did not write."""
        secrets = self._nearby if message.conversation_id in self._conversations else self._anywhere
        return secrets.sparing([message.author])

    def may_be_in(self, message: Message) -> bool:
        """Whether the message has a shared name or "A. Lee", or else a first or last name where the people wrote."""
        text = f"{message.title or ''}\n{message.body}"
        is_nearby = message.conversation_id in self._all_conversations
        return (self._parts if is_nearby else self._ambiguous.sparing([message.author])).found_in(text)
