#!/bin/sh
# Makes encrypted/ from plain/ with the sops program, and decrypted/ from that. Last run with sops 3.13.1.
set -eu
cd "$(dirname "$0")"
public() { sed -n 's/^# public key: //p' "keys/$1.agekey"; }
a=$(public a) b=$(public b) c=$(public c)
SOPS_AGE_KEY=$(cat keys/*.agekey)
export SOPS_AGE_KEY
config=$(mktemp)
trap 'rm "$config"' EXIT
rm -rf encrypted decrypted
mkdir encrypted decrypted

# encrypt NAME SOURCE RULE, where RULE is a creation rule of .sops.yaml.
encrypt() {
	echo "creation_rules: [{$3}]" >"$config"
	sops --config "$config" encrypt --filename-override "$1" "plain/$2" >"encrypted/$1"
	sops decrypt "encrypted/$1" >"decrypted/$1"
}

for name in types.yaml types.json app.env app.ini blob.bin values.yaml values-changed.yaml values-short.yaml; do
	encrypt "$name" "$name" "age: $a"
done
data="encrypted_regex: '^(data|stringData)\$'"
encrypt secret.yaml secret.yaml "age: $a, $data"
encrypt secret-again.yaml secret.yaml "age: '$b,$a', $data"
encrypt secret-changed.yaml changed.yaml "age: $a, $data"
encrypt secret-for-b.yaml secret.yaml "age: $b, $data"
encrypt secret-whole.yaml secret.yaml "age: $a"
encrypt secret-mac-only.yaml secret.yaml "age: $a, $data, mac_only_encrypted: true"
encrypt values-again.yaml values.yaml "age: $a"
encrypt app.env.enc app.env "age: $a"
encrypt mac-only.env app.env "age: $a, mac_only_encrypted: true"
encrypt suffix.yaml rules.yaml "age: $a, encrypted_suffix: _secret"
encrypt unencrypted-regex.yaml rules.yaml "age: $a, unencrypted_regex: ^a"
encrypt comment-regex.yaml rules.yaml "age: $a, encrypted_comment_regex: 'sops:enc'"
groups="shamir_threshold: 2, key_groups: [{age: [$a]}, {age: [$b]}, {age: [$c]}]"
encrypt groups.yaml rules.yaml "$groups"
encrypt groups.env app.env "$groups"
encrypt groups.ini app.ini "$groups"
