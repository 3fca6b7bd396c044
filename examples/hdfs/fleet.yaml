# Two NameNodes, three JournalNodes and three DataNodes. The ports are those of Hadoop 2.
#
# First create the Secret that logs in:
#   kubectl create secret generic fleet-ssh --from-file=ssh-privatekey=KEY --from-file=known_hosts=KNOWN_HOSTS
apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata:
  name: hdfs
spec:
  hosts:
    - {name: dn1, address: 203.0.113.11}
    - {name: dn2, address: 203.0.113.12}
    - {name: dn3, address: 203.0.113.13}
    - {name: jn1, address: 203.0.113.14}
    - {name: jn2, address: 203.0.113.15}
    - {name: jn3, address: 203.0.113.16}
    # A NameNode's name here is its id in dfs.ha.namenodes.
    - {name: nn1, address: 203.0.113.17, vars: {peer: nn2}}
    - {name: nn2, address: 203.0.113.18, vars: {peer: nn1}}
    - {name: "dn[1:3]", labels: {role: datanode}}
    - {name: "jn[1:3]", labels: {role: journalnode}}
    - {name: "nn[1:2]", labels: {role: namenode}}
  vars:
    nn1: "http://203.0.113.17:50070/jmx?qry=Hadoop:service=NameNode,name="
    nn2: "http://203.0.113.18:50070/jmx?qry=Hadoop:service=NameNode,name="
  ssh: {user: ops, sudo: true, secretRef: {name: fleet-ssh}}
  checks:
    - name: datanode-runs
      selector: {matchLabels: {role: datanode}}
      evidence: Process
      systemd: {unit: hadoop-datanode}
    # A NameNode calls a silent DataNode live for ten minutes, so this asks for recent contact.
    - name: datanode-in-contact
      selector: {matchLabels: {role: datanode}}
      evidence: Membership
      http: {urls: ["{{ vars.nn1 }}NameNodeInfo", "{{ vars.nn2 }}NameNodeInfo"]}
      expect: >-
        json.beans[0].LiveNodes | fromjson | items | map('last')
        | selectattr('xferaddr', 'eq', host.address ~ ':50010')
        | selectattr('adminState', 'eq', 'In Service')
        | selectattr('lastContact', 'lt', 10) | list | length == 1
    - name: journalnode-runs
      selector: {matchLabels: {role: journalnode}}
      evidence: Process
      systemd: {unit: hadoop-journalnode}
    # One that has missed a write is left out until the next segment, and its entry then says so.
    - name: journalnode-in-sync
      selector: {matchLabels: {role: journalnode}}
      evidence: Membership
      http: {urls: ["{{ vars.nn1 }}NameNodeInfo", "{{ vars.nn2 }}NameNodeInfo"]}
      expect: >-
        json.beans[0].NameJournalStatus
        is search('(^|[^0-9.])' ~ host.address ~ ':8485 \\(Written txid \\d+( \\(\\d+ txns/\\d+ms behind\\))?\\)')
    - name: namenode-out-of-safe-mode
      selector: {matchLabels: {role: namenode}}
      evidence: Membership
      http: {url: "{{ vars[host.name] }}FSNamesystemState"}
      expect: json.beans[0].FSState == "Operational" and json.beans[0].NumLiveDataNodes > 0
  gates:
    - name: out-of-safe-mode
      http: {urls: ["{{ vars.nn1 }}NameNodeInfo", "{{ vars.nn2 }}NameNodeInfo"]}
      expect: json.beans[0].Safemode == "" and "Writing segment" in json.beans[0].NameJournalStatus
    - name: blocks-are-whole
      http: {urls: ["{{ vars.nn1 }}FSNamesystem", "{{ vars.nn2 }}FSNamesystem"]}
      expect: >-
        json.beans[0]["tag.HAState"] == "active"
        and json.beans[0].MissingBlocks == 0 and json.beans[0].UnderReplicatedBlocks == 0
      within: 10m
  budgets:
    - {name: datanodes, selector: {matchLabels: {role: datanode}}, maxUnavailable: 1}
    - {name: journalnodes, selector: {matchLabels: {role: journalnode}}, quorum: {}}
    - {name: namenodes, selector: {matchLabels: {role: namenode}}, minAvailable: 1}
