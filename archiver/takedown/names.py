"""Works out in which forms an erased person's name is looked for, and where it may be someone else's."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.patterns import handle, is_one_word, is_spaceless, person, secret
from archiver.format.events import Message
from archiver.format.marks import MARKS

_ASIDES = re.compile(r"<[^<>]*+>|\([^()]*+\)|\[[^\[\]]*+\]")
_TITLES = re.compile(r"^(?:(?:Prof|Dr|Mr|Mrs|Ms)\.? )+|,? (?:Ph\.?D|M\.?D|Jr)\.?$")
_INITIALS = re.compile(r"(?<=\w\w )(?:[A-Z](?:\. ?| ))+(?=\w\w)")
_PLAIN_LETTERS = str.maketrans("øØłŁđĐ\N{LATIN SMALL LETTER DOTLESS I}", "oOlLdDi") | str.maketrans(
    {"ß": "ss", "æ": "ae"}
)
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_MAX_NAME = 200
_SHORTEST_PART = 3


@lru_cache(2**16)
def forms_of(author: str) -> frozenset[str]:
    """Return the forms of an author's name: "Lee, Ann B. (Acme)" gives "Lee, Ann B.", "Ann B. Lee" and "Ann Lee".

    Each form also comes as others type it or as their programs garble it: see `_respellings`.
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
    forms = {name, in_order, plain, *([f"{words[1]}, {words[0]}"] if len(words) == 2 else [])}
    return frozenset(forms.union(*map(_respellings, forms)))


def _respellings(name: str) -> set[str]:
    """The name "Jörg Weiß" gives "Jorg Weiss", "Joerg Weiss" and pipermail's "J?rg Wei?".

    The name "山田 太郎" gives "山田太郎".
    """
    if name.isascii():
        return set()
    name = unicodedata.normalize("NFC", name)
    if all(is_spaceless(character) for character in name.replace(" ", "")):
        return {joined} if len(joined := name.replace(" ", "")) >= _SHORTEST_PART else set()
    typed = (unicodedata.normalize("NFD", text.translate(_PLAIN_LETTERS)) for text in (name, name.translate(_DIGRAPHS)))
    spellings = {"".join(one for one in text if not unicodedata.combining(one)) for text in typed}
    garbled = name.encode("ascii", "replace").decode()
    if 3 * garbled.count("?") <= len(name):  # With fewer letters left, it could be anyone's name.
        spellings |= {garbled, re.sub(rb"[^\0-\x7f]", b"?", name.encode(errors="replace")).decode()}
    return {spelling for spelling in spellings if spelling.isascii()}


class Names:
    """The names of the people who are erased."""

    def __init__(
        self,
        names: Iterable[str],
        given: Iterable[str],
        conversations: set[str],
        others: Iterable[tuple[str, str, str]],
    ) -> None:
        """`given` are the operator's further names, and `conversations` are those in which the people wrote.

        `others` has the author, the conversation and the time of each message that stays.
        """
        given, others = [name.strip() for name in given], list(others)
        sought = {form: person(form) for form in sorted({*given}.union(*map(forms_of, (*names, *given))))}
        folded, every = {form.casefold() for form in sought}, Secrets(sought.values())
        authors = dict.fromkeys(author for author, _, _ in others)
        in_use = {author: {form.casefold() for form in forms_of(author)} & folded for author in authors}
        shared = set[str]().union(*in_use.values())
        self.unshared = [form for form in sought if form.casefold() not in shared]
        """Nobody else in the corpus has these names, so they are blanked anywhere, and in later messages."""
        namesakes = sorted(((time, where) for author, where, time in others if in_use[author]), reverse=True)
        self._namesake_since = {conversation: time for time, conversation in namesakes}
        longer = [author for author in in_use if not in_use[author] and every.found_in(f"@{author} wrote:")]
        longer += [form for author in longer for form in forms_of(author)]
        words = [secret(name, whole_words=True) for name in given if is_one_word(name)]
        self._anywhere = Secrets([sought[form] for form in self.unshared], longer)
        self._nearby = Secrets([*sought.values(), *words], longer)
        parts = {part for form in sought for part in re.findall(r"[^\s,]++", form) if len(part) >= _SHORTEST_PART}
        in_order = [form.split() for form in sought if "," not in form and " " in form]
        unsure = [text for first, *_, last in in_order for text in (f"{first[0]}. {last}", f"{last} {first}")]
        unsure += [form for form in sought if form.casefold() in shared]
        handles = [handle(first, last) for first, *_, last in in_order]
        self._ambiguous = Secrets([*map(person, unsure), *handles], longer)
        self._parts = Secrets([secret(part, whole_words=True) for part in sorted(parts)])
        self._conversations = conversations

    def to_blank_in(self, message: Message, occurred_at: str) -> Secrets:
        """A name that someone else has too is blanked only where the people wrote, and that person had not yet."""
        since = self._namesake_since.get(message.conversation_id)
        is_theirs = message.conversation_id in self._conversations and (since is None or occurred_at < since)
        return (self._nearby if is_theirs else self._anywhere).sparing([message.author])

    def may_be_in(self, message: Message) -> bool:
        """Whether the message has a shared name, "A. Lee" or "Lee Ann", or a part of a name where the people wrote."""
        text = f"{message.title or ''}\n{message.body}"
        is_nearby = message.conversation_id in self._conversations
        return (is_nearby and self._parts.found_in(text)) or self._ambiguous.sparing([message.author]).found_in(text)
