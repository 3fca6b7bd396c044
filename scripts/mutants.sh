#!/usr/bin/env bash
# Removes each protection in turn, in a copy of the source, and fails unless the tests notice.
# Each patch in tests/mutants names, on its first line, the tests that must fail and the words that they must say.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
copy=$target/mutants
patches=("$@")
[ $# -gt 0 ] || patches=(tests/mutants/*.patch)

# Another version keeps the mutants' build products apart from the real ones, while dependencies are shared.
mkdir -p "$copy"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents --preserve=timestamps -t "$copy"
find "$copy/src" -type f -exec touch {} +
sed -i '0,/^version = .*/s//version = "0.0.0-mutant"/' "$copy/Cargo.toml" "$copy/tests/lab/Cargo.toml"

survivors=0
for patch in "${patches[@]}"; do
    name=$(basename "$patch" .patch)
    IFS='|' read -r filter words <"$patch"
    patch --silent --no-backup-if-mismatch -p1 -d "$copy" <"$patch"
    if (cd "$copy" && CARGO_TARGET_DIR=$target SEEDS=20000 "${CARGO:-cargo}" test --offline -p rollgate --lib -- --include-ignored "$filter") \
        >"$copy/$name.log" 2>&1 || ! caught=$(grep -m1 -E "$words" "$copy/$name.log"); then
        echo "SURVIVED $name: see $copy/$name.log"
        survivors=$((survivors + 1))
    else
        echo "caught   $name: $caught"
    fi
    patch --silent --no-backup-if-mismatch -R -p1 -d "$copy" <"$patch"
done
[ "$survivors" -eq 0 ]
