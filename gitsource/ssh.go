package gitsource

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// How much of a refusal is read, and for how long. What is shown is cut shorter, after its secrets are hidden.
const (
	maxRefusalBytes = 4 * maxMessageBytes
	refusalPatience = 10 * time.Second
)

// sshConnection is git-upload-pack, running over SSH.
type sshConnection struct {
	socket net.Conn
	// unwatch detaches the socket from the context.
	unwatch func() bool
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	// stderr receives the start of the command's complaints when it ends.
	stderr chan string
	asked  bool
}

func (s *Source) dialSSH(ctx context.Context, at *location) (connection, error) {
	auth, err := sshAuth(at)
	if err != nil {
		return nil, err
	}
	hosts, err := s.knownHosts(at.credentials.KnownHosts)
	if err != nil {
		return nil, err
	}
	socket, err := dialThroughProxy(ctx, at)
	if err != nil {
		return nil, err
	}
	c := &sshConnection{socket: socket, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	client, err := handshake(socket, at, auth, hosts)
	if err == nil {
		err = c.start(client, at.path)
	}
	if err != nil {
		c.unwatch()
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}

// sshAuth uses only the given credentials, never an SSH agent or ~/.ssh: the
// author of a GitRepo must not borrow the identity of whoever runs the agent.
func sshAuth(at *location) ([]ssh.AuthMethod, error) {
	c := at.credentials
	var methods []ssh.AuthMethod
	if len(c.SSHKey) > 0 {
		signer, err := ssh.ParsePrivateKey(c.SSHKey)
		var locked *ssh.PassphraseMissingError
		if errors.As(err, &locked) {
			if signer, err = ssh.ParsePrivateKeyWithPassphrase(c.SSHKey, []byte(c.SSHKeyPassphrase)); err != nil {
				return nil, fmt.Errorf("%w: the SSH key's passphrase is missing or wrong; give it, or use a key without one", ErrCredentials)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%w: the SSH key cannot be read; give the private key, in OpenSSH or PEM form", ErrCredentials)
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if c.Password != "" {
		methods = append(methods, ssh.Password(c.Password))
	}
	switch {
	case len(methods) > 0:
		return methods, nil
	case at.withheld:
		return nil, errWithheld
	default:
		return nil, fmt.Errorf("%w: none were given for SSH; set an SSH key, or use an https URL", ErrCredentials)
	}
}

func (s *Source) knownHosts(given []byte) (*knownhosts.HostKeyDB, error) {
	if len(given) == 0 {
		hosts, err := gitssh.NewKnownHostsDb()
		if err != nil {
			return nil, fmt.Errorf("%w: no usable known_hosts file (%w); give known_hosts with the server's key", ErrHostKey, err)
		}
		return hosts, nil
	}
	// The parser takes only files. Host keys are public.
	file, err := s.cache.writeTemp(given)
	if errors.Is(err, syscall.ENOSPC) {
		s.cache.clear()
		file, err = s.cache.writeTemp(given)
	}
	if err != nil {
		return nil, err
	}
	defer discard(file)
	hosts, err := knownhosts.NewDB(file.Name())
	if err != nil {
		problem := err.Error()
		if !errors.Is(err, os.ErrNotExist) {
			problem = strings.ReplaceAll(problem, file.Name()+":", "line ")
		}
		return nil, fmt.Errorf("%w: known_hosts cannot be read (%s); use the output of ssh-keyscan", ErrHostKey, problem)
	}
	return hosts, nil
}

func handshake(socket net.Conn, at *location, auth []ssh.AuthMethod, hosts *knownhosts.HostKeyDB) (*ssh.Client, error) {
	user := cmp.Or(at.credentials.Username, "git")
	trusted := make(chan struct{}, 1)
	conn, channels, requests, err := ssh.NewClientConn(socket, at.address(), &ssh.ClientConfig{
		User: user,
		Auth: auth,
		// Ask for a kind of key that is on file; servers have several.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(at.address()),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			if err := hosts.HostKeyCallback()(host, remote, key); err != nil {
				return hostKeyError(at, key, err)
			}
			select {
			case trusted <- struct{}{}:
			default:
			}
			return nil
		},
	})
	var network net.Error
	var negotiation *ssh.AlgorithmNegotiationError
	switch {
	case err == nil:
		return ssh.NewClient(conn, channels, requests), nil
	case errors.As(err, &negotiation) && negotiation.What == "host key":
		return nil, fmt.Errorf("%w: the server has no key of the kinds in known_hosts; add its current keys", ErrHostKey)
	case len(trusted) > 0 && !errors.Is(err, io.EOF) && !errors.As(err, &network):
		// A refusal has no type, but only authentication follows the host key.
		return nil, fmt.Errorf("%w for SSH user %q; add the public key to the repository's deploy keys, or check the password", ErrCredentials, user)
	default:
		return nil, err
	}
}

func hostKeyError(at *location, key ssh.PublicKey, err error) error {
	host, fingerprint := knownhosts.Normalize(at.address()), ssh.FingerprintSHA256(key)
	switch {
	case knownhosts.IsHostUnknown(err):
		return fmt.Errorf("%w: %s is not in known_hosts; check that its key is %s, then add the output of ssh-keyscan -p %s %s",
			ErrHostKey, host, fingerprint, at.port, at.host)
	case knownhosts.IsHostKeyChanged(err):
		return fmt.Errorf("%w: %s shows the key %s, which differs from known_hosts; find out why before you replace the entry",
			ErrHostKey, host, fingerprint)
	default:
		return fmt.Errorf("%w: %w; check the entry for %s in known_hosts", ErrHostKey, err, host)
	}
}

func (c *sshConnection) start(client *ssh.Client, path string) error {
	command, err := client.NewSession()
	if err != nil {
		return err
	}
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	stderr, errErr := command.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	c.stdin, c.stdout, c.stderr = stdin, bufio.NewReader(stdout), make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, maxRefusalBytes))
		c.stderr <- strings.TrimSpace(string(text))
		_, _ = io.Copy(io.Discard, stderr)
	}()
	quoted := strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(path)
	return command.Start("git-upload-pack '" + quoted + "'")
}

func (c *sshConnection) listing() *bufio.Reader { return c.stdout }

func (c *sshConnection) exchange(_ context.Context, request []byte) (io.Reader, error) {
	c.asked = true
	if _, err := c.stdin.Write(request); err != nil {
		return nil, fmt.Errorf("%w: %w", errDeclined, err)
	}
	return c.stdout, nil
}

// noListing quotes the server. Most refuse on standard error, Gitea after an empty line on standard output.
// Other text there comes from a shell that greets or turns away the account.
func (c *sshConnection) noListing(instead *bufio.Reader) error {
	giveUp := time.AfterFunc(refusalPatience, func() { _ = c.socket.Close() })
	defer giveUp.Stop()
	_ = c.stdin.Close()
	out, _ := io.ReadAll(io.LimitReader(instead, maxRefusalBytes))
	if len(out) == maxRefusalBytes {
		_ = c.socket.Close()
	}
	said := <-c.stderr
	line, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	switch {
	case line != "":
		return fmt.Errorf("text came in place of the list of refs; check the account's shell and its start-up files; the server said: %s", strings.TrimSpace(line+" "+said))
	case said == "":
		return errors.New("the server closed the connection; check its log")
	default:
		return fmt.Errorf("%w; check the path, and that this key may read it; the server said: %s", ErrRepositoryNotFound, said)
	}
}

func (c *sshConnection) close() {
	// A flush packet says "nothing wanted", and keeps an error out of the
	// server's log. It is not worth waiting for.
	giveUp := time.AfterFunc(100*time.Millisecond, func() { _ = c.socket.Close() })
	defer giveUp.Stop()
	if !c.asked {
		_, _ = io.WriteString(c.stdin, "0000")
	}
	_ = c.stdin.Close()
	c.unwatch()
	_ = c.socket.Close()
}
