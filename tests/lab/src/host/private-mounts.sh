# shellcheck shell=sh
# Starts the script that root runs, in the host's folder and a new mount namespace, before sshd.
# As root, sshd wants an account named sshd and /var/empty, and the journal goes to /var/lib. Each host gets
# its own accounts and its own /var, so that the real machine's stay as they are.
set -eu
mkdir -p var/empty var/lib var/tmp
chmod 755 var var/empty var/lib
chmod 1777 var/tmp
ln -sfn /run var/run
mount --bind var /var
mount --bind passwd /etc/passwd
