# shellcheck shell=sh

# flush PATH... Without -d, the sync of uutils flushes every disk, whatever it is given.
flush() {
    complaint=$(sync -d "$@" 2>&1) && return
    # Before coreutils 8.24, sync has no -d, and ignores its operands: only then does this succeed.
    sync /dev/null/none 2>/dev/null && return
    printf '%s\n' "$complaint" >&2
    return 1
}
