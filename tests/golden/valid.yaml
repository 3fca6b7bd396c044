apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata: {name: shop}
spec:
  hosts:
    - {name: "a[1:4]", labels: {rack: a}}
    - {name: "b[1:4]", labels: {rack: b}}
    - {name: "[a:b][1:2]", labels: {quorum: member}}
    - {name: b4, outOfService: {reason: no disk}}
    - {name: "lb[1:2]", auxiliary: true, labels: {role: balancer}}
  vars: {workers: "8"}
  ssh: {user: ops, secretRef: {name: shop-ssh}}
  checks:
    - {name: unit, evidence: Process, systemd: {unit: shop}}
    - {name: health, evidence: Probe, http: {url: "http://{{ host.address }}/health"}, expect: json.ok}
    - {name: member, evidence: Membership, selector: {matchLabels: {quorum: member}}, tcp: {port: 2181, send: srvr}}
  gates:
    - {name: replicated, prometheus: {url: "http://metrics", query: missing == bool 0, auth: {secretRef: {name: metrics}}}}
  budgets:
    - {name: one-rack, topologyKey: rack, maxDomains: 1}
    - {name: ensemble, selector: {matchLabels: {quorum: member}}, quorum: {}}
    - {name: capacity, maxUnavailable: 50%}
  windows: [{start: "0 22 * * *", duration: 6h}]
---
apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata: {name: deploy}
spec:
  params: [{name: version}]
  before:
    - {name: announce, http: {method: POST, url: "http://chat/", headers: {X-Api-Key: hunter2}, body: "{{ operation.name }}"}}
  prepare:
    - name: configure
      notify: [restart]
      file: {path: /etc/shop.conf, mode: "0644", template: true, configMapKeyRef: {name: shop, key: conf}, validate: [shop, --check]}
    - {name: key, file: {path: /etc/shop.key, secretKeyRef: {name: releases, key: token}}}
    - name: download
      script:
        env:
          - {name: VERSION, value: "{{ params.version }}"}
          - {name: TOKEN, valueFrom: {secretKeyRef: {name: releases, key: token}}}
        run: |
          cd /opt/shop
          fetch "$VERSION"
  drain:
    - {name: leave, runOn: {selector: {matchLabels: {role: balancer}}, mode: All}, command: {argv: [pool, remove, "{{ host.name }}"]}}
    - {name: idle, timeout: 2m, wait: {command: {argv: [shop, is idle]}, stableFor: 10s}}
    - {name: ask, when: "'quorum' in host.labels", approval: {message: "Is the ensemble calm?"}}
  restart:
    - {name: restart, systemd: {unit: shop, action: Restart}}
    - {name: reboot, when: steps.download.changed, reboot: {}}
  rollback:
    after: [waitReady]
    steps: [{name: undo, command: {argv: [shop, revert]}}]
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: deploy-2}
spec:
  fleet: shop
  procedure: deploy
  hosts: ["*"]
  params: {version: "2.0"}
  ramp: [1]
  batchSize: 40%
  maxUnavailable: 50%
  approveAfterBatches: [1]
  soak: 5m
  dependsOn: [migrate]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  conf: |
    version {{ params.version }}
    workers {{ vars.workers }}
---
apiVersion: v1
kind: Secret
metadata: {name: releases}
stringData: {token: hunter2}
