#!/bin/sh
# Lays out all the files of the container image: the binary, the C libraries that it links, the CAs and tzdata.
# Usage: image-root.sh BINARY FOLDER
set -eu
binary=$1 root=$2
umask 022

install -D --strip "$binary" "$root/rollgate"
ldd "$binary" | grep -o '/[^ ]*' | while read -r library; do
    install -D "$library" "$root$library"
done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
mkdir -p "$root/usr/share"
cp -R /usr/share/zoneinfo "$root/usr/share"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
