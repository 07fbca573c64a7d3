#!/usr/bin/env bash
# Makes FOLDER/root/usr/bin/python: an aarch64 Python under qemu, with this checkout cross-built into it.
# It needs Debian 12 on x86-64, and installs nothing outside FOLDER.
set -euo pipefail
for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    if ! command -v $tool >/dev/null; then
        echo "$tool is missing: apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" >&2
        exit 1
    fi
done
mkdir -p "$1"
arm=$(realpath "$1")
root=$arm/root

if [ ! -e "$root/unpacked" ]; then
    mkdir -p "$arm"/apt/{lists,archives}/partial "$root/proc"
    touch "$arm/apt/status"
    # A state of its own makes apt fetch every dependency, and leaves this machine's packages alone.
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$arm/apt" -o Dir::State::status="$arm/apt/status" -o Dir::Cache="$arm/apt")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3.11 libpython3.11-dev libstdc++6
    for package in "$arm"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    # ONNX Runtime crashes on import if it finds the x86 processor here.
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf 'processor\t: %d\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
    done >"$root/proc/cpuinfo"
    touch "$root/unpacked"
fi

.venv/bin/uv --quiet pip install --python .venv/bin/python --target "$arm/site" --compile-bytecode \
    --python-version 3.11 --python-platform aarch64-manylinux_2_28 --constraints requirements.lock \
    --requirements pyproject.toml --extra cpu --extra analysis \
    pytest networkx opencv-python-headless scikit-fuzzy scikit-learn
.venv/bin/uv --quiet pip install --python .venv/bin/python --target "$arm/site" --no-deps \
    --constraints requirements.lock pyfuzzylite

# setuptools never removes a module that has left the source. The compiled kernels can stay.
rm -rf "$arm/lib/sfumato" "$arm/lib/sfumato_plugins"
_PYTHON_HOST_PLATFORM=linux-aarch64 CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-I$root/usr/include/python3.11 -idirafter $root/usr/include" \
    .venv/bin/python setup.py --quiet egg_info --egg-base "$arm/site" \
    build --build-base "$arm" --build-lib "$arm/lib"

# With -0 this script is sys.executable, so the tests' own subprocesses run under qemu too.
cat >"$root/usr/bin/python" <<EOF
#!/bin/sh
export PYTHONPATH="\${PYTHONPATH:+\$PYTHONPATH:}$arm/lib:$arm/site"
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "$root/usr/bin/python" "$root/usr/bin/python3.11" "\$@"
EOF
chmod +x "$root/usr/bin/python"
