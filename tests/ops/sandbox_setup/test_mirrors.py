"""This machine's mirrors are carried over by their addresses, and its credentials never are."""

import pytest

from ghconv.ops.sandbox_setup.mirrors import address
from tests.support.machines import MANIFESTS

SECRET = "hunter2"
URL = "https://mirror.internal:8443/all"
WITH_LOGIN = URL.replace("//", f"//me:{SECRET}@")
MAVEN = f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <servers><server><id>ours</id><password>{SECRET}</password></server></servers>
  <mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{WITH_LOGIN}</url></mirror></mirrors>
</settings>"""
CARGO = f"""source.crates-io.replace-with = "ours"
registries.ours = {{ index = "sparse+{WITH_LOGIN}", token = "{SECRET}" }}"""
NODE = "~/.nvm/versions/node/v22.1.0"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://Mirror.test/simple/", "https://mirror.test/simple/"),
        ("http://[::1]:81/npm/@acme", "http://[::1]:81/npm/@acme"),
        ("https://m.test/artifactory/api/pypi/team-python3-virtual/simple", None),
        ("https://me:secret@m.test/a", "https://m.test/a"),
        ("https://secret@m.test/a", "https://m.test/a"),
        ("https://me:s@c/r#e?t@m.test/a", "https://m.test/a"),
        ("https://m.test/a?token=secret", "https://m.test/a"),
        ("https://m.test/a/0123456789abcdef/simple", "https://m.test/a"),
        ("https://m.test/kQzRmWpXaLbTnVyd/simple", "https://m.test"),
        ("https://m.test/aB3-xYz_Q9w-Er7tY_u1/simple", "https://m.test"),
        ("https://m.test/${TOKEN}/simple", "https://m.test"),
    ],
)
def test_an_address_loses_whatever_could_be_a_credential(given, kept):
    assert address(given).url == (kept or given)


@pytest.mark.parametrize("given", ["", "file:///srv/wheels", "/srv/wheels", "https://a b/", "https://$HOST/"])
def test_what_is_no_web_address(given):
    assert address(given) is None


@pytest.mark.parametrize(
    ("manager", "place", "text", "carried"),
    [
        ("pip", "~/.config/pip/pip.conf", f"[global]\nindex-url = {WITH_LOGIN}", "PIP_INDEX_URL"),
        ("pip", "/etc/pip.conf", f"\ufeff[install]\r\nindex_url = {WITH_LOGIN}\r\n", "PIP_INDEX_URL"),
        ("pip", "PIP_EXTRA_INDEX_URL", WITH_LOGIN, "PIP_EXTRA_INDEX_URL"),
        (
            "uv",
            "~/.config/uv/uv.toml",
            f'[[index]]\nurl = "{WITH_LOGIN}"\ndefault = true',
            "UV_DEFAULT_INDEX",
        ),
        ("uv", "UV_INDEX", f"ours={WITH_LOGIN}", "UV_INDEX"),
        ("uv", "PIP_INDEX_URL", WITH_LOGIN, "UV_DEFAULT_INDEX"),
        ("npm", "~/.npmrc", f"registry={WITH_LOGIN}\r\n//m/:_authToken={SECRET}\r\n", "NPM_CONFIG_REGISTRY"),
        ("npm", "~/.npmrc", f"@acme:registry={WITH_LOGIN}\n_auth={SECRET}", "~/.npmrc"),
        ("npm", f"{NODE}/etc/npmrc", f"registry={WITH_LOGIN}", "NPM_CONFIG_REGISTRY"),
        ("pnpm", "npm_config_registry", WITH_LOGIN, "PNPM_CONFIG_REGISTRY"),
        ("yarn", "~/.yarnrc", f'registry "{WITH_LOGIN}"', "YARN_REGISTRY"),
        ("berry", "~/.yarnrc.yml", f'npmRegistryServer: "{WITH_LOGIN}"', "YARN_NPM_REGISTRY_SERVER"),
        ("cargo", "~/.cargo/config.toml", CARGO, "~/.cargo/config.toml"),
        ("go", "GOPROXY", WITH_LOGIN, "GOPROXY"),
        ("maven", "~/.m2/settings.xml", MAVEN, "~/.m2/settings.xml"),
        ("maven", "/opt/maven/conf/settings.xml", MAVEN, "~/.m2/settings.xml"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mirror_is_carried_over_without_its_password(machine, manager, place, text, carried):
    machine.install_all()
    if "/" in place:
        machine.write(place, text)
    else:
        machine.variables[place] = text
    proposal, notes = machine.proposal(MANIFESTS[manager]), machine.notes(MANIFESTS[manager])
    if carried.startswith("~"):
        (step,) = (line for line in proposal.setup.splitlines() if f"> {carried}" in line)
        assert URL in step
    else:
        assert proposal.env[carried] == URL
    assert proposal.hosts == ("mirror.internal:8443",)
    assert "credential, which is left out" in notes
    assert SECRET not in repr(proposal) + notes + machine.shows(proposal)


def test_a_public_mirror_needs_no_entry_in_hosts(machine):
    machine.python()
    machine.variables["PIP_INDEX_URL"] = "https://mirror.test/simple"
    assert machine.proposal(MANIFESTS["pip"]).hosts == ()


def test_a_host_that_only_the_repository_names_is_not_listed(machine):
    machine.install_all()
    files = {"package.json": "{}", ".npmrc": f"registry={URL}", "requirements.txt": f"--index-url {URL}"}
    assert machine.proposal(files).hosts == ()


@pytest.mark.parametrize("prefix", [None, "~", "~/.local", "~/.cargo", "/opt"], ids=str)
def test_no_file_with_a_credential_is_mounted_wherever_the_toolchains_are(machine, prefix):
    for install in (machine.python, machine.node, machine.rust):
        install(*filter(None, [prefix]))
    machine.go()
    machine.java()
    machine.maven()
    if prefix:
        machine.go(prefix)
        machine.variables["PATH"] = str(machine.path(f"{prefix}/bin"))
        machine.write(f"{prefix}/bin/my-script", SECRET)
        machine.write(f"{prefix}/lib/my-app/token", SECRET)
        machine.write(f"{prefix}/src/my-app/.env", SECRET)
        machine.write(f"{prefix}/lib/node_modules/npm/package.json", '{"name": "npm", "version": "10.0.0"}')
        machine.says(f"{prefix}/lib/node_modules/npm/bin/npm-cli.js")
        machine.path(f"{prefix}/bin/npm").unlink()
        machine.path(f"{prefix}/bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
    for name in (
        *("~/.netrc", "~/.npmrc", "~/.pypirc", "~/.git-credentials", "~/.config/pypoetry/auth.toml"),
        *(
            "~/.cargo/credentials",
            "~/.cargo/credentials.toml",
            "~/.local/share/uv/credentials",
        ),
        *("~/.m2/settings.xml", "~/.m2/settings-security.xml", "/opt/maven/conf/settings.xml"),
        *(f"{NODE}/etc/npmrc", "~/.pyenv/versions/3.12.3/pip.conf", "~/.config/go/env"),
    ):
        machine.write(name, SECRET)
    machine.variables |= dict.fromkeys(["NPM_TOKEN", "CARGO_REGISTRY_TOKEN", "UV_INDEX_A_PASSWORD"], SECRET)
    machine.variables["https_proxy"] = WITH_LOGIN
    for files in MANIFESTS.values():
        proposal = machine.proposal(files)
        assert proposal.mounts
        assert SECRET not in repr(proposal) + machine.shows(proposal)


@pytest.mark.parametrize(
    ("manager", "ours", "theirs"),
    [
        ("pip", "PIP_CERT", "REQUESTS_CA_BUNDLE"),
        ("npm", "npm_config_cafile", "NODE_EXTRA_CA_CERTS"),
        ("cargo", "SSL_CERT_FILE", "CARGO_HTTP_CAINFO"),
        ("go", "SSL_CERT_FILE", "SSL_CERT_FILE"),
    ],
)
def test_certificates_are_mounted_unless_their_file_holds_a_key(machine, manager, ours, theirs):
    machine.install_all()
    file = machine.variables[ours] = str(machine.write("~/ours.pem", "CERTIFICATE"))
    proposal = machine.proposal(MANIFESTS[manager])
    assert proposal.env[theirs] == file
    assert file in proposal.mounts
    machine.write("~/ours.pem", "CERTIFICATE\nPRIVATE KEY")
    assert file not in repr(machine.proposal(MANIFESTS[manager]))
    assert "holds a private key" in machine.notes(MANIFESTS[manager])
