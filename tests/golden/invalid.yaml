apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata: {name: default}
spec:
  hosts:
    - name: "web[1:3]"
  ssh: {secretRef: {name: ssh}}
  checks:
    - {name: up, tcp: {port: 80}}
---
apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata: {name: other}
spec:
  hosts:
    - name: db1
  checks:
    - name: up
      tcp: {port: 5432}
    - name: health
      http:
        url: "http://{{ host.adress }}/health"
---
apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata: {name: default}
spec:
  restart:
    - name: stop
      command: {argv: [shop, stop]}
    - name: start
      command:
        argv: [shop, start, "{{ params.version }}"]
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: misspelt}
spec:
  hosts: ["*"]
  batchsize: 2
  soak: 5M
  strategy: free
  params: {version: 1.10}
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: too-fast}
spec:
  hosts: ["*"]
  batchSize: 2
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: stranger}
spec:
  hosts:
    - web1
    - wbe2
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: undefined}
spec:
  hosts: [web1]
  soak: 1m
  soak: 2m
---
apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata: {name: lost}
spec:
  fleet: defualt
  hosts: [web1]
---
apiVersion: rollgate.io/v1
kind: Procedure
---
apiVersion: rollgate.io/v1alpha1
kind: Hostfleet
