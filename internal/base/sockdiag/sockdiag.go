// Package sockdiag asks the kernel about a TCP socket of this host.
package sockdiag

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The structures of sock_diag(7). Ports and addresses are in network order.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      [2]uint32
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	diagReply struct {
		_, State, _, _ uint8
		ID             socketID
		_              [3]uint32
		UID, Inode     uint32
	}
)

// ErrHungUp says that the socket is no longer connected.
var ErrHungUp = errors.New("the peer has hung up")

// A Socket is one end of a connection.
type Socket struct{ UID, Inode uint32 }

// Find returns the socket that is connected from theirs to ours.
func Find(theirs, ours netip.AddrPort) (Socket, error) {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if theirs.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	id := &request.ID
	id.Cookie = [2]uint32{^uint32(0), ^uint32(0)} // none
	binary.BigEndian.PutUint16(id.SourcePort[:], theirs.Port())
	binary.BigEndian.PutUint16(id.DestinationPort[:], ours.Port())
	copy(id.Source[:], theirs.Addr().Unmap().AsSlice())
	copy(id.Destination[:], ours.Addr().Unmap().AsSlice())

	reply, err := askKernel(request)
	if err != nil {
		return Socket{}, err
	}
	// What is left of a closed socket is said to be root's, and for one that has
	// gone the kernel describes a listener on its port.
	if reply.State != unix.BPF_TCP_ESTABLISHED || reply.Inode == 0 {
		return Socket{}, ErrHungUp
	}
	return Socket{reply.UID, reply.Inode}, nil
}

func askKernel(request diagRequest) (reply diagReply, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, os.NewSyscallError("socket", err)
	}
	netlink := os.NewFile(uintptr(fd), "sock_diag")
	defer netlink.Close()
	if err := binary.Write(netlink, binary.NativeEndian, request); err != nil {
		return reply, err
	}
	// The kernel has answered by the time that the write returns.
	buffer := make([]byte, 1<<10)
	n, err := unix.Read(fd, buffer)
	if err != nil {
		return reply, os.NewSyscallError("read", err)
	}
	messages, err := syscall.ParseNetlinkMessage(buffer[:n])
	switch {
	case err != nil:
		return reply, err
	case len(messages) != 1 || len(messages[0].Data) < 4:
		return reply, errors.New("the kernel's answer makes no sense")
	case messages[0].Header.Type == unix.NLMSG_ERROR:
		return reply, syscall.Errno(-int32(binary.NativeEndian.Uint32(messages[0].Data)))
	}
	err = binary.Read(bytes.NewReader(messages[0].Data), binary.NativeEndian, &reply)
	return reply, err
}
