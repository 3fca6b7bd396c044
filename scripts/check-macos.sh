#!/bin/sh
# Type-checks the command line for macOS, with a toolchain from conda-forge that goes into .lab/macos.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.lab/macos
target=aarch64-apple-darwin

# A standard library fits only the compiler of its own version. The machine has a C compiler already.
set -- --no-deps rust=1.96.0 rust-std-x86_64-unknown-linux-gnu=1.96.0 "rust-std-$target=1.96.0"
if [ "$(cat "$tools/.installed" 2>/dev/null)" != "$tools $*" ]; then
    rm -rf "$tools"
    "$root/scripts/conda.sh" "$tools" "$@"
    echo "$tools $*" >"$tools/.installed"
fi

cd "$root"
# ring and SQLite would compile C, which needs the headers of macOS. A check links nothing, so it can do without.
export CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true
export RUSTC="$tools/bin/rustc" CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
"$tools/bin/cargo" check --locked --package rollgate --target "$target" --target-dir "$tools/target"
