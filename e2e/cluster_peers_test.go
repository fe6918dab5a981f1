package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
)

// asAccount has the member's next runs be those of uid.
func (m *member) asAccount(uid int) *member {
	t := m.cluster.t
	t.Helper()
	needRoot(t)
	must(t, os.Chown(m.folder, uid, uid))
	m.wrapper = []string{needCommand(t, "setpriv"), "--reuid", strconv.Itoa(uid), "--regid", strconv.Itoa(uid), "--clear-groups"}
	return m
}

func TestWithNoSecretOnlyKnownAccountsJoin(t *testing.T) {
	const unknown = clientAccount + 1
	c := newCluster(t)
	c.raceOnly("a")
	a := c.locator("a", "--weight=100", "--peer-user", strconv.Itoa(clientAccount)).asAccount(serviceAccount)
	c.found(a)
	trustA := "--peer-user=" + strconv.Itoa(serviceAccount)
	c.server("stranger", trustA).asAccount(unknown).begin().wantRefused("--secret-file", fmt.Sprint("does not admit uid ", unknown))
	a.waitLog("refused a peer")
	c.start(c.server("same").asAccount(serviceAccount))
	equal(t, "members", a.named(func(memberRow) bool { return true }), "a same")
}

func TestNamedAccountAndRootJoinWithNoSecret(t *testing.T) {
	c := newCluster(t, "--peer-user", fmt.Sprint(serviceAccount, ",", clientAccount))
	c.raceOnly("named")
	c.found(c.locator("a").asAccount(serviceAccount))
	named, root := c.server("named").asAccount(clientAccount), c.server("root")
	c.start(named, root)
	equal(t, "tokens rise", named.wantQuorum() < root.wantQuorum(), true)
}

func TestOtherAccountsAreToleratedBesideTheRelease(t *testing.T) {
	c := newCluster(t)
	a, old := c.locator("a", "--weight=100").asAccount(serviceAccount), c.server("old").asAccount(clientAccount).runsRelease()
	c.found(a, old)
	old.wantQuorum()
	contains(t, "log", a.stderr(), "will be refused once every member is upgraded", "--secret-file")
}

// mapPorts is address translation: TCP to public, and to the port 1000 higher,
// reaches the member's gossip and peer ports. peerCalls tells when the second is used.
func mapPorts(t *testing.T, m *member) (public string, peerCalls chan struct{}) {
	t.Helper()
	public, peerCalls = "127.0.0.2:"+portOf(freeAddr(t)), make(chan struct{}, 1)
	higher := fmt.Sprint("127.0.0.2:", ok(strconv.Atoi(portOf(public)))(t)+1000)
	for from, to := range map[string]string{public: m.bind, higher: m.peer} {
		listener := ok(net.Listen("tcp", from))(t)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				server, err := net.Dial("tcp", to)
				if err != nil {
					_ = client.Close()
					continue
				}
				if from == higher && len(peerCalls) == 0 {
					peerCalls <- struct{}{}
				}
				for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
					go func() { _, _ = io.Copy(ends[0], ends[1]); _ = ends[0].Close() }()
				}
			}
		}()
	}
	return public, peerCalls
}

func TestPeersDialTheAdvertisedAddress(t *testing.T) {
	onBothLogs(t, func(t *testing.T, c *cluster, join func(...*member)) {
		c.raceOnly("a")
		a, mapped := c.server("a", "--weight=100"), c.server("mapped")
		public, peerCalls := mapPorts(t, mapped)
		mapped.flags = append(mapped.flags, "--advertise", public)
		join(a)
		c.start(mapped)
		a.waitSees(mapped, "alive")
		a.cli("restart", "--cluster").wantExit(0)
		receive(t, "a call through the mapping", peerCalls)
	})
}

func TestMemberSaysWhereItsLiveTwinIs(t *testing.T) {
	onBothLogs(t, func(t *testing.T, c *cluster, join func(...*member)) {
		first := c.server("shop")
		join(first)
		twin := c.server("shop", shortLease).begin()
		text := twin.waitStatus("news of the twin", func(got status) bool { return strings.Contains(got.WaitingFor.Text, "is alive") }).WaitingFor.Text
		contains(t, "the wait", text, "--name", first.members()["shop"].Address)
	})
}
