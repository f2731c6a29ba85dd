#!/usr/bin/env bash
# Installs real servers and peers into .real/. What is already there is kept.
# Usage: install-real.sh PART...
set -euo pipefail
cd "$(dirname "$0")/.."
real=$PWD/.real
mkdir -p "$real"
python=${PYTHON:-python3}
export PIP_DISABLE_PIP_VERSION_CHECK=1

from_conda() {
  local prefix=$real/$1 conda
  shift
  [ "$(cat "$prefix/.ready" 2>/dev/null)" = "$*" ] && return
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "$* come from conda-forge. Install micromamba, mamba or conda first." >&2
    exit 1
  }
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.ready"
}

# Usage: from_debian PROGRAM APT_ARGUMENT...
from_debian() {
  command -v "$1" >/dev/null && return
  shift
  apt-get update -qq
  apt-get install -y -qq "$@" >/dev/null
}

# Takes one program out of a Debian package, without installing that.
# Usage: unpacked FOLDER PACKAGE PROGRAM
unpacked() {
  [ -x "$real/$1/$3" ] && return
  local work
  work=$(mktemp -d)
  (cd "$work" && { apt-get download -qq "$2" || { apt-get update -qq && apt-get download -qq "$2"; }; })
  dpkg-deb --extract "$work"/*.deb "$work/files"
  install -D "$(find "$work/files" -type f -path "*/bin/$3")" "$real/$1/$3"
  rm -rf "$work"
}

gitea() {
  from_conda gitea gitea=1.25
}

postgres() {
  from_conda postgres postgresql
}

cluster() {
  postgres
  from_conda temporal temporalio-cli
}

# For the documented nginx configuration, the completions and the App's page.
terminal() {
  from_conda terminal nginx zsh fish
  from_debian chromium chromium
}

# For the documented Caddy file and systemd unit. Debian's package systemd holds only the programs. It is
# systemd-sysv that would make it the machine's init, and the recommended packages that would bring services.
deploy() {
  from_conda caddy caddy
  from_debian systemd-analyze --no-install-recommends systemd
  sandbox
}

# The tests of `run` skip without it.
sandbox() {
  from_debian bwrap bubblewrap
}

# For sandbox.image. BusyBox is only unpacked, for the images that the tests build.
images() {
  sandbox
  from_debian skopeo --no-install-recommends skopeo
  from_debian umoci umoci
  unpacked busybox busybox-static busybox
}

# The oldest that the distribution has: 0.8 on Debian 12, and 0.9 on Ubuntu 24.04. The machine's own stays.
old_bubblewrap() {
  [ -x "$real/bubblewrap/bwrap" ] && return
  apt-get update -qq
  unpacked bubblewrap "bubblewrap=$(apt-cache madison bubblewrap | awk '{print $3}' | sort -V | head -1)" bwrap
}

# For `ghconv sandbox setup`: each package manager that it knows, and the packages that the tests' own
# registries serve. Debian's Java libraries are laid out as a Maven repository.
toolchains() {
  sandbox
  from_debian npm npm
  from_debian cargo cargo
  from_debian javac default-jdk-headless
  from_debian mvn maven
  [ -d /usr/share/maven-repo/org/apache/maven/surefire/surefire-junit4 ] || {
    apt-get update -qq
    apt-get install -y -qq junit4 libsurefire-java libmaven-{compiler,resources}-plugin-java >/dev/null
  }
  from_conda go go-nocgo
  from_conda maven --no-deps 'maven=3.9'
  [ -x "$real/python-tools/bin/poetry" ] || {
    "$python" -m venv "$real/python-tools"
    "$real/python-tools/bin/pip" install --quiet uv poetry
  }
  [ -d "$real/wheels" ] || "$real/python-tools/bin/pip" download --quiet --dest "$real/wheels" \
    pip pytest wheel setuptools setuptools-scm poetry-core uv
  [ -d "$real/tarballs" ] || {
    mkdir -p "$real/packing"
    npm pack --silent --pack-destination "$real/packing" pnpm@10 yarn@1 @yarnpkg/cli-dist@4 >/dev/null
    mv "$real/packing" "$real/tarballs"
  }
}

# The proxy serves the same server at a URL. It needs the first major version of the library.
mcp() {
  [ -x "$real/mcp/bin/mcp-proxy" ] && return
  "$python" -m venv "$real/mcp"
  "$real/mcp/bin/pip" install --quiet mcp==1.30.0 mcp-server-git==2026.10.10 mcp-proxy==0.12.0
}

model() {
  from_conda llama 'llama.cpp=*=cpu*'
  [ -f "$real/model.gguf" ] && return
  local work=$real/converting
  "$python" -m venv "$work"
  "$work/bin/pip" install --quiet gguf==0.19.0 numpy==2.4.6 huggingface-hub==2.8.0
  "$work/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --quiet --local-dir "$work/model" \
    config.json tokenizer.json tokenizer_config.json model.safetensors
  "$work/bin/python" scripts/smollm_to_gguf.py "$work/model" "$work/f16.gguf"
  "$real/llama/bin/llama-quantize" "$work/f16.gguf" "$work/q8.gguf" Q8_0 >"$work/quantize.log" 2>&1
  mv "$work/q8.gguf" "$real/model.gguf"
  rm -rf "$work"
}

# As a user installs it: from a built wheel, without the development tools.
ghconv() {
  "$python" -m venv "$real/ghconv"
  rm -rf "$real/wheel"
  "$real/ghconv/bin/pip" wheel --quiet --no-deps --wheel-dir "$real/wheel" .
  "$real/ghconv/bin/pip" install --quiet --constraint constraints.txt "$real"/wheel/*.whl
  "$real/ghconv/bin/pip" install --quiet --no-deps --force-reinstall "$real"/wheel/*.whl
}

peers() {
  from_conda peers gh
  [ -d "$real/probot/node_modules/probot" ] || npm install --silent --prefix "$real/probot" probot@14
}

for part in "$@"; do
  "$part"
done
