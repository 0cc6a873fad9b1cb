"""What a mail shows about its source: how it spells addresses, and whether it is a list server's private notice."""

import pytest

from archiver.importers.mail.mime import parse
from archiver.importers.mail.notices import is_private_notice
from archiver.importers.mail.spelling import spelling_of
from archiver.importers.privacy import Spelling, redact

DATE = "Mon Mar  2 10:00:00 2020"
BODY = "Bruno <bruno.ferrante{0}example.org> wrote:\n> ines{0}example.org knows"
MASKED = "Bruno <bru…@…> wrote:\n> in…@… knows"
WORDS = [
    " at ",
    " en ",
    " a ",
    " op ",
    " w ",
    " на ",
    " a bildua ",
    " tại ",
    " ＠ ",
    "在",
    " 在 ",
    "於",
    "در",
    " ",
    " at",
]


def pipermail(sender, charset="utf-8"):
    return spelling_of(f"From {sender}  {DATE}\n".encode(charset), parse(f"From: {sender} (M)\n\n".encode(charset)))


@pytest.mark.parametrize("word", WORDS)
def test_pipermail_shows_its_word_for_at_in_the_separator(word):
    assert redact(BODY.format(word), pipermail(f"marisol.quintero{word}example.org")).text == MASKED


@pytest.mark.parametrize(
    ("word", "charset"), [(" на ", "koi8-r"), (" ＠ ", "euc-jp"), ("在", "gb2312"), (" στο ", "iso-8859-7")]
)
def test_the_word_is_found_in_any_charset_even_if_the_body_was_decoded_wrongly(word, charset):
    spelling = pipermail(f"marisol{word}example.org", charset)
    for decoded in (word, word.encode(charset).decode("latin-1")):
        assert redact(BODY.format(decoded), spelling).text == MASKED


@pytest.mark.parametrize("word", ["à", "en", "на", "a bildua"])
@pytest.mark.parametrize("charset", ["utf-8", "gb18030"])
@pytest.mark.parametrize("wrapped", [" {}\n", " {} \n> > ", "\n> {} "])
def test_a_wrapped_address_is_masked_in_any_language(word, charset, wrapped):
    spelling = pipermail(f"marisol {word} example.org", charset)
    assert redact(BODY.format(wrapped.format(word)), spelling).text == MASKED


@pytest.mark.parametrize(
    ("word", "text", "public"),
    [
        ("à", "Il est disponible à cran.r-project.org. Je travaille à inria.fr. Va à example.org pour voir.", None),
        ("à", "Je bosse à inria.fr depuis mars", None),
        ("en", "Lo vi en github.com hoy. Lo he subido en gitlab.com. Busca en google.com", None),
        ("op", "Het staat op example.nl sinds maart", None),
        ("à", "Demande à bruno à inria.fr demain", "Demande à br…@… demain"),
        ("en", "Pregunta a delgado en example.org hoy", "Pregunta a del…@… hoy"),
        ("en", "Mi correo: busca en example.org o vi en gmail.com", "Mi correo: bu…@… o v…@…"),
    ],
)
def test_the_prose_of_a_translated_archive_is_told_from_its_addresses(word, text, public):
    assert redact(text, pipermail(f"marisol {word} example.org")).text == (public or text)


@pytest.mark.parametrize("sender", ["m@r|@o| @end|ng |rom ex@mp|e@org", "m@risoi m@iii@g oii ex@mpie@org", "m at desk"])
def test_a_mangled_or_local_sender_shows_a_rewritten_source(sender):
    assert pipermail(sender) == Spelling((" at ",))


def test_any_of_mailmans_words_counts_where_the_sender_has_no_address():
    assert redact(BODY.format(" en "), pipermail("Marisol")).text == MASKED


@pytest.mark.parametrize("at", ["@", " at "])
def test_hyperkitty_is_known_by_its_headers(at):
    head = f"From: M <m{at}example.org>\nTo: plans{at}example.org\nMIME-Version: 1.0\nContent-Type: text/plain\n\n"
    spelling = spelling_of(f"From m{at}example.org {DATE}\n".encode(), parse(head.encode()))
    assert "(a)" in spelling.signs
    assert redact(BODY.format("(a)") + " Write to docs(a)example.org", spelling).text == MASKED + " Write to do…@…"


@pytest.mark.parametrize(
    "separator", ["", "From -", f"From - {DATE}", f"From MAILER-DAEMON {DATE}", f"From m@b.org {DATE}"]
)
@pytest.mark.parametrize("sender", ["Marisol at example.org <m@example.org>", "m@example.org (M)", "Marisol Q.Voss"])
def test_ordinary_mail_was_not_rewritten(separator, sender):
    assert spelling_of(separator.encode(), parse(f"From: {sender}\nSubject: Plans\n\n".encode())) == Spelling()


REMINDER = "Su clave es:\n\n  ciruela\n\nhttps://example.org/mailman/options/plans/ines%40example.org\n"


@pytest.mark.parametrize(
    ("head", "text", "private"),
    [
        ("From: plans-bounces@example.org\nX-List-Administrivia: yes", "Bienvenue", True),
        (f"From: plans-confirm+{'a1' * 20}@example.org", "Bitte bestätigen", True),
        (f"From: plans-request@example.org\nSubject: confirm {'a1' * 20}", "Hola", True),
        ("From: mailman-owner en example.org (mailman-owner en example.org)", REMINDER, True),
        ("From: Ines <ines@example.org>", REMINDER, False),
        ("From: plans-owner@example.org", "The list moves on Monday.", False),
        ("From: plans-request@example.org\nSubject: Digest", f"From: Ines\nSubject: Help\n\n{REMINDER}", False),
    ],
)
def test_a_list_servers_private_notice_is_known_in_any_language(head, text, private):
    assert (is_private_notice(parse(f"{head}\n\n".encode()), text) is not None) == private
