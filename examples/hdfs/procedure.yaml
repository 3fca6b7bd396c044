apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata:
  name: restart-journalnodes
spec:
  requires: [Membership]
  restart:
    - name: journalnode
      systemd: {unit: hadoop-journalnode, action: Restart}
  waitReady:
    - name: listening
      wait: {tcp: {port: 8485}}
    # A JournalNode rejoins only with a new segment of the edit log.
    - name: new-segment
      runOn: {selector: {matchLabels: {role: namenode}}}
      command: {argv: [hdfs, dfsadmin, -rollEdits]}
  readyTimeout: 5m
---
apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata:
  name: restart-namenodes
spec:
  requires: [Membership]
  last:
    http: {url: "{{ vars[host.name] }}NameNodeStatus"}
    expect: json.beans[0].State == "active"
  drain:
    - name: state
      http: {url: "{{ vars[host.name] }}NameNodeStatus", idempotent: true}
      changedWhen: "false"
    - name: fail-over
      when: steps.state.json.beans[0].State == "active"
      command: {argv: [hdfs, haadmin, -failover, "{{ host.name }}", "{{ vars.peer }}"]}
  restart:
    - name: namenode
      systemd: {unit: hadoop-namenode, action: Restart}
  readyTimeout: 1h
---
apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata:
  name: restart-datanodes
spec:
  requires: [Process, Membership]
  drain:
    # Clients that are writing to it are told that it will be back.
    - name: announce
      command: {argv: [hdfs, dfsadmin, -shutdownDatanode, "{{ host.address }}:50020", upgrade]}
    - name: ended
      wait:
        systemd: {unit: hadoop-datanode}
        expect: stdout in ["inactive", "failed"]
  restart:
    - name: datanode
      systemd: {unit: hadoop-datanode, action: Restart}
  readyTimeout: 5m
  # Longer than the check's 10 s, so that the contact is the new process's.
  stableFor: 12s
