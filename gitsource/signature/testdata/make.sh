#!/bin/sh
# Makes the PGP files in this folder with git and gpg. The private keys are thrown away.
set -eu
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
export GNUPGHOME="$work/gpg" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
trap 'gpgconf --kill gpg-agent; rm -rf "$work"' EXIT
mkdir -m 700 "$GNUPGHOME"
git init -q "$work/repo"
cd "$work/repo"
git config user.name Test
git config user.email test@example.com

at() { echo "faked-system-time $1!" >"$GNUPGHOME/gpg.conf"; }
g() { gpg --batch --quiet --pinentry-mode loopback --passphrase '' "$@"; }
id() { g --with-colons --list-keys "$1@example.com" | awk -F: '$1 == "fpr" { print $10; exit }'; }
key() { g --quick-generate-key "$1@example.com" "$2" "$3" "$4"; }
public() { g --armor --export "$1@example.com" >"$out/$2.asc"; }
commit() {
	git commit -q --allow-empty -S"$1@example.com" -m "Signed by $1"
	git cat-file commit HEAD >"$out/$2.commit"
}

at 20240101T000000
key ed25519 ed25519 sign never
key rsa rsa3072 sign never
key subkey ed25519 cert never
g --quick-add-key "$(id subkey)" ed25519 sign never
key yearly ed25519 sign 1y
key revoked ed25519 sign never
at 20240201T000000
for name in ed25519 rsa subkey yearly revoked; do
	public $name $name
	commit $name $name
done
g --export ed25519@example.com >"$out/ed25519.gpg"
g --armor --export ed25519@example.com rsa@example.com >"$out/two.asc"
git tag -u ed25519@example.com -m Release v1
git cat-file tag v1 >"$out/v1.tag"
echo "digest-algo SHA1" >>"$GNUPGHOME/gpg.conf"
commit rsa sha1

at 20240301T000000
g --quick-set-expire "$(id yearly)" never
public yearly yearly-prolonged
sed -n 's/^:-----BEGIN/-----BEGIN/; /^-----BEGIN/,$p' "$GNUPGHOME/openpgp-revocs.d/$(id revoked).rev" >"$out/revocation.asc"
g --import "$out/revocation.asc"
public revoked revoked-after
printf 'key 1\nrevkey\ny\n0\n\ny\nsave\n' | g --command-fd 0 --edit-key "$(id subkey)"
public subkey subkey-revoked
