import pytest

from archiver.importers.diffs import diff_spans, trimmed
from archiver.importers.privacy import Spelling, redact

NAMES = "--- a/AUTHORS\n+++ b/AUTHORS\n"
LONG = "+" + "word " * 13
DIFFS = {
    "git": "diff --git a/dts/gpio@1.de b/dts/gpio@1.de\nindex 1a..2b 100644\n--- a/dts/gpio@1.de\n+++ b/dts/gpio@1.de\n"
    "@@ -1,3 +1,3 @@ ann@example.org\n To: ann@example.org \n-From: bob at example.org\n+Date: x\n \f\n",
    "svn": f"Index: ann@example.org\n{'=' * 67}\n{NAMES}@@ -1 +1 @@\n-a\n+ann@example.org\n"
    "\\ No newline at end of file\n",
    "rename": "diff --git a/a@b.org b/c@d.org\nsimilarity index 100%\nrename from a@b.org\nrename to c@d.org\n",
    "binary": "diff --git a/x b/x\nindex 1a..2b 100644\nGIT binary patch\nliteral 9\nQcmZ<a@gmail>0001\n\n"
    "literal 0\nHcmV?d00001\n",
    "carriage returns": f"{NAMES}@@ -1,2 +1,2 @@\n\n-a\n+ann@example.org\n".replace("\n", "\r\n"),
    "no file header": "@@ -1,2 +1,2 @@\n ann@example.org\n-a\n+b\n",
    "count too high": f"{NAMES}@@ -1,9 +1,9 @@\n-a\n+ann@example.org\n bob@example.org\n",
    "count too low": f"{NAMES}@@ -1 +1 @@\n-a\n+b\n+ann@example.org\n@@ -5 +6 @@\n-c\n+d\n",
    "wrapped": f"{NAMES}@@ -1,2 +1,2 @@\n-a\n{LONG}\nann@example.org\n bob@example.org\n",
    "combined": f"diff --cc x\nindex 1a,2b..3c\n{NAMES}@@@ -1,1 -1,1 +1,1 @@@\n- a\n -b\n++ann@example.org\n",
    "context": "*** a/x\n--- b/x\n***************\n*** 1,2 ****\n  ann@example.org\n! a\n"
    "--- 1,2 ----\n  ann@example.org\n! b\n",
    "context, one side": "*** a/x\n--- b/x\n***************\n*** 1 ****\n--- 1,2 ----\n  a\n+ ann@example.org\n",
    "normal": "3c3,4\n< ann@example.org\n---\n> bob@example.org\n> b\n9d9\n< eve@example.org\n",
}


@pytest.mark.parametrize("diff", DIFFS.values(), ids=DIFFS)
@pytest.mark.parametrize(
    "around",
    ["Signed-off-by: P <{0}>\n---\n{1}-- \n {0}\n", "{0}\n\n```diff\n{1}```\n\n- {0}", "{1}Write to {0}."],
)
def test_a_diff_stays_and_the_text_around_it_is_masked(diff, around):
    text = around.format("planner@example.org", diff)
    assert [text[start:end] for start, end in diff_spans(text)] == [diff]
    assert redact(text, Spelling((" at ",))).text == around.format("pla…@…", diff)


@pytest.mark.parametrize(
    "text",
    [
        "@@ -1,99 +1,99 @@\n\n  planner@example.org\n- planner@example.org\n",
        "@@ -1 +1 @@\n planner@example.org\n",
        f"{NAMES}@@ -1,99 +1,99 @@\n-a\n+b\n\n  Regards, planner@example.org\n",
        f"{NAMES}@@ -1,99 +1,99 @@\n-a\n+b\n\n- ask planner@example.org\n",
        f"{NAMES}@@ -1,99 +1,99 @@\n-a\n{LONG}\nAsk planner@example.org\n",
        f"{NAMES}@@ -1 +1 @@\n-a\n+b\n+1 from planner@example.org\n",
        "> --- a/x\n> +++ b/x\n> @@ -1 +1 @@\n> -a\n> +planner@example.org\n",
        "--- planner@example.org wrote:\n+++ Breaking news\n",
        "diff --git is what planner@example.org ran\n",
        "1a2\n> planner@example.org wrote:\n> hello\n",
    ],
)
def test_what_only_looks_like_a_diff_is_masked(text):
    assert "planner" not in redact(text).text


def test_only_white_space_outside_a_diff_is_trimmed():
    diff = f"{NAMES}@@ -1,2 +1,2 @@\n-a\n+b \r\n \n"
    assert trimmed(f"{diff}\n \n") == diff
    assert trimmed(f"{diff}Bye \n\n") == f"{diff}Bye"
