# shellcheck shell=sh disable=SC2154 # The request sets `unchanged`.
# The `file` action. The request defines `write_content`, and `validate`, which reads `draft`.
# Nothing but `validate` may print the content, which can be a Secret's.

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

attributes() { stat -c '%a %u:%g' -- "$1"; }

# put_file PATH MODE MODE_IF_NEW OWNER BACKUP WHY_VALIDATE_IS_SILENT KEEP_BACKUP
put_file() {
    path=$1 mode=$2 owner=$4 backup=$5 old='' draft='' workshop=''
    if [ -n "$7" ] && [ -e "$backup" ]; then backup=''; fi
    # Whoever made the link wants it to stay one.
    if [ -L "$path" ]; then path=$(readlink -f -- "$1") || fail "$1 is a link that leads nowhere"; fi
    folder=${path%/*}/
    [ -d "$folder" ] || fail "the folder $folder does not exist"
    if [ -e "$path" ]; then
        [ -f "$path" ] || fail "$path is not a regular file"
        old=$(attributes "$path") || exit 1
    fi
    : "${mode:=${old% *}}" "${mode:=$3}"

    trap 'rm -rf -- ${draft:+"$draft"} ${workshop:+"$workshop"}' EXIT
    trap 'exit 1' TERM
    workshop=$(make_workshop "$folder") && write_content >"$workshop/new" || exit 1
    [ -z "$old" ] || give_owner "${old#* }" "$workshop/new" || exit 1
    [ -z "$owner" ] || chown -- "$owner" "$workshop/new" || exit 1
    chmod -- "$mode" "$workshop/new" || exit 1
    if [ -n "$old" ]; then
        if cmp -s -- "$workshop/new" "$path" && [ "$(attributes "$workshop/new")" = "$old" ]; then
            exit "$unchanged"
        fi
        refuse_other_names
        choose_means "$workshop"
        copy_attributes "$workshop/new" "$mode"
        [ "$means" != none ] || refuse_file_in_use
    fi

    # Beside the old file, where relative includes lead to the same files. Hidden, so that a server which
    # includes the whole folder does not read it.
    draft=$(mktemp "$folder.rollgate.XXXXXX") && mv -f -- "$workshop/new" "$draft" || exit 1
    validate || fail "validate refused the new file with exit code $?, so $path is as it was$6"
    [ -z "$old" ] || [ -z "$backup" ] || (back_up) || exit 1
    if [ -n "$old" ] && [ "$means" = none ]; then rewrite_old_file; else install_as "$draft" "$path"; fi
}

# Prints a private folder in this one. There nobody can open a file while it has other rights than it is to have.
make_workshop() {
    # A default ACL may have withheld the right to enter it.
    made=$(mktemp -d "$1.rollgate.XXXXXX") && { [ -x "$made" ] || chmod u+x -- "$made"; } && printf %s "$made"
}

give_owner() { [ "$(stat -c %u:%g -- "$2")" = "$1" ] || chown -- "$1" "$2"; }

# Whether they are to change with it, as in a chroot, or to stay, as in a snapshot, only a person knows.
refuse_other_names() {
    names=$(stat -c %h -- "$path") || exit 1
    [ "$names" -le 1 ] || fail "$path has $names hard links, and the others would keep the old content: \
make them symbolic links, or copies"
}

back_up() {
    backup_workshop=$(make_workshop "${backup%/*}/") || exit 1
    trap 'rm -rf -- "$backup_workshop"' EXIT
    trap 'exit 1' TERM
    cp -p -- "$path" "$backup_workshop/old" || exit 1
    choose_means "$backup_workshop"
    copy_attributes "$backup_workshop/old" "${old% *}"
    [ "$means" != none ] || printf '%s lacks any ACL or extended attribute of %s: %s\n' "$backup" "$path" "$advice" >&2
    install_as "$backup_workshop/old" "$backup"
}

install_as() {
    [ ! -d "$2" ] || fail "$2 is a folder"
    flush "$1" && mv -f -- "$1" "$2" || exit 1
    # The file is in place by now, and a failure would say that it is not.
    flush "${2%/*}/" || :
}
