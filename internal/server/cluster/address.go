package cluster

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

const routeTimeout = time.Second

// reachableIP is where others reach what is bound to bound: --advertise, or the
// address on the route to a locator, or that of the first network.
func reachableIP(ctx context.Context, c config.Cluster, bound net.IP) (net.IP, error) {
	if c.Advertise != nil {
		return c.Advertise.IP, nil
	}
	if !bound.IsUnspecified() {
		return bound, nil
	}
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	var loopback net.IP
	for _, locator := range c.Locators {
		// Connecting a UDP socket chooses a route, and sends nothing.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", locator); err == nil {
			ip := conn.LocalAddr().(*net.UDPAddr).IP
			if _ = conn.Close(); !ip.IsLoopback() {
				return ip, nil
			}
			loopback = ip
		}
	}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP, nil
		}
	}
	if loopback != nil {
		return loopback, nil
	}
	return nil, errors.Join(errors.New("cannot tell at which address others reach this member: give --advertise"), err)
}
