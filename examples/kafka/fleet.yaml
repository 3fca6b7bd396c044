# Not run against real brokers. They have `controlled.shutdown.enable=true`, the default.
#
# First create the Secret that logs in:
#   kubectl create secret generic fleet-ssh --from-file=ssh-privatekey=KEY --from-file=known_hosts=KNOWN_HOSTS
apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata:
  name: kafka
spec:
  hosts:
    - {name: kafka1, address: 203.0.113.11}
    - {name: kafka2, address: 203.0.113.12}
    - {name: kafka3, address: 203.0.113.13}
    - {name: "kafka[1:3]", labels: {role: broker}}
  vars:
    brokers: "203.0.113.11:9092,203.0.113.12:9092,203.0.113.13:9092"
  ssh: {user: ops, sudo: true, secretRef: {name: fleet-ssh}}
  checks:
    - name: registered
      evidence: Membership
      command: {argv: [kafka-broker-api-versions.sh, --bootstrap-server, "{{ vars.brokers }}"]}
      # A broker that does not answer is listed too, with `-> ERROR`.
      expect: >-
        exitCode == 0 and stdout | lines | select('startingwith', host.address ~ ':9092 (id: ')
        | select('endingwith', '-> (') | reject('search', 'isFenced: true') | list | length == 1
      timeout: 1m
  gates:
    - name: fully-replicated
      runOn: {selector: {matchLabels: {role: broker}}}
      command:
        argv: [kafka-topics.sh, --bootstrap-server, "{{ vars.brokers }}", --describe, --under-replicated-partitions]
      # It exits with 0 either way.
      expect: exitCode == 0 and stdout | trim == ""
      timeout: 1m
      within: 1h
  budgets:
    - {name: one-broker, maxUnavailable: 1}
