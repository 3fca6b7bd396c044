# shellcheck shell=sh disable=SC2154 # journal.sh and step.sh come first, and set the variables.
# Steps that run here for other hosts take turns, whichever operation sends them.
#
# A ticket is a numbered link to a step's entry, so it lasts exactly as long as the step: no lock can go stale.
# The wait comes before the key is claimed, so a step that waits can still be closed.

# await_turn TIMEOUT. Fails if another copy claims or closes the key meanwhile.
await_turn() {
    [ -n "$subject" ] || return 0
    turns=$folder/turns
    [ -d "$turns" ] || (umask 077 && mkdir -p "$turns") || return 1
    take_ticket || return 1
    for other in "$turns"/*; do
        [ "${other##*/}" -lt "$ticket" ] || continue
        while running "$other"; do
            [ ! -e "$entry" ] || return 1
            # Ends this copy when nobody listens any more.
            printf . || exit
            sleep 0.05
        done
        rm -f "$other"
    done
    write_claim "$1"
}

# A ticket is good only if it is the highest once it is in place, since a lower number may have been used before.
take_ticket() {
    while :; do
        find_highest
        ticket=$((highest + 1))
        if ln "$draft" "$turns/$ticket" 2>/dev/null; then
            find_highest
            [ "$highest" != "$ticket" ] || return 0
            rm -f "$turns/$ticket"
        else
            find_highest
            [ "$highest" -ge "$ticket" ] || return 1
        fi
    done
}

find_highest() {
    highest=0
    for other in "$turns"/[0-9]*; do
        if [ "$other" != "$turns/[0-9]*" ] && [ "${other##*/}" -gt "$highest" ]; then highest=${other##*/}; fi
    done
}
