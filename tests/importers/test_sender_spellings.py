"""All spellings of one mailbox get one author key, and an address of many people gets none."""

import pytest

from archiver.format.events import AUTHOR_KEY
from tests.importers.samples import mail, mbox


def imported(importer, *senders):
    importer(mbox(*(mail(f"m{number}", minute=number, From=sender) for number, sender in enumerate(senders))))
    return [(message.author, message.metadata.get(AUTHOR_KEY)) for message in importer.messages()]


def test_rewritten_addresses_are_one_author(importer):
    addresses = [
        "mira@example.org",
        "mira=40example.org@dmarc.ietf.org",
        "SRS0=Ab1d=XY=example.org=mira@forwarder.example.net",
        "prvs=1234abcd=mira@example.org",
        '"mira"@example.org',
        "mira@example.org.",
    ]
    found = imported(importer, *(f"Mira Voss <{address}>" for address in addresses))
    assert len(found) == len(addresses) and len(set(found)) == 1 and found[0][1]


def test_a_host_is_the_same_in_punycode(importer):
    first, second = imported(importer, "Mira <mira@bücher.example>", "Mira <mira@xn--bcher-kva.example>")
    assert first == second and first[1]


@pytest.mark.parametrize("name", ["Mira (Acme)", '"Mira (Acme)"'])
def test_a_comment_after_a_name_of_one_word_hides_no_address(importer, name):
    plain, commented = imported(importer, "Mira <mira@example.org>", f"{name} <mira@example.org>")
    assert commented == ("Mira (Acme)", plain[1])


def test_a_relay_gives_way_to_the_original_sender(importer):
    relay = "Mira Voss via B4 Relay <devnull+mira.example.org@kernel.org>"
    importer(mail("relayed", From=relay, **{"X-Original-From": "Mira Voss <mira@example.org>"}))
    relayed, direct = imported(importer, "Mira Voss <mira@example.org>")
    assert relayed == direct


def test_an_address_of_many_people_gives_no_key(importer):
    found = imported(importer, '"Mira Voss (Jira)" <jira@example.org>', "Ole Dahl <root@localhost>")
    assert found == [("Mira Voss (Jira)", None), ("Ole Dahl", None)]
