import pytest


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
    assert widgets.instructions == "widgets"
    assert widgets.respond == "always"
    assert widgets.model_key.reveal() == "for-one"
    assert gadgets.instructions == "acme"
    assert other.instructions == "all"
    assert other.respond == "mention"
    assert other.model_key is None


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
    assert (settings.model_price.output if settings.model_price else None) == price
    assert settings.context_tokens == window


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


def test_a_repositorys_sandbox_table_adds_to_the_one_above_it_and_variables_keep_their_case(load, home):
    text = """
        [Sandbox]
        Enabled = true
        env = {JAVA_HOME = "/opt/j", npm_config_x = 1}
        mounts = ["~/tools/"]
        [repo."acme/*".sandbox]
        seconds = 5
    """
    settings = load(
        text, GHCONV_SANDBOX__ENV__GOFLAGS="-v", GHCONV_SANDBOX__HOSTS="A.internal, b.internal:81"
    )
    sandbox = settings.for_repo("acme/widgets").sandbox
    assert sandbox.enabled
    assert sandbox.seconds == 5
    assert sandbox.hosts == ("a.internal", "b.internal:81")
    assert sandbox.env == {"JAVA_HOME": "/opt/j", "npm_config_x": "1", "GOFLAGS": "-v"}
    assert sandbox.mounts == (home / "tools",)
