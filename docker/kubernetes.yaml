# An example that has NOT been run on a real cluster. The tests only put each
# container's arguments through `fwdsupervisor check`.
#
# Name your own images, and make the secret first:
#   fwdsupervisor keygen key && kubectl create secret generic fwdsupervisor --from-file=key
#
# Volumes belong to root. With fsGroup, an image that runs under another account
# can read the secret and write its data. Any group that is otherwise unused will do.

# A locator is not ready until it has found the others, so their names must
# resolve before that, and all three must start at once.
apiVersion: v1
kind: Service
metadata: {name: locator}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: locator}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: locator}
spec:
  serviceName: locator
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: locator}}
  template:
    metadata: {labels: {app: locator}}
    spec:
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: locator}}}
      containers:
        - name: locator
          image: registry.example/fwdsupervisor:1
          command: [/fwdsupervisor, locator]
          args:
            - --locators=locator-0.locator,locator-1.locator,locator-2.locator
            - --secret-file=/secret/key
            - --data-dir=/data
            - --http=:9090
            - --grace-period=60s
            - --report=/dev/termination-log
            - --bind=:10334
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe: {httpGet: {path: /livez, port: 9090}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 9090}, periodSeconds: 2}
          volumeMounts:
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: secret, secret: {secretName: fwdsupervisor, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: locator}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: locator}}}
---
# These servers come and go under new names and with empty folders. Weight 0
# leaves the votes with the locators, which keep theirs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: shop}}}
      containers:
        - name: shop
          image: registry.example/shop:1
          command: [fwdsupervisor, run]
          args:
            - --locators=locator-0.locator,locator-1.locator,locator-2.locator
            - --secret-file=/secret/key
            - --data-dir=/data
            - --http=:9090
            - --grace-period=60s
            - --report=/dev/termination-log
            - --service=shop
            - --on-quorum-loss=serve
            - --weight=0
            - --gate=:8000=127.0.0.1:8080
            - --ready-url=http://127.0.0.1:8080/
            - --
            - catalina.sh
            - run
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe: {httpGet: {path: /livez, port: 9090}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 9090}, periodSeconds: 2}
          volumeMounts:
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: secret, secret: {secretName: fwdsupervisor, defaultMode: 0440}}
        - {name: data, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: shop}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports: [{name: http, port: 80, targetPort: 8000}]
---
# Servers with XA need a StatefulSet. After a crash, only the transaction manager
# with the same node name and the same log can settle what it had prepared. A
# Deployment would lose both, and leave rows locked in the database.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop-xa}
spec:
  serviceName: shop-xa
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: shop-xa}}
  template:
    metadata: {labels: {app: shop-xa}}
    spec:
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: shop-xa}}}
      containers:
        - name: shop-xa
          image: registry.example/shop-xa:1
          command: [fwdsupervisor, run]
          args:
            - --locators=locator-0.locator,locator-1.locator,locator-2.locator
            - --secret-file=/secret/key
            - --data-dir=/data
            - --http=:9090
            - --grace-period=60s
            - --report=/dev/termination-log
            - --service=shop-xa
            - --weight=0
            - --gate=:8000=127.0.0.1:8080
            - --ready-url=http://127.0.0.1:8080/
            - --transactions-recovery-graceful-shutdown=wait # The app reports them, or a probe does.
            - --
            - catalina.sh
            - run
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe: {httpGet: {path: /livez, port: 9090}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: 9090}, periodSeconds: 2}
          volumeMounts:
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: transactions, mountPath: /transactions} # Point the transaction manager's log here.
      volumes:
        - {name: secret, secret: {secretName: fwdsupervisor, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - metadata: {name: transactions}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop-xa}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: shop-xa}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop-xa}
spec:
  selector: {app: shop-xa}
  ports: [{name: http, port: 80, targetPort: 8000}]
