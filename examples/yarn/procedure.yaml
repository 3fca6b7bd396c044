apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata:
  name: restart-nodemanagers
spec:
  requires: [Membership]
  drain:
    # With no timeout of YARN's own: at that, it would kill the work that is left.
    - name: exclude
      runOn: {host: rm1}
      script:
        env: [{name: NODE, value: "{{ host.name }}"}, {name: EXCLUDE, value: "{{ vars.exclude }}"}]
        run: echo "$NODE" >>"$EXCLUDE" && yarn rmadmin -refreshNodes -g -1 -server
    - name: decommissioned
      timeout: 2h
      wait:
        http: {url: "{{ vars.nodes }}"}
        # The rows of a host's earlier NodeManagers stay listed.
        expect: >-
          json.nodes.node | selectattr('nodeHostName', 'eq', host.name) | map(attribute='state')
          | reject('in', ["SHUTDOWN", "LOST", "REBOOTED"]) | unique | list == ["DECOMMISSIONED"]
  restart:
    # The ResourceManager turns away a NodeManager that is still excluded.
    - name: include
      runOn: {host: rm1}
      script:
        env: [{name: NODE, value: "{{ host.name }}"}, {name: EXCLUDE, value: "{{ vars.exclude }}"}]
        run: |
          others=$(grep -vxF -e "$NODE" "$EXCLUDE" || [ $? = 1 ]) || exit
          echo "$others" >"$EXCLUDE" && yarn rmadmin -refreshNodes -g -1 -server
    - name: nodemanager
      systemd: {unit: hadoop-nodemanager, action: Restart}
  readyTimeout: 5m
