package pgurl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// pgx sends the server every parameter that it does not know, as a setting, and
// the server ends a session that has an unknown one. These tables, by lower-case
// name, say what becomes of such parameters.
var (
	// harmless lists the values that ask for nothing but what we do anyway. The
	// order of hosts makes no difference, since the primary is looked for.
	harmless = map[string][]string{
		"gssdelegation":      {"0"},
		"gssencmode":         {"disable", "prefer"},
		"gsslib":             {"gssapi"},
		"load_balance_hosts": {"disable", "random"},
		"replication":        {"0", "false", "no", "off"},
		"requiressl":         {"0"},
		"sslcompression":     {"0", "1"}, // no current server compresses
	}

	// instead is the advice for a parameter that has an equivalent.
	instead = map[string]string{
		"hostaddr":         "write the address as the host",
		"requiressl":       "write sslmode=require",
		"ssl":              "write sslmode",
		"sslfactory":       "write sslmode and sslrootcert",
		"connecttimeout":   "write connect_timeout",
		"logintimeout":     "write connect_timeout",
		"tcpkeepalive":     "write keepalives",
		"targetservertype": "write target_session_attrs",
		"channelbinding":   "write channel_binding",
	}

	// unsupported has the rest of libpq's parameters, and the usual ones of JDBC and other drivers.
	unsupported = strings.Fields(`
		requirepeer sslcrl sslcrldir sslkeylogfile scram_client_key scram_server_key
		oauth_issuer oauth_client_id oauth_client_secret oauth_scope oauth_ca_file
		applicationname assumeminserverversion autosave binarytransfer currentschema defaultrowfetchsize loadbalancehosts
		loggerlevel preferquerymode preparethreshold readonly rewritebatchedinserts sockettimeout stringtype
		connection_limit default_query_exec_mode description_cache_capacity statement_cache_capacity`)

	// oneWordSettings are all that a session can start with and that have no _ or . in their name.
	oneWordSettings = []string{"datestyle", "geqo", "intervalstyle", "jit", "options", "role", "timezone"}

	tlsVersions = map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
)

// keepServerSettings leaves only the server's settings in params, and refuses
// what else would have had an effect.
func keepServerSettings(params map[string]string, url string) error {
	delete(params, "fallback_application_name") // our sessions always have a name
	if params["client_encoding"] == "auto" {
		params["client_encoding"] = "UTF8"
	}
	_, afterPassword, _ := strings.Cut(url, "password=")
	for _, name := range slices.Sorted(maps.Keys(params)) {
		lower, value := strings.ToLower(name), strings.ToLower(params[name])
		known := harmless[lower] != nil || instead[lower] != "" || slices.Contains(unsupported, lower)
		switch {
		case !known && mayBeSetting(lower):
		case known && value == "", slices.Contains(harmless[lower], value):
			delete(params, name)
		case instead[lower] != "":
			return fmt.Errorf("the url's parameter %q is not supported: %s", name, instead[lower])
		case harmless[lower] != nil:
			return fmt.Errorf("the url's parameter %q can only be %s", name, strings.Join(harmless[lower], " or "))
		case known:
			return fmt.Errorf("the url's parameter %q is not supported: leave it out", name)
		case strings.Contains(afterPassword, "&"+name+"="):
			return errors.New("the url has an unknown parameter after its password: in a password write & as %26, or else put the password last to see the name")
		default:
			return fmt.Errorf("the url's parameter %q is neither one of libpq's nor a setting of the server", name)
		}
	}
	return nil
}

// mayBeSetting errs towards yes, as only the server knows all its settings.
func mayBeSetting(name string) bool {
	if strings.Contains(name, ".") || slices.Contains(oneWordSettings, name) {
		return true
	}
	return strings.Contains(name, "_") && !strings.HasPrefix(name, "pool_") && !strings.HasPrefix(name, "keepalive")
}

// take removes a parameter that is not for the server.
func take(params map[string]string, name string) string {
	defer delete(params, name)
	return strings.TrimSpace(params[name])
}

func setTLSVersions(config *pgconn.Config) error {
	const minName, maxName = "ssl_min_protocol_version", "ssl_max_protocol_version"
	versions := make(map[string]uint16)
	for _, name := range []string{minName, maxName} {
		text := take(config.RuntimeParams, name)
		if versions[name] = tlsVersions[strings.ToLower(text)]; versions[name] == 0 && text != "" {
			return fmt.Errorf("the url's parameter %q must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name)
		}
	}
	oldest, newest := cmp.Or(versions[minName], tls.VersionTLS12), versions[maxName]
	if newest != 0 && newest < oldest {
		return fmt.Errorf("the url's parameter %q is below %q, whose default is TLSv1.2", maxName, minName)
	}
	for _, host := range Hosts(config) {
		if host.TLSConfig != nil {
			host.TLSConfig.MinVersion, host.TLSConfig.MaxVersion = oldest, newest
		}
	}
	return nil
}
