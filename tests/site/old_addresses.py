"""Small histories of mail that had old addresses."""

import json

from archiver.format.ids import mail_id
from archiver.format.old_links import message_id_hash
from archiver.render import paths
from tests.support.events import message, uuid


def old_mail(number, conversation=1, day="2010-04-21", pages=None, **data):
    """A mail of the list `dev` with the Message-ID `N@mail.test`, whose pipermail page has its number."""
    pages = [f"dev/2010-April/{number:06}.html"] if pages is None else pages
    metadata = {"source": "mail", "archiver.message-id": f"{number}@mail.test"}
    if pages:
        metadata["archiver.old-paths"] = json.dumps(pages, separators=(",", ":"), ensure_ascii=False)
    fields = {"message_id": id_of(number), "channel": "dev", "content_type": "text/plain", "metadata": metadata}
    return message(number, conversation, f"{day}T10:00:00Z", **fields | data)


def id_of(number):
    return mail_id(f"{number}@mail.test")


def hash_of(number):
    return message_id_hash(f"{number}@mail.test")


def permalink(number, conversation=1, page=1):
    return paths.message(uuid(10**9 + conversation), page, id_of(number))


MAILS = [old_mail(1), old_mail(2), old_mail(3, 2, "2010-05-02", ["dev/2010-May/000003.html", "older/msg00003.html"])]
HYPERKITTY = "/archives/list/dev@lists.example.org"
LEADS_TO = {
    "/pipermail/dev/2010-April/000002.html": permalink(2),
    "/mailman/private/Dev/2010-May/000003.html": permalink(3, 2),
    "/pipermail/dev/2010-April/thread.html#2": permalink(2),
    "/pipermail/dev/2010-April/date.html": "channels/dev/2010-04.html",
    "/pipermail/dev/2010-May/": "channels/dev/2010-05.html",
    "/pipermail/dev/2010-May.txt.gz": "channels/dev/2010-05.html",
    "/pipermail/dev/2010q2/thread.html": "channels/dev/2010-04.html",
    "/pipermail/dev/Week-of-Mon-20100503/": "channels/dev/2010-05.html",
    "/pipermail/dev/1999-May/": "channels/dev/index.html",
    "/pipermail/dev/attachments/20100502/9fac1cc2/attachment-0001.png": "channels/dev/2010-05.html",
    "/pipermail/dev/attachments/20101010/12345678/": "channels/dev/index.html",
    "/pipermail/dev/": "channels/dev/index.html",
    f"{HYPERKITTY}/message/{hash_of(2)}/": permalink(2),
    f"{HYPERKITTY.replace('@', '%40')}/thread/{hash_of(1)}/": permalink(1),
    f"{HYPERKITTY}/thread/{hash_of(1)}/#{hash_of(2)}": permalink(2),
    f"{HYPERKITTY}/2010/5/": "channels/dev/2010-05.html",
    f"{HYPERKITTY}/": "channels/dev/index.html",
    "/dev/2@mail.test/": permalink(2),
    "/dev/3%40mail.test/T/#u": permalink(3, 2),
    "/dev/1@mail.test/T/#mbaa4f3ae3f86f96a36ca84d64618553450800fb0": permalink(2),
}
"""Old addresses of `MAILS`, each with the page that it leads to."""
