package controlplane

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below the range that kernels give to outgoing connections,
// so that none is taken by chance while its server starts or restarts.
const firstPort, portCount = 20000, 10000

// ports are the TCP ports of one control plane. It holds the UDP ports of the
// same numbers, which keeps control planes in other processes from choosing them.
type ports struct {
	etcd, etcdPeer, apiServer int
	claims                    []io.Closer
}

func (p *ports) reserve() error {
	for _, port := range []*int{&p.etcd, &p.etcdPeer, &p.apiServer} {
		var err error
		for range 100 {
			*port = firstPort + rand.IntN(portCount)
			if err = p.claim(*port); err == nil {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("find a free port: %w", err)
		}
	}
	return nil
}

func (p *ports) claim(port int) error {
	claim, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	p.claims = append(p.claims, claim)
	probe, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return probe.Close()
}

func (p *ports) release() {
	for _, claim := range p.claims {
		_ = claim.Close() // nothing was written to it
	}
	p.claims = nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
