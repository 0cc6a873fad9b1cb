"""The redirect rules, tried on real servers, and the forwarding pages."""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
import urllib3

from tests.conftest import need
from tests.site.old_addresses import HYPERKITTY, LEADS_TO, MAILS, hash_of, id_of, old_mail, permalink
from tests.site.support import parse, rewritten, stamps
from tests.support.ceph import free_port
from tests.support.events import LINEAGE, message

LONG_NAME = "a-list-with-a-name-that-is-longer-than-nginx-likes.v2"
NGINX = """
daemon off; master_process off; pid {work}/pid; events {{}}
http {{
    access_log off; client_body_temp_path {work}; proxy_temp_path {work}; fastcgi_temp_path {work};
    uwsgi_temp_path {work}; scgi_temp_path {work};
    types {{ text/html html; text/javascript js; text/css css; }}
    include {site}/redirects/nginx-http.conf;
    server {{ listen 127.0.0.1:{port}; root {site}; include {site}/redirects/nginx-server.conf; }}
}}
"""
APACHE = """
ServerName localhost
ServerRoot /usr/lib/apache2
LoadModule mpm_prefork_module modules/mod_mpm_prefork.so
LoadModule authz_core_module modules/mod_authz_core.so
LoadModule mime_module modules/mod_mime.so
LoadModule rewrite_module modules/mod_rewrite.so
TypesConfig /etc/mime.types
PidFile {work}/pid
ErrorLog {work}/log
Listen 127.0.0.1:{port}
DocumentRoot {site}
Define ARCHIVER_REDIRECTS {site}/redirects
Include {site}/redirects/apache.conf
"""
SERVERS = {"nginx": (NGINX, ["-e", "stderr", "-c"]), "apache2": (APACHE, ["-X", "-f"])}


@contextmanager
def running(program, site):
    """Serves a copy of the site, in a folder that the server can read after it has given up its privileges."""
    need(program)
    port = free_port()
    template, arguments = SERVERS[program]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        work.chmod(0o755)
        shutil.copytree(site, work / "site")
        (work / "conf").write_text(
            template.format(work=work, site=work / "site", port=port) + "KeepAlive Off" * (program != "nginx")
        )
        with subprocess.Popen([program, *arguments, work / "conf"], start_new_session=True) as server:
            try:
                host = f"http://127.0.0.1:{port}/"
                urllib3.request("GET", f"{host}index.html", retries=urllib3.Retry(8, backoff_factor=0.05))
                yield host
            finally:
                server.kill()


@pytest.mark.slow
@pytest.mark.parametrize("program", SERVERS)
def test_a_real_server_sends_every_old_address_to_its_page(publish, program):
    long_path = f"{LONG_NAME}/Week-of-Mon-20100419/000004.html"
    site = publish([*MAILS, old_mail(4, pages=[long_path])])
    with running(program, site) as host:

        def location(old):
            response = urllib3.request("GET", host + old[1:], redirect=False)
            return response.status, response.headers.get("Location", "").removeprefix(host)

        for old, new in (LEADS_TO | {f"/pipermail/{long_path}": permalink(4)}).items():
            if "#" not in old:
                needs_lookup = re.search("message/|thread/|mail.test|1999|20101010|dev/Week", old)
                assert location(old) == ((302, f"lookup.html?old={old}") if needs_lookup else (301, new)), old
        assert location("/dev/a+b&c=%3F@mail.test/") == (302, "lookup.html?old=/dev/a+b&c=%3F@mail.test/")
        assert location("/pipermail/users/2010-April/000002.html") == (404, "")
        for own in "/channels/dev/2010-04.html", "/channels/dev/index.html", "/lookup.html?old=/dev/2@mail.test/":
            assert location(own) == (200, "")


def test_a_browser_arrives_through_nginx(publish, page):
    with running("nginx", publish(MAILS)) as host:
        for old, new in LEADS_TO.items():
            page.goto(host + old[1:], wait_until="commit")
            page.wait_for_url(host + new)


def host_rules(site):
    return [line.split() for line in (site / "_redirects").read_text().splitlines() if line[0] != "#"]


def test_the_rules_for_static_hosts_stay_within_their_limits(publish):
    site = publish(
        [old_mail(number, number // 100) for number in range(1, 700)], "--base-url", "https://example.org/a/"
    )
    rules = host_rules(site)
    assert (site / "_redirects").stat().st_size < 64_000
    assert rules[0] == ["/pipermail/dev/2010-April/000001.html", f"https://example.org/a/{permalink(1, 0)}", "301"]
    assert rules[-3] == ["/pipermail/*", "https://example.org/a/lookup.html?old=/pipermail/:splat", "302"]
    assert ["*" in rule[0] for rule in rules] == [False] * (len(rules) - 3) + [True] * 3


def test_no_rule_for_static_hosts_covers_the_site_itself(publish):
    site = publish(MAILS, "--base-url", "https://example.org/pipermail/", "--old-url-pages")
    assert [rule[0] for rule in host_rules(site) if "*" in rule[0]] == ["/archives/list/*", "/hyperkitty/list/*"]


@pytest.mark.lengthy
def test_the_rules_exist_only_for_mail_and_a_new_mail_leaves_them_alone(publish, tmp_path):
    assert not list(publish([message(1)], to=tmp_path / "other").glob("*redirects*"))
    before = stamps(site := publish(MAILS))
    publish([*MAILS, old_mail(4, pages=[])])
    assert not [path for path in rewritten(site, before) if "redirects" in path]


@pytest.mark.lengthy
def test_the_operators_own_rules_are_left_alone(publish):
    publish.site.mkdir()
    (publish.site / "_redirects").write_text("/a /b\n")
    assert (publish([message(1)]) / "_redirects").read_text() == "/a /b\n"
    assert (publish([message(1), old_mail(2)], "--rebuild-site") / "_redirects").read_text() == "/a /b\n"


def test_an_archive_cannot_put_its_own_rules_or_files_on_a_server(publish, tmp_path):
    hostile = ["../up/2010/1.html", 'x"; evil; "/2010/1.html', "dev/2010/1.html\nevil", "index.html"]
    hostile += ["archive/2010/000001.html", "c/2010/000001.html", "index.html/2010/000001.html"]
    site = publish([old_mail(1, pages=hostile), old_mail(2, 2, pages=[], channel="evil $x;")], "--old-url-pages")
    assert not [path for path in [site / "_redirects", *site.glob("redirects/*.conf")] if "evil" in path.read_text()]
    assert not list(tmp_path.rglob("2010"))


def target_of(page):
    refresh = re.search(r'http-equiv="refresh" content="0; url=([^"]+)"', page.read_text())[1]
    assert parse(page).one("a")["href"] == refresh
    return urljoin(f"http://host{page}", refresh).removeprefix("http://host")


@pytest.mark.lengthy
def test_forwarding_pages_come_and_go_with_their_setting_and_their_messages(publish, cli, tmp_path):
    site = publish(MAILS)
    assert not (site / "dev").exists()
    (site / "dev" / "2010-May").mkdir(parents=True)
    (site / "dev" / "2010-May" / "date.html").write_text("The operator's own")
    publish(MAILS, "--old-url-pages")
    assert target_of(site / "dev/2010-April/000002.html") == f"{site}/{permalink(2)}"
    assert target_of(site / "dev/2010-May/thread.html") == f"{site}/channels/dev/2010-05.html"

    publish(MAILS, "--old-url-folder", "/pipermail/", "--old-url-folder", HYPERKITTY)
    assert [path.read_text() for path in site.glob("dev/**/*.html")] == ["The operator's own"]
    for old in "pipermail/dev/2010-April/000001.html", f"{HYPERKITTY[1:]}/thread/{hash_of(1)}/index.html":
        assert target_of(site / old) == f"{site}/{permalink(1)}"
    cli.ok("verify", site, "--site")

    cli.ok("restore", site, tmp_path / "corpus.db")
    cli.ok(
        "remove",
        tmp_path / "corpus.db",
        "https://lists.example.org/pipermail/dev/2010-April/000002.html",
        "--reason",
        "asked",
        "--yes",
    )
    cli.ok("publish", tmp_path / "corpus.db", site, "--supersede", LINEAGE)
    assert [path.name for path in site.glob("pipermail/dev/2010-April/0*")] == ["000001.html"]
    assert id_of(2) not in (site / "redirects/nginx-http.conf").read_text()
    cli.ok("publish", tmp_path / "corpus.db", site, "--no-old-url-pages")
    assert not [*site.glob("pipermail/**/*.html"), *site.glob("archives/**/*.html")]


def test_a_mail_without_a_channel_gets_its_forwarding_page_once_its_list_is_known(publish):
    mails = [old_mail(1, channel=None), old_mail(2, 2)]
    publish(mails[:1], "--old-url-pages")
    site = publish(mails)
    assert target_of(site / "dev/2010-April/000001.html") == f"{site}/{permalink(1)}"


@pytest.mark.parametrize("folder", ["../up", "archive/old", "c", ".git", "a b", "index.html"])
@pytest.mark.lengthy
def test_a_folder_that_is_not_free_is_refused(publish, cli, folder):
    site = publish(MAILS)
    assert cli("mirror", site, site.parent / "copy", "--old-url-pages", "--old-url-folder", folder).status == 3


def test_a_forwarding_page_needs_no_script(publish, serve, browser, page):
    host = serve(publish(MAILS, "--old-url-pages"))
    with browser.new_context(java_script_enabled=False) as context:
        without_script = context.new_page()
        without_script.goto(f"{host}dev/2010-April/000002.html", wait_until="commit")
        without_script.wait_for_url(host + permalink(2))
    page.goto(f"{host}dev/2010-April/thread.html#2", wait_until="commit")
    page.wait_for_url(host + permalink(2))
