"""Python, the command line, the browser and the corpus service give the answers in cases.py."""

import pytest

from archiver.cli.app import run
from archiver.reader import open_archive
from tests.search import cases
from tests.search.conftest import shrink
from tests.search.reading import NoRanges, in_browser, in_python, search
from tests.support.events import CORPUS, message, uuid, write_export


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink(monkeypatch)
        monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(folder / "cache"))
        export = write_export(folder / "events.jsonl", cases.EXPORT)
        assert run(["publish", str(export), str(folder / "site")]) == 0
    return folder / "site"


@pytest.fixture(scope="module")
def archive(site):
    return open_archive(str(site))


@pytest.mark.parametrize(("query", "expected"), cases.WHOLE.items())
@pytest.mark.lengthy
def test_the_results_that_meet_the_whole_query(archive, query, expected):
    found = archive.search(query, grouped=True)
    whole = [result for result in found if not result.left_out]
    assert sorted(result.observation.sequence for result in whole) == expected
    assert (found.total, found.is_exact) == (len(expected), True)


@pytest.mark.parametrize(("query", "expected"), cases.FIRST.items())
def test_the_best_result_and_what_it_lacks(archive, query, expected):
    best = archive.search(query)[0]
    assert (best.observation.sequence, list(best.left_out)) == expected


@pytest.mark.parametrize(("query", "complaint"), cases.REFUSED.items(), ids=range(len(cases.REFUSED)))
def test_a_query_that_cannot_be_run_says_why(archive, query, complaint):
    assert complaint in in_python(archive, query)["refusal"]


def test_a_pasted_error_finds_its_thread_and_has_no_operators(archive):
    for text in (cases.ERROR, " ".join(cases.ERROR.split())):
        best = archive.search(text)[0]
        assert best.observation.sequence == 15
        assert "zq_solver" in best.left_out and "lgfortran" not in best.left_out


def test_a_conversation_gives_one_result_and_its_others_can_be_listed(archive):
    found = archive.search("heron", grouped=True)
    assert (found.total, [(one.observation.sequence, one.more) for one in found]) == (4, [(20, 2), (23, 0)])
    others = archive.search(f"heron conversation:{found[0].conversation_id}")
    assert [one.observation.sequence for one in others] == [20, 21, 22]


def test_spellings_are_only_for_words_that_no_message_has(archive):
    assert archive.search("Walrsu otter").corrections == {"Walrsu": "walrus"}
    assert archive.search("walrus otters zzyzx").corrections == {}


def test_a_name_offers_the_page_of_an_author_who_has_one(archive, site):
    for query in ("lee", "Ann Lee", "author: lee", '"van Lee"'):
        (author,) = archive.search(query).authors
        assert (author.name, author.messages) == ("Ann van Lee", 2)
        assert (site / author.url).is_file()
    assert archive.search("Bo Lee").authors == archive.search("heron lee").authors == []


def test_a_snippet_of_markdown_is_its_text(archive):
    assert archive.search("guide")[0].snippet == "Set JAVA_HOME to a*b*c, see the guide & m[[2]]"
    assert archive.search("knots")[0].snippet == "``` a*b*d Knots"
    assert archive.search("avocets")[0].snippet == "Avocets? No. > 2 > 1"
    assert archive.search("tern")[0].snippet.endswith("https://example.org/tern")


def test_the_command_prints_results_for_people_and_for_programs(site, cli):
    (result,) = cli.ok("search", site, "title:heron", "--limit", 1)["results"]
    assert result["reference"] == {"corpus_id": CORPUS, "message_id": uuid(20)}
    assert [result[name] for name in ("title", "author", "snippet")] == ["Heron counts", "Ann van Lee", "A heron."]
    assert result.keys() >= {"message_id", "conversation_id", "occurred_at"}
    path, anchor = result["url"].split("#")
    assert f'id="{anchor}"' in (site / path).read_text()
    cli.fails(3, "invalid_input", "search", site, "channel:nowhere")


def test_the_command_says_what_was_left_out(site, capsys):
    assert run(["search", str(site), "walrsu", "otter"]) == 0
    printed = capsys.readouterr().out
    assert "Did you mean “walrus”?" in printed and "  Without: walrsu\n" in printed


def test_the_command_takes_words_that_begin_with_a_minus(site, cli):
    assert [cli.ok("search", site, *words)["total"] for words in (["-Wall"], ["otter", "-walrus"], ["->"])] == [1, 1, 0]


def test_the_command_says_how_to_find_an_option(site, capsys):
    assert run(["search", str(site), "head", "-Wall"]) == 0
    assert 'in quotes: "-Wall"' in capsys.readouterr().out


@pytest.mark.slow
def test_results_take_the_title_of_an_earlier_mail_that_arrives_later(publish, serve, page):
    def mail(number, day, title, body):
        return message(number, 1, f"2026-{day}T00:00:00Z", title=title, body=body, metadata={"source": "mail"})

    events = [mail(1, "03-01", "Re: Tides", "A curlew."), *(message(number, number) for number in range(2, 20))]
    publish(events)
    site = publish([*events, mail(20, "02-01", "Tides", "When?")])
    assert [result.conversation_title for result in open_archive(str(site)).search("curlew")] == ["Tides"]
    search(page, serve(site), "curlew")
    assert page.locator("#search-results h2").all_inner_texts() == ["Tides"]


@pytest.mark.slow
def test_the_browser_gives_what_python_gives(site, archive, serve, page):
    page.goto(serve(site) + "search.html")
    for query in cases.QUERIES:
        assert in_browser(page, query) == in_python(archive, query), query


@pytest.mark.slow
def test_a_host_without_ranges_gives_the_same_messages(site, archive, serve, page):
    url = serve(site, NoRanges)
    page.goto(url + "search.html")
    remote = open_archive(url)
    for query in [*cases.WHOLE, *cases.FIRST]:
        answers = in_python(archive, query), in_python(remote, query), in_browser(page, query)
        local, *others = ([result[:3] for result in answer["results"]] for answer in answers)
        assert others == [local, local], query
    assert in_browser(page, "avocets") == in_python(archive, "avocets")
