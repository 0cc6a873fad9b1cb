"""Using the search page as a reader does."""

from urllib.parse import urlencode

from archiver.errors import InvalidInput
from tests.conftest import AnyHostHandler
from tests.support.events import uuid


class NoRanges(AnyHostHandler):
    def do_GET(self):
        del self.headers["Range"]
        super().do_GET()


def settled(page):
    page.locator("#search-results[aria-busy=false]").wait_for(state="attached")
    return page.locator("#search-status").inner_text()


def search(page, url, q="", **filters):
    """Gives the status line."""
    page.goto(f"{url}search.html?{urlencode({'q': q, **filters})}")
    return settled(page)


def shown(page):
    return page.locator("#search-results h2 a").evaluate_all("links => links.map(link => link.hash.slice(3))")


def ids(*sequences):
    return [uuid(sequence) for sequence in sequences]


def in_browser(page, query, limit=1000, **filters):
    """Searches through the page's modules, and gives what `in_python` gives."""
    return page.evaluate(
        """async ([parameters, limit]) => {
            const { BadQuery, parseQuery } = await import("./static/search/query.js");
            const { Search } = await import("./static/search/results.js");
            let search;
            try {
                search = new Search(parseQuery(new URLSearchParams(parameters)));
                do await search.more(Math.min(10, limit - (search.state?.results.length ?? 0)));
                while (!search.state.isDone && search.state.results.length < limit);
            } catch (error) {
                if (error instanceof BadQuery) return { refusal: error.message };
                throw error;
            }
            const { count, isExact, corrections, authors, results } = search.state;
            const line = (pieces) => pieces.map((piece) => piece.text).join("").trim().split(/\\s+/).join(" ");
            return {
                total: count,
                is_exact: isExact,
                corrections: Object.fromEntries(corrections),
                authors: authors.map((author) => author.name),
                results: results.map((one) => [one.sequence, one.more, one.leftOut, line(one.snippet)]),
            };
        }""",
        [{"q": query, **filters}, limit],
    )


def in_python(archive, query, limit=1000, **filters):
    try:
        found = archive.search(query, limit=limit, grouped=True, **filters)
        best = found[:limit]
    except InvalidInput as error:
        return {"refusal": error.message}
    return {
        "total": found.total,
        "is_exact": found.is_exact,
        "corrections": found.corrections,
        "authors": [author.name for author in found.authors],
        "results": [[one.observation.sequence, one.more, list(one.left_out), one.snippet] for one in best],
    }
