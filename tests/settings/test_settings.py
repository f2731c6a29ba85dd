import os

import pytest

from ghconv.domain.errors import UsageError
from ghconv.settings import load_settings


@pytest.fixture
def folder(home):
    folder = home / ".config" / "ghconv"
    folder.mkdir(parents=True)
    os.environ["GHCONV_CONFIG"] = str(folder / "ghconv.toml")
    (folder / "ghconv.toml").touch()
    return folder


@pytest.fixture
def load(folder):
    def load(text="", dotenv=None, **variables):
        (folder / "ghconv.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        if dotenv is not None:
            (folder / ".env").write_bytes(dotenv.encode())
        os.environ.update(variables)
        return load_settings()

    return load


def test_each_source_beats_those_below_it(load):
    file = "concurrency = 1\nresend_after = 1\nsweep_interval = 1\nmax_comment_length = 1000"
    dotenv = "GHCONV_CONCURRENCY=2\nGHCONV_RESEND_AFTER=2\nGHCONV_SWEEP_INTERVAL=2"
    load(file, dotenv, GHCONV_CONCURRENCY="3", GHCONV_RESEND_AFTER="3")
    s = load_settings(concurrency=4)
    assert (s.concurrency, s.resend_after, s.sweep_interval, s.max_comment_length) == (4, 3, 2, 1000)


def test_nothing_is_read_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "ghconv.toml").write_text('api_url = "https://evil.example"')
    (tmp_path / ".env").write_text("GHCONV_API_URL=https://evil.example")
    monkeypatch.chdir(tmp_path)
    assert load_settings().api_url == "https://api.github.com"


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot read .*missing\.toml"):
        load_settings(tmp_path / "missing.toml")


def test_files_as_windows_saves_them_and_people_type_them(load):
    text = '\ufeffHandle = " @Helper "\r\nallowed_repos = [" Acme/Widgets "]\r\nrespond = "Always"\r\n'
    settings = load(text, '\ufeffexport GITHUB_TOKEN = "abc$HOME" \r\n# note\r\nghconv_admins=a, B,\r\n')
    assert (settings.handle, settings.allowed_repos, settings.respond) == (
        "helper",
        ("acme/widgets",),
        "always",
    )
    assert (settings.token.reveal(), settings.admins) == ("abc$HOME", ("a", "b"))


def test_the_tokens_other_names(load):
    assert load('token = "file"', GH_TOKEN="gh", GITHUB_TOKEN="").token.reveal() == "gh"
    assert load(GITHUB_TOKEN="github").token.reveal() == "github"
    assert load(GHCONV_TOKEN="ours").token.reveal() == "ours"


def test_a_secret_in_a_file_is_trimmed_and_can_be_rotated(load, folder):
    (folder / "token").write_bytes(b"\xef\xbb\xbffirst\r\n")
    token = load('token_file = "token"').token
    assert token.reveal() == "first"
    (folder / "token").write_text("")
    assert token.reveal() == "first"
    (folder / "token").write_text("second\n")
    assert token.reveal() == "second"
    assert load('token = "file"', GITHUB_TOKEN_FILE=str(folder / "token")).token.reveal() == "second"


def test_a_vendors_key_can_be_in_dotenv(load):
    assert "vendor-key-1" in load(dotenv="ANTHROPIC_API_KEY=vendor-key-1").secrets()


def test_settings_never_print_a_secret(load):
    assert "hunter2" not in repr(load('token = "hunter2"\nwebhook_secret = "hunter2"'))


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("https://git.acme.example", "https://git.acme.example/api/v3"),
        ("https://git.acme.example/api/v3/", "https://git.acme.example/api/v3"),
        ("git.acme.example", "https://git.acme.example/api/v3"),
        ("http://localhost:3000/api/v1", "http://localhost:3000/api/v1"),
        ("https://api.github.com/", "https://api.github.com"),
        ("https://GitHub.com", "https://api.github.com"),
        ("https://api.acme.ghe.com", "https://api.acme.ghe.com"),
    ],
)
def test_api_url(load, given, used):
    assert load(f'api_url = "{given}"').api_url == used


def test_the_most_specific_override_wins_key_by_key(load):
    settings = load("""
        instructions = "all"
        model_url = "http://one/v1"
        model_key = "for-one"
        [repo."acme/widgets"]
        instructions = "widgets"
        [repo."Acme/*"]
        instructions = "acme"
        respond = "always"
        [repo."other/*"]
        model_url = "http://two/v1"
    """)
    widgets, gadgets, other = map(settings.for_repo, ("ACME/Widgets", "acme/gadgets", "other/x"))
    assert (widgets.instructions, widgets.respond, widgets.model_key.reveal()) == (
        "widgets",
        "always",
        "for-one",
    )
    assert gadgets.instructions == "acme"
    assert (other.instructions, other.respond, other.model_key) == ("all", "mention", None)


@pytest.mark.parametrize(
    ("tables", "price", "window"),
    [
        pytest.param('[repo."a/b"]\nrespond = "always"', 2, 8000, id="the same model"),
        pytest.param('[repo."a/b"]\nmodel = "one"', 2, 8000, id="the same model, named again"),
        pytest.param('[repo."a/b"]\nmodel = "two"', None, None, id="another model"),
        pytest.param('[repo."a/b"]\nmodel_url = "http://two/v1"', None, None, id="another server"),
        pytest.param(
            '[repo."a/b"]\nmodel = "two"\nmodel_price = {input = 3, output = 4}', 4, None, id="its own"
        ),
        pytest.param('[repo."a/*"]\nmodel = "two"\n[repo."a/b"]\nmodel = "one"', 2, 8000, id="back again"),
    ],
)
def test_a_price_and_a_window_belong_to_their_model(load, tables, price, window):
    top = 'model = "one"\ncontext_tokens = 8000\nmodel_price = {input = 1, output = 2}\n'
    settings = load(top + tables).for_repo("a/b")
    assert (settings.model_price and settings.model_price.output, settings.context_tokens) == (price, window)


def test_a_price_can_come_from_the_environment(load):
    price = load(GHCONV_MODEL_PRICE__INPUT="0.5", GHCONV_MODEL_PRICE__OUTPUT="2").model_price
    assert (price.input, price.cached, price.output) == (0.5, None, 2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": "alowed_repos = []"}, "unknown setting alowed_repos. Did you mean allowed_repos?"),
        ({"text": 'tokn = "hunter2"'}, "Did you mean token?"),
        ({"text": '[repo."a/b"]\nmodle = "x"'}, "Did you mean model?"),
        ({"text": '[[members]]\ngithub = "a"\nrol = "admin"'}, "Did you mean role?"),
        ({"text": '[[members]]\ngithub = "a"\nhandle = "x"'}, "belongs at the top of the file"),
        ({"text": '[[members]]\ngithub = "a"\n[[members]]\ngithub = "A"'}, "2 entries have the login a"),
        ({"text": 'allowed_repos = ["widgets"]'}, "Write owner/name or owner/*"),
        ({"text": 'allowed_repos = ["acme/.."]'}, "Write owner/name or owner/*"),
        ({"text": 'allowed_orgs = ["*"]'}, "not a GitHub login"),
        ({"text": "model_price = {input = 1, ouput = 2}"}, "model_price.ouput. Did you mean output?"),
        ({"text": "model_price = {input = 1}"}, "model_price.output: Field required"),
        ({"text": "model_price = {input = nan, output = 2}"}, "model_price.input"),
        ({"text": "model_price = {input = 1, cached = 5, output = 2}"}, "Make it at most input"),
        ({"text": 'respond = "sometimes"'}, "'mention' or 'always'"),
        ({"text": "token = hunter2"}, "is not valid TOML"),
        ({"text": 'token = "hunter2 x"'}, "token: it holds a space"),
        ({"text": 'token = "hunter2"\ntoken_file = "t"'}, "both token and token_file"),
        ({"text": "[sandbox]\n[budget]\n[sandbox] # hunter2"}, "[sandbox] is given twice, again in line 3"),
        ({"text": '[repo."a/b"]\r\n[repo."a/b"]\r\n'}, 'the table [repo."a/b"] is given twice'),
        ({"text": "[repo.acme/widgets.sandbox]"}, 'needs quotation marks, as in [repo."acme/widgets"]'),
        ({"text": "sandbox.enabled = true\n[sandbox]"}, "the table [sandbox] is given twice"),
        ({"text": 'token = "a"\ntoken = "hunter2"'}, "the key token is given twice, again in line 2"),
        ({"text": 'admins = []\nadmins = [\n"hunter2",\n]\n'}, "whose value ends in line 4 is given twice"),
        ({"text": 'allowed_repos = ["a/widgets"]\n[repo."a/wigets"]'}, "Did you mean a/widgets?"),
        (
            {"text": 'allowed_repos = ["acme/*"]\n[repo."amce/*"]'},
            "is for amce/*, which is not in allowed_repos",
        ),
        ({"text": 'token_file = "missing"'}, "Cannot read"),
        ({"text": 'api_url = "https://me:hunter2@host"'}, "without a user, password"),
        ({"text": 'handle = "x"'.encode("utf-16")}, "Save it as UTF-8"),
        ({"dotenv": "A=1\n\nhunter2"}, "line 3: write NAME=value"),
        ({"dotenv": "GHCONV_COLOUR=1"}, "unknown setting GHCONV_COLOUR"),
        ({"GHCONV_ALLOWED_REPO": "a/b"}, "Did you mean GHCONV_ALLOWED_REPOS?"),
        ({"GHCONV_CONCURRENCY": "0"}, "In the environment: concurrency"),
        ({"GHCONV_SWEEP_INTERVAL": "nan"}, "sweep_interval"),
        ({"GHCONV_MEMBERS": "alice"}, "Write it as JSON"),
    ],
)
def test_a_wrong_setting_is_named_with_its_remedy(load, given, message):
    with pytest.raises(UsageError) as raised:
        load(**given)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('[repo."Acme/*"]', id="its owner's"),
        pytest.param('shares = ["other/lib"]\n[repo."other/lib"]', id="one that is shared"),
        pytest.param('[repo."acme/api"]\nshares = ["other/*"]\n[repo."other/lib"]', id="shared by a table"),
        pytest.param('review_inbox = "acme/inbox"\n[repo."acme/inbox"]', id="an inbox"),
    ],
)
def test_a_table_that_can_apply_is_taken(load, text):
    assert load(f'allowed_repos = ["acme/api"]\n{text}').repo


def test_variables_that_kubernetes_adds_for_a_service_are_let_be(load):
    assert load(GHCONV_SERVICE_HOST="10.0.0.1", GHCONV_PORT="tcp://10.0.0.1:80").concurrency == 8


@pytest.mark.parametrize("password", ["p@ssw0rd", "p/ssw0rd", "p%ssw0rd", "p%abssw0rd", "1/?ssw0rd"])
def test_a_database_password_that_is_not_escaped_is_refused_unseen(team, password):
    team.configure(database_url=f"postgresql://u:{password}@127.0.0.1:1/x", temporal_address="127.0.0.1:1")
    result = team.cli("status")
    assert (result.code, "%40" in result.err, "ssw0rd" in result.err) == (2, True, False)


@pytest.mark.parametrize("address", ["https://127.0.0.1:1", "127.0.0.1", "a b:1"])
def test_temporals_address_is_a_host_and_a_port(load, address):
    with pytest.raises(UsageError, match="a host and a port with no scheme"):
        load(GHCONV_TEMPORAL_ADDRESS=address)


def test_a_blank_certificate_path_is_unset(load):
    assert load(GHCONV_TEMPORAL_TLS_CA=" ").temporal_tls_ca is None


def test_a_repositorys_sandbox_table_adds_to_the_one_above_it_and_variables_keep_their_case(team):
    team.configure(
        Sandbox={"Enabled": True, "env": {"JAVA_HOME": "/opt/j", "npm_config_x": 1}, "mounts": ["~/tools/"]},
        repo={"acme/*": {"sandbox": {"seconds": 5}}},
    )
    os.environ |= {"GHCONV_SANDBOX__ENV__GOFLAGS": "-v", "GHCONV_SANDBOX__HOSTS": "A.internal, b.internal:81"}
    sandbox = load_settings().for_repo("acme/widgets").sandbox
    assert (sandbox.enabled, sandbox.seconds, sandbox.hosts) == (True, 5, ("a.internal", "b.internal:81"))
    assert sandbox.env == {"JAVA_HOME": "/opt/j", "npm_config_x": "1", "GOFLAGS": "-v"}
    assert [str(mount) for mount in sandbox.mounts] == [f"{os.environ['HOME']}/tools"]


@pytest.mark.parametrize(
    ("sandbox", "told"),
    [
        ({"enable": True}, "Did you mean enabled?"),
        ({"mounts": ["/"]}, "cannot be mounted"),
        ({"mounts": ["tools"]}, "whole path"),
        ({"hosts": ["https://pypi.internal/simple"]}, "no scheme"),
        ({"env": {"A B": "c"}}, "not the name of a variable"),
    ],
)
def test_a_wrong_sandbox_setting_is_named(team, sandbox, told):
    team.configure(sandbox=sandbox)
    result = team.cli("sweep")
    assert (result.code, told in result.err) == (2, True)
