"""`sync`, and `remove` and `amend` with a configuration."""

import json
import shutil
import subprocess
import sys

import pytest

from archiver.format.events import author_key_of
from archiver.sync import job
from archiver.sync.config import load_config
from tests.importers.samples import mail
from tests.support.places import tree
from tests.sync.conftest import MAIL

CHAT = '[[sources]]\npath = "slack"\n'


@pytest.mark.lengthy
def test_runs_continue_one_signed_lineage_and_write_only_what_is_new(either, cli):
    either.configure()
    either.mail("one")
    first = either.sync()
    either.mail("two")
    before = either.files()
    preview = either.sync("--dry-run")
    assert (preview["imported"], preview["new_events"]) == (1, 1)
    assert preview["channels"][0]["samples"][0]["body"] == "two"
    assert either.files() == before
    second = either.sync()
    assert (second["imported"], second["new_events"], second["history_lineage"]) == (1, 1, first["history_lineage"])
    assert cli.ok("verify", either.public, "--site", "--trust", first["signer"])["record_count"] == 2
    before = either.files()
    assert either.sync()["files_written"] == 0
    assert either.files() == before


def test_a_first_dry_run_leaves_nothing(either, cli):
    either.configure()
    either.mail("one")
    before = either.files()
    assert "Ann Example: About one" in cli("sync", either.config, "--dry-run").out
    assert either.files() == before and not either.public.exists()


def test_a_mistyped_destination_starts_no_second_archive(either, cli):
    either.configure()
    either.mail("one")
    either.sync()
    either.edit('"public"', '"pubic"')
    assert "check `destination`" in cli.fails(4, "not_found", "sync", either.config)["message"]
    if either.top:  # A corpus file is enough, without `corpus_id`.
        either.configure(destination="pubic")
        cli.fails(4, "not_found", "sync", either.config)
    assert not (either.folder / "pubic").exists()


@pytest.mark.lengthy
def test_another_archive_or_key_is_refused(either, cli, export, monkeypatch):
    either.configure()
    either.mail("one")
    either.sync()
    key = (either.folder / "archiver.key").read_text()
    (either.folder / "archiver.key").unlink()
    assert "ARCHIVER_KEY" in cli.fails(4, "not_found", "sync", either.config)["message"]
    monkeypatch.setenv("ARCHIVER_KEY", key)
    named = either.sync()["corpus_id"]
    cli.ok("key", either.folder / "archiver.key")
    assert "Give the right key" in cli.fails(3, "invalid_input", "sync", either.config)["message"]
    monkeypatch.setenv("ARCHIVER_OLD_KEY", key)
    assert either.sync()["signer"] == cli.ok("key", either.folder / "archiver.key")["verifier_key"]
    either.edit(named, "11111111-1111-4111-8111-111111111111")
    cli.fails(6, "corpus_identity_mismatch", "sync", either.config)


@pytest.mark.lengthy
def test_a_corpus_file_can_be_given_up(project, cli):
    project.configure(top='corpus = "corpus.db"')
    project.mail("one")
    first = project.sync()
    (project.folder / "corpus.db").unlink()
    assert "is missing" in cli.fails(4, "not_found", "sync", project.config)["message"]
    project.edit('corpus = "corpus.db"', "")
    project.mail("two")
    assert project.sync()["history_lineage"] == first["history_lineage"]
    assert len({author_key_of(message) for message in project.messages()}) == 1


@pytest.mark.lengthy
def test_only_a_lineage_that_loses_nothing_is_published_unasked(project, cli):
    project.configure(top='corpus = "corpus.db"')
    corpus = project.folder / "corpus.db"
    project.mail("one")
    lineage = project.sync()["history_lineage"]
    cli.ok("backup", corpus, project.folder / "backup.db")
    project.mail("two")
    project.sync()
    (project.folder / "mail/two.eml").unlink()
    corpus.unlink()
    cli.ok("restore", project.folder / "backup.db", corpus)
    cli.fails(6, "history_lineage_mismatch", "sync", project.config)
    project.sync("--supersede", lineage)
    cli.ok("remove", corpus, "one@mail.test", "--reason", "Asked", "--yes")
    assert project.sync()["previous_lineage"] and project.bodies() == []


@pytest.mark.lengthy
@pytest.mark.parametrize("bar", [("--from", "zed@example.org"), ("--text", "zebracorn")])
def test_a_backup_from_before_a_bar_is_published_only_with_that_bar(project, cli, bar):
    project.configure(top='corpus = "corpus.db"')
    corpus, backup = project.folder / "corpus.db", project.folder / "backup.db"
    project.mail("one")
    project.sync()
    cli.ok("backup", corpus, backup)
    cli.ok("remove", project.config, *bar, "--bar", "--reason", "Asked", "--yes")
    project.mail("zebracorn", "zed")
    corpus.unlink()
    cli.ok("restore", backup, corpus)
    before = tree(project.public)
    assert "--removals-from" in cli.fails(7, "history_discontinuity", "sync", project.config)["message"]
    assert tree(project.public) == before
    corpus.unlink()
    cli.ok("restore", backup, corpus, "--removals-from", project.public, "--key", project.folder / "archiver.key")
    project.sync()
    assert project.bodies()[-1] == "one"


@pytest.mark.lengthy
def test_a_bar_may_be_lifted_but_an_earlier_lifting_does_not_undo_a_later_bar(project, cli):
    project.configure(top='corpus = "corpus.db"')
    corpus, backup = project.folder / "corpus.db", project.folder / "backup.db"
    bar = "remove", project.config, "--from", "zed@example.org", "--bar", "--reason", "Asked", "--yes"
    project.mail("one")
    project.mail("two")
    project.sync()
    cli.ok(*bar)
    cli.ok("authors", corpus, "zed@example.org", "--lift")
    cli.ok("remove", corpus, "two@mail.test", "--reason", "Asked", "--yes")
    assert project.sync()["previous_lineage"]
    cli.ok("backup", corpus, backup)
    cli.ok(*bar)
    cli.ok("authors", project.config, "zed@example.org", "--lift")
    cli.ok(*bar)
    corpus.unlink()
    cli.ok("restore", backup, corpus)
    cli.fails(7, "history_discontinuity", "sync", project.config)


@pytest.mark.lengthy
@pytest.mark.parametrize("since", ["merge", "takedown", "lift"])
def test_a_restore_follows_what_happened_to_the_bars_since_its_backup(project, cli, since):
    project.configure(top='corpus = "corpus.db"')
    corpus, backup, reason = project.folder / "corpus.db", project.folder / "backup.db", ("--reason", "Asked", "--yes")
    words = "My neighbour keeps bees on the roof of the old boat house."
    project.mail("one", "bob")
    project.sync()
    cli.ok("remove", project.config, "--from", "ann@example.org", "--bar", *reason)
    cli.ok("backup", corpus, backup)
    if since == "takedown":
        project.mail("two", "cy", body=words)
        project.sync()
        cli.ok("remove", project.config, "two@mail.test", *reason)
        project.mail("three", "bob", body=f"> {words}", In_Reply_To="<two@mail.test>")
    else:
        change = ["--lift"] if since == "lift" else ["al@example.org", "--same", "--yes"]
        cli.ok("authors", project.config, "ann@example.org", *change)
        project.mail("two", "ann" if since == "lift" else "al", body=words)
    restore = "restore", backup, corpus, "--removals-from", project.public
    superseded = "--supersede", cli.ok("status", project.public)["history_lineage"]
    if since != "lift":
        corpus.unlink()
        cli.ok(*restore)
        cli.fails(7, "history_discontinuity", "sync", project.config, *superseded)
    corpus.unlink()
    cli.ok(*restore, "--key", project.folder / "archiver.key")
    project.sync(*superseded)
    assert any("bees" in body for body in project.bodies()) == (since == "lift")


@pytest.mark.lengthy
def test_a_restore_does_not_merge_a_barred_sender_with_one_who_was_separated_from_them(project, cli):
    project.configure(top='corpus = "corpus.db"')
    corpus, backup = project.folder / "corpus.db", project.folder / "backup.db"
    project.mail("one", "ann")
    project.sync()
    cli.ok("authors", project.config, "ann@example.org", "al@example.org", "--same", "--yes")
    cli.ok("backup", corpus, backup)
    cli.ok("authors", project.config, "al@example.org", "--separate")
    cli.ok("remove", project.config, "--from", "al@example.org", "--bar", "--reason", "Asked", "--yes")
    corpus.unlink()
    cli.ok("restore", backup, corpus, "--removals-from", project.public, "--key", project.folder / "archiver.key")
    project.mail("two", "ann")
    project.mail("three", "al")
    project.sync()
    assert project.bodies() == ["one", "two"]


@pytest.mark.lengthy
def test_an_archive_moves_by_a_copy_of_its_files(either, cli):
    settings = MAIL + "[site]\nauthor_pages = false\n"
    either.configure(settings)
    either.mail("one")
    lineage = either.sync()["history_lineage"]
    shutil.copytree(either.public, new := either.folder / "new")
    cli.ok("verify", new, "--history", "--site")
    either.edit('destination = "public"', 'destination = "new"')
    either.mail("two")
    assert either.sync()["history_lineage"] == lineage
    assert either.bodies(new) == ["one", "two"] and not (new / "authors").exists()


@pytest.mark.lengthy
def test_a_name_is_no_opt_out_and_is_blanked_nowhere(either, cli, monkeypatch):
    either.configure()
    either.mail("one", "bob", body="Signed-off-by: Bob Example")
    either.sync()
    before = tree(either.public)
    either.mail("two", "cy", body="Thanks, Bob")
    for entry in "bob example", "Example, Bob", "Cy Example", "'bob@example.org'", "“bob@example.org”", "<@U0000BOB1>":
        monkeypatch.setenv("ARCHIVER_OPT_OUTS", entry)
        assert "bob" not in cli.fails(3, "invalid_input", "sync", either.config)["message"].lower()
        assert tree(either.public) == before
    assert "NO message" in cli("remove", either.config, "--from", "Bob", "--bar", "--reason", "Asked", "--yes").out
    monkeypatch.setenv("ARCHIVER_OPT_OUTS", "Bob, irc:newcomer, @newcomer:example.org")
    either.sync()
    assert either.bodies() == ["Signed-off-by: Bob Example", "Thanks, Bob"]


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("edit", "left"),
    [
        ("hunter2xyz is not it", "[removed] is not it [removed]"),
        ("hunter2xyz is new, oops", "[removed] is [removed] oops"),
        ("Never mind", "[removed]"),
    ],
)
def test_a_mirror_follows_an_edit_of_a_blanked_message(project, cli, edit, left):
    project.configure(CHAT + "apply_edits = true\n")
    project.chat(general=["hunter2xyz is not it oops"])
    project.sync()
    cli.ok("remove", project.config, "--text", "hunter2xyz", "--reason", "Leaked", "--yes")
    cli.ok("mirror", project.public, copy := project.folder / "copy")
    project.chat(general=[{"text": edit, "edited": {"ts": "1583150500.0"}}])
    assert project.sync()["amended"] == 1
    cli.ok("mirror", project.public, copy, "--follow-takedowns")
    assert project.bodies(copy) == [left]
    assert project.sync("--reread")["amended"] == 0


def test_publish_sends_a_configuration_to_sync(project, cli):
    project.configure()
    assert "archiver sync" in cli.fails(3, "invalid_input", "publish", project.config, project.public)["message"]


@pytest.mark.lengthy
def test_a_failing_source_does_not_stop_the_others(either, cli):
    either.configure(CHAT + MAIL)
    assert len(json.loads(cli("sync", either.config, "--json").out)["failed_sources"]) == 2
    assert not either.public.exists()
    either.mail("one")
    outcome = cli("sync", either.config, "--json")
    result = json.loads(outcome.out)
    assert (outcome.status, result["ok"], result["error"]["code"], result["new_events"]) == (5, False, "unavailable", 1)
    assert [failure["source"] for failure in result["failed_sources"]] == ["slack"]
    assert "slack" in cli("sync", either.config).err
    either.chat(general=["hello"])
    either.sync()
    assert either.bodies() == ["hello", "one"]


@pytest.mark.parametrize("only", ['only = ["#General"]\n', ""])
@pytest.mark.lengthy
def test_a_later_chat_channel_waits_until_it_is_named(project, cli, only):
    project.configure(CHAT + only)
    project.chat(general=["hello"])
    project.sync()
    project.chat(general=["hello", "again"], hiring=["salaries"], random=["cats"])
    for _ in range(2):
        assert [one["channel"] for one in project.sync()["unnamed_channels"]] == ["hiring", "random"]
    assert "hiring, in slack" in cli("sync", project.config).out
    assert project.bodies() == ["again", "hello"]
    project.configure(CHAT + 'only = ["general", "random"]\nskip = ["hiring"]')
    assert project.sync()["unnamed_channels"] == []
    assert project.bodies() == ["again", "cats", "hello"]


def line(number, text, **more):
    fields = {"id": number, "channel": "help", "author": "Mira", "time": 1583150400 + number, "text": text}
    return json.dumps(fields | more).encode() + b"\n"


def sources(*paths):
    return "".join(f'[[sources]]\npath = "{path}"\n' for path in paths)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.lengthy
def test_what_one_source_marks_as_private_is_not_published_from_another(project, cli, order):
    project.configure(sources(*["old.jsonl", "new.jsonl"][::order]))
    project.write("old.jsonl", line(1, "first") + line(2, "deleted") + line(3, "privat") + line(5, "tpyo"))
    marks = line(2, "", deleted=True) + line(3, "privat", private=True) + line(6, "", deleted=True)
    project.write("new.jsonl", marks + line(4, "second") + line(5, "typo", edited=1583160000))
    project.sync()
    assert [message.body for message in project.messages()] == ["first", "second", "typo"]
    project.write("old.jsonl", line(6, "deleted before it came") + line(7, "third"))
    assert project.sync()["imported"] == 1
    assert cli.ok("amend", project.config, "--yes")["amended"] == 0
    assert project.bodies() == ["first", "second", "third", "typo"]


def test_each_source_keeps_its_options_and_fails_alone(project, cli):
    project.configure(sources("bad.jsonl") + "strict = true\n" + sources("lax.jsonl") + MAIL + sources("a.eml"))
    project.write("bad.jsonl", line(1, "held") + b"{\n" + line(2, "held too"))
    project.write("lax.jsonl", line(3, "taken") + b"{\n" + line(4, "taken too"))
    project.write("a.eml", mail("listed", List_Id="<users.example.org>"))
    project.mail("one")
    result = json.loads(cli("sync", project.config, "--json").out)
    (failure,) = result["failed_sources"]
    assert (failure["source"], result["read"], result["rejected"]) == ("bad.jsonl", 5, 1)
    assert "1 of 3 records were rejected, so `strict`" in failure["message"]
    channels = {message.body: message.channel for message in project.messages()}
    assert channels == {"taken": "help", "taken too": "help", "one": "dev", "listed": "users"}


def test_every_run_says_which_mail_waits_for_the_operator(project):
    project.configure(sources("Inbox", "list.mbox"))
    for name in "dev", "board":
        project.write(f"Inbox/{name}.eml", mail(name, List_Id=f"<{name}.example.org>"))
    project.write("list.mbox", b"From ann@example.org Mon Mar  2 10:00:00 2020\n" + mail("last").rstrip())
    for _ in range(2):
        several, cut = project.sync()["warnings"]
        assert "several lists" in several and "board" not in several and "include_unfinished" in cut
    project.configure(sources("Inbox") + 'only = ["dev"]\n' + sources("list.mbox") + "include_unfinished = true")
    assert project.sync()["warnings"] == [] and project.bodies() == ["dev", "last"]


def test_reread_gives_the_reasons_for_earlier_exclusions(project, cli):
    project.configure(CHAT + 'only = ["general"]')
    project.chat(general=["hello"], random=["cats"])
    project.sync()
    assert "in random, which `only` does not name" in cli("sync", project.config, "--dry-run", "--reread").out
    assert project.sync("--reread")["files_written"] == 0


@pytest.mark.parametrize(
    ("given", "senders"),
    [
        ("a@x.org b@x.org;U024BE7LH\tforum:47", ["U024BE7LH", "a@x.org", "b@x.org", "forum:47"]),
        ("Ann Lee <a@x.org>; Bob <b@x.org>", ["a@x.org", "b@x.org"]),
        ('"a@x.org";', ["a@x.org"]),
        *((one, [one]) for one in ("forum:Mira Voss", "Agent 47", "a at x.org", "@nn @end|ng |rom ex@mp|e@org")),
    ],
)
def test_opt_outs_are_found_however_they_are_separated(project, monkeypatch, given, senders):
    project.configure()
    monkeypatch.setenv("ARCHIVER_OPT_OUTS", given)
    assert load_config(project.config).opt_outs() == senders


def test_an_empty_list_of_channels_selects_nothing(project):
    project.configure(CHAT + "only = []\n" + MAIL + "only = []\n")
    project.chat(general=["hello"])
    project.mail("one")
    result = project.sync()
    assert (result["imported"], result["unmatched_only"], len(result["unnamed_channels"])) == (0, [], 1)


def test_the_file_decides_the_site(project):
    site = '[site]\ntitle = "Harbour"\nintroduction = "intro.md"\nchannel_descriptions.dev = "Patches only"\n'
    project.write("intro.md", b"Welcome aboard")
    project.configure(site + 'posting_address = "dev@lists.example.org"\n' + MAIL)
    project.mail("one")
    for is_set in True, False:
        project.sync()
        pages = b"".join(data for key, data in tree(project.public).items() if key.endswith(".html"))
        assert {text in pages for text in (b"Harbour", b"Welcome aboard", b"Patches only", b"mailto:dev")} == {is_set}
        project.configure()


@pytest.mark.lengthy
def test_opt_outs_erase_people_and_keep_them_out(either, cli, monkeypatch):
    either.write("opt-outs.txt", b"# Asked in March\nBob@example.org  # by letter\n")
    either.configure(top='opt_outs_file = "opt-outs.txt"\nopt_outs = ["cy@example.org"]')
    for name in "ann", "bob", "cy", "dee":
        either.mail(name, name)
    either.sync()
    assert either.bodies() == ["ann", "dee"]
    monkeypatch.setenv("ARCHIVER_OPT_OUTS", "nobody@example.org, dee@example.org")
    rehearsal = either.sync("--dry-run")
    assert len(rehearsal["opted_out_ids"]) == 1 and either.bodies() == ["ann", "dee"]
    assert "no message for 1 of the 2 new opt-outs" in rehearsal["warnings"][0]
    assert either.sync()["previous_lineage"]
    monkeypatch.delenv("ARCHIVER_OPT_OUTS")
    either.mail("later", "dee")
    either.sync()
    assert either.bodies() == ["ann"]
    assert not [key for key, data in tree(either.public).items() if b"dee@" in data or b"Dee Ex" in data]
    (either.folder / "opt-outs.txt").unlink()
    cli.fails(3, "invalid_input", "sync", either.config)


@pytest.mark.lengthy
def test_an_opt_out_before_the_first_run_also_blanks_quotations(either, cli, tmp_path):
    words = "The harbour master has lost my licence once again."
    either.configure(top='opt_outs = ["bob@example.org"]')
    either.mail("one", "bob", body=words)
    either.mail("two", body=f"You wrote:\n> {words}\nSorry to hear.", In_Reply_To="<one@mail.test>", minute=1)
    assert "Bob Example: " not in cli("sync", either.config, "--dry-run").out
    first = either.sync()
    assert (first.get("previous_lineage"), first["warnings"], len(either.bodies())) == (None, [], 1)
    assert not [key for key, data in tree(either.public).items() if b"my licence" in data]
    cli.ok("verify", either.public, "--site", "--history", "--jobs", 1)
    cli.ok("mirror", either.public, tmp_path / "copy", "--no-site")
    assert either.sync()["files_written"] == 0
    either.mail("three")
    assert either.sync()["history_lineage"] == first["history_lineage"] and len(either.bodies()) == 2


@pytest.mark.lengthy
def test_remove_publishes_and_later_runs_keep_it_out(either, cli):
    either.configure()
    remove = "remove", either.config, "--from", "bob@example.org", "--reason", "Asked"
    cli.fails(4, "not_found", *remove, "--yes")
    either.mail("one")
    either.mail("two", "bob")
    first = either.sync()
    before = tree(either.public)
    assert len(cli.ok(*remove, "--dry-run")["removed"]) == 1 and tree(either.public) == before
    result = cli.ok(*remove, "--yes")
    assert (result["previous_lineage"], result["signer"]) == (first["history_lineage"], first["signer"])
    either.mail("three", "bob")
    assert either.sync()["history_lineage"] == result["history_lineage"]
    assert either.bodies() == ["one"] and "bob" not in either.config.read_text()
    assert cli.ok("authors", either.config)["authors"][0]["barred"]
    cli.ok("authors", either.config, "bob@example.org", "--lift")
    either.sync()
    assert either.bodies() == ["one", "three"]


@pytest.mark.lengthy
def test_edits_are_applied_when_asked_and_a_mirror_follows(either, cli, tmp_path):
    either.configure(CHAT + MAIL)
    either.mail("one")
    either.chat(general=["see you", "oops", "stays"])
    either.sync()
    cli.ok("mirror", either.public, copy := tmp_path / "copy", "--no-site")
    edited = {"text": "see you tomorrow", "edited": {"ts": "1583160000.0"}}
    either.chat(general=[edited, "oops", "stays"])
    assert either.sync()["amendable"] == 1 and "see you" in either.bodies()
    either.edit('\n[[sources]]\npath = "slack"', '\n[import]\napply_edits = true\n[[sources]]\npath = "slack"')
    assert either.sync()["amended"] == 1
    cli.ok("mirror", either.public, copy, "--follow-takedowns", "--no-site")
    either.chat(general=[edited, {"subtype": "tombstone"}, "stays", "new"])
    assert either.sync()["amended"] == 1
    cli.ok("mirror", either.public, copy, "--follow-takedowns", "--no-site")
    assert either.bodies(copy) == [
        "[This message was deleted at its source.]",
        "new",
        "one",
        "see you tomorrow",
        "stays",
    ]
    assert either.sync()["files_written"] == 0


@pytest.mark.lengthy
def test_the_report_of_an_edit_gives_the_command_and_calls_no_old_event_new(project, cli):
    project.configure(CHAT)
    project.chat(general=["see you", "stays"])
    project.sync()
    project.chat(general=[{"text": "see you tomorrow", "edited": {"ts": "1583160000.0"}}, "stays"])
    for options in (["--dry-run"], []):
        assert f"`archiver amend {project.config}`" in cli("sync", project.config, *options).out
    project.edit("\n[[sources]]", "\n[import]\napply_edits = true\n[[sources]]")
    assert "Published 2 events to" in cli("sync", project.config).out


@pytest.mark.lengthy
def test_amend_reads_the_configured_sources_with_their_options(either, cli):
    either.configure(CHAT + MAIL + "include_no_archive = true")
    either.mail("one", X_No_Archive="yes")
    either.chat(general=["helo"])
    either.sync()
    either.chat(general=[{"text": "hello", "edited": {"ts": "1583160000.0"}}])
    assert cli.ok("amend", either.config, either.folder / "mail", "--yes")["amended"] == 0
    assert cli.ok("amend", either.config, "--dry-run")["amended"] == 1 and either.bodies() == ["helo", "one"]
    assert "Published that" in cli("amend", either.config, "--yes").out
    assert either.bodies() == ["hello", "one"]
    cli.fails(2, "usage", "amend", either.folder / "corpus.db")


@pytest.mark.lengthy
def test_the_loser_of_a_race_starts_again_from_the_new_head(project, tmp_path, monkeypatch):
    project.configure(destination=project.public)
    project.mail("one")
    project.sync()
    rival = shutil.copytree(project.folder, tmp_path / "rival", ignore=shutil.ignore_patterns("public"))
    (rival / "mail/rival.eml").write_bytes(mail("rival"))
    project.mail("ours")
    real = job.import_sources

    def overtaken(*arguments):
        monkeypatch.setattr(job, "import_sources", real)
        project.cli.ok("sync", rival)
        return real(*arguments)

    monkeypatch.setattr(job, "import_sources", overtaken)
    assert project.sync()["imported"] == 1
    assert [message.body for message in project.messages()] == ["one", "rival", "ours"]


@pytest.mark.slow
def test_a_mail_server_is_told_whether_to_try_again(project):
    def deliver(data):
        command = [sys.executable, "-m", "archiver", "sync", project.config]
        return subprocess.run(command, input=data, capture_output=True).returncode

    project.configure('[[sources]]\npath = "-"\nchanel = "dev"')
    assert deliver(mail()) == 75
    project.edit("chanel", "channel")
    assert deliver(mail()) == 0
    assert deliver(b"\x00\x01 no mail") == 3
    project.public.rename(project.folder / "unmounted")
    assert deliver(mail("two")) == 75
    (project.folder / "unmounted").rename(project.public)
    assert deliver(mail("two")) == 0
    assert project.bodies() == ["one", "two"]


@pytest.mark.lengthy
def test_an_author_key_serves_as_an_opt_out(project):
    project.configure()
    project.mail("one")
    project.mail("two", "bob")
    project.sync()
    (key,) = (author_key_of(message) for message in project.messages() if message.body == "two")
    project.configure(top=f'opt_outs = ["{key}"]')
    project.mail("three", "bob")
    project.sync()
    assert project.bodies() == ["one"]


@pytest.mark.lengthy
def test_a_blanked_message_keeps_the_addresses_that_its_own_source_keeps(project, cli):
    project.configure("[import]\napply_edits = true\n" + MAIL + CHAT + "keep_addresses = true\n")
    project.mail("one")
    project.chat(general=["Ask help@example.org for hunter2hunter2"])
    project.sync()
    cli.ok("remove", project.config, "--text", "hunter2hunter2", "--reason", "A password", "--yes")
    before = project.bodies()
    assert "help@example.org" in before[0]
    assert project.sync("--reread")["amended"] == 0
    assert project.bodies() == before


def test_mail_among_the_dated_uploads_of_a_web_site_is_no_chat_attachment(project):
    project.configure('[[sources]]\npath = "uploads/2024/05"\nchannel = "dev"\n')
    project.write("uploads/2024/05/one.eml", mail("one"))
    project.mail("two")
    shutil.make_archive(str(project.folder / "uploads/2024/05/list"), "zip", project.folder / "mail")
    project.sync()
    assert project.bodies() == ["one", "two"]


def test_an_upload_to_a_zulip_server_that_stores_its_files_in_s3_is_not_read_as_mail(project):
    project.configure()
    project.mail("one")
    project.write("mail/uploads/2/Qm9ndXMtdG9rZW4_aGVyZS0x/private.eml", mail("private"))
    project.sync()
    assert project.bodies() == ["one"]
