"""Reads what a mail's place says about it: whether it is personal or set aside, and which list's archive it lies in."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from email.message import Message
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from archiver.format.mbox import SEPARATOR
from archiver.importers.files import File
from archiver.importers.mail import headers, senders

UNSENT = "a draft, spam, or deleted in its mailbox"
UNNAMED_CHANNEL = "mail"
SERVER_FILES = frozenset(
    {"maildirsize", "maildirfolder", "subscriptions", ".uidvalidity", ".mbsyncstate", "courierimapuiddb"}
    | {f"dovecot{rest}" for rest in ("-uidlist", "-uidvalidity", "-keywords", ".index", ".index.log", ".index.cache")}
)
"""The files that mail servers keep in a Maildir, even an empty one."""

_SET_ASIDE = re.compile(
    r"drafts?|templates|outbox|unsent messages|trash|bin|deleted(?: items| messages)?|junk(?: e-?mail)?|spam"
    r"|entwürfe|entwurf|papierkorb|brouillons?|corbeille|borrador(?:es)?|papelera|bozze|cestino|rascunhos?|lixeira",
    re.IGNORECASE,
)
_PERSONAL = re.compile(
    r"(?:inbox|sent(?:[ _-]?(?:items|mail|messages))?|all mail(?: including spam and trash)?|\[(?:gmail|google mail)\]"
    r"|posteingang|gesendet(?:e (?:elemente|objekte))?|boîte de réception|(?:éléments |messages )?envoyés"
    r"|bandeja de entrada|(?:elementos |itens )?enviad[oa]s|caixa de entrada|posta (?:in arrivo|inviata)|postvak in"
    r"|verzonden(?: items)?|входящие|отправленные|受信トレイ|送信済み|收件箱|已发送)"
    # Mail programs number their copies of a mailbox, and people date them.
    r"(?:[-_. ]*+(?:\(?\d++\)?|old|backup|copy|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+))*+",
    re.IGNORECASE,
)
_MAILDIR_PARTS = ("cur", "new")
_MAILBOX_SUFFIX = re.compile(r"(?:\.(?:mbox|mbx|sbd|txt|zip|tar|tgz|gz|bz2|xz|zst))+$")
_DELETED_IN_MOZILLA = re.compile(r"[0-9a-fA-F]{3}[89a-fA-F]")
_DELETED_OR_DRAFT = re.compile(r"[AF]*[DT][ADFT]*")
_MAILDIR_FLAGS = re.compile(r"[:;!]2,[A-Z]*[DT][A-Za-z]*$")
_PIPERMAIL_FILE = re.compile(r"(?:\d{4}(?:-[^\W\d]+|q[1-4])?|(?:Week-of-Mon-)?\d{8})\.txt(?:\.gz)?")
_LIST_FOLDER = re.compile(r"([A-Za-z][A-Za-z0-9_+-]{0,63})(?:\.(?:pipermail|mbox|zip|tar|tgz|gz|bz2|xz|zst))*")
_LIST_ADDRESS = re.compile(r"\s*+<?(?:mailto:)?([A-Za-z0-9_+-]++)[\w.]*+@")
_LIST_ID = re.compile(r"[\w.+@-]++(?=>)|^[\w.+@-]++$", re.ASCII)
_ADDRESS = re.compile(r"(?<![\w.+-])([\w+-][\w.+-]*+)@[\w.-]++", re.ASCII)
_ANYONES_FOLDERS = {"downloads", "desktop", "documents", "tmp", "temp", "data", "archive", "archives", "pipermail"}


class MailPlace(NamedTuple):
    """What the path of a file says about each mail in it."""

    is_personal: bool
    folder_list: str | None
    """The list whose pipermail archive or public-inbox holds the file."""
    export_name: str
    """The file's name, if it starts with an address, as HyperKitty's exports do."""
    delivered: int
    """The time in a Maildir file's name, or 0."""
    is_export: bool = False
    """Whether `archiver export --mbox` wrote the file."""


class MailingList(NamedTuple):
    name: str
    full_name: str
    """Tells lists of the same name on different hosts apart. It is never published."""
    directness: int
    """This is highest for a mail as the list sent it, and lowest for the copy in a pipermail archive."""


def place_of(file: File, head: bytes, given: str) -> MailPlace:
    name = file.path.name
    delivered = re.match(r"(\d{9,10})\.", name) if file.path.parent.name in _MAILDIR_PARTS or ":2," in name else None
    export_name = unquote(name).lower() if "@" in unquote(name) else ""
    is_personal = b"\nx-gmail-labels:" in head.lower() or _is_personal(file, given)
    seconds = int(delivered[1]) if delivered else 0
    return MailPlace(is_personal, _pipermail_list(file), export_name, seconds, head.startswith(SEPARATOR))


def _is_personal(file: File, given: str) -> bool:
    """The given path counts with its own name, but the folders above it do not: they may be anything."""
    in_maildir = file.path.parent.name in _MAILDIR_PARTS
    beneath = PurePath(file.label).relative_to(given).parts
    names = [os.path.basename(os.path.abspath(given)), *beneath]
    if in_maildir:
        names.append(file.path.parent.parent.name)
    if any(map(_PERSONAL.fullmatch, _mailbox_names(names))):
        return True
    # The top of a Maildir is the Inbox, though nothing names it so.
    folder = file.path.parent.parent
    maildir = folder.parent if folder.name.startswith(".") else folder
    return in_maildir and not file.tree_label and _has_sent_folder(maildir)


@lru_cache(16)
def _has_sent_folder(maildir: PurePath) -> bool:
    return any(_PERSONAL.fullmatch(name.rpartition(".")[2]) for name in os.listdir(maildir) if name.startswith("."))


def _mailbox_names(parts: Iterable[str]) -> Iterator[str]:
    for part in parts:
        name = unicodedata.normalize("NFC", _MAILBOX_SUFFIX.sub("", part))
        # Maildir++ joins the names of nested folders with dots: .INBOX.Trash
        yield from name.split(".") if name.startswith(".") else (name,)


def list_of(mail: Message, place: MailPlace) -> MailingList | None:
    """The name is the first label of the List-Id or the list's address. With the rest, it would spell that address."""
    if value := mail.get("list-id"):
        bracketed = headers.BRACKETED_ID.findall(value)
        name = re.match(r"([A-Za-z0-9_+-]+)", (bracketed[-1] if bracketed else value).strip())
    else:
        value = mail.get("list-post") or mail.get("x-mailing-list", "")
        name = _LIST_ADDRESS.match(value)
    if name:
        whole = _LIST_ID.search(value)
        return MailingList(name[1], whole[0].lower().replace("@", ".") if whole else name[1], 3)
    # HyperKitty drops the List-Id and all routing headers, and puts the list's address in To and in the file's name.
    to = _ADDRESS.search(mail.get("to", "")) if place.export_name and not place.is_personal else None
    if to and place.export_name.startswith(to[0].lower()) and not mail.get("received"):
        return MailingList(to[1], to[0].lower().replace("@", "."), 2)
    return MailingList(place.folder_list, place.folder_list, 1) if place.folder_list else None


def is_bulk(mail: Message) -> bool:
    """Shops and services give their mail to one customer a List-Id too, but nobody can post to such a list."""
    can_post = "mailto:" in mail.get("list-post", "") or "x-mailing-list" in mail or "x-beenthere" in mail
    return bool(senders.SERVICE.search(mail.get("from", ""))) or ("list-unsubscribe" in mail and not can_post)


def excluded_by_place(file: File, given: str) -> str | None:
    """Gives the reason for leaving a file out. Only folders beneath `given` count, so naming a mailbox takes it."""
    if _MAILDIR_FLAGS.search(file.path.name):
        return UNSENT
    if file.path.parent.name == "tmp" and re.match(r"\d{9,10}\.\w+\.", file.path.name):
        return "an unfinished delivery in a Maildir's tmp"
    for mailbox in _mailbox_names(PurePath(file.label).relative_to(given).parts):
        if _SET_ASIDE.fullmatch(mailbox):
            return f"in a mailbox named {mailbox} (giving its own path takes it)"
    return None


def excluded_by_marks(mail: Message) -> str | None:
    """Gives the reason that the marks of mail programs show. Many keep a deleted mail until they compact."""
    if (
        _DELETED_IN_MOZILLA.fullmatch(mail.get("x-mozilla-status", "").strip())
        or _DELETED_OR_DRAFT.fullmatch(mail.get("x-status", "").strip())
        or mail.get("x-mozilla-draft-info")
        or mail.get("x-unsent", "").strip() == "1"
    ):
        return UNSENT
    if mail.get("x-gmail-labels"):
        [labels] = csv.reader([headers.field(mail, "x-gmail-labels", [])], skipinitialspace=True)
        if "Chat" in labels:
            return "a direct message from Gmail's chat"
        if any(map(_SET_ASIDE.fullmatch, labels)):
            return UNSENT
    return None


def _pipermail_list(file: File) -> str | None:
    """Pipermail drops the List-Id, but keeps its volumes in a folder with the list's name.

    No other name is taken from a path, since people name folders and mailboxes after themselves.
    """
    folder = file.path.parent
    named = _LIST_FOLDER.fullmatch(folder.name or PurePath(file.tree_label).name)
    is_home = str(folder) == os.path.expanduser("~") or folder.parent.name.lower() in ("home", "users")
    if named and _PIPERMAIL_FILE.fullmatch(file.path.name) and not is_home and named[1].lower() not in _ANYONES_FOLDERS:
        return named[1]
    return None
