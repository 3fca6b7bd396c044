# shellcheck shell=sh disable=SC2154 # journal.sh comes first, and sets the variables.
# What a host remembers beyond any one hold. docs/hosts.md shows the layout.
#
# A mark is linked into place whole and never changed. Of a Procedure's notes the highest version counts, so a
# request that comes late undoes nothing.

# find_marks PROCEDURE
find_marks() {
    marks=$state_dir/marks
    notes=$marks/notes/$1
    umask 077
    # Behind a folder that cannot be entered, a mark would look absent.
    nearest=$notes
    while [ -n "$nearest" ] && [ ! -e "$nearest" ]; do nearest=${nearest%/*}; done
    if [ ! -d "$nearest/" ] || [ ! -x "$nearest/" ]; then
        printf '%s cannot be read\n' "$nearest"
        answer storage
    fi
}

# put_mark FOLDER NAME TEXT. The first to write it wins.
put_mark() {
    if [ ! -e "$1/$2" ]; then
        mkdir -p "$1" &&
            printf '1 %s\n' "$3" >"$marks/$scratch" &&
            flush "$marks/$scratch" &&
            { ln "$marks/$scratch" "$1/$2" || [ -e "$1/$2" ]; }
        linked=$?
        rm -f "$marks/$scratch"
        [ $linked = 0 ] || answer storage
    fi
    flush "$1" "${1%/*}" "$marks" "$state_dir" || answer storage
}

# put_notes VERSION TEXT
put_notes() {
    refuse_old_epoch
    put_mark "$notes" "$1" "$2"
    set -- "$notes"/*
    while [ $# -gt 1 ]; do
        rm -f "$1"
        shift
    done
}

send_marks() {
    # The newest may be replaced between the listing and the reading.
    for _ in 1 2 3; do
        for newest in "$notes"/*; do :; done
        [ "$newest" != "$notes/*" ] || break
        if send_mark notes "$newest"; then newest=''; break; fi
    done
    [ -z "$newest" ] || [ "$newest" = "$notes/*" ] || answer storage
    for name in joined bootstrap; do
        [ ! -e "$marks/$name" ] || send_mark $name "$marks/$name" || answer storage
    done
    answer marks
}

send_mark() {
    read -r format text <"$2" || return 1
    if [ "$format" != 1 ] || [ -z "$text" ]; then answer format "$format"; fi
    say "$1"
    printf %s "$text"
}
