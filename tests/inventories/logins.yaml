# Each way to say where a host is, and who logs in. The real Ansible and ssh say what it comes to.
all:
  vars: {ansible_user: everyone, domain: example.com, base_port: 2200}
  children:
    parent:
      vars: {ansible_user: parent, ansible_port: 2001}
      children:
        child:
          vars: {ansible_user: child}
          hosts:
            deep:
            own: {ansible_user: own, ansible_port: "2002"}
    first:
      vars: {ansible_user: first, ansible_group_priority: 5}
      hosts: {priority: }
    second:
      vars: {ansible_user: second}
      hosts: {priority: , later-name: }
    third:
      vars: {ansible_user: third}
      hosts: {later-name: }
    old-names:
      vars: {ansible_ssh_host: group.example.com, ansible_ssh_port: 2003, ansible_ssh_user: old}
      hosts:
        old-beats-new: {ansible_host: own.example.com, ansible_port: 2004, ansible_user: new}
        old-is-null: {ansible_ssh_host: null, ansible_host: null.example.com, ansible_ssh_user: null}
    names:
      hosts:
        "port-in-name:2005":
        "port-twice:2006": {ansible_port: 2007}
        "[2001:db8::1]:2008":
        me@user-in-name: {ansible_user: null}
        müller: {ansible_host: 192.0.2.1}
        user-in-host: {ansible_host: me@192.0.2.2}
    templates:
      vars: {ansible_host: "{{ inventory_hostname_short }}.{{ zone | default('eu') }}.{{ domain }}"}
      hosts:
        plain.local:
        sums: {zone: us, offset: 9, next_port: "{{ base_port + offset }}", ansible_port: "{{ next_port + 1 }}"}
        nested: {nic: {ips: [192.0.2.3]}, ansible_host: "{{ nic.ips[0] }}", ansible_user: "{{ group_names[0] }}"}
        unsafe: {ansible_host: !unsafe 192.0.2.4, ansible_user: !unsafe literal}
    arguments:
      hosts:
        late: {ansible_ssh_common_args: "-qp2011 -l loses", ansible_ssh_extra_args: "-o Port=2012"}
        early: {ansible_port: 2013, ansible_ssh_args: "-o 'user = wins' -oPort=2014 -C"}
        renamed: {ansible_ssh_extra_args: "-i key -o HostName=%h.example.com"}
