#!/bin/sh
# Makes a throwaway CA and a certificate from it, good for 30 days.
#
#   make-certs.sh FOLDER NAME
#
# NAME is the DNS name or IP address that machines dial. FOLDER gets ca.pem, relay.pem and relay.key.
set -eu

[ $# -eq 2 ] || { echo "usage: $0 FOLDER NAME" >&2; exit 2; }
case $2 in
  '' | *[!A-Za-z0-9.:-]*) echo "$2 is not a DNS name or an IP address." >&2; exit 2 ;;
  *:*) name="IP:$2" ;;
  *[!0-9.]*) name="DNS:$2" ;;
  *) name="IP:$2" ;;
esac

umask 077
mkdir -p "$1"
cd "$1"
[ ! -e relay.key ] || { echo "$1 already holds a key. Choose an empty folder." >&2; exit 1; }

# The CA's key is deleted, so a machine that trusts ca.pem trusts this one certificate and no other.
trap 'rm -f ca.key relay.csr relay.ext' EXIT
for key in ca.key relay.key; do
  openssl ecparam -genkey -noout -name prime256v1 -out "$key"
done
openssl req -x509 -new -key ca.key -sha256 -days 30 -subj "/CN=tieline example CA" -out ca.pem
openssl req -new -key relay.key -subj "/CN=tieline relay" -out relay.csr
printf 'subjectAltName=%s\nextendedKeyUsage=serverAuth\n' "$name" > relay.ext
openssl x509 -req -in relay.csr -CA ca.pem -CAkey ca.key -set_serial 1 -sha256 -days 30 \
  -extfile relay.ext -out relay.pem
