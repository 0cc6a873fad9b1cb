"""Every key here is made up, and is put together at run time so that no scanner takes it for a real one."""

import random
import re
import string
from base64 import b64encode

import pytest

from archiver.importers.privacy import Spelling, redact

LETTERS = string.ascii_letters + string.digits


def made_up(length, alphabet=LETTERS):
    return "".join(random.Random(length).choices(alphabet, k=length))


def public(text, spelling=Spelling()):  # noqa: B008
    result = redact(text, spelling).text
    assert redact(result, spelling).text == result
    return result


def hunk(*lines):
    return f"--- a/x\n+++ b/x\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)


HEX = made_up(40, "0123456789abcdef")
AWS_ID = "AK" + "IA" + made_up(16, string.ascii_uppercase + "234567")
AWS_SECRET = made_up(13) + "/" + made_up(12) + "/+" + made_up(12)[::-1]
KEYS = [
    AWS_ID,
    "AI" + "za" + made_up(20) + "_-" + made_up(13),
    "gh" + "p_" + made_up(36),
    "github" + "_pat_" + made_up(22) + "_" + made_up(59),
    "gl" + "pat-" + made_up(9) + "_" + made_up(10),
    "xo" + "xb-1234567890-1234567890-" + made_up(24),
    "sk" + "_live_" + made_up(24),
    "sk" + "-" + made_up(48),
    "sk" + "-ant-api03-" + made_up(93),
    "S" + "G." + made_up(22) + "." + made_up(43),
    "h" + "f_" + made_up(34, string.ascii_letters),
    "np" + "m_" + made_up(36),
    "123456789:" + "AA" + made_up(33),
    "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiJ4In0." + made_up(20) + "_" + made_up(22),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:4])
@pytest.mark.parametrize("around", ["{}", "My key is {}.", 'KEY="{}"', "`{}`", "https://a.test/?x={}&y=1", hunk("{}")])
def test_a_key_with_a_known_prefix_goes(key, around):
    assert public(around.format(key)) == around.format("removed")


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:4])
def test_markdown_escapes_hide_no_key(key):
    assert public("**" + re.sub("[_-]", r"\\\g<0>", key) + "** ok") == "**removed** ok"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("aws_secret_access_key = {}", AWS_SECRET),
        ("AWS\\_SECRET\\_ACCESS\\_KEY={}", AWS_SECRET),
        ('"SecretAccessKey": "{}",', AWS_SECRET),
        ("aws configure set aws_secret_access_key {}", AWS_SECRET),
        ("AWS Secret Access Key [None]: {}", AWS_SECRET),
        ("<SecretAccessKey>{}</SecretAccessKey>", AWS_SECRET),
        ("plan --token {} --verbose", made_up(32)),
        ('add_headers(Authorization = paste("Bearer", "{}"))', made_up(40)),
        ("SECRET_KEY = '{}'", "django-insecure-k#3$9v!x@p2q(8z^w7&m5n+b1c=d4e6f0g_h-j*l)r%s"),
        ("SECRET_KEY={}\nDEBUG=1", "(k#3$9v!x@p2q(8z^w7&m5n+b1c=d4e6f0g_h-j*l)r%s"),
        ('"auth": "{}"', "bWlyYTpodW50ZXIyaHVudGVyMg=="),
        ("machine a.test login planner password {}", "plum"),
        ("> machine a.test\n>   login planner\n>   password {}\n", "Plum9"),
        ("İ: mysql -u root -p{} plans", "Plum"),
        ("mysqldump -h db -P3306 --password={} plans", "plum9"),
        ("sshpass -p '{}' ssh db", "plum9"),
        ("Cookie: lang=en; sessionid={}; theme=dark", made_up(32)),
        ("Set-Cookie: connect.sid={}; Path=/", "s%3A" + made_up(12) + "." + made_up(14)),
        ("> https://a.test/mailman/confirm/plans/\n> {}\n> Thanks", HEX),
        ("https://a.test/sympa/ticket/{}", "83749201837465"),
        ("https://a.test/token.cgi?t={}&a=cfmpw", made_up(10)),
        ("https://a.test/invitation?tok={}", made_up(20)),
        ("https://a.test/abmelden/{}", HEX),
        ("Unsubscribe: https://u1.ct.sendgrid.net/ls/click?upn={}", made_up(80)),
        ("[Reset your password](https://a.test/t/{})", made_up(26)),
        ("To confirm your account, open the\nfollowing link:\n\nhttps://a.test/c/{}", made_up(18)),
        ("Authorization: Bearer {}", made_up(32)),
        ("curl -H 'Authorization: token {}'", HEX),
        ("Authorization: Bearer {}", "abc123def456"),
        ("Authorization: Basic {}", "cGxhbm5lcjpwbHVt"),
        ('api_key <- "{}"', made_up(24)),
        ("AccountName=plans;AccountKey={};EndpointSuffix=x", made_up(86) + "=="),
        ("Server=db;User Id=sa;Password={};", "plum!x9"),
        ("DSN=db;UID=sa;PWD={}", "plum"),
        ("host=db user=planner password={} dbname=x", "plum9"),
        ("curl -u planner:{} https://a.test/", "plum9"),
        ("https://a.test/g/plans/leave/{} [me]", "1234567/7654321/987654321/xyzzy"),
        ("[Leave](https://a.test/email/unsubscribe/{}).", HEX),
        ("https://a.test/users/password/edit?reset_password_token={}", made_up(20)),
        ("https://a.test/session/email-login/{}", HEX),
        ("https://a.test/verify-email?id={}", made_up(30)),
        ("> Subject: confirm {}", HEX),
        ("> Your plans password is: {}\n> \n> To make changes", "plum"),
        ("> Ihr Passwort fuer die Liste plans ist: {}\n>\n> https://a.test/mailman/options/plans/x", "plum"),
        ("https://a.test/mailman/options/plans/x\n\nTiene que saber su clave. Su clave es:\n\n  {}\n\nGracias", "plum"),
    ],
)
def test_a_secret_that_its_context_names_goes(around, secret):
    assert public(around.format(secret)) == around.format("removed")


def test_a_signing_key_goes_and_its_verifier_key_stays():
    verifier, secret = "lists.test/a+1a2b3c4d+" + made_up(44), "PRIVATE+KEY+lists.test/a+1a2b3c4d+"
    assert public(f"{verifier} {secret}A+{made_up(42)}") == f"{verifier} {secret}removed"


def test_the_secret_half_of_a_cloud_key_goes_with_its_id():
    assert public(f"planner,{AWS_ID},{AWS_SECRET}\n") == "planner,removed,removed\n"


@pytest.mark.parametrize(("margin", "at"), [("", "@"), ("> ", "@"), ("> > ", " en ")])
def test_the_passwords_in_a_quoted_monthly_reminder_go(margin, at):
    lines = [
        "Lista                                    Clave // URL",
        "----                                     --------  ",
        f"plans{at}example.org                        ciruela   ",
        "https://example.org/mailman/options/plans/planner%40example.org",
        "",
        f"a-list-with-a-very-long-name{at}lists.example.org",
        "           damasco   ",
        "https://example.org/mailman/options/long/planner%40example.org",
    ]
    text = public("".join(f"{margin}{line}\n" for line in lines), Spelling((" en ",)))
    assert not re.search("ciruela|damasco|planner", text)
    assert text.count("removed") == 2


def test_a_password_goes_from_a_connection_string_that_an_archive_rewrote():
    assert public("mysql://root:plum9 at localhost/x", Spelling((" at ",))) == "mysql://localhost/x"


BEGIN, END = (f"-----{word} RSA PRIV" + "ATE KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [made_up(64), "+" + made_up(63), made_up(30) + "/" + made_up(33), "Qx9w=="]


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\n> > ", "\\n", " ", "  \n", "\\\n", '\\n"\n    "'])
def test_a_private_key_goes_however_its_lines_are_joined(joint):
    assert public(joint.join([BEGIN, *KEY_LINES, END])) == joint.join([BEGIN, "[removed]", END])


def test_a_private_key_goes_when_it_is_cut_off_or_encrypted():
    assert public("\n".join([BEGIN, *KEY_LINES[:2], "", "Thanks"])) == f"{BEGIN}\n[removed]\n\nThanks"
    assert public("\n> ".join(["It ends:", *KEY_LINES[1:], END])) == f"It ends:\n> [removed]\n> {END}"
    head = f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n"
    assert public(head + "\n".join([*KEY_LINES, END])) == f"{head}[removed]\n{END}"


@pytest.mark.parametrize("line", ["Mar  3 10:00:0{} desk app[1]: {}\n", '[{}] "{}"\n', "MV{}> {}\n"])
def test_a_private_key_goes_whatever_stands_before_its_lines(line):
    def printed(*lines):
        return "".join(line.format(*numbered) for numbered in enumerate([BEGIN, "Proc-Type: 4,ENCRYPTED", *lines]))

    assert public(printed(*KEY_LINES, END, HEX)) == printed(*["[removed]"] * 4, END, HEX)
    assert public(printed(*KEY_LINES[:2], "Thanks")) == printed("[removed]", "[removed]", "Thanks")


def test_an_openvpn_key_goes():
    block = "-----BEGIN OpenVPN Static key V1-----\n{}\n-----END OpenVPN Static key V1-----"
    assert public(block.format(f"{HEX[:32]}\n{HEX[8:]}")) == block.format("[removed]")


def test_a_private_key_in_base64_goes_and_a_certificate_stays():
    key, certificate = (
        b64encode("\n".join([marker, *KEY_LINES]).encode()).decode()
        for marker in (BEGIN, "-----BEGIN CERTIFICATE-----")
    )
    config = "client-key-data: {}\nclient-certificate-data: {}\n"
    assert public(config.format(key, certificate)) == config.format("[removed]", certificate)


def test_a_diff_loses_its_private_key_and_keeps_its_number_of_lines():
    assert public(hunk(BEGIN, *KEY_LINES, END)) == hunk(BEGIN, *["[removed]"] * 4, END)


@pytest.mark.parametrize(
    "text",
    [
        f'if line.startswith("{BEGIN}"):\n    return parse_private_key_from_file(line)',
        f"{BEGIN}\n...\n{END}",
        "Authorization: Bearer $TOKEN",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "Authorization: Basic authentication",
        "gh" + "p_" + "x" * 36,
        "api_key = os.environ['API_KEY']",
        "token = getAccessTokenFromEnvironment2",
        "sk-learn-is-a-library-for-machine-learning-2024x",
        "connect(host=host, user=user, password=password)",
        "postgres://user:password@db.example.org/x",
        "postgres://${USER}:${PASS}@db.example.org/x",
        "https://a.test/?token=<token>&api_key=YOUR_KEY&secret=%s",
        "http://localhost:8080/pkg@1.2",
        "AK" + "IAIOSFODNN7EXAMPLE, aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        f"https://docs.google.com/spreadsheet/ccc?key={made_up(44)}",
        "https://userid:***@host.example.org:4443/simple",
        "https://userid:****@\nhost.example.org:4443/simple",
        "mysql -u root -p plans",
        "mysql -h db -P3306 -p$PASS",
        "Use mysql and find . -print",
        "The login and password are wrong",
        "secret = hashlib.sha256(data2).hexdigest()",
        "https://trac.example.org/ticket/12345",
        f"I cannot unsubscribe. See https://a.test/paste/{made_up(20)}",
        hunk("#define KEY_SECRET 0x0123456789abcdef0123456789"),
        f"commit {HEX}",
        f"https://github.com/plans/login/commit/{HEX}",
        "https://stackoverflow.com/questions/1234567/unsubscribe",
        "https://git-scm.com/docs/git-reset/2.43.0",
        "https://lists.example.org/mailman/options/plans",
        hunk('url = "postgres://postgres:postgres@localhost/test"', 'get("https://a.test/?token=abc")'),
    ],
)
def test_placeholders_and_code_stay(text):
    assert redact(text) == (text, [])
