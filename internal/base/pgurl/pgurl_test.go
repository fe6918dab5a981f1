package pgurl_test

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func parse(t *testing.T, url string) *pgconn.Config {
	t.Helper()
	config, err := pgurl.Parse(url)
	if err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	return config
}

func TestWhatIsAcceptedConnects(t *testing.T) {
	t.Parallel()
	server := testpg.New(t, testpg.Options{})
	for query := range strings.FieldsSeq(`
		keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3 keepalives=0 keepalives_idle=
		tcp_user_timeout=5000 tcp_user_timeout=5s connect_timeout=60&keepalives_idle=0
		fallback_application_name=x client_encoding=auto client_encoding=UTF8 options=-c%20jit%3Doff
		gssencmode=disable gssencmode=prefer gsslib=gssapi gssdelegation=0 krbsrvname=postgres replication=false
		sslcompression=0 requiressl=0 ssl_min_protocol_version=TLSv1.2 ssl_max_protocol_version=TLSv1.3
		load_balance_hosts=random load_balance_hosts=disable sslcrl= channel_binding=prefer
		search_path=a TimeZone=UTC DateStyle=ISO intervalstyle=postgres jit=off geqo=off role=postgres shop.tenant=1`) {
		conn, err := pgconn.ConnectConfig(t.Context(), parse(t, server.URL()+"&"+query))
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		_ = conn.Close(t.Context())
	}
}

func TestTheRestIsRefusedByName(t *testing.T) {
	t.Parallel()
	for query := range strings.FieldsSeq(`
		keepalives=yes keepalives_idle=30s keepalives_idle=40000 keepalives_count=-1 keepalives_count=128 keepalive_idle=1
		hostaddr=127.0.0.1 gssencmode=require gssdelegation=1 replication=database requirepeer=postgres requiressl=1
		sslcrl=/crl sslcrldir=/crls sslkeylogfile=/keys ssl_min_protocol_version=SSLv3 load_balance_hosts=x
		ssl_max_protocol_version=TLSv1.2&ssl_min_protocol_version=TLSv1.3
		oauth_client_secret=s3cret scram_client_key=s3cret pool_max_conns=4 default_query_exec_mode=exec
		ApplicationName=shop currentSchema=shop targetServerType=primary connectTimeout=5 socketTimeout=5 tcpKeepAlive=true
		ssl=false sslfactory=x prepareThreshold=0 stringtype=unspecified reWriteBatchedInserts=true sslMode=require sslmod=require`) {
		name, _, _ := strings.Cut(query, "=")
		_, err := pgurl.Parse("postgres://u:s3cret@127.0.0.1/db?" + query)
		if err == nil || !strings.Contains(err.Error(), `"`+name+`"`) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v", query, err)
		}
	}
}

func TestTheTailOfAPasswordIsNotNamed(t *testing.T) {
	t.Parallel()
	_, err := pgurl.Parse("postgres://127.0.0.1/db?password=a&s3cret=b")
	if err == nil || !strings.Contains(err.Error(), "%26") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
	_, err = pgurl.Parse("postgres://127.0.0.1/db?password=a&stringtype=b")
	if err == nil || !strings.Contains(err.Error(), "stringtype") {
		t.Errorf("got %v", err)
	}
}

func TestKeepalivesReachTheSocket(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, c := range []struct {
		query               string
		level, option, want int
	}{
		{"", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{"keepalives=0&keepalives_idle=31", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0},
		{"keepalives_idle=31", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 31},
		{"keepalives_interval=7", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 7},
		{"keepalives_count=3", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 3},
		{"tcp_user_timeout=9000", unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 9000},
	} {
		conn, err := parse(t, "postgres://127.0.0.1/db?"+c.query).DialFunc(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		raw, _ := conn.(*net.TCPConn).SyscallConn()
		got := -1
		_ = raw.Control(func(fd uintptr) { got, err = unix.GetsockoptInt(int(fd), c.level, c.option) })
		if got != c.want {
			t.Errorf("%q gave %d, %v; want %d", c.query, got, err, c.want)
		}
		_ = conn.Close()
	}
}

func TestTLSVersionsHoldForEveryHost(t *testing.T) {
	t.Parallel()
	config := parse(t, "postgres://a,b/db?sslmode=require&ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=tlsv1.3")
	for _, c := range []*tls.Config{config.TLSConfig, config.Fallbacks[0].TLSConfig} {
		if c.MinVersion != tls.VersionTLS13 || c.MaxVersion != tls.VersionTLS13 {
			t.Errorf("got versions %x to %x", c.MinVersion, c.MaxVersion)
		}
	}
}
