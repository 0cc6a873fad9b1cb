"""A seeded mailing list of any size: heavy-tailed threads, quoted replies, and a vocabulary that keeps growing."""

import base64
import random
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import islice

import numpy

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvwz" for vowel in "aeio"]
START = datetime(2005, 1, 1, tzinfo=UTC)
OPEN_THREADS = 40


def word(rank):
    text = ""
    while rank:
        rank, digit = divmod(rank, len(SYLLABLES))
        text += SYLLABLES[digit]
    return text


def _words(seed):
    """Zipf's law with no last rank, so new words never stop coming. Shifted to make the commonest about 5%."""
    chance, common = numpy.random.default_rng(seed), [word(rank) for rank in range(100_000)]
    while True:
        ranks = numpy.minimum(chance.pareto(0.55, 100_000) * 10 + 1, 2**40).astype(numpy.int64)
        yield from [common[rank] if rank < len(common) else word(rank) for rank in ranks.tolist()]


def mails(seed=1):
    """Endless mbox entries, ten minutes apart."""
    chance, words, threads = random.Random(seed), _words(seed), []
    for number in range(10**9):
        if len(threads) < OPEN_THREADS:
            length = min(5000, int(chance.paretovariate(1.3)))
            threads.append({"left": length, "title": " ".join(islice(words, 6)), "mails": []})
        thread = threads[place := chance.randrange(len(threads))]
        lines = [" ".join(islice(words, 12)) for _ in range(1 + int(chance.lognormvariate(1.8, 0.8)))]
        time, author = START + timedelta(minutes=10 * number), word(int(chance.paretovariate(0.6) * 70) % 10**6)
        head = [
            f"From list@example.org {time.ctime()}",
            f"From: {author.title()} <{author}@example.org>",
            f"Date: {format_datetime(time)}",
            f"Message-ID: <{number}@example.org>",
            f"List-Id: <list-{len(thread['title']) % 4}.example.org>",
            f"Subject: {'Re: ' if thread['mails'] else ''}{thread['title']}",
        ]
        quote = []
        if thread["mails"]:
            parent, quoted = chance.choice(thread["mails"][-5:])
            head.append(f"In-Reply-To: <{parent}@example.org>")
            quote = [f"> {line}" for line in quoted]
        thread["mails"].append((number, lines[:4]))
        thread["left"] -= 1
        if not thread["left"]:
            del threads[place]
        yield "\n".join([*head, "", *quote, *lines, "", ""])


def mails_with_files(seed=1):
    """Endless mbox entries with one file each, of 20 kB on average. Text and binary files take turns."""
    chance, words = random.Random(seed), _words(seed + 1)
    for number, mail in enumerate(mails(seed)):
        head, _, body = mail.partition("\n\n")
        size = int(chance.lognormvariate(9.4, 1))
        if number % 2:
            kind, name, data = "application/octet-stream", "data.bin", chance.randbytes(size)
        else:
            lines = (" ".join(islice(words, 12)) for _ in range(1 + size // 60))
            kind, name, data = "text/plain", "log.txt", "\n".join(lines).encode()
        yield (
            f'{head}\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="part"\n\n--part\n\n{body}--part\n'
            f'Content-Type: {kind}\nContent-Disposition: attachment; filename="{name}"\n'
            f"Content-Transfer-Encoding: base64\n\n{base64.encodebytes(data).decode()}--part--\n\n"
        )


def write_mail(folder, source, count):
    """The next `count` mails, in files of 5,000."""
    folder.mkdir(parents=True)
    for start in range(0, count, 5000):
        (folder / f"{start:09}.mbox").write_text("".join(islice(source, min(5000, count - start))))
    return folder
