# shellcheck shell=sh
# Makes NAME.crt and NAME.key for each certificate of like_curl.rs, in the current folder.
set -eu
here=subjectAltName=IP:127.0.0.1,DNS:localhost
authority=basicConstraints=critical,CA:TRUE
past='-not_before 20200101000000Z -not_after 20200102000000Z'
: >empty

# NAME COMMON_NAME OPTION...
issue() {
    name=$1 common=$2
    shift 2
    [ -f "$name.key" ] || openssl ecparam -genkey -name prime256v1 -out "$name.key"
    openssl req -x509 -config empty -key "$name.key" -subj "/O=$name/CN=$common" -out "$name.crt" "$@"
}
# ISSUER NAME COMMON_NAME OPTION...
under() {
    issuer=$1
    shift
    issue "$@" -CA "$issuer.crt" -CAkey "$issuer.key"
}

openssl genrsa -traditional -out rsa.key 2048
openssl ecparam -genkey -name secp521r1 -out p521.key
openssl genpkey -algorithm ed25519 -out ed25519.key
for name in self rsa p521 ed25519; do issue "$name" any -addext $authority -addext $here; done
issue bare localhost -addext $authority
issue bare-ip 127.0.0.1 -addext $authority
issue v1 localhost -x509v1
issue elsewhere localhost -addext $authority -addext subjectAltName=DNS:elsewhere
issue ip-as-dns any -addext $authority -addext subjectAltName=DNS:127.0.0.1
issue star '*' -addext $authority
# shellcheck disable=SC2086
issue expired any -addext $authority -addext $here $past
issue early any -addext $here -not_before 20900101000000Z -not_after 20900102000000Z
issue client-only any -addext $here -addext extendedKeyUsage=clientAuth
issue odd any -addext $here -addext 1.2.3.4=critical,DER:0500

issue ca ca -addext $authority
under ca leaf any -addext $here
under ca leaf-v1 localhost -x509v1
under ca leaf-bare localhost -addext basicConstraints=CA:FALSE
under ca leaf-ca any -addext $authority -addext $here
# shellcheck disable=SC2086
under ca leaf-expired any -addext $here $past
under ca middle middle -addext $authority,pathlen:0
under middle deep any -addext $here
under middle deep-v1 localhost -x509v1
under middle lower lower -addext $authority
under lower too-deep localhost -x509v1
under leaf by-leaf any -addext $here
under leaf-v1 by-leaf-v1 localhost -x509v1
under expired by-expired any -addext $here
under v1 by-v1 localhost -x509v1
under p521 by-p521 any -addext $here
under rsa by-sha1 any -addext $here -sha1
under ca fenced fenced -addext $authority -addext 'nameConstraints=permitted;DNS:example'
under fenced beyond any -addext $here
under fenced beyond-bare localhost.localdomain -x509v1
under ca fenced-here fenced -addext $authority -addext 'nameConstraints=critical,permitted;DNS:localhost'
under fenced-here within any -addext subjectAltName=DNS:localhost

# The same names as others have, with keys of their own.
mkdir twin
(cd twin && : >empty && issue ca ca -addext $authority && issue self any -addext $authority -addext $here)
cp twin/ca.crt twin-ca.crt
cp twin/self.crt twin-self.crt
