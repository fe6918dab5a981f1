package redisstore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	callTimeout = 2 * time.Second
	// Within one dial, go-redis asks its Sentinel twice, then all of them, and then dials the
	// primary. If the dial has only the time of one step, a silent Sentinel is never given up.
	sentinelSteps = 4
)

// An Address is a parsed URL. It prints without its secrets.
type Address struct {
	host    string
	connect func() redis.UniversalClient
}

func (a Address) String() string { return a.host }

// ParseURL reads go-redis's URLs: for Sentinel if there is a master_name, and
// for Cluster if there is an addr or cluster=true. Errors never quote the URL.
func ParseURL(text string) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	// An @ beyond the host is the end of a password that was cut short.
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(u.Path, "@") || strings.Contains(u.RawQuery, "@") && !u.Query().Has("master_name") {
		return Address{}, errors.New("cannot read the Redis URL: write redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], with the password percent-encoded")
	} else if u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix" {
		return Address{}, errors.New("the Redis URL must begin with redis://, rediss:// or unix://")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Address{}, errors.New("cannot read the options of the Redis URL: percent-encode their values")
	}
	files, err := takeTLSFiles(u.Scheme, query)
	if err != nil {
		return Address{}, fmt.Errorf("cannot use the Redis URL: %w", err)
	}
	parse := parseSingle
	if query.Has("master_name") {
		parse = parseSentinel
	} else if query.Has("addr") || query.Get("cluster") == "true" {
		parse = parseCluster
		query.Del("cluster")
	}
	// Retries are ours, and an outage must show quickly.
	for name, value := range map[string]string{"max_retries": "-1", "dialer_retries": "1", "dial_timeout": callTimeout.String(), "read_timeout": callTimeout.String()} {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	u.RawQuery = query.Encode()
	connect, err := parse(u.String(), files)
	if err != nil {
		return Address{}, fmt.Errorf("cannot use the Redis URL: %w", err)
	}
	return Address{cmp.Or(u.Host, u.Path, "localhost"), connect}, nil
}

func parseSingle(url string, files tlsFiles) (func() redis.UniversalClient, error) {
	o, err := redis.ParseURL(url)
	return func() redis.UniversalClient {
		o.ContextTimeoutEnabled, o.Dialer = true, files.dialer(o.TLSConfig, o.DialTimeout)
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		return redis.NewClient(o)
	}, err
}

func parseSentinel(url string, files tlsFiles) (func() redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(url)
	if err == nil && (o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly) {
		err = errReplicaReads
	}
	return func() redis.UniversalClient {
		o := *o
		o.ContextTimeoutEnabled, o.Dialer = true, files.dialer(o.TLSConfig, o.DialTimeout)
		if o.DialTimeout > 0 {
			if o.Dialer == nil {
				o.Dialer = redis.NewDialer(&redis.Options{DialTimeout: o.DialTimeout})
			}
			o.DialTimeout = sentinelSteps * max(o.DialTimeout, o.ReadTimeout)
		}
		return redis.NewFailoverClient(&o)
	}, err
}

func parseCluster(url string, files tlsFiles) (func() redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(url)
	if err == nil && (o.ReadOnly || o.RouteByLatency || o.RouteRandomly) {
		err = errReplicaReads
	}
	return func() redis.UniversalClient {
		o.ContextTimeoutEnabled, o.Dialer = true, files.dialer(o.TLSConfig, o.DialTimeout)
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		return redis.NewClusterClient(o)
	}, err
}

var errReplicaReads = errors.New("the directory cannot be read from replicas, which lag")

// go-redis would print to stderr the failures that we log ourselves.
var silence = sync.OnceFunc(logging.Disable)

// The keys, in the order in which the scripts get them.
const (
	treeKey = iota
	historyKey
	changesKey
	locksKey
	turnKey
	clockKey
	unlocksKey
)

// prefix has the format's version, and the one tag that keeps all keys in a slot.
func prefix(cluster string) string {
	return "fwdsupervisor:1:{directory:" + url.QueryEscape(cluster) + "}:"
}

func keysOf(cluster string) (keys []string) {
	for _, name := range []string{"tree", "history", "changes", "locks", "turn", "clock", "unlocks"} {
		keys = append(keys, prefix(cluster)+name)
	}
	return keys
}
