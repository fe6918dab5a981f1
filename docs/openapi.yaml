openapi: 3.0.3
info:
  title: fwdsupervisor local API
  version: "1"
  description: |
    HTTP/1.1 and JSON on the Unix socket that `FWDSUPERVISOR_SOCKET` names. api.md, locks.md and directory.md
    explain the operations.
    A request has at most 4 MiB, and an unknown field in it is refused. Replies may gain fields: ignore those that you
    do not know.
servers:
  - url: http://localhost/v1
    description: The host is ignored.

paths:
  /status:
    get:
      operationId: getStatus
      summary: Read the state, the work under way and the transactions that need attention.
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: status
      summary: The same as GET, and a method of the stream too.
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /meta/{table}:
    get:
      operationId: getMetaTable
      summary: Read a meta table. One that is switched off gives `not_found`.
      parameters:
        - name: table
          in: path
          required: true
          schema: {type: string, enum: [lock, connection, transaction, user-table-stat, tenant]}
        - name: scope
          in: query
          description: Whose rows to give.
          schema: {type: string, enum: [member, cluster], default: member}
        - name: limit
          in: query
          description: Asks for a page of this many rows, or keys of the table `lock`. 0 means 1000.
          schema: {type: integer, minimum: 0}
        - name: cursor
          in: query
          schema: {$ref: "#/components/schemas/Cursor"}
      responses:
        "200":
          description: All rows, or with `limit` or `cursor` a page of them.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/MetaRows"
                  - type: object
                    required: [rows]
                    properties:
                      rows: {$ref: "#/components/schemas/MetaRows"}
                      next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Error"}
  /members:
    get:
      operationId: getMembers
      summary: List the cluster's members by name. A single server lists itself.
      responses:
        "200":
          description: The members, as this one knows them.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Member"}}
        default: {$ref: "#/components/responses/Error"}
  /events:
    get:
      operationId: getEvents
      summary: Listen to the server's events, and to those of sessions that have no stream.
      responses:
        "200":
          description: Server-sent events, as api.md lists them. The first is `state`.
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /stream:
    get:
      operationId: openStream
      summary: Switch this connection to JSON-RPC 2.0 lines, with each POST operation as a method.
      parameters:
        - {name: Upgrade, in: header, required: true, schema: {type: string, enum: [fwdsupervisor]}}
      responses:
        "101": {description: The stream follows.}
        default: {$ref: "#/components/responses/Error"}

  /drain:
    post:
      operationId: drain
      summary: Turn new work away and wait for the rest.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout: {$ref: "#/components/schemas/Duration"}
                min_ready: {$ref: "#/components/schemas/MinReady"}
                member: {$ref: "#/components/schemas/Target"}
                reason: {type: string, maxLength: 200, description: "Shown in /members until the server runs again."}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /resume:
    post:
      operationId: resume
      summary: Take work again.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout: {$ref: "#/components/schemas/Duration"}
                member: {$ref: "#/components/schemas/Target"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /stop:
    post:
      operationId: stop
      summary: Drain, stop the app and exit.
      requestBody: {$ref: "#/components/requestBodies/Budget"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /restart:
    post:
      operationId: restart
      summary: Drain, stop the app, start it again and wait until it is ready.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout: {$ref: "#/components/schemas/Duration"}
                min_ready: {$ref: "#/components/schemas/MinReady"}
                cluster: {type: boolean, description: "Restart every server, one at a time."}
                member: {$ref: "#/components/schemas/Target"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /reload:
    post:
      operationId: reload
      summary: Read the settings file and the secret again. After an error nothing has changed.
      responses:
        "200":
          description: The names of the settings that have changed.
          content:
            application/json:
              schema:
                type: object
                required: [applied, needs_restart, notes]
                properties:
                  applied: {type: array, items: {type: string}}
                  needs_restart: {type: array, items: {type: string}}
                  notes: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /work/list:
    post:
      operationId: workList
      summary: List the work under way, oldest first, and then that of each JVM.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                limit: {type: integer, default: 1000}
                cursor: {type: string, description: "The next of the page before."}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [work]
                properties:
                  work: {type: array, items: {$ref: "#/components/schemas/WorkUnderWay"}}
                  next: {type: string, description: "Only if there is more."}
                  unknown: {type: string, description: "Why a JVM may have more."}
        default: {$ref: "#/components/responses/Error"}
  /work/cancel:
    post:
      operationId: workCancel
      summary: Stop waiting for one piece of work, and end it where that can be done.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: string}
      responses:
        "200":
          description: What was cancelled.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WorkUnderWay"
        default: {$ref: "#/components/responses/Error"}
  /members/remove:
    post:
      operationId: membersRemove
      summary: Forget a member that has left or failed, and take back its vote.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /backup:
    get:
      operationId: getBackup
      summary: Read a backup of the shared state.
      responses:
        "200":
          description: The backup.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putBackup
      summary: Restore a backup, whole or not at all, into a state with no locks, maps or transactions.
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "200":
          description: What it held.
          content:
            application/json:
              schema:
                type: object
                required: [entries, transactions]
                properties:
                  entries: {type: integer}
                  transactions: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /deploy:
    post:
      operationId: deploy
      summary: Replace the app with a new release, or keep the old one if that fails.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                command: {type: array, minItems: 1, items: {type: string}, description: "By default, the same as now."}
                app_version: {type: string}
                accept_version: {type: array, items: {type: string}}
                timeout: {$ref: "#/components/schemas/Duration"}
                start_timeout: {$ref: "#/components/schemas/Duration"}
                verify_for: {$ref: "#/components/schemas/Duration"}
                min_ready: {$ref: "#/components/schemas/MinReady"}
                cluster: {type: boolean, description: "Do so on every server of this service, one at a time."}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /rollback:
    post:
      operationId: rollback
      summary: Deploy the command and folder that were live before the present ones.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                timeout: {$ref: "#/components/schemas/Duration"}
                start_timeout: {$ref: "#/components/schemas/Duration"}
                verify_for: {$ref: "#/components/schemas/Duration"}
                min_ready: {$ref: "#/components/schemas/MinReady"}
                cluster: {type: boolean, description: "Do so on every server of this service, one at a time."}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Error"}
  /hook/register:
    post:
      operationId: hookRegister
      summary: Put a hook on the stack for as long as its session lasts.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session, name]
              properties:
                session: {type: string}
                name: {type: string, minLength: 1, maxLength: 256}
                timeout: {$ref: "#/components/schemas/Duration"}
                phases: {type: array, items: {type: string, enum: [pre-suspend, suspend, resume]}, default: [suspend, resume]}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /hook/done:
    post:
      operationId: hookDone
      summary: Answer a `hook` event.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: string, description: "The event's id."}
                session: {type: string, description: "Ignored."}
                error: {type: string, description: "Why the hook failed, if it did."}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}

  /job/begin:
    post:
      operationId: jobBegin
      summary: Have a drain wait for a job, as `fwdsupervisor lock` does. It is lost if its session ends first.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session, name]
              properties:
                session: {type: string}
                name: {type: string, description: "What the report calls it."}
                app_pid: {type: integer, description: "The caller's pid, if it is one of the app's processes."}
                dry_run: {type: boolean, description: "Only ask whether it would be refused."}
      responses:
        "200":
          description: The job may run.
          content:
            application/json:
              schema:
                type: object
                required: [is_app]
                properties:
                  is_app: {type: boolean, description: "The caller is the app's own command, and so no job."}
        default: {$ref: "#/components/responses/Error"}

  /job/watch:
    post:
      operationId: jobWatch
      summary: Wait until the session's job has ended, or an administrator asks it to end.
      requestBody: {$ref: "#/components/requestBodies/Session"}
      responses:
        "200":
          description: Which of the two it was.
          content:
            application/json:
              schema:
                type: object
                required: [cancelled]
                properties:
                  cancelled: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
  /job/end:
    post:
      operationId: jobEnd
      summary: Say that the session's job has run to its end.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session]
              properties:
                session: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}

  /session/open:
    post:
      operationId: sessionOpen
      summary: Open a session, which is one thread of work.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string}
                tenant: {type: string}
                pid: {type: integer, description: "The session ends when this process exits."}
                ttl: {$ref: "#/components/schemas/Duration"}
                interactive: {type: boolean, description: "A drain waits for the session."}
                durable: {type: boolean, description: "A backup may adopt the session."}
      responses:
        "200":
          description: The new session.
          content:
            application/json:
              schema:
                type: object
                required: [session]
                properties:
                  session: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /session/keepalive:
    post:
      operationId: sessionKeepalive
      summary: Start the session's `ttl` again.
      requestBody: {$ref: "#/components/requestBodies/Session"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /session/close:
    post:
      operationId: sessionClose
      summary: End a session, roll its active transaction back and free its locks.
      requestBody: {$ref: "#/components/requestBodies/Session"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /session/adopt:
    post:
      operationId: sessionAdopt
      summary: List the durable sessions that this member has adopted and no stream has. A stream that asks gets them.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string, description: Only the sessions of this name.}
      responses:
        "200":
          description: The sessions, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [sessions]
                properties:
                  sessions:
                    type: array
                    items:
                      type: object
                      required: [session, name, tenant, ttl, interactive, locks]
                      properties:
                        session: {type: string}
                        name: {type: string}
                        tenant: {type: string}
                        ttl: {type: number, description: In seconds; 0 for none.}
                        interactive: {type: boolean}
                        locks:
                          type: array
                          items:
                            type: object
                            required: [mode, token]
                            properties:
                              key: {type: string}
                              prefix: {type: string, description: "In place of `key`."}
                              mode: {type: string, enum: [share, exclusive]}
                              token: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /tx/begin:
    post:
      operationId: txBegin
      summary: Begin the session's transaction.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session]
              properties:
                session: {type: string}
                id: {type: string, description: "By default the supervisor chooses one."}
                timeout: {$ref: "#/components/schemas/Duration"}
      responses:
        "200":
          description: The new transaction.
          content:
            application/json:
              schema:
                type: object
                required: [tx]
                properties:
                  tx: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /tx/prepare:
    post:
      operationId: txPrepare
      summary: Put a transaction in doubt, and store it with its locks and claims.
      requestBody: {$ref: "#/components/requestBodies/MarkedTx"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/commit:
    post:
      operationId: txCommit
      summary: End a transaction as committed.
      requestBody: {$ref: "#/components/requestBodies/MarkedTx"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/rollback:
    post:
      operationId: txRollback
      summary: End a transaction as rolled back.
      requestBody: {$ref: "#/components/requestBodies/MarkedTx"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/heuristic:
    post:
      operationId: txHeuristic
      summary: Store that a transaction had a heuristic outcome.
      requestBody: {$ref: "#/components/requestBodies/Tx"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/forget:
    post:
      operationId: txForget
      summary: Drop a transaction that is no longer active.
      requestBody: {$ref: "#/components/requestBodies/Tx"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/resolve:
    post:
      operationId: txResolve
      summary: Settle an in-doubt, heuristic or expired transaction by hand.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tx, outcome]
              properties:
                tx: {type: string}
                outcome: {type: string, enum: [commit, rollback, forget]}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /tx/list:
    post:
      operationId: txList
      summary: List the transactions, oldest first.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                limit: {type: integer, minimum: 0, description: "By default all, or 1000 with `cursor`."}
                cursor: {$ref: "#/components/schemas/Cursor"}
      responses:
        "200":
          description: The transactions.
          content:
            application/json:
              schema:
                type: object
                required: [transactions]
                properties:
                  transactions: {type: array, items: {$ref: "#/components/schemas/Transaction"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Error"}

  /lock/acquire:
    post:
      operationId: lockAcquire
      summary: Lock `key`, all of `keys` or none, or every key that starts with `prefix`.
      description: A `wait` of 0 does not wait, a negative one has no limit, and the default is 30m.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session]
              properties:
                session: {type: string}
                key: {$ref: "#/components/schemas/Name"}
                keys: {type: array, items: {$ref: "#/components/schemas/Name"}}
                prefix: {$ref: "#/components/schemas/Name"}
                mode: {type: string, enum: [share, exclusive], default: exclusive}
                wait: {$ref: "#/components/schemas/Duration"}
                pool: {type: string, description: "The lock is taken back after this pool's timeout."}
                table: {type: string, description: "A label for the meta tables."}
      responses:
        "200":
          description: The grant.
          content:
            application/json:
              schema:
                type: object
                required: [token]
                properties:
                  token: {type: integer, format: int64, description: "Rises with every grant."}
        default: {$ref: "#/components/responses/Error"}
  /lock/release:
    post:
      operationId: lockRelease
      summary: Release `key`, `keys` or `prefix`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session]
              properties:
                session: {type: string}
                key: {$ref: "#/components/schemas/Name"}
                keys: {type: array, items: {$ref: "#/components/schemas/Name"}}
                prefix: {$ref: "#/components/schemas/Name"}
                keep: {type: string, enum: [share]}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /lock/cancel:
    post:
      operationId: lockCancel
      summary: End the session's wait, which gets `timeout`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session]
              properties:
                session: {type: string}
                key: {$ref: "#/components/schemas/Name"}
                keys: {type: array, items: {$ref: "#/components/schemas/Name"}}
                prefix: {$ref: "#/components/schemas/Name"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /lock/status:
    post:
      operationId: lockStatus
      summary: Show who holds a key and who waits for it.
      requestBody: {$ref: "#/components/requestBodies/Key"}
      responses:
        "200":
          description: The lock.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Lock"}
        default: {$ref: "#/components/responses/Error"}
  /lock/list:
    post:
      operationId: lockList
      summary: List the keys that are held or waited for, in byte order.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                prefix: {type: string}
                limit: {type: integer, minimum: 0, default: 1000}
                cursor: {$ref: "#/components/schemas/Cursor"}
      responses:
        "200":
          description: Up to `limit` of `total` locks. It has `next` only if the request has `cursor`.
          content:
            application/json:
              schema:
                type: object
                required: [locks, total]
                properties:
                  locks: {type: array, items: {$ref: "#/components/schemas/Lock"}}
                  total: {type: integer}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Error"}
  /lock/force-release:
    post:
      operationId: lockForceRelease
      summary: Take a lock from its holders, who get `lock_lost`.
      requestBody: {$ref: "#/components/requestBodies/Key"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}

  /index/claim:
    post:
      operationId: indexClaim
      summary: Claim a unique key for a record until the transaction ends.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tx, index, key, record]
              properties:
                tx: {type: string}
                index: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Name"}
                record: {description: A string or a number., oneOf: [{type: string}, {type: number}]}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /index/release:
    post:
      operationId: indexRelease
      summary: Give up a claim, named by `key`, `record` or both.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tx, index]
              properties:
                tx: {type: string}
                index: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Name"}
                record: {description: A string or a number., oneOf: [{type: string}, {type: number}]}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}

  /map/get:
    post:
      operationId: mapGet
      summary: Read an entry.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [map, key]
              properties:
                map: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Name"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /map/put:
    post:
      operationId: mapPut
      summary: Store `value` as an entry.
      requestBody: {$ref: "#/components/requestBodies/Write"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /map/patch:
    post:
      operationId: mapPatch
      summary: Apply `value` to an entry as a JSON merge patch.
      requestBody: {$ref: "#/components/requestBodies/Write"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /map/delete:
    post:
      operationId: mapDelete
      summary: Delete an entry.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [map, key]
              properties:
                map: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Name"}
                version: {type: integer, format: int64, description: "Write only if the entry has this version; 0 if it must not exist."}
                lock: {type: string, description: "Write only while this key is held with `token`."}
                token: {type: integer, format: int64}
                locks: {type: object, additionalProperties: {type: integer, format: int64}, description: "In place of `lock`: several keys, each with its token."}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /map/list:
    post:
      operationId: mapList
      summary: List a page of a map's entries, in the order of their keys.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [map]
              properties:
                map: {$ref: "#/components/schemas/Name"}
                prefix: {type: string}
                limit: {type: integer, default: 1000}
                cursor: {$ref: "#/components/schemas/Cursor"}
      responses:
        "200":
          description: A page, which may be shorter than `limit` and not the last.
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries:
                    type: array
                    items:
                      type: object
                      required: [key, value, version]
                      properties:
                        key: {$ref: "#/components/schemas/Name"}
                        value: {$ref: "#/components/schemas/Value"}
                        version: {type: integer, format: int64}
                        ttl: {$ref: "#/components/schemas/TimeLeft"}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Error"}
  /map/size:
    post:
      operationId: mapSize
      summary: Count a map's keys.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [map]
              properties:
                map: {$ref: "#/components/schemas/Name"}
      responses:
        "200":
          description: The number of keys.
          content:
            application/json:
              schema:
                type: object
                required: [size]
                properties:
                  size: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /once/claim:
    post:
      operationId: onceClaim
      summary: Claim the present period of a job, unless somebody has.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key, period]
              properties:
                key: {$ref: "#/components/schemas/Name"}
                period: {$ref: "#/components/schemas/Duration"}
      responses:
        "200":
          description: The present claim, whoever made it.
          content:
            application/json:
              schema:
                type: object
                required: [claimed, version, member, age, next_in]
                properties:
                  claimed: {type: boolean, description: It is this request's.}
                  version: {type: integer, format: int64, description: That of its entry in the map `fwdsupervisor.once`.}
                  member: {type: string}
                  age: {type: number}
                  next_in: {type: number, description: The seconds until another claim succeeds.}
        default: {$ref: "#/components/responses/Error"}

  /cache/invalidate:
    post:
      operationId: cacheInvalidate
      summary: Tell other apps' subscribers to drop `keys`, or with none the whole cache.
      requestBody: {$ref: "#/components/requestBodies/Cache"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /cache/subscribe:
    post:
      operationId: cacheSubscribe
      summary: Get the `invalidate` events of a whole cache.
      requestBody: {$ref: "#/components/requestBodies/Cache"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}

  /directory/get:
    post:
      operationId: directoryGet
      summary: Read a node of the directory.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {$ref: "#/components/schemas/Path"}
      responses:
        "200":
          description: The node.
          content:
            application/json:
              schema:
                type: object
                required: [path, name, class, attributes, children, version, stale]
                properties:
                  path: {$ref: "#/components/schemas/Path"}
                  name: {type: string}
                  class: {type: string}
                  value: {type: string}
                  attributes: {$ref: "#/components/schemas/Attributes"}
                  children: {type: integer}
                  version: {type: integer, format: int64}
                  stale: {type: boolean}
                  problem: {type: string, description: Why it is stale.}
        default: {$ref: "#/components/responses/Error"}
  /directory/list:
    post:
      operationId: directoryList
      summary: Read a node's children, by default the root's.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                path: {$ref: "#/components/schemas/Path"}
      responses:
        "200":
          description: The children, in order.
          content:
            application/json:
              schema:
                type: object
                required: [path, nodes, version, stale]
                properties:
                  path: {$ref: "#/components/schemas/Path"}
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
                  version: {type: integer, format: int64}
                  stale: {type: boolean}
                  problem: {type: string, description: Why it is stale.}
        default: {$ref: "#/components/responses/Error"}
  /directory/status:
    post:
      operationId: directoryStatus
      summary: Say where the directory is, and whether this node follows it.
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema:
                type: object
                required: [store, version, stale]
                properties:
                  store: {type: string, enum: [file, redis]}
                  file: {type: string}
                  version: {type: integer, format: int64}
                  stale: {type: boolean}
                  problem: {type: string, description: Why it is stale.}
        default: {$ref: "#/components/responses/Error"}
  /directory/set:
    post:
      operationId: directorySet
      summary: Change what is named of a node, and create what is missing of its path.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {$ref: "#/components/schemas/Path"}
                class: {type: string}
                value: {$ref: "#/components/schemas/Scalar"}
                attributes: {$ref: "#/components/schemas/Attributes"}
                version: {type: integer, format: int64, description: Write only if the directory is at this version.}
                session: {type: string, description: The session whose locks the write counts on.}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        default: {$ref: "#/components/responses/Error"}
  /directory/delete:
    post:
      operationId: directoryDelete
      summary: Remove a node and all below it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {$ref: "#/components/schemas/Path"}
                version: {type: integer, format: int64, description: Write only if the directory is at this version.}
                session: {type: string, description: The session whose locks the write counts on.}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        default: {$ref: "#/components/responses/Error"}
  /directory/batch:
    post:
      operationId: directoryBatch
      summary: Make all of the changes, or none.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [changes]
              properties:
                changes: {type: array, minItems: 1, maxItems: 10000, items: {$ref: "#/components/schemas/Change"}}
                version: {type: integer, format: int64, description: Write only if the directory is at this version.}
                session: {type: string, description: The session whose locks the write counts on.}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        default: {$ref: "#/components/responses/Error"}
  /directory/lock:
    post:
      operationId: directoryLock
      summary: Lock a path and all below it. The default `wait` is 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session, path]
              properties:
                session: {type: string}
                path: {$ref: "#/components/schemas/Path"}
                mode: {type: string, enum: [share, exclusive], default: exclusive}
                wait: {$ref: "#/components/schemas/Duration"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /directory/unlock:
    post:
      operationId: directoryUnlock
      summary: Free the session's lock on a path.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session, path]
              properties:
                session: {type: string}
                path: {$ref: "#/components/schemas/Path"}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Error"}
  /directory/import:
    post:
      operationId: directoryImport
      summary: Replace the whole directory, after saving it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [xml]
              properties:
                xml: {type: string}
                force: {type: boolean, description: Replace a higher version too.}
      responses:
        "200": {$ref: "#/components/responses/Imported"}
        default: {$ref: "#/components/responses/Error"}
  /directory/export:
    post:
      operationId: directoryExport
      summary: Read the whole directory, if it has at most 4 MiB.
      responses:
        "200":
          description: The document.
          content:
            application/json:
              schema:
                type: object
                required: [xml, version, stale]
                properties:
                  xml: {type: string}
                  version: {type: integer, format: int64}
                  stale: {type: boolean}
                  problem: {type: string, description: Why it is stale.}
        default: {$ref: "#/components/responses/Error"}
  /directory/xml:
    get:
      operationId: getDirectoryXML
      summary: Read the whole directory, of any size.
      responses:
        "200":
          description: The document, which is this node's copy if Redis is down.
          content:
            application/xml:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putDirectoryXML
      summary: The same as directory/import, for a file of up to 64 MiB in its declared encoding.
      parameters:
        - {name: force, in: query, schema: {type: boolean, default: false}}
      requestBody:
        required: true
        content:
          application/xml:
            schema: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Imported"}
        default: {$ref: "#/components/responses/Error"}

components:
  requestBodies:
    Budget:
      content:
        application/json:
          schema:
            type: object
            properties:
              timeout: {$ref: "#/components/schemas/Duration"}
    Session:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [session]
            properties:
              session: {type: string}
    Tx:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [tx]
            properties:
              tx: {type: string}
    MarkedTx:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [tx]
            properties:
              tx: {type: string}
              one_phase: {$ref: "#/components/schemas/OnePhase"}
    Key:
      required: true
      content:
        application/json:
          schema:
            type: object
            description: Has one of the two.
            properties:
              key: {$ref: "#/components/schemas/Name"}
              prefix: {$ref: "#/components/schemas/Name"}
    Write:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [map, key, value]
            properties:
              map: {$ref: "#/components/schemas/Name"}
              key: {$ref: "#/components/schemas/Name"}
              value: {$ref: "#/components/schemas/Value"}
              ttl: {$ref: "#/components/schemas/Duration"}
              version: {type: integer, format: int64, description: "Write only if the entry has this version; 0 if it must not exist."}
              lock: {type: string, description: "Write only while this key is held with `token`."}
              token: {type: integer, format: int64}
              locks: {type: object, additionalProperties: {type: integer, format: int64}, description: "In place of `lock`: several keys, each with its token."}
    Cache:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [cache]
            properties:
              cache: {$ref: "#/components/schemas/Name"}
              keys: {type: array, items: {$ref: "#/components/schemas/Name"}}

  responses:
    Written:
      description: The directory's new version.
      content:
        application/json:
          schema:
            type: object
            required: [version]
            properties:
              version: {type: integer, format: int64}
    Imported:
      description: The outcome.
      content:
        application/json:
          schema:
            type: object
            required: [version, changed]
            properties:
              version: {type: integer, format: int64}
              changed: {type: boolean}
              saved: {type: string, description: Where the replaced version is.}
    Empty:
      description: Done.
      content:
        application/json:
          schema: {type: object}
    Entry:
      description: The entry as it now is.
      content:
        application/json:
          schema:
            type: object
            required: [value, version]
            properties:
              value: {$ref: "#/components/schemas/Value"}
              version: {type: integer, format: int64}
              ttl: {$ref: "#/components/schemas/TimeLeft"}
    Status:
      description: The status.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Status"}
    Report:
      description: The report, when done. If the opposite was asked meanwhile, the error is `conflict`.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    Error:
      description: A failure. api.md gives the HTTP status of each code.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {$ref: "#/components/schemas/Error"}

  schemas:
    Cursor: {type: string, description: "The `next` of the page before, or empty for the first page."}
    Next: {type: string, description: "The cursor of the following page. The last page has none."}
    TimeLeft: {type: number, description: "The seconds that an entry has left to live. A permanent one has none."}
    OnePhase:
      type: object
      description: The one transaction of PostgreSQL that a record stands for. A prepare stores it; a commit or rollback must match it.
      required: [postgres, xid]
      properties:
        postgres: {type: string, description: The server's system identifier.}
        xid: {type: string}
    MetaRows:
      type: array
      description: Rows, all of the table's own kind.
      items:
        anyOf:
          - $ref: "#/components/schemas/LockRow"
          - $ref: "#/components/schemas/ConnectionRow"
          - $ref: "#/components/schemas/Transaction"
          - $ref: "#/components/schemas/TableStatRow"
          - $ref: "#/components/schemas/TenantRow"
    Path: {type: string, maxLength: 4096, example: /server/default/cluster-mode}
    Scalar: {oneOf: [{type: string}, {type: number}, {type: boolean}]}
    Attributes:
      type: array
      items:
        type: object
        required: [name, value]
        properties:
          name: {type: string}
          value: {type: string}
    Node:
      type: object
      required: [name, class, attributes, children]
      properties:
        name: {type: string}
        class: {type: string}
        value: {type: string}
        attributes: {$ref: "#/components/schemas/Attributes"}
        children: {type: integer}
    Change:
      type: object
      required: [op, path]
      properties:
        op: {type: string, enum: [set, delete]}
        path: {$ref: "#/components/schemas/Path"}
        class: {type: string}
        value: {$ref: "#/components/schemas/Scalar"}
        attributes: {$ref: "#/components/schemas/Attributes"}
    Name: {type: string, minLength: 1, maxLength: 1024, description: At most 1 KiB of UTF-8.}
    Value: {nullable: true, description: Any JSON of at most 1 MiB.}
    Duration:
      description: A text such as "30s" or "2m", or a number of seconds.
      oneOf: [{type: string}, {type: number}]
    MinReady: {type: integer, minimum: 0, maximum: 65535, description: First wait until this many other servers are ready.}
    Error:
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          enum: [invalid, not_found, locked, timeout, deadlock, duplicate, conflict, not_holder, lock_lost, too_large, suspended, unavailable]
        message: {type: string}
    Status:
      type: object
      required: [state, ready, waiting_for, active, in_doubt, heuristic, expired, name, version, pid, app_pid]
      properties:
        state: {type: string, enum: [starting, standby, running, pre-suspend, suspending, suspended, stopping, fenced]}
        ready: {type: boolean}
        waiting_for: {$ref: "#/components/schemas/Waiting"}
        active: {$ref: "#/components/schemas/Active"}
        in_doubt: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        heuristic: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        expired: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        name: {type: string}
        version: {type: string}
        pid: {type: integer}
        app_pid: {type: integer, description: "0 while there is no app."}
        unhealthy: {type: string, description: "Why an app that is running is not ready."}
        drain_reason: {type: string, description: "The reason of a drain, until the server next runs."}
        apps:
          type: array
          description: The live app, and then the other one of a deploy.
          items:
            type: object
            required: [state, pid, program, folder, slot]
            properties:
              state: {type: string}
              pid: {type: integer, description: "0 while it has no process."}
              program: {type: string, description: "The first word of its command."}
              folder: {type: string}
              slot: {type: integer}
              port: {type: integer}
        crashes:
          type: object
          description: The latest exits in a row that the app was restarted after.
          required: [count, last_exit_code]
          properties:
            count: {type: integer}
            last_exit_code: {type: integer}
            next_start_in: {type: number, description: "In seconds; only during the pause after one."}
        cluster_version: {type: integer, description: "In a cluster, the version that all members understand and use."}
        lease_left: {type: number, description: "In a cluster, the seconds that the app may live if no renewal comes."}
        java:
          type: object
          description: With --java-agent, what is under way in the app's JVMs.
          required: [work]
          properties:
            work:
              type: array
              items:
                type: object
                required: [kind, id, age]
                properties:
                  kind: {type: string, enum: [request, job, message, transaction]}
                  id: {type: string}
                  age: {type: number}
                  count: {type: integer, description: "Where one entry stands for several."}
            unknown: {type: string, description: "Why there may be more."}
    Target: {type: string, description: "The member that is to do it, if not this one."}
    WorkUnderWay:
      type: object
      required: [id, kind, text, age]
      properties:
        id: {type: string}
        kind: {type: string}
        text: {type: string, description: "The id that a report has for it."}
        place: {type: string, description: "Its gate."}
        age: {type: number, description: "In seconds."}
        count: {type: integer, description: "Only on a row that stands for more than a JVM lists."}
        cancelled: {type: boolean, description: "It has yet to end, and nothing waits for it."}
    Member:
      type: object
      required: [name, state, role, voter, leader, weight, critical]
      properties:
        name: {type: string}
        state: {type: string, enum: [alive, left, failed]}
        status: {type: string, enum: [unready, ready, standby, stopping], description: "Only while it is alive."}
        condition: {type: string, enum: [starting, unhealthy, draining, drained, restarting], description: "Why it is unready."}
        reason: {type: string, description: "That of its drain, or why its checks fail."}
        secrets: {type: array, items: {type: string}, description: "Fingerprints of those that it accepts. It sends with the first."}
        role: {type: string, enum: [server, locator]}
        voter: {type: boolean}
        leader: {type: boolean}
        weight: {type: integer}
        address: {type: string, description: "Where it gossips, or last did."}
        service: {type: string, description: "Its app, if it names one."}
        version: {type: string, description: "Its supervisor's, unless that is of the first release."}
        app_version: {type: string}
        group: {type: string, description: "Its standby group."}
        live: {type: boolean, description: "It is the live member of its group."}
        disk: {type: string, enum: [slow, stalled, full, failing], description: "Only while the disk of its raft log is in trouble."}
        critical: {type: boolean, description: "Its loss alone would stop the cluster."}
    Active:
      type: object
      required: [requests, sessions, transactions, held, handed_over]
      properties:
        requests: {type: integer}
        sessions: {type: integer}
        transactions: {type: integer}
        held: {type: integer, description: "Requests and connections that wait at a gate."}
        handed_over: {type: integer, description: "Requests and sessions that another member serves."}
    Waiting:
      type: object
      nullable: true
      description: What holds a drain up, or keeps a member out of its cluster.
      required: [hook, count, text]
      properties:
        hook: {type: string}
        count: {type: integer}
        text: {type: string}
    Doubt:
      type: object
      description: One transaction, or all that the probe named `id` sees.
      required: [id]
      properties:
        id: {type: string}
        owner: {type: string}
        member: {type: string}
        age: {type: number, description: "In seconds."}
        count: {type: integer}
        error: {type: string, description: "Why the probe's count is not known."}
    Report:
      type: object
      required: [exit_code, hooks, finished, abandoned, in_doubt, heuristic, expired, seconds, timeout, notes]
      properties:
        exit_code: {type: integer}
        hooks: {type: array, items: {$ref: "#/components/schemas/HookReport"}}
        finished: {type: integer}
        abandoned: {type: array, items: {$ref: "#/components/schemas/Work"}}
        in_doubt: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        heuristic: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        expired: {type: array, items: {$ref: "#/components/schemas/Doubt"}}
        seconds: {type: number}
        timeout: {type: number, description: "The budget in seconds, or -1 for none."}
        notes: {type: array, items: {type: string}}
        waiting_for: {$ref: "#/components/schemas/Waiting"}
        error: {type: string, description: "Why the operation was not carried out to its end."}
        members: {type: array, items: {$ref: "#/components/schemas/MemberReport"}}
        missing:
          type: array
          description: The servers that a cluster's restart or deploy left out.
          items:
            type: object
            required: [name, state]
            properties:
              name: {type: string}
              state: {type: string, enum: [left, failed, stopping]}
        refused: {type: integer, description: "Requests and connections that a gate's queue turned away."}
        deploy:
          type: object
          required: [live, changed]
          properties:
            live: {type: boolean, description: "The new release has the work."}
            changed: {type: boolean, description: "It differs from the old in command, folder or version."}
    MemberReport:
      type: object
      description: One server's part in a cluster's restart or deploy.
      required: [name, result, seconds]
      properties:
        name: {type: string}
        result: {type: string, enum: [ok, failed, timeout, skipped], description: "With `timeout` it is back, but its stop was not clean."}
        seconds: {type: number}
        error: {type: string}
        rolled_back: {type: boolean, description: "Its deploy was undone, since another server's failed."}
    HookReport:
      type: object
      required: [name, result, seconds]
      properties:
        name: {type: string}
        result: {type: string, enum: [ok, failed, timeout, skipped, killed, pending]}
        seconds: {type: number}
        error: {type: string}
    Work:
      type: object
      required: [kind, id]
      properties:
        kind: {type: string}
        id: {type: string}
        place: {type: string, description: "The gate that it came through."}
        count: {type: integer, description: "Set if the entry stands for several."}
    Transaction:
      type: object
      required: [id, state, member, session, owner, age]
      properties:
        id: {type: string}
        state: {type: string, enum: [active, in-doubt, heuristic, expired]}
        member: {type: string}
        session: {type: string}
        owner: {type: string}
        age: {type: number, description: "In seconds."}
        one_phase: {$ref: "#/components/schemas/OnePhase"}
    Lock:
      type: object
      required: [holders, waiters]
      properties:
        key: {type: string}
        prefix: {type: string, description: "In place of `key`."}
        holders: {type: array, items: {$ref: "#/components/schemas/Party"}}
        waiters: {type: array, items: {$ref: "#/components/schemas/Party"}}
    Party:
      type: object
      required: [session, name, member, mode, token]
      properties:
        session: {type: string}
        name: {type: string}
        member: {type: string}
        mode: {type: string, enum: [share, exclusive]}
        token: {type: integer, format: int64, description: "0 for a waiter."}
        tx: {type: string}
        pool: {type: string}
        table: {type: string}
        prefix: {type: string, description: "The prefix above the key that it holds, if not the key itself."}
    LockRow:
      type: object
      required: [session, name, member, mode, token, waiting]
      properties:
        key: {type: string}
        prefix: {type: string, description: "In place of `key`."}
        session: {type: string}
        name: {type: string}
        member: {type: string}
        mode: {type: string, enum: [share, exclusive]}
        token: {type: integer, format: int64, description: "0 for a waiter."}
        tx: {type: string}
        pool: {type: string}
        table: {type: string}
        waiting: {type: boolean}
    ConnectionRow:
      type: object
      required: [session, name, member, tenant, interactive, durable, locks, waiting, age]
      properties:
        session: {type: string}
        name: {type: string}
        member: {type: string}
        tenant: {type: string}
        pid: {type: integer}
        interactive: {type: boolean}
        durable: {type: boolean}
        tx: {type: string}
        locks: {type: integer}
        waiting: {type: boolean}
        age: {type: number, description: "In seconds."}
    TableStatRow:
      type: object
      required: [session, name, member, table, locks, waits]
      properties:
        session: {type: string}
        name: {type: string}
        member: {type: string}
        table: {type: string}
        locks: {type: integer, format: int64}
        waits: {type: integer, format: int64}
    TenantRow:
      type: object
      required: [tenant, member, sessions]
      properties:
        tenant: {type: string}
        member: {type: string}
        sessions: {type: integer}
