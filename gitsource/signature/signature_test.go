package signature_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/plumbline-gitops/plumbline/gitsource/signature"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

var today = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func fixture(t testing.TB, name string) string { return read(t, "testdata", name) }

func keysOf(t testing.TB, contents ...string) *signature.Keys {
	t.Helper()
	files := map[string][]byte{}
	for i, content := range contents {
		files[string(rune('a'+i))] = []byte(content)
	}
	keys, err := signature.ParseKeys(files)
	must(t, err)
	return keys
}

// object returns a commit or a tag as git stores it.
func object(repo *gittest.Repo, kind, name string) []byte {
	return []byte(strings.TrimRight(repo.Git("cat-file", kind, name), "\n") + "\n")
}

func TestPGP(t *testing.T) {
	for _, c := range []struct {
		commit, keys string
		want         error
	}{
		{"ed25519", "ed25519.asc", nil},
		{"ed25519", "ed25519.gpg", nil},
		{"rsa", "two.asc", nil},
		{"subkey", "rsa.asc subkey.asc", nil},
		{"rsa", "ed25519.asc", signature.ErrUnknownKey},
		{"sha1", "rsa.asc", signature.ErrInvalid},
		{"yearly", "yearly.asc", signature.ErrExpired},
		{"yearly", "yearly.asc yearly-prolonged.asc", nil},
		{"yearly", "yearly-prolonged.asc yearly.asc", nil},
		{"revoked", "revoked.asc", nil},
		{"revoked", "revoked.asc revoked-after.asc", signature.ErrRevoked},
		{"revoked", "revoked-after.asc revoked.asc", signature.ErrRevoked},
		{"subkey", "subkey.asc subkey-revoked.asc", signature.ErrRevoked},
	} {
		var files []string
		for name := range strings.FieldsSeq(c.keys) {
			files = append(files, fixture(t, name))
		}
		want(t, c.commit+" under "+c.keys, keysOf(t, files...).VerifyCommit([]byte(fixture(t, c.commit+".commit")), emptyTree, today), c.want)
	}
	yearly, commit := keysOf(t, fixture(t, "yearly.asc")), []byte(fixture(t, "yearly.commit"))
	signedAt := time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)
	want(t, "before the key expired", yearly.VerifyCommit(commit, emptyTree, signedAt.AddDate(0, 1, 0)), nil)
	want(t, "with the signer's clock ahead", yearly.VerifyCommit(commit, emptyTree, signedAt.Add(-time.Minute)), nil)
	want(t, "a signature from next week", yearly.VerifyCommit(commit, emptyTree, signedAt.AddDate(0, 0, -7)), signature.ErrInvalid)
}

func TestAMalformedPGPSignatureIsRefused(t *testing.T) {
	packet := []byte{0x88, 12, 4, 0, 22, 8, 0, 2, 1, 4, 0, 0, 0, 0} // Its one subpacket lacks its value.
	commit := "tree " + emptyTree + "\ngpgsig -----BEGIN PGP SIGNATURE-----\n \n " + base64.StdEncoding.EncodeToString(packet) + "\n -----END PGP SIGNATURE-----\n\nSubject\n"
	want(t, "verdict", keysOf(t, fixture(t, "rsa.asc")).VerifyCommit([]byte(commit), emptyTree, today), signature.ErrInvalid)
}

// Each verdict is also git's own.
func TestAllowedSignersMeanWhatTheyMeanToGit(t *testing.T) {
	keygen, err := programs.SSHKeygen.Path(t.Context())
	must(t, err)
	repo := gittest.NewRepo(t)
	authority, other := gittest.NewSSHSigner(t, "ed25519"), string(gittest.NewSSHSigner(t, "ed25519").Public)
	check := func(commit, line string, verdict error) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "allowed_signers")
		must(t, os.WriteFile(file, []byte(line), 0o600))
		out, err := exec.CommandContext(t.Context(), "git", "-C", repo.Dir, "-c", "gpg.ssh.program="+keygen, "-c", "gpg.ssh.allowedSignersFile="+file, "verify-commit", commit).CombinedOutput()
		if (err == nil) != (verdict == nil) {
			t.Errorf("git disagrees about %q: %v\n%s", line, err, out)
		}
		want(t, line, keysOf(t, line).VerifyCommit(object(repo, "commit", commit), emptyTree, today), verdict)
	}
	for _, kind := range []string{"rsa", "ecdsa"} {
		signer := gittest.NewSSHSigner(t, kind)
		check(repo.SignedCommit(signer, kind, nil), "dev@example.com "+string(signer.Public), nil)
	}
	signer := gittest.NewSSHSigner(t, "ed25519")
	commit, key := repo.SignedCommit(signer, "Subject\n\ngpgsig in the message\n indented", nil), string(signer.Public)
	for line, verdict := range map[string]error{
		"# team\n\na@example.com,b@example.com " + key:           nil,
		"a " + other + "b\t" + key:                               nil,
		`* namespaces="file,git",valid-after="19990101" ` + key:  nil,
		`a valid-before="209901011200Z" ` + key:                  nil,
		"a " + other:                                             signature.ErrUnknownKey,
		`a namespaces="file" ` + key:                             signature.ErrUnknownKey,
		`a namespaces="*,!git" ` + key:                           signature.ErrUnknownKey,
		"a cert-authority " + key:                                signature.ErrUnknownKey,
		`a valid-before="19990101" ` + key:                       signature.ErrExpired,
		`a namespaces="git",valid-after="20990101000000" ` + key: signature.ErrExpired,
	} {
		check(commit, line, verdict)
	}
	check(repo.Commit("Unsigned", nil), "a "+key, signature.ErrUnsigned)

	certified := func(validity string) string {
		must(t, exec.CommandContext(t.Context(), authority.Keygen, "-q", "-s", authority.File, "-I", "dev", "-n", "dev@example.com", "-V", validity, signer.File+".pub").Run())
		return repo.SignedCommit(gittest.SSHSigner{Keygen: signer.Keygen, File: signer.File + "-cert.pub"}, validity, nil)
	}
	commit, key = certified("19990101:20990101"), string(authority.Public)
	check(commit, "*@example.com cert-authority "+key, nil)
	check(commit, "*@example.org cert-authority "+key, signature.ErrUnknownKey)
	check(commit, "*@example.com "+key, signature.ErrUnknownKey)
	check(commit, "*@example.com cert-authority "+other, signature.ErrUnknownKey)
	check(certified("19980101:19990101"), "*@example.com cert-authority "+key, signature.ErrExpired)
}

func TestASignatureCoversTheWholeCommit(t *testing.T) {
	repo, signer := gittest.NewRepo(t), gittest.NewSSHSigner(t, "ed25519")
	keys := keysOf(t, string(signer.Public), fixture(t, "ed25519.asc"))
	for _, commit := range []string{string(object(repo, "commit", repo.SignedCommit(signer, "Signed", nil))), fixture(t, "ed25519.commit")} {
		want(t, "as it is", keys.VerifyCommit([]byte(commit), emptyTree, today), nil)
		want(t, "other files", keys.VerifyCommit([]byte(commit), strings.Repeat("1", 40), today), signature.ErrMisplaced)
		for old, changed := range map[string]string{"tree 4": "tree 5", "\n\nSigned": "\n\nEdited", "\ngpgsig ": "\nextra 1\ngpgsig ", "SIGNATURE-----\n": "SIGNATURE-----\n AAAA"} {
			want(t, changed, keys.VerifyCommit([]byte(strings.Replace(commit, old, changed, 1)), emptyTree, today), signature.ErrInvalid)
		}
	}

	unsigned := object(repo, "commit", repo.Commit("Unsigned", nil))
	for namespace, verdict := range map[string]error{"git": nil, "file": signature.ErrInvalid} {
		sign := exec.CommandContext(t.Context(), signer.Keygen, "-q", "-Y", "sign", "-n", namespace, "-O", "hashalg=sha256", "-f", signer.File)
		sign.Stdin = bytes.NewReader(unsigned)
		armored, err := sign.Output()
		must(t, err)
		header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(string(armored)), "\n", "\n ") + "\n\n"
		want(t, namespace, keys.VerifyCommit(bytes.Replace(unsigned, []byte("\n\n"), []byte(header), 1), emptyTree, today), verdict)
	}
}

func TestATagCountsForItsOwnNameAndCommit(t *testing.T) {
	repo, signer := gittest.NewRepo(t), gittest.NewSSHSigner(t, "ed25519")
	keys := keysOf(t, string(signer.Public), fixture(t, "ed25519.asc"))
	repo.Commit("First", nil)
	repo.Git(signer.Git("tag", "--sign", "--message", "It quotes\n-----BEGIN PGP SIGNATURE-----\ntag v2", "v1")...)
	for _, tag := range [][]byte{object(repo, "tag", "v1"), []byte(fixture(t, "v1.tag"))} {
		commit := string(tag[len("object "):][:40])
		want(t, "as it is", keys.VerifyTag(tag, "v1", commit, today), nil)
		want(t, "another name", keys.VerifyTag(tag, "v2", commit, today), signature.ErrMisplaced)
		want(t, "another commit", keys.VerifyTag(tag, "v1", emptyTree, today), signature.ErrMisplaced)
		want(t, "renamed", keys.VerifyTag(bytes.Replace(tag, []byte("tag v1"), []byte("tag v2"), 1), "v2", commit, today), signature.ErrInvalid)
	}
	repo.Git("tag", "--message", "Plain", "v3")
	want(t, "annotated", keys.VerifyTag(object(repo, "tag", "v3"), "v3", "", today), signature.ErrUnsigned)
	want(t, "lightweight", keys.VerifyTag(nil, "v4", "", today), signature.ErrUnsigned)
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	repo, signer := gittest.NewRepo(t), gittest.NewSSHSigner(t, "ed25519")
	commits := [][]byte{object(repo, "commit", repo.SignedCommit(signer, "Signed", nil)), []byte(fixture(t, "rsa.commit"))}
	clean := fixture(t, "ed25519.asc") + fixture(t, "rsa.asc") + string(signer.Public)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	must(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"indented": "\n  " + strings.ReplaceAll(clean, "\n", " \n  "), "no last line break": strings.TrimSpace(clean),
		"quoted name": fixture(t, "rsa.asc") + `"Release Team" ` + string(signer.Public),
	} {
		for _, commit := range commits {
			want(t, name, keysOf(t, text).VerifyCommit(commit, emptyTree, today), nil)
		}
	}
	key := string(signer.Public)
	for text, message := range map[string]string{
		"# nobody\n":                         "there is no public key",
		read(t, signer.File):                 "keys:1: this is a private key",
		key + key[:40]:                       "keys:2: this is no public key",
		"@revoked " + key:                    "to revoke a key, remove its line",
		`valid-before="20200101" ` + key:     "must start with an address",
		`a valid-before="2020-01-01" ` + key: "valid-before must be YYYYMMDD",
		`a valid-until="20200101" ` + key:    "unknown option",
		"---- BEGIN SSH2 PUBLIC KEY ----":    "ssh-keygen -i",
		fixture(t, "rsa.asc")[:200]:          "cut short",
		key + fixture(t, "revocation.asc"):   "keys:2: the PGP key cannot be read",
	} {
		if _, err := signature.ParseKeys(map[string][]byte{"keys": []byte(text)}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func FuzzParseKeys(f *testing.F) {
	key := string(gittest.NewSSHSigner(f, "ed25519").Public)
	commit := []byte(fixture(f, "subkey.commit"))
	for _, seed := range []string{key, `"a b" cert-authority,namespaces="g*",valid-after="20200101Z" ` + key, fixture(f, "subkey.asc"), fixture(f, "ed25519.gpg")} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		keys, err := signature.ParseKeys(map[string][]byte{"keys": content})
		if err == nil && keys.VerifyCommit(append(commit[:len(commit):len(commit)], 'x'), emptyTree, today) == nil {
			t.Fatal("an edited commit was accepted")
		}
	})
}

// Whatever is accepted has the files and the message that were signed.
func FuzzVerify(f *testing.F) {
	repo, signer := gittest.NewRepo(f), gittest.NewSSHSigner(f, "ed25519")
	keys := keysOf(f, string(signer.Public), fixture(f, "ed25519.asc"))
	f.Add(object(repo, "commit", repo.SignedCommit(signer, "Signed by ed25519", nil)))
	f.Add([]byte(fixture(f, "ed25519.commit")))
	tag := fixture(f, "v1.tag")
	f.Add([]byte(tag))
	signedPart, _, _ := strings.Cut(tag, "-----BEGIN")
	f.Fuzz(func(t *testing.T, content []byte) {
		if keys.VerifyCommit(content, emptyTree, today) == nil && (!bytes.Contains(content, []byte("tree "+emptyTree+"\n")) || !bytes.HasSuffix(content, []byte("\n\nSigned by ed25519\n"))) {
			t.Fatalf("accepted the commit %q", content)
		}
		if keys.VerifyTag(content, "v1", tag[len("object "):][:40], today) == nil && !bytes.HasPrefix(content, []byte(signedPart)) {
			t.Fatalf("accepted the tag %q", content)
		}
	})
}
