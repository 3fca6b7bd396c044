# shellcheck shell=sh disable=SC2154 # journal.sh comes first, and sets the variables.
# Creates the journal and raises its epoch.

open_journal() {
    for tool in cat ln mkdir mkfifo rm sleep sync tail; do
        command -v "$tool" >/dev/null || answer lacks "$tool"
    done
    sleep 0.001 || answer lacks a sleep that takes fractions

    umask 077
    [ -d "$journal" ] || mkdir -p "$journal" || answer storage
    # shellcheck disable=SC3067 # dash, bash and BusyBox all have -O.
    if [ ! -O "$journal" ]; then
        printf '%s belongs to another user\n' "$journal"
        answer storage
    fi
    read_id
    [ -n "$journal_id" ] || create_id

    refuse_old_epoch
    [ -d "$entries" ] || mkdir -p "$entries" || answer storage
    # Even if the epoch was there already: whoever made it may not have got this far.
    flush "$journal" "$state_dir" || answer storage
    refuse_old_epoch

    each_earlier_epoch refuse_busy
    each_earlier_epoch rm -rf
    answer ready "$journal_id" "$boot"
}

# Of several that try at once, the first link wins.
create_id() {
    read -r random </proc/sys/kernel/random/uuid &&
        printf '1 %s\n' "$random" >"$journal/$scratch" &&
        flush "$journal/$scratch" &&
        ln "$journal/$scratch" "$journal/id"
    rm -f "$journal/$scratch"
    read_id
    [ -n "$journal_id" ] || answer storage
}

each_earlier_epoch() {
    for earlier in "$journal"/epoch.*; do
        if [ -d "$earlier" ] && [ "${earlier##*.}" -lt "$epoch" ]; then "$@" "$earlier"; fi
    done
}

refuse_busy() {
    for entry in "$1"/step.*; do
        if running "$entry"; then answer busy; fi
    done
}
