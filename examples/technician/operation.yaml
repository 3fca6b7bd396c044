apiVersion: rollgate.io/v1alpha1
kind: RollingOperation
metadata:
  name: hand-to-technician
spec:
  fleet: technician
  hosts: [web1]
  hold:
    reason: "HW-1042: replace a disk"
    # Set this when the machine is back.
    released: false
