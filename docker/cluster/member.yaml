locators: [locator1, locator2]
secret-file: /secret/key
http: :9090
grace-period: 60s

# Locators ignore the rest. The gate is set in the app's image.
service: shop # Another app in this cluster needs another name.
announce-delay: 2s # longer than haproxy takes to see /readyz fail
ready-url: http://127.0.0.1:8080/
on-quorum-loss: serve # An app that holds no lock outlives a lost quorum.
redis: redis://redis
directory: /var/lib/fwdsupervisor/directory.xml
