"""Of a removed text, only what looks like a secret or is quoted at length is taken out of other text."""

import pytest

from ghconv.features.forgetting.removal import has_lost_text, removed_from, secrets_in, what_remains

SENTENCE = "Our customer in Lisbon pays late because their bank holds every transfer"
HEX = "3f786850e387550fdab836ed7e6dc881de23001b"
IMPORTS = "from __future__ import annotations\nimport os, re, sys, json\n" * 3
IDIOM = "with open(path, mode, encoding=encoding) as file: data = json.load(file)"
CODE = "total = sum(row.amount for row in data if row.is_late)"
MANY_SECRETS = " ".join(f"x{number}y7z9qq" for number in range(300))


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Log in with hunter2xyz.", "hunter2xyz"),
        ("it is Xk9#mQ2$vL7!", "Xk9#mQ2$vL7"),
        ("try p@ssw0rd1x", "p@ssw0rd1x"),
        ("The password is hunter2.", "hunter2"),
        ("the password is `swordfish`", "swordfish"),
        ("DB_PASSWORD=correcthorse psql", "correcthorse"),
        ("user: bob\r\npassword: swordfish\r\nhost: db", "swordfish"),
        ('password: "my secret phrase"', "my secret phrase"),
        ("password=my_pass1", "my_pass1"),
        ("pw Tr0ub4dor&3", "Tr0ub4dor&3"),
        ("/login?x=Xk9#mQ2$vL7&page=2", "Xk9#mQ2$vL7"),
        (f"I used {HEX}", HEX),
        (f"https://{HEX}@gitea.test/a.git", HEX),
        ("--password Sup3rb", "Sup3rb"),
        ("token: xKqPzRtLmNvBwYcDfGhJ", "xKqPzRtLmNvBwYcDfGhJ"),
        ("log in as hunter2xyz@db.test", "hunter2xyz"),
        ('"password": "swordfish"', "swordfish"),
        ("pass=blue-fish-lamp-tree.", "blue-fish-lamp-tree"),
        ("postgres://app:opensesame@db.test/app", "opensesame"),
        ("密码是hunter2xyz为什么失败", "hunter2xyz"),
        ("use 9f86d081884c7d659a2feaa0c55ad015", "9f86d081884c7d659a2feaa0c55ad015"),
        ("wJalrXUtnFEMI/K7MDENG/bPxRfiCYKEY", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYKEY"),
    ],
)
def test_what_looks_like_a_secret(text, secret):
    assert secret in secrets_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "timeout recieve Thursdays connection_pool_size getElementsByTagName",
        "python3.11 v5.2.1-rc1 x86_64-linux-gnu ubuntu-24.04 Windows11 psycopg2-binary",
        "base64encode sha256sum Utf8Decoder Float64Array oauth2client test_case_12",
        "acme/widgets#1234 actions/checkout@v4 src/main/java/com/acme/Step3/Reader.java",
        "f149920 f149920ab12c 2026-11-04T06:10:00Z 1700000000000 30000000ms 0xDEADBEEF00",
        "ConvTranspose2d Route53Client S3Bucket s3client getV2Client field1Name address2 max_retries3",
        "x**2+y**2 pkg@^1.2.3 test_issue1234 key = cache_v2, the token is invalid-or-has-expired",
        "password: string\nconnect(password=password)\npassword = getpass()\nPASSWORD=$DB_PASSWORD",
        f"commit {HEX}, actions/checkout@{HEX} and https://x.test/a/b/blob/{HEX}/c.py",
        "The password is incorrect, and the token was expired",
        "password = request.form, key=lambda row: row[0], token: string",
        "postgres://user:password@localhost:5432/app",
    ],
)
def test_what_does_not(text):
    assert secrets_in(text) == set()


@pytest.mark.parametrize(
    ("old", "new", "text", "masked"),
    [
        pytest.param("Set a timeout", "Set a time limit", "timeout = 5", None, id="a word"),
        pytest.param(
            "Maybe the connection is slow?", "", "# Maybe the connection is slow?", None, id="short"
        ),
        pytest.param(f"{SENTENCE} {SENTENCE[::-1]}", SENTENCE[::-1], "Lisbon pays late", None, id="a phrase"),
        pytest.param(
            SENTENCE, SENTENCE.replace("late", "slowly"), SENTENCE, None, id="a word in a quotation"
        ),
        pytest.param("Use hunter2xyz now", "Use hunter2xyz", "hunter2xyz", None, id="a secret that stays"),
        pytest.param(
            "Use hunter2xyz", "", 'log_in("hunter2xyz", 5)', 'log_in("[redacted]", 5)', id="a secret"
        ),
        pytest.param("Use hunter2xyz", "", "mysql -phunter2xyz", "mysql -p[redacted]", id="after an option"),
        pytest.param("Use hunter2xyz", "", r"bob\nhunter2xyz\n", r"bob\n[redacted]\n", id="after an escape"),
        pytest.param("Use Xk9#mQ2$vL7", "", "aXk9#mQ2$vL7b", "a[redacted]b", id="inside a word"),
        pytest.param(f"{MANY_SECRETS} hunter2xyz", "", "ahunter2xyzb", "a[redacted]b", id="one of very many"),
        pytest.param("password: swordfish", "", "-pswordfish", "-p[redacted]", id="a plain word in another"),
        pytest.param(
            f"Hi. {SENTENCE}.", "Hi.", f"See: {SENTENCE.upper()}!", "See: [redacted]!", id="a passage"
        ),
        pytest.param(
            SENTENCE,
            "",
            "a = 1\r\n  # Our customer in Lisbon pays\r\n  # late because their bank\r\nb = 2",
            "a = 1\r\n  # [redacted]\r\n  [redacted]\r\nb = 2",
            id="a passage over two lines",
        ),
        pytest.param(IMPORTS, "", IMPORTS, None, id="imports"),
        pytest.param(IDIOM, "", IDIOM, None, id="an idiom"),
        pytest.param(
            f"{IDIOM}\n{CODE}", "", f"{IDIOM}\n{CODE}", "[redacted]\n[redacted])", id="code at length"
        ),
        pytest.param("连接可能很慢所以失败", "", "连接可能很慢所以失败", None, id="short, with no spaces"),
        pytest.param(
            "我们在里斯本的客户总是因为银行的问题而延迟付款",
            "",
            "# 我们在里斯本的客户总是因为银行的问题而延迟付款。",
            "# [redacted]。",
            id="a passage with no spaces",
        ),
    ],
)
def test_what_is_taken_out(old, new, text, masked):
    assert removed_from(old, new).masked(text) == (masked or text)


@pytest.mark.parametrize(
    ("old", "new", "has_lost"),
    [
        ("It fails.", "It fails. On macOS.", False),
        ("It  fails", "**It fails**", False),
        ("We recieve it", "We receive it", True),
        ("Use Xk9#mQ2$vL7", "Use Xk9 mQ2 vL7", True),
    ],
)
def test_when_a_stored_copy_must_go(old, new, has_lost):
    assert has_lost_text(old, new) == has_lost


@pytest.mark.parametrize("kept", ["the password is hunter2", "postgres://app:opensesame@db.test", SENTENCE])
def test_what_remains_after_one_edit_can_be_removed_by_the_next(kept):
    new = f"Receive. {kept} Now the stranger has pasted some code of ours, with key7of9x."
    rest = what_remains(f"Recieve. {kept}", new)
    assert removed_from(rest, "") == removed_from(kept, "")
    assert not has_lost_text(rest, new)
