"""Made-up values that several kinds of page use to test a theme. `full` says whether optional values are present."""

from archiver.render import views

ID = "11111111-1111-4111-8111-111111111111"
OTHER_ID = "22222222-2222-4222-8222-222222222222"
TIME = "2026-10-21T09:30:00Z"
PATH = "sample.html"
LINK = views.PageLink("sample", PATH)
YEARS = {"2026": [views.CalendarMonth("2026-01", PATH, 1, 4), *[None] * 11]}


def channel(full: bool) -> views.ChannelSummary:
    return views.ChannelSummary("sample", PATH, "feed.atom", "search.html" if full else None, 1, 1, TIME, TIME)


def entry(full: bool) -> views.ConversationEntry:
    return views.ConversationEntry(
        "Sample", PATH, "planner", "P", 0, LINK, TIME, int(full), TIME, "#" if full else None
    )


def chart(full: bool) -> views.Chart:
    bar = views.Bar(0, 100, "October 2026", 1)
    return views.Chart("month", 80, [bar], bar, [(0, "2026")], [50] * full)


def pager(full: bool) -> views.Pager:
    return views.Pager(1, PATH, PATH, PATH, [PATH]) if full else views.Pager(1, PATH, None, None, [])
