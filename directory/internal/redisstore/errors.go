package redisstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// hasCode says whether Redis answered with one of these errors. Before version 7
// it put a script's error at the end of one of its own.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[redis.Error](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool {
		return strings.HasPrefix(answer.Error(), code+" ") || strings.Contains(answer.Error(), " -"+code+" ")
	})
}

func answered(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// busy says whether Redis is in a state that tends to pass within seconds.
func busy(err error) bool {
	return hasCode(err, "LOADING", "BUSY", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN") || redis.IsMaxClientsError(err)
}

// unwritable says whether Redis refuses writes until its disk, memory or replicas are seen to.
func unwritable(err error) bool { return hasCode(err, "MISCONF", "OOM", "NOREPLICAS") }

// refused says whether Redis answered with an error that a quick retry will not cure.
func refused(err error) bool { return redis.IsAuthError(err) || answered(err) && !busy(err) }

// misconfigured says whether the fault is in our URL, user or certificates, and not in Redis's health.
func misconfigured(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || certificateRefused(err) || refused(err) && !unwritable(err)
}

// certificateRefused goes by the text of a TLS alert, whose type is not exported.
func certificateRefused(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// bounded limits a wait, and names Redis as its cause.
func (s *Store) bounded(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from Redis at %s within %s", s.Address, limit))
}

func (s *Store) failed(err error) error {
	if certificateRefused(err) {
		err = fmt.Errorf("%w: give a client certificate that it trusts, as tls_cert_file and tls_key_file in the URL", err)
	}
	return fmt.Errorf("cannot use Redis at %s: %w", s.Address, err)
}
