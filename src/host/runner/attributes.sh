# shellcheck shell=sh disable=SC2154 # file.sh sets the variables.
# Keeps what the file at `path` has besides content, mode and owner: its ACL, its SELinux label, its capabilities
# and its other extended attributes.

advice='install getfattr and setfattr, or the cp of GNU'

# choose_means FOLDER. Sets `means` to what can give a new file there exactly the old one's attributes.
choose_means() {
    means=none
    case $(cp --version 2>/dev/null) in
    *'GNU coreutils'*) means='cp' ;;
    # It adds attributes and removes none, so the new file would keep what it has inherited.
    *uutils* | cp\ [0-9]* | */cp\ [0-9]*) has_default_acl "$1" || means='cp' ;;
    esac
    if [ $means = none ] && command -v getfattr >/dev/null && command -v setfattr >/dev/null; then
        means=setfattr
    fi
}

# Only a default ACL overrides the umask.
has_default_acl() { (umask 777 && : >"$1/probe") && [ "$(stat -c %a -- "$1/probe")" != 0 ]; }

# copy_attributes FILE MODE. It comes last, since a write or a new owner takes capabilities away.
copy_attributes() {
    # Some attributes can be set only on a writable file.
    chmod u+w -- "$1" && case $means in
    cp) cp --attributes-only --preserve=mode,xattr -- "$path" "$1" ;;
    setfattr) set_each_attribute "$1" ;;
    esac && copy_label "$1" && chmod -- "$2" "$1" && return
    fail "the ACL, label or extended attributes of $path cannot be kept, so it is as it was"
}

set_each_attribute() {
    setfattr -x system.posix_acl_access -- "$1" 2>/dev/null
    listing=$(getfattr --absolute-names -d -m - -e hex -- "$path") || return 1
    printf '%s\n' "$listing" | while IFS='=' read -r name value; do
        # The kernel works out the last two from the content.
        case $name in '' | '#'* | security.evm | security.ima) continue ;; esac
        setfattr -n "$name" -v "$value" -- "$1" || exit 1
    done
}

# Not every cp counts the label among the extended attributes.
copy_label() {
    [ -e /sys/fs/selinux/enforce ] && [ "$means" != none ] || return 0
    label=$(stat -c %C -- "$path" 2>/dev/null) || return 0
    [ "$(stat -c %C -- "$1")" = "$label" ] || chcon -- "$label" "$1"
}

# Without means, attributes can be neither seen nor copied, but they stay with the old file. So that is rewritten
# while the draft stands in for it, and whoever opens the path always finds one whole content.
rewrite_old_file() {
    # A file system without hard links has no attributes either.
    ln -- "$path" "$workshop/old" 2>/dev/null || { install_as "$draft" "$path" && return; }
    wanted=$(attributes "$draft") || exit 1
    install_as "$draft" "$path"
    if ! { chmod 600 -- "$workshop/old" && write_content >"$workshop/old" &&
        give_owner "${wanted#* }" "$workshop/old" && chmod -- "$mode" "$workshop/old"; }; then
        fail "$path has its new content, but has lost any ACL or extended attribute"
    fi
    install_as "$workshop/old" "$path"
}

# A rewrite would take a program's capabilities away, and change a file under whoever is reading it.
refuse_file_in_use() {
    IFS= read -r start <"$path"
    case $start in "$(printf '\177ELF')"*) fail "$path is a program, whose capabilities cannot be kept: $advice" ;; esac
    for descriptor in /proc/[0-9]*/fd/*; do
        # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef.
        if [ "$descriptor" -ef "$path" ]; then
            fail "$path is open as $descriptor, so any ACL or extended attribute cannot be kept: $advice"
        fi
    done
}
