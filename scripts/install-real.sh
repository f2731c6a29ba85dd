#!/usr/bin/env bash
# Installs what `make test-real` runs, into one folder. What is already there is kept.
set -euo pipefail
mkdir -p "$1"
real=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
export PIP_DISABLE_PIP_VERSION_CHECK=1

servers=(gitea=1.25 'llama.cpp=*=cpu*')
if [ "$(cat "$real/servers/.ready" 2>/dev/null)" != "${servers[*]}" ]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "The servers come from conda-forge. Install micromamba, mamba or conda first." >&2
    exit 1
  }
  rm -rf "$real/servers"
  "$conda" create --yes --quiet --prefix "$real/servers" --override-channels --channel conda-forge "${servers[@]}"
  echo "${servers[*]}" >"$real/servers/.ready"
fi

if [ ! -f "$real/model.gguf" ]; then
  work=$real/converting
  "$python" -m venv "$work"
  "$work/bin/pip" install --quiet gguf==0.19.0 numpy==2.4.6 huggingface-hub==2.8.0
  "$work/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --quiet --local-dir "$work/model" \
    config.json tokenizer.json tokenizer_config.json model.safetensors
  "$work/bin/python" scripts/smollm_to_gguf.py "$work/model" "$work/f16.gguf"
  "$real/servers/bin/llama-quantize" "$work/f16.gguf" "$work/q8.gguf" Q8_0 >"$work/quantize.log" 2>&1
  mv "$work/q8.gguf" "$real/model.gguf"
  rm -rf "$work"
fi

# ghconv as a user installs it: from a built wheel, without the development tools.
"$python" -m venv "$real/ghconv"
"$real/ghconv/bin/pip" install --quiet --constraint constraints.txt .
