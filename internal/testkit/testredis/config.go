package testredis

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func (s *Server) config() []string {
	o := s.options
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("logfile %q", filepath.Join(s.dir, "log")), fmt.Sprint("port ", s.port)}
	if main := o.SentinelOf; main != nil {
		lines = append(lines, fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", main.port))
		if main.options.Password != "" {
			lines = append(lines, fmt.Sprintf("sentinel auth-pass main %q", main.options.Password))
		}
	} else {
		lines = append(lines, `save ""`)
	}
	if o.Dump != "" {
		lines = append(lines, fmt.Sprintf("dir %q", filepath.Dir(o.Dump)), fmt.Sprintf("dbfilename %q", filepath.Base(o.Dump)))
	}
	if o.AppendOnly {
		lines = append(lines, "appendonly yes", "appendfsync always")
	}
	if o.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", o.Password))
	}
	if o.TLS {
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.port), "tls-cert-file cert.pem", "tls-key-file key.pem",
			"tls-ca-cert-file ca.pem", "tls-replication yes", "tls-cluster yes")
		if !o.ClientCertificates {
			lines = append(lines, "tls-auth-clients no")
		}
	}
	if o.Cluster {
		lines = append(lines, "cluster-enabled yes", "cluster-announce-ip 127.0.0.1")
	}
	return append(lines, o.Config...)
}

// URL is what --redis takes for this server.
func (s *Server) URL() string {
	u := url.URL{Scheme: "redis", Host: net.JoinHostPort(s.host(), strconv.Itoa(s.port))}
	if s.options.TLS {
		u.Scheme = "rediss"
	}
	if s.options.Password != "" {
		u.User = url.UserPassword("", s.options.Password)
	}
	if main := s.options.SentinelOf; main != nil {
		u.RawQuery = url.Values{"master_name": {"main"}, "password": {main.options.Password}}.Encode()
	} else if s.options.Cluster {
		u.RawQuery = "cluster=true"
	}
	return u.String()
}

func (s *Server) formCluster() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	client := s.Client()
	defer client.Close()
	err := client.ClusterAddSlotsRange(ctx, 0, 16383).Err()
	for info := ""; err == nil && !strings.Contains(info, "cluster_state:ok"); time.Sleep(20 * time.Millisecond) {
		info, err = client.ClusterInfo(ctx).Result()
	}
	return err
}
