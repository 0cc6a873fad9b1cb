"""One set of cases, which Python, the browser and the corpus service must all answer alike."""

from tests.support.events import attachment, message, naming, uuid

ERROR = """Error in dyn.load(file, DLLpath = DLLpath, ...) :
  unable to load shared object '/home/reader/zq_lib/zqpkg.so':
  /home/reader/zq_lib/zqpkg.so: undefined symbol: "zq_solver"
Calls: library -> tryCatch -> loadNamespace -> library.dynam
ld: cannot find -lgfortran OR -lblas
Date: unknown
Execution halted"""
FILE = b"notes"
RENAMED = {"archiver.channel-id": "1", "archiver.channel-name": "New"}


def _named(name):
    return {"archiver.channel-id": "2", "archiver.channel-name": name}


_TEXTS = {
    1: "Use x %in% y, or x%in%y.",
    2: "It is in the list, at 5% in all.",
    3: "We need C++17 for that.",
    4: "Plain C, as in c(17), and gcc++.",
    5: "Assign with total <<- 1.",
    6: "Assign with total <- x[[1]].",
    7: "Call utils::head with -Wall.",
    8: "The utils head of the wall.",
    9: "One library was installed, with matrices.",
    10: "Libraries, libraries and more libraries: installing a matrix.",
    11: "A walrus and an otter.",
    12: "A walrus alone.",
    13: "An otter alone, and a sea lion.",
    14: "Released 🎉 and a → b",
    15: "unable to load shared object 'stats.so': undefined symbol: dgemm; cannot find -lgfortran. Execution halted",
    16: "Run it with --as-cran; it doesn't pass.",
    17: "one two, or two three",
    18: "one two three",
}
EVENTS = [
    *(message(number, number, body=body, author="writer") for number, body in _TEXTS.items()),
    message(20, 20, title="Heron counts", body="A heron.", author="Ann van Lee", channel="birds"),
    message(21, 20, body="Another heron, and an egret.", author="Ann van Lee"),
    message(22, 20, body="> A heron.\nYes.", author="Bo Lee", time="2031-03-04T00:00:00Z"),
    message(23, 23, title="Egrets", body="No heron here.", author="writer", channel="Ops Room"),
    message(24, 24, body="See the plover.", author="writer", metadata=naming(FILE)),
    message(25, 25, body="A plover.", author="writer", channel="old", metadata=RENAMED),
    message(
        26,
        26,
        body="# Set **JAVA\\_HOME** to `a*b*c`, see [the _guide_](https://example.org/tern) &amp; m\\[\\[2\\]\\]",
        content_type="text/markdown",
        author="writer",
    ),
    message(27, 27, body="A dunlin.", author="writer", channel="first", metadata=_named("first")),
    message(28, 28, body="A dunlin.", author="writer", channel="first", metadata=_named("second")),
    message(29, 29, body="A dunlin.", author="writer", channel="first", metadata=_named("third")),
    message(30, 30, body="````md\n```\na*b*d\n````\n**Knots**", content_type="text/markdown", author="writer"),
    message(31, 31, body="> > Avocets?\n> No.\n\n```\n> 2 > 1\n```", content_type="text/markdown", author="writer"),
]
EXPORT = [attachment(FILE), *EVENTS]

WHOLE = {
    "%in%": [1],
    "x%in%y": [1],
    "C++": [3],
    "c++17": [3],
    "<<-": [5],
    "<-": [5, 6],
    "[[": [6, 26],
    "x[[1]]": [6],
    '"total <-"': [6],
    "utils::head": [7],
    '"utils head"': [7, 8],
    "-Wall": [7],
    f"conversation:{uuid(10**9 + 7)} -Wall": [7],
    "--as-cran": [16],
    "doesn’t pass?": [16],
    "🎉": [14],
    "→": [14],
    "library": [9, 10],
    '"library"': [9],
    "installs matrix": [9, 10],
    '"one two three"': [18],
    'two -"one two three"': [17],
    "walrus OR otter": [11, 12, 13],
    '"sea lion" OR %in%': [1, 13],
    "walrus -otter": [12],
    "otter -walruses": [13],
    "title:heron": [20],
    "subject:egret": [23],
    "heron -title:heron -channel:birds": [23],
    "plover has:attachment": [24],
    "plover -has:attachment": [25],
    "plover channel:new": [25],
    "plover -channel:new": [24],
    "dunlin channel:second": [27, 28, 29],
    "dunlin channel:#third": [27, 28, 29],
    "dunlin -channel:third": [],
    "plover channel:#old": [25],
    "symbol: cannot find -lgfortran": [15],
    "utils::head -otter": [7],
    "-author:ann\nheron": [22, 23],
    "has:attachments": [24],
    "author: Bo": [22],
    "author: Bo Lee": [22],
    "author: Ann Egret": [21],
    "walrus AND alone": [12],
    "a*b*d": [30],
    'from:"van lee" egret': [21],
    'heron channel:"ops room"': [23],
    "heron since:2031-03": [22],
    "JAVA_HOME": [26],
    "a*b*c": [26],
    "tern": [26],
    '"never said"': [],
}
"""The sequences of the results that meet the whole of each query, in any order."""

FIRST = {
    "library": (9, []),
    "libraries": (10, []),
    "heron": (20, []),
    "walrus otter zebra": (11, ["zebra"]),
    "walrsu": (12, ["walrsu"]),
    "awlrus otter": (11, ["awlrus"]),
    "loin otter": (13, ["loin"]),
    "plovr has:attachment": (24, ["plovr"]),
    '"sea lion" walrus': (13, ["walrus"]),
    '"sea zebra" walrus alone': (12, ["sea zebra"]),
    "sea\nhas:wings channel:2 lion otter author:writer": (13, ["has", "wings", "channel", "2"]),
    "undefined symbol(zq_mine)": (15, ["symbol(zq_mine)"]),
}
"""The best result of each query, and what it lacks."""

REFUSED = {
    '""': "nothing to look for",
    "a since:2021-02-30": "is not a date",
    "a until:01/02/2024": "is not a date",
    "since:2022 until:2021": "no day to search",
    "a OR since:2020": "cannot be used with OR",
    "-walrus -otter": "what to leave out",
    "a has:wings": "has:attachment",
    "heron channel:bird": "no channel “bird”",
    "heron -channel:bird": "no channel “bird”",
    "channel:birds OR channel:#bees": "no channel “#bees”",
    "a" * 10_001: "more than 10,000 characters",
}

QUERIES = [*WHOLE, *FIRST, *REFUSED, ERROR, " ".join(ERROR.split()), "Lee", "ann lee", "OR", "a OR", "date: walrus"]
