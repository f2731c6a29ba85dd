import pytest

from ghconv.domain.errors import UsageError
from ghconv.settings import load_settings


def test_each_source_beats_those_below_it(load):
    file = "concurrency = 1\nresend_after = 1\nsweep_interval = 1\nmax_comment_length = 1000"
    dotenv = "GHCONV_CONCURRENCY=2\nGHCONV_RESEND_AFTER=2\nGHCONV_SWEEP_INTERVAL=2"
    load(file, dotenv, GHCONV_CONCURRENCY="3", GHCONV_RESEND_AFTER="3")
    settings = load_settings(concurrency=4)
    assert settings.concurrency == 4
    assert settings.resend_after == 3
    assert settings.sweep_interval == 2
    assert settings.max_comment_length == 1000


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
    assert settings.handle == "helper"
    assert settings.allowed_repos == ("acme/widgets",)
    assert settings.respond == "always"
    assert settings.token.reveal() == "abc$HOME"
    assert settings.admins == ("a", "b")


def test_a_price_can_come_from_the_environment(load):
    price = load(GHCONV_MODEL_PRICE__INPUT="0.5", GHCONV_MODEL_PRICE__OUTPUT="2").model_price
    assert price.input == 0.5
    assert price.cached is None
    assert price.output == 2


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
        ({"text": "sandbox.enable = true"}, "Did you mean enabled?"),
        ({"text": 'sandbox.mounts = ["/"]'}, "cannot be mounted"),
        ({"text": 'sandbox.mounts = ["tools"]'}, "whole path"),
        ({"text": 'sandbox.hosts = ["https://pypi.internal/simple"]'}, "no scheme"),
        ({"text": 'sandbox.env = {"A B" = "c"}'}, "not the name of a variable"),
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


def test_variables_that_kubernetes_adds_for_a_service_are_let_be(load):
    assert load(GHCONV_SERVICE_HOST="10.0.0.1", GHCONV_PORT="tcp://10.0.0.1:80").concurrency == 8


@pytest.mark.parametrize("address", ["https://127.0.0.1:1", "127.0.0.1", "a b:1"])
def test_temporals_address_is_a_host_and_a_port(load, address):
    with pytest.raises(UsageError, match="a host and a port with no scheme"):
        load(GHCONV_TEMPORAL_ADDRESS=address)


def test_a_blank_certificate_path_is_unset(load):
    assert load(GHCONV_TEMPORAL_TLS_CA=" ").temporal_tls_ca is None
